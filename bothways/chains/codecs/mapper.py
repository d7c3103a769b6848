"""The mapping of routes, run on messages."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from bothways.chains.parts import Codec, Message, PartSettings
from bothways.chains.paths import METADATA, WHOLE, dig, placed
from bothways.errors import ConfigError
from bothways.mapping import Mapping, Record, Step, Template, compile_mapping
from bothways.mapping.records import RESERVED
from bothways.mapping.settings import Several


class MapperSettings(PartSettings):
    type: Several[str] = Field((), description="Only for messages of these types.")
    send: tuple[Step, ...] = Field((), description="Steps for messages on their way to the transport.")
    receive: tuple[Step, ...] = Field((), description="Steps for messages on their way to the host.")
    both: tuple[Step, ...] = Field((), description="In place of those two: steps to send by, undone on receiving.")
    pick: str | None = Field(None, description="The part of a received payload that takes its place, before any step.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.both and (self.send or self.receive):
            raise ValueError("both: stands in place of send: and receive:. Use a second mapper for those")
        return self


def _names(step: Step) -> Iterator[str]:
    """Every field that the step names."""
    yield from (*(step.rename or {}), *(step.rename or {}).values(), *(step.when or {}))
    yield from (name for name in (*(step.keep or ()), *(step.drop or ())) if "*" not in name)
    for name, value in (step.set or step.default or {}).items():
        yield from (name, *(Template(value).fields if isinstance(value, str) else ()))
    for section in (step.convert, step.split, step.join, step.lookup):
        for names in (getattr(section, "field", None), getattr(section, "into", None)):
            yield from [names] if isinstance(names, str) else names or ()


class _Direction:
    """Steps work on flat records, so what they name of the metadata and of nested values is lifted out and put back."""

    def __init__(self, steps: tuple[Step, ...], run: Callable[[Record], Record]) -> None:
        names = dict.fromkeys(name for step in steps for name in _names(step))
        self._run = run
        self._beside = [(name, name.removeprefix(METADATA)) for name in names if name.startswith(METADATA)]
        self._inside = [
            (name, name.split(".")) for name in names if "." in name and not name.startswith((METADATA, RESERVED))
        ]

    def __call__(self, message: Message) -> None:
        payload = message.payload
        if isinstance(payload, dict):
            message.payload = self._map(payload, message.metadata)
        elif isinstance(payload, list):
            if not all(isinstance(item, dict) for item in payload):
                raise ValueError("the payload is a list, and not all of it has fields")
            message.payload = [self._map(item, message.metadata) for item in payload]
        else:
            record = self._map({} if payload is None else {WHOLE: payload}, message.metadata)
            message.payload = record[WHOLE] if record.keys() == {WHOLE} else record or None

    def _map(self, payload: Record, metadata: dict[str, Any]) -> Record:
        if not (self._beside or self._inside):
            return self._run(payload)
        record, lifted = dict(payload), []
        for name, key in self._beside:
            record[name] = metadata.get(key)  # so a payload's own field of that name never becomes metadata
        for name, steps in self._inside:
            if name not in payload:
                record[name] = value = dig(payload, steps)
                lifted.append((name, steps, value))
        record = self._run(record)
        for name, key in self._beside:
            if (value := record.pop(name, None)) is None:
                metadata.pop(key, None)
            else:
                metadata[key] = value
        for name, steps, before in lifted:
            value, top = record.pop(name, None), steps[0]
            if value is not (before if record.get(top) is payload.get(top) else dig(record, steps)) and (
                value is not None or before is not None
            ):
                record[top] = placed(record.get(top), steps[1:], value)
        return record


def _sparing_metadata(steps: tuple[Step, ...]) -> list[Step]:
    return [step.model_copy(update={"keep": (*step.keep, f"{METADATA}*")}) if step.keep else step for step in steps]


class Mapper(Codec):
    Settings = MapperSettings

    def __init__(self, settings: MapperSettings) -> None:
        super().__init__(settings)
        out, back = settings.both or settings.send, settings.both or settings.receive
        there = compile_mapping(_sparing_metadata(out), both_ways=bool(settings.both))
        home = there if settings.both else Mapping(_sparing_metadata(back))
        if there.waits or home.waits:
            raise ConfigError("a mapper cannot wait. Put an ask step or async function in the route's mapping.")
        self._types, self._pick = frozenset(settings.type), settings.pick and settings.pick.split(".")
        self._send = _Direction(out, there.forward) if out else None
        self._receive = _Direction(back, home.backward if settings.both else home.forward) if back else None
        # `keep` spares a node's own fields on a route, but nothing is to leave here that was not listed.
        self._kept = [step.keep for step in out if step.keep]
        self.fingerprint = there.fingerprint + home.fingerprint + f"{settings.type}{settings.pick}".encode()

    def encode(self, message: Message) -> None:
        if self._send and (not self._types or message.metadata.get("type") in self._types):
            self._send(message)
            if self._kept and isinstance(message.payload, dict):
                message.payload = {name: value for name, value in message.payload.items() if self._leaves(name)}

    def _leaves(self, name: str) -> bool:
        return not name.startswith(RESERVED) or all(name in kept or f"{RESERVED}*" in kept for kept in self._kept)

    def decode(self, message: Message) -> None:
        if self._types and message.metadata.get("type") not in self._types:
            return
        if self._pick:
            if (picked := dig(message.payload, self._pick)) is None:
                raise ValueError(f"the payload has no {self.settings.pick}")
            message.payload = picked
        if self._receive:
            self._receive(message)
