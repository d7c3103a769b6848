"""A list of steps, made ready once and then run on any number of records."""

from collections import abc
from hashlib import blake2b
from typing import Any

from pydantic import ValidationError

from bothways.errors import ConfigError
from bothways.mapping.actions import Action, Edit, build
from bothways.mapping.records import FOLDER, Record, Unmappable, as_text
from bothways.mapping.settings import Step

Edits = list[tuple[str, Edit]]  # each with its name for messages


class Mapping:
    """Every method leaves its argument alone, and raises Unmappable for a record that does not fit."""

    def __init__(self, steps: abc.Sequence[Step], both_ways: bool = False) -> None:
        self.steps = tuple(steps)
        # A sentence for each step that cannot be undone.
        self.irreversible: list[str] = []
        # True if a step must be awaited, so that only `apply` and `revert` will do.
        self.waits = False
        self._forward: Edits = []
        self._backward: Edits = []
        digest = blake2b(digest_size=8)
        for number, step in enumerate(steps, 1):
            name, action = f"mapping step {number} ({step.actions[0]})", build(step, both_ways)
            back = "its condition may not hold on the way back" if step.when else action.backward
            self._forward.append((name, _limited(step, action, action.forward)))
            if isinstance(back, str):
                self.irreversible.append(f"{name} cannot be reversed: {back}.")
            else:
                self._backward.insert(0, (f"{name}, reversed", _limited(step, action, back)))
            self.waits |= action.waits
            digest.update(_identity(step) + action.source)
        # Changes whenever the results may.
        self.fingerprint = digest.digest()

    def forward(self, record: abc.Mapping[str, Any]) -> Record:
        return self._run(self._forward, dict(record))

    def backward(self, record: abc.Mapping[str, Any]) -> Record:
        """Undoes the steps, last first. Those in `irreversible` are passed over."""
        return self._run(self._backward, dict(record))

    async def apply(self, record: abc.Mapping[str, Any]) -> Record:
        """As `forward`, for steps that may wait."""
        return await self._await(self._forward, dict(record))

    async def revert(self, record: abc.Mapping[str, Any]) -> Record:
        return await self._await(self._backward, dict(record))

    def _run(self, edits: Edits, record: Record) -> Record:
        if self.waits:
            raise ConfigError("this mapping calls an async function, which cannot be awaited here.")
        for name, edit in edits:
            try:
                edit(record)
            except ValueError as error:
                raise Unmappable(f"{name}: {error}") from error
        return record

    async def _await(self, edits: Edits, record: Record) -> Record:
        for name, edit in edits:
            try:
                if (pending := edit(record)) is not None:
                    await pending
            except ValueError as error:
                raise Unmappable(f"{name}: {error}") from error
        return record


def compile_mapping(steps: abc.Iterable[Step | abc.Mapping[str, Any]], both_ways: bool = False) -> Mapping:
    """Raises ConfigError. With `both_ways`, every step must be reversible, and so must every value."""
    checked = []
    for number, step in enumerate(steps, 1):
        try:
            checked.append(Step.model_validate(step))
        except ValidationError as failure:
            first = failure.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            raise ConfigError(f"mapping step {number}: {where}{first['msg'].removeprefix('Value error, ')}.") from None
    mapping = Mapping(checked, both_ways)
    if both_ways and mapping.irreversible:
        raise ConfigError(" ".join(mapping.irreversible))
    return mapping


def _identity(step: Step) -> bytes:
    # A function counts by its name and source: its file is in another place on each worker.
    names = [reference.rpartition(":")[2] for reference in (step.call, step.back) if reference]
    return f"{step.model_dump_json(exclude_defaults=True, exclude={'call', 'back'})}{names}".encode()


def _limited(step: Step, action: Action, edit: Edit) -> Edit:
    """The edit, for just the records that the step is for."""
    only = step.only or ("documents" if action.adds else "all")
    if only == "all" and not step.when:
        return edit
    skipped = {"documents": True, "folders": False}.get(only)
    conditions = [(field, frozenset(values)) for field, values in (step.when or {}).items()]

    def limited(record: Record) -> abc.Awaitable[None] | None:
        if record.get(FOLDER, False) is skipped:
            return None
        for field, wanted in conditions:
            value = record.get(field, "")
            if wanted.isdisjoint(map(as_text, value if isinstance(value, tuple | list) else [value])):
                return None
        return edit(record)

    return limited
