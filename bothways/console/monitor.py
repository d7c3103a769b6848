"""The last look at the routes. However many pages and scrapers there are, the tables are read at one pace."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from bothways.errors import ConfigError
from bothways.operations.activity import Activity
from bothways.operations.deployment import Deployment
from bothways.operations.status import Health, RouteStatus, route_status
from bothways.routes import Route

LOOK_SECONDS = 1.0
# A look reads every flag. With many, looks are spaced so that they take no more than this share of the time.
SHARE, SECONDS_PER_FLAG = 0.02, 5e-6
LONGEST_PAUSE = 30.0
PATIENCE_SECONDS = 60.0

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, deployment: Deployment, routes: Sequence[Route]) -> None:
        self.deployment, self.routes = deployment, routes
        self.activity = Activity()
        self.statuses: list[RouteStatus] = []
        self.running = False
        # When the last good look was, in epoch seconds, and why there has been none since.
        self.looked = 0.0
        self.trouble = ""
        # Why this process is not following the config on disk.
        self.fault = ""
        self._offline: dict[str, float] = {}
        self._asked = asyncio.Event()

    @property
    def ready(self) -> bool:
        """Whether the routes are being run. A system's outage is waited out, so it does not count."""
        return self.running and not self.trouble

    @property
    def faults(self) -> list[str]:
        return sorted({self.fault, *(pulse.fault for pulse in self.activity.processes)} - {""})

    def route(self, name: str) -> Route:
        if route := next((route for route in self.routes if route.name == name), None):
            return route
        raise ConfigError(f"There is no route named '{name}' here. It may just have been removed.")

    def outage(self, route: str) -> float:
        """For how many seconds it has been seen offline."""
        return time.monotonic() - self._offline[route] if route in self._offline else 0

    def look_soon(self) -> None:
        self._asked.set()

    async def watch(self) -> None:
        while True:
            self._asked.clear()
            # The sync has turns while we read, so what a look costs is reckoned from what it found.
            await self.look()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), self._pause())
                await asyncio.sleep(LOOK_SECONDS / 5)  # for the order to be carried out

    async def look(self) -> None:
        deployment = self.deployment
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                running = await deployment.running()
                statuses = [await route_status(deployment, route) for route in self.routes]
        except Exception as error:  # a console that cannot see must say so, and must not stop the routes
            if not self.trouble:
                log.warning("the console cannot read the tables: %r", error)
            self.trouble = str(error) or "no answer"
            return
        self.running, self.statuses, self.looked, self.trouble = running, statuses, time.time(), ""
        self._offline = {
            each.route: self._offline.get(each.route, time.monotonic())
            for each in statuses
            if each.health is Health.OFFLINE
        }

    def _pause(self) -> float:
        flags = sum(each.busy + each.waiting + each.offline + each.parked + each.conflicts for each in self.statuses)
        return min(max(LOOK_SECONDS, flags * SECONDS_PER_FLAG / SHARE), LONGEST_PAUSE)
