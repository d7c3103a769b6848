"""Verifies and replays. They outlast the request that starts them, and a route has one at a time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from bothways.console.monitor import Monitor
from bothways.errors import BothwaysError, ConfigError
from bothways.operations import kinds, showing
from bothways.operations.replaying import Replayed, Scope, scopes
from bothways.operations.streams import batched
from bothways.operations.verifying import Checked, Difference
from bothways.routes import Route

DIFFERENCES_KEPT = 50

log = logging.getLogger(__name__)


@dataclass
class Job:
    kind: str
    progress: Checked | Replayed
    # The first few, each as its path and, by facet, both values in words.
    differences: list[tuple[str, dict[str, list[str]]]] = field(default_factory=list)
    ended: float | None = None
    error: str = ""


class Jobs:
    def __init__(self, monitor: Monitor) -> None:
        # The latest of each route.
        self.latest: dict[str, Job] = {}
        self._monitor = monitor
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def verify(self, route: Route, content: bool, repair: bool) -> None:
        async def work(job: Job) -> None:
            async for batch in batched(kinds.verify(route, checked, content), DIFFERENCES_KEPT):
                job.differences += map(_in_words, batch[: DIFFERENCES_KEPT - len(job.differences)])
                if repair:
                    await self._monitor.deployment.send(event for each in batch for event in each.repairs)

        checked = Checked()
        self._start(route, Job("repair" if repair else "verify" if content else "quick verify", checked), work)

    async def replay(self, route: Route, node: str | None) -> None:
        deployment, replayed = self._monitor.deployment, Replayed(route.name)
        ((_, scope),) = await scopes(deployment, [route], Scope(), node)
        self._start(route, Job("replay", replayed), lambda _: kinds.replay(deployment, route, scope, replayed))

    def cancel(self, route: str) -> None:
        if task := self._tasks.get(route):
            task.cancel()
        else:
            self.latest.pop(route, None)

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _start(self, route: Route, job: Job, work: Callable[[Job], Awaitable[None]]) -> None:
        if route.name in self._tasks:
            raise ConfigError(
                f"A {self.latest[route.name].kind} of {route.name} is under way. Wait for it, or stop it."
            )
        self.latest[route.name] = job
        task = self._tasks[route.name] = asyncio.ensure_future(work(job))
        task.add_done_callback(partial(self._ended, route.name, job))

    def _ended(self, route: str, job: Job, task: asyncio.Future[None]) -> None:
        del self._tasks[route]
        job.ended = time.time()
        if task.cancelled():
            job.error = "It was stopped."
        elif isinstance(error := task.exception(), BothwaysError):
            job.error = str(error)
        elif error:
            log.error("%s: the %s failed", route, job.kind, exc_info=error)
            job.error = "It failed. The log says why."


def _in_words(difference: Difference) -> tuple[str, dict[str, list[str]]]:
    return difference.path, {
        name: [showing.value(name, each) for each in pair] for name, pair in difference.facets.items()
    }
