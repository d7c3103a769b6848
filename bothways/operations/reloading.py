"""Noticing that the config has changed, and changing the routes that run to match."""

import asyncio
import glob
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bothways.agents.engine import Engine
from bothways.agents.hosts.embedded import Embedded
from bothways.errors import ConfigError
from bothways.routes import Route
from bothways.settings import Config, load

LOOK_SECONDS = 0.5
FIXED = ("state", "kafka", "console")

log = logging.getLogger(__name__)


class Reloader:
    """Holds the config that is in force. `names` chooses routes, as `--route` does."""

    def __init__(self, config: Config, names: Sequence[str] = ()) -> None:
        self.config = config
        # Why the files on disk are not in force.
        self.fault = ""
        self._names = names
        # Unknown at first, so that an edit made while the process started is not missed.
        self._seen: object = None
        self._patterns = set(config.patterns)

    @property
    def routes(self) -> list[Route]:
        return self.config.select(self._names)

    async def aclose(self) -> None:
        await self.config.aclose()

    async def changed(self) -> Config:
        """Wait until the files hold another config, and a good one. The caller puts it in force."""
        last = None
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            # Two looks must agree, so that a file is not read while it is being saved.
            last, before = self._look(), last
            if last != before or (last == self._seen and not self.fault):
                continue
            self._seen = last
            try:
                fresh = await self._load()
            except Exception as error:  # whatever is wrong with the files, as with a user's own class, the routes go on
                fault = str(error) if isinstance(error, ConfigError) else f"{self.config.file}: {error!r}"
                if self.fault != fault:
                    log.error("the config was not reloaded, and the routes run as before: %s", fault)
                self.fault = fault
                # The mend may be in a file that we do not know of, so a bad config is read again now and then.
                await asyncio.sleep(4 * LOOK_SECONDS)
                continue
            if self.fault:
                log.info("the config is good again")
            self.fault, self._patterns = "", set(fresh.patterns)
            if fresh.digests != self.config.digests:
                return fresh
            await fresh.aclose()

    async def follow(self, host: Embedded) -> None:
        """For ever. A route carries on undisturbed unless it, or a system of it, was changed."""
        engine = host.handler
        assert isinstance(engine, Engine)
        while True:
            old, before = self.config, {route.name: route for route in self.routes}
            new = _keeping_unchanged(old, fresh := await self.changed())
            after = {route.name: route for route in new.select(self._names)}
            stale = [name for name, route in before.items() if after.get(name) is not route]
            await asyncio.gather(*map(host.stop_route, stale))
            await asyncio.gather(*map(engine.remove, stale))
            self.config = new
            for config in (old, fresh):
                for name, system in config.systems.items():
                    if new.systems.get(name) is not system:
                        await system.close()
            await old.chains.aclose()
            for name, route in after.items():
                if before.get(name) is not route:
                    engine.add(route)
                    await host.start_route(name)
                    log.info("%s: %s", name, "changed" if name in before else "added")
            for name in before.keys() - after.keys():
                log.info("%s: removed. Its nodes and its tables are left as they are", name)

    async def _load(self) -> Config:
        fresh = load(self.config.file)
        try:
            Engine(fresh.select(self._names))  # it must be one that can start
            for key in FIXED:
                if getattr(fresh, key) != getattr(self.config, key):
                    raise ConfigError(f"{fresh.file}: '{key}:' cannot change while running. Restart, or put it back.")
        except Exception:
            await fresh.aclose()
            raise
        return fresh

    def _look(self) -> dict[str, tuple[int, int, int, int]]:
        folder, found = self.config.file.parent, {}
        for name in (name for pattern in self._patterns for name in glob.glob(pattern, root_dir=folder)):
            with suppress(OSError):
                file = os.stat(folder / name)
                found[name] = file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
        return found


def _keeping_unchanged(old: Config, new: Config) -> Config:
    """The new config, with the running systems and routes wherever they are the same."""
    if any(kind == "chains" for kind, _ in (*old.digests, *new.digests)):
        return new  # any system or route may hold on to a chain

    def same(kind: str, name: str) -> bool:
        return old.digests.get((kind, name)) == new.digests[kind, name]

    systems = {name: old.systems[name] if same("systems", name) else each for name, each in new.systems.items()}
    running = {route.name: route for route in old.routes}
    routes = []
    for route in new.routes:
        first, second = (end._replace(system=systems[end.system.name]) for end in route.ends)
        unchanged = same("routes", route.name) and running[route.name].ends == (first, second)
        routes.append(running[route.name] if unchanged else replace(route, ends=(first, second)))
    return replace(new, systems=systems, routes=routes)
