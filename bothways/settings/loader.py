"""The config's top level, and its systems."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, ByteSize, ConfigDict, Field

from bothways import plugins
from bothways.agents.hosts.settings import KafkaSettings
from bothways.chains import Chains
from bothways.connectors.base import Connector, SystemSettings
from bothways.connectors.pace import Pace
from bothways.errors import ConfigError
from bothways.lenses.throttle import throttled
from bothways.mapping.settings import Several
from bothways.routes import Route
from bothways.settings.chaining import read_chains
from bothways.settings.console import ConsoleSettings
from bothways.settings.including import SECTIONS, read_files
from bothways.settings.mistakes import Mistakes, suggest
from bothways.settings.routing import read_route
from bothways.settings.topology import check_topology
from bothways.settings.validation import SECTION, validate

CONNECTORS = "bothways.connectors"
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,63}")
MAX_ENTRIES = 500


class TopLevel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    state: Path = Field(Path("state"), description="The folder for the embedded tables.")
    kafka: KafkaSettings | None = Field(None, description="The cluster for `bothways worker`.")
    console: ConsoleSettings | None = Field(None, description="Has `bothways run` serve the [console](console.md).")
    systems: dict[str, Any] = Field(description="The repositories, each under a name of your choice.")
    routes: dict[str, Any] = Field(description="What to keep in step, each under a name of your choice.")
    chains: dict[str, Any] = Field({}, description="[Chains](chains.md), each under a name of your choice.")
    include: Several[str] = Field((), description="Files with more systems, routes and chains. * matches any text.")
    properties: Several[str] = Field((), description="Java properties files, with values for `${NAME}`.")


class Limits(BaseModel):
    """The keys that a system of any type may have."""

    requests_per_second: float | None = Field(None, ge=0.1, description="Most requests a second, per worker.")
    bytes_per_second: ByteSize | None = Field(
        None, ge=1000, description="Most bytes a second, per worker, such as 5MB."
    )


@dataclass(frozen=True)
class Config:
    file: Path
    state: Path
    systems: Mapping[str, Connector]
    routes: Sequence[Route]
    kafka: KafkaSettings | None = None
    chains: Chains = field(default_factory=Chains)
    console: ConsoleSettings | None = None
    # For reloading: the files that it was read from, and a digest of each system, route and chain.
    patterns: Sequence[str] = ()
    digests: Mapping[tuple[str, str], bytes] = field(default_factory=dict, repr=False)

    def select(self, names: Sequence[str] = ()) -> list[Route]:
        """The routes with these names, or with none given, all."""
        known = [route.name for route in self.routes]
        for name in names:
            if name not in known:
                raise ConfigError(f"{self.file} has no route named '{name}'. {suggest(name, known)}")
        return [route for route in self.routes if not names or route.name in names]

    async def aclose(self) -> None:
        for system in self.systems.values():
            await system.close()
        await self.chains.aclose()


def _read(file: Path) -> tuple[Any, Mistakes]:
    if not os.path.lexists(file):
        raise ConfigError(f"{file}: no such file. Name a config with -c, or write one with `bothways init`.")
    mistakes = Mistakes(file)
    return read_files(mistakes), mistakes


def load_chains(file: Path) -> Chains:
    """Just the chains of a config, which then needs no systems or routes. Raises ConfigError."""
    data, mistakes = _read(file)
    if not (isinstance(data, dict) and isinstance(data.get("chains"), dict)):
        raise mistakes.fatal(1, "this config has no 'chains:'.")
    chains = read_chains(data["chains"], mistakes)
    mistakes.raise_any()
    return chains


def load(file: Path) -> Config:
    """Raises ConfigError, with a line for each mistake."""
    data, mistakes = _read(file)
    if not isinstance(data, dict):
        raise mistakes.fatal(1, "a config needs 'systems:' and 'routes:'. `bothways init` writes one to start from.")
    top = validate(TopLevel, data, (), mistakes)
    if top is None:
        mistakes.raise_any()
    assert top is not None

    chains = read_chains(top.chains, mistakes)
    systems: dict[str, Connector | None] = dict.fromkeys(top.systems)
    addresses = {}
    for name, section in _entries("systems", top.systems, mistakes):
        if built := _read_system(name, section, mistakes):
            systems[name], addresses[name] = built
    routes = [
        route
        for name, section in _entries("routes", top.routes, mistakes)
        if (route := read_route(name, section, systems, mistakes))
    ]
    check_topology(routes, addresses, mistakes)
    state = file.absolute().parent / top.state
    written = {end.system.name for route in routes for end in route.ends if end.writable}
    for name, system in systems.items():
        try:
            if system:
                system.attach(state / "systems" / name, name in written)
        except ConfigError as error:
            mistakes.add(("systems", name), str(error))
    mistakes.raise_any()
    return Config(
        file=file,
        state=state,
        systems={name: system for name, system in systems.items() if system},
        routes=routes,
        kafka=top.kafka,
        chains=chains,
        console=top.console,
        patterns=(glob.escape(file.name), ".env", *top.include, *map(glob.escape, top.properties)),
        digests={
            # A connector is also told whether any route writes to it.
            (key, name): hashlib.sha256(ascii((entry, key == "systems" and name in written)).encode()).digest()
            for key in SECTIONS
            for name, entry in getattr(top, key).items()
        },
    )


def _entries(key: str, entries: dict[str, Any], mistakes: Mistakes) -> Iterator[tuple[str, dict[str, Any]]]:
    if not 1 <= len(entries) <= MAX_ENTRIES:
        mistakes.add((key,), f"must have from 1 to {MAX_ENTRIES} entries.")
        mistakes.raise_any()
    for name, section in entries.items():
        if not NAME.fullmatch(name):
            fix = "use up to 64 letters, digits, dashes, underscores and dots, not starting with a dash or dot."
            mistakes.add((key, name), f"as a name, {fix}")
        elif key == "routes" and "." in name:
            mistakes.add((key, name), "a route's name becomes part of Kafka topics' names. Use a dash for the dot.")
        elif not isinstance(section, dict):
            mistakes.add((key, name), SECTION)
        else:
            yield name, section


def _read_system(name: str, section: dict[str, Any], mistakes: Mistakes) -> tuple[Connector, str] | None:
    """The connector, and an address that is the same for every name of one server."""
    place = ("systems", name)
    installed = entry_points(group=CONNECTORS)
    fields = dict(section)
    kind = fields.pop("type", None)
    if not isinstance(kind, str):
        mistakes.add((*place, "type"), f"add 'type:', with one of: {', '.join(sorted(installed.names))}.")
        return None
    if kind not in installed.names and ":" not in kind:
        mistakes.add((*place, "type"), f"no connector '{kind}' is installed. {suggest(kind, sorted(installed.names))}")
        return None
    try:
        folder = mistakes.file_of(place).absolute().parent
        connector: type[Connector] = (
            plugins.own_class(kind, folder, Connector) if ":" in kind else installed[kind].load()
        )
    except ConfigError as error:
        mistakes.add((*place, "type"), str(error))
        return None
    except ImportError as error:
        mistakes.add((*place, "type"), f"the '{kind}' connector lacks a package ({error}). Install its extra.")
        return None
    limits = validate(Limits, {key: fields.pop(key) for key in Limits.model_fields if key in fields}, place, mistakes)
    settings = validate(connector.Settings, fields, place, mistakes, Limits.model_fields)
    if settings is None or limits is None:
        return None
    try:
        system = cast(Callable[[str, SystemSettings], Connector], connector)(name, settings)
    except ConfigError as error:
        mistakes.add(place, str(error))
        return None
    if limits.requests_per_second or limits.bytes_per_second:
        system = throttled(system, Pace(limits.requests_per_second, limits.bytes_per_second))
    return system, str(getattr(settings, "url", name)).rstrip("/")
