"""From a list of names and settings to a chain."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from bothways import plugins
from bothways.chains.chain import Chain
from bothways.chains.parts import Codec, Part, PartSettings, Transport
from bothways.errors import ConfigError
from bothways.forms import anchored

CODECS, TRANSPORTS = "bothways.codecs", "bothways.transports"
BLANK = re.compile(r"@\{(\w+)\}")
SHAPE = "must be a list: any codecs, and then one transport."

# Checks the settings of the part at a position and with a name. None if it has reported a mistake itself.
Checker = Callable[[type[PartSettings], Any, int, str], PartSettings | None]


class Misfit(ConfigError):
    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


def assemble(name: str, items: object, folder: Path, check: Checker) -> Chain | None:
    """Raises Misfit."""
    if not (isinstance(items, list | tuple) and items):
        raise Misfit(0, SHAPE)
    parts: list[tuple[str, Any]] = []
    for position, item in enumerate(items):
        if not (isinstance(item, str) or (isinstance(item, dict) and len(item) == 1)):
            raise Misfit(position, "write each part as '- name', or as '- name:' with its settings indented below.")
        label, given = (item, None) if isinstance(item, str) else next(iter(item.items()))
        try:
            kind = _class_of(label, folder)
            if issubclass(kind, Transport) != (position == len(items) - 1):
                raise ConfigError(f"'{label}' cannot stand here. A chain is any codecs, and then one transport.")
            settings = check(kind.Settings, {} if given is None else given, position, label)
            parts.append((label, None if settings is None else kind(settings)))
        except ConfigError as error:
            raise Misfit(position, str(error)) from None
    return Chain(name, parts[:-1], parts[-1][1]) if all(part is not None for _, part in parts) else None


def _class_of(label: str, folder: Path) -> type[Part]:
    if ":" in label:
        return cast(type[Part], plugins.own_class(label, folder, Codec, Transport))
    known = {point.name: point for group in (CODECS, TRANSPORTS) for point in plugins.installed(group)}
    if label not in known:
        close = get_close_matches(label, known, 1)
        hint = f"Did you mean '{close[0]}'?" if close else f"There are: {', '.join(sorted(known))}."
        raise ConfigError(f"there is no codec or transport named '{label}'. {hint}")
    try:
        return cast(type[Part], known[label].load())
    except ImportError as error:
        raise ConfigError(f"'{label}' lacks a package ({error}). Install its extra.") from None


def build(items: Sequence[Any], name: str = "chain", folder: Path = Path()) -> Chain:
    """The items are as under `chains:` in a config. Raises ConfigError."""

    def check(model: type[PartSettings], given: Any, position: int, label: str) -> PartSettings:
        try:
            return model.model_validate(anchored(model, given, folder), context={"folder": folder})
        except ValidationError as failure:
            first = failure.errors()[0]
            where = "".join(f"{step}: " for step in (label, *first["loc"]))
            raise ConfigError(f"{where}{first['msg'].removeprefix('Value error, ')}.") from None

    try:
        chain = assemble(name, items, folder, check)
    except Misfit as error:
        raise ConfigError(f"{name}: {error}") from None
    assert chain is not None
    return chain


def blanks(value: object) -> Iterator[str]:
    """The names in each @{name}. A chain that has any is a template."""
    if isinstance(value, str):
        yield from BLANK.findall(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from blanks(item)


def _filled(value: Any, values: Mapping[str, object]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return BLANK.sub(lambda match: str(values[match[1]]), value) if isinstance(value, str) else value


class Chains:
    """Those of one config."""

    def __init__(self) -> None:
        # None stands for a chain whose mistakes are reported.
        self.ready: dict[str, Chain | None] = {}
        self.templates: dict[str, tuple[Any, Path]] = {}
        self._made: list[Chain] = []

    def __getitem__(self, name: str) -> Chain:
        if name in self.templates:
            raise ConfigError(f"the chain '{name}' is a template: it needs a value for each @{{name}} in it")
        if name not in self.ready:
            known = ", ".join([*self.ready, *self.templates]) or "none"
            raise ConfigError(f"there is no chain named '{name}'. Under 'chains:' there are: {known}")
        if (chain := self.ready[name]) is None:
            raise ConfigError(f"the chain '{name}' has mistakes of its own")
        return chain

    def make(self, template: str, /, **values: object) -> Chain:
        """A new chain, with each @{name} in the template's settings replaced. It is closed with the others."""
        if template not in self.templates:
            raise ConfigError(f"there is no template named '{template}'. A template is a chain with an @{{name}} in it")
        items, folder = self.templates[template]
        if (wanted := set(blanks(items))) != values.keys():
            raise ConfigError(f"the template '{template}' takes just these values: {', '.join(sorted(wanted))}")
        self._made.append(build(_filled(items, values), template, folder))
        return self._made[-1]

    async def aclose(self) -> None:
        for chain in filter(None, [*self.ready.values(), *self._made]):
            await chain.aclose()
