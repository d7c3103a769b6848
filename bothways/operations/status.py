"""How each route is doing. It reads the flags and one record, however many nodes there are."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bothways.operations.deployment import Deployment
from bothways.routes import Route
from bothways.tables import keys
from bothways.tables.records import Gate, Tracking
from bothways.tables.state import Flag, Status

WATCH_SECONDS = 3


class Health(StrEnum):
    NEW = "not started"
    IN_STEP = "in step"
    WORKING = "working"
    WAITING = "waiting"  # nothing is left but nodes that wait, as for a user's lock
    ATTENTION = "needs attention"  # something is parked or held
    OFFLINE = "offline"
    HALTED = "halted"
    PAUSED = "paused"
    STANDBY = "standing by"  # another install has the route


# In these, a route's queue does not get shorter.
STOPPED = (Health.OFFLINE, Health.HALTED, Health.PAUSED, Health.STANDBY)


@dataclass
class HeldDeletes:
    route: str
    # Where the nodes would be moved to the trashcan.
    side: int
    system: str
    nodes: int
    reason: str


@dataclass
class RouteStatus:
    route: str
    ends: tuple[str, str]
    two_way: bool
    health: Health
    # Why it is offline or halted, or why a tree is walked instead of a feed.
    reason: str
    # Seconds since both sides were last read to their end.
    lag: float | None
    queued: int
    busy: int
    waiting: int
    offline: int
    parked: int
    conflicts: int
    held: list[HeldDeletes]


async def route_status(deployment: Deployment, route: Route) -> RouteStatus:
    # The queue first: an event that finishes in between has then left its flag.
    queued = await deployment.state.backlog(route.name)
    counts: Counter[Status] = Counter()
    tracker, reasons = Flag(Status.IDLE), {}
    async for key, flag in deployment.flags(f"{route.name}/"):
        if key == keys.feed(route.name):
            tracker = flag
        else:
            counts[flag.status] += 1
            reasons[flag.status] = flag.reason
    tracking = await deployment.record(keys.feed(route.name), Tracking)
    held = await held_deletes(deployment, route)

    reason = tracker.reason
    if tracker.status is Status.PAUSED:
        health = Health.PAUSED
    elif tracker.status is Status.HALTED:
        health = Health.HALTED
    elif counts[Status.HALTED]:
        health, reason = Health.HALTED, reasons[Status.HALTED]
    elif tracker.status is Status.OFFLINE:
        health = Health.OFFLINE
    elif tracker.status is Status.STANDBY:
        health = Health.STANDBY
    elif held or counts[Status.PARKED]:
        health = Health.ATTENTION
    elif counts[Status.OFFLINE]:
        health, reason = Health.OFFLINE, reasons[Status.OFFLINE]
    elif queued or counts[Status.BUSY] or counts[Status.HELD] or tracker.status is Status.BUSY:
        health = Health.WORKING
    elif tracking is None:
        health = Health.NEW
    else:
        health = Health.WAITING if counts[Status.WAITING] else Health.IN_STEP
    return RouteStatus(
        route=route.name,
        ends=(str(route.ends[0]), str(route.ends[1])),
        two_way=route.ends[0].writable,
        health=health,
        reason=reason,
        lag=max(time.time() - tracking.polled, 0) if tracking and tracking.polled else None,
        queued=queued,
        busy=counts[Status.BUSY],
        waiting=counts[Status.WAITING],
        offline=counts[Status.OFFLINE],
        parked=counts[Status.PARKED],
        conflicts=counts[Status.CONFLICT],
        held=held,
    )


async def changes(deployment: Deployment, routes: Callable[[], Sequence[Route]]) -> AsyncIterator[RouteStatus]:
    """For ever: each route's status whenever it has news other than the come and go of ordinary work."""
    told: dict[str, object] = {}
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        for route in routes():
            now = await route_status(deployment, route)
            stopped = now.health in STOPPED
            news = now.health if stopped else (now.reason, now.parked, now.conflicts, len(now.held))
            if now.health is not Health.WORKING and told.get(route.name) != news:
                told[route.name] = news
                yield now


async def held_deletes(deployment: Deployment, route: Route) -> list[HeldDeletes]:
    held = []
    for side, end in enumerate(route.ends):
        key = keys.deletes(route.name, side)
        flag, gate = await deployment.flag(key), await deployment.record(key, Gate)
        if flag and gate and flag.status is Status.HELD:
            held.append(HeldDeletes(route.name, side, end.system.name, gate.pending, flag.reason))
    return held
