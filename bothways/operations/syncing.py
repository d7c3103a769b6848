"""Running the engine, and waiting for it."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from bothways.agents.engine import Engine
from bothways.agents.hosts.embedded import Embedded
from bothways.agents.quiet import until_quiet
from bothways.operations.deployment import Deployment, Host
from bothways.operations.progress import Pace
from bothways.operations.status import STOPPED, RouteStatus, route_status
from bothways.routes import Route
from bothways.settings import Config

LOOK_SECONDS = 0.25


@dataclass
class Work:
    """Events. Each may bring others, so the total grows."""

    done: int = 0
    queued: int = 0
    pace: Pace = field(default_factory=Pace)

    def note(self, done: int, queued: int) -> None:
        self.done, self.queued = done, queued
        self.pace.note(time.monotonic(), done, done + queued)

    async def count(self, host: Embedded, routes: Sequence[Route]) -> None:
        self.note(host.handled.total(), sum([await host.backlog(route.name) for route in routes]))


def embedded_host(config: Config, routes: Sequence[Route]) -> Embedded:
    """Enter it to start the routes."""
    return Embedded(config.state, Engine(routes))


async def sync(config: Config, routes: Sequence[Route], work: Work) -> list[RouteStatus]:
    async with Embedded(config.state, Engine(routes, passing=True)) as host:
        return await catch_up(config, host, routes, work)


async def catch_up(config: Config, host: Embedded, routes: Sequence[Route], work: Work) -> list[RouteStatus]:
    """Return when each route of a running host is quiet, offline or halted."""

    async def finish(route: Route) -> RouteStatus:
        await until_quiet(host, route.name)
        return await route_status(Deployment.of(config, host), route)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(finish(route)) for route in routes]
        while not all(task.done() for task in tasks):
            await asyncio.wait(tasks, timeout=LOOK_SECONDS)
            await work.count(host, routes)
    return [task.result() for task in tasks]


async def settle(deployment: Deployment, routes: Sequence[Route], work: Work) -> list[RouteStatus] | None:
    """See the queued events through: by waiting for whatever runs the routes, or else by running them here.

    None if they must stay queued, as no Kafka worker is running.
    """
    calm = 0
    while await deployment.running():
        statuses = [await route_status(deployment, route) for route in routes]
        live = [status for status in statuses if status.health not in STOPPED]
        left = sum(status.queued + status.busy for status in live)
        work.note(work.done + max(work.queued - left, 0), left)
        # Twice, because a queue and the flags are not read in one instant.
        calm = 0 if left else calm + 1
        if calm == 2:
            return statuses
        await asyncio.sleep(LOOK_SECONDS)
    return await sync(deployment.config, routes, work) if deployment.host is Host.EMBEDDED else None
