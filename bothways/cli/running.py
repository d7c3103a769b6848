"""`bothways sync` and `status`."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from bothways.agents.hosts.embedded import Embedded
from bothways.cli import terminal, wording
from bothways.cli.exits import Exit
from bothways.cli.opening import configured, deployed
from bothways.cli.options import Options
from bothways.cli.terminal import count, say
from bothways.operations import syncing
from bothways.operations.deployment import Deployment, Host
from bothways.operations.reloading import Reloader
from bothways.operations.status import Health, RouteStatus, changes, route_status

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 30
EXITS = {Health.OFFLINE: Exit.UNREACHABLE, Health.HALTED: Exit.ATTENTION, Health.ATTENTION: Exit.ATTENTION}
STYLES = {Health.IN_STEP: "green", Health.ATTENTION: "yellow", Health.OFFLINE: "yellow", Health.HALTED: "bold red"}


@asynccontextmanager
async def bar_for(work: syncing.Work) -> AsyncIterator[None]:
    """Without a terminal, a line in the log now and then."""
    logging_it = asyncio.create_task(asyncio.sleep(0) if terminal.err.is_terminal else _log_progress(work))
    try:
        async with terminal.bar("Syncing", lambda: (work.done, work.done + work.queued), lambda: _time_left(work)):
            yield
    finally:
        logging_it.cancel()


def _time_left(work: syncing.Work) -> str:
    return "" if work.pace.seconds is None else f"about {wording.span(work.pace.seconds)} left"


async def _log_progress(work: syncing.Work, count: Callable[[], Awaitable[None]] | None = None) -> None:
    for second in itertools.count(1):
        await asyncio.sleep(1)
        if count:
            await count()
        if second % PROGRESS_SECONDS == 0 and (work.pace.seconds or 0) >= 1:
            log.info("%s events done, %s queued, %s", f"{work.done:,}", f"{work.queued:,}", _time_left(work))


async def sync(options: Options) -> int:
    async with configured(options) as (config, routes):
        work, started = syncing.Work(), time.monotonic()
        async with bar_for(work):
            statuses = await syncing.sync(config, routes, work)
    seconds = time.monotonic() - started
    if options.json:
        terminal.print_json({"seconds": round(seconds, 3), "routes": statuses})
    else:
        show(options, statuses)
        terminal.note(f"Took {wording.span(seconds)}.", "dim")
    return exit_after_sync(statuses)


def exit_after_sync(statuses: Sequence[RouteStatus]) -> Exit:
    """A node that still waits, as for a user's lock, means that the two sides differ. A standby has synced nothing."""
    unfinished = any(each.waiting or each.health in (Health.STANDBY, Health.PAUSED) for each in statuses)
    return max(_exit(each, Exit.ATTENTION if unfinished else Exit.OK) for each in statuses)


def _exit(route: RouteStatus, otherwise: Exit = Exit.OK) -> Exit:
    if route.health is Health.HALTED and route.lag is None:
        return Exit.USAGE  # it has never started, so the config names the wrong folders
    return EXITS.get(route.health, otherwise)


async def status(options: Options) -> int:
    async with deployed(options) as (deployment, routes):
        running = await deployment.running()
        statuses = [await route_status(deployment, route) for route in routes]
    if options.json:
        terminal.print_json({"host": deployment.host, "running": running, "routes": statuses})
    else:
        where = "on Kafka" if deployment.host is Host.KAFKA else f"with the state in {deployment.config.state}"
        say(f"Running, {where}." if running else f"Stopped, {where}. This is how it was left.")
        show(options, statuses, lag=True)
    return max(map(_exit, statuses))


def show(options: Options, statuses: Sequence[RouteStatus], lag: bool = False) -> None:
    for each in statuses:
        ends = f" {'<->' if each.two_way else '->'} ".join(each.ends)
        say(f"{each.route}: {each.health}  ({ends})", STYLES.get(each.health, ""))
        if lag and each.lag is not None:
            say(f"  both sides last read {wording.span(each.lag)} ago")
        for line in _details(options, each):
            say(f"  {line}")


def _details(options: Options, route: RouteStatus) -> list[str]:
    lines = [
        (route.reason, route.reason),
        (route.queued or route.busy, f"{count(route.queued, 'event')} queued, {count(route.busy, 'node')} under way"),
        (route.offline, f"{count(route.offline, 'node')} waiting for a system"),
        (route.waiting, f"{count(route.waiting, 'node')} waiting: {options.command('parked', '--waiting')}"),
        (route.parked, f"{route.parked:,} parked: {options.command('parked')}"),
        *((True, f"held: {held.reason}") for held in route.held),
        (route.conflicts, f"{count(route.conflicts, 'conflict')} settled by rule: {options.command('conflicts')}"),
    ]
    return [line for wanted, line in lines if wanted]


async def log_news(options: Options, host: Embedded, reloader: Reloader) -> None:
    """For ever: whatever an operator should know."""
    async with asyncio.TaskGroup() as group:
        group.create_task(_log_progress(work := syncing.Work(), lambda: work.count(host, reloader.routes)))
        async for each in changes(Deployment.of(reloader.config, host), lambda: reloader.routes):
            level = logging.WARNING if each.health in EXITS else logging.INFO
            log.log(level, "%s: %s", each.route, "; ".join([each.health, *_details(options, each)]))
