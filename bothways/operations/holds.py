"""Work that waits for an operator: parked nodes, deletes held for approval, and paused routes."""

from collections.abc import AsyncIterator, Collection, Iterable
from dataclasses import dataclass

from bothways.agents.events import Go, Pause, Retry
from bothways.agents.hosts.parking import is_parked_event
from bothways.operations.deployment import Deployment
from bothways.operations.status import HeldDeletes
from bothways.operations.streams import Page, page_of
from bothways.routes import Route
from bothways.tables import keys
from bothways.tables.codec import Unreadable
from bothways.tables.deliveries import Delivery
from bothways.tables.records import Link
from bothways.tables.state import Flag, Status

PARKED = (Status.PARKED,)
WAITING = (Status.WAITING, Status.OFFLINE, Status.HELD, Status.HALTED)


@dataclass
class Stuck:
    key: str
    route: str
    status: Status
    # None for an event that the host parked, or a node that has never been read.
    path: str | None
    reason: str
    tries: int


async def list_stuck(
    deployment: Deployment,
    routes: Iterable[Route],
    statuses: Collection[Status] = PARKED,
    after: str = "",
    limit: int = 100,
) -> Page[Stuck]:
    page = await page_of(flagged(deployment, routes, statuses), after, limit)
    return Page([await _described(deployment, key, flag) for key, flag in page.items], page.total, page.next)


async def retry(deployment: Deployment, stuck: Iterable[str]) -> None:
    await deployment.send((key, Retry()) for key in stuck)


async def retry_all(deployment: Deployment, routes: Iterable[Route]) -> int:
    return await deployment.send_each((key async for key, _ in flagged(deployment, routes, PARKED)), Retry())


async def release(deployment: Deployment, held: HeldDeletes, undo: bool = False) -> None:
    """Let the deletes through, or bring the nodes back on the side that lost them."""
    await deployment.send([(keys.deletes(held.route, held.side), Go(undo=undo))])


async def pause(deployment: Deployment, routes: Iterable[Route], on: bool) -> None:
    """It lasts through restarts. Writes that are under way finish, and changes made meanwhile travel afterwards."""
    await deployment.send((keys.feed(route.name), Pause(on)) for route in routes)


async def flagged(
    deployment: Deployment, routes: Iterable[Route], statuses: Collection[Status]
) -> AsyncIterator[tuple[str, Flag]]:
    async for key, flag in deployment.flags(*(f"{route.name}/" for route in routes)):
        if flag.status in statuses and (flag.status is Status.PARKED or keys.kind(key) in ("0", "1")):
            yield key, flag


async def _described(deployment: Deployment, key: str, flag: Flag) -> Stuck:
    try:
        link = None if is_parked_event(key.encode()) else await deployment.record(key, object)
    except Unreadable:
        link = None
    link = link if isinstance(link, Link | Delivery) else None
    path = f"/{link.path}" if link and link.path else None
    return Stuck(key, key.partition("/")[0], flag.status, path, flag.reason, link.tries if link else 0)
