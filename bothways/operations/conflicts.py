"""Conflicts that the rules have settled, kept for review."""

from collections.abc import Iterable
from dataclasses import dataclass

from bothways.agents.events import Dismiss
from bothways.agents.link.contents import CONTENT
from bothways.connectors.base import Versioned
from bothways.errors import ConfigError
from bothways.fingerprints import unpack_value
from bothways.nodes import Value
from bothways.operations import showing
from bothways.operations.deployment import Deployment
from bothways.operations.streams import Page, page_of
from bothways.routes import Route
from bothways.tables import keys
from bothways.tables.records import Conflict

DELETE = "delete"
NO_CHOICE = {
    "lock": "each holder keeps the lock on that side, until one of them lets go",
    "name clash": "both nodes were kept, one under a new name; rename or delete either in the repository",
}
SHORTEST_ID = 4


@dataclass
class Edit:
    system: str
    node: str | None
    # For content, the label of the version that holds this side's bytes, on this side.
    value: Value
    # Who had last changed the node there, and when, in epoch milliseconds.
    author: str
    time: int
    won: bool


@dataclass
class Settled:
    id: str
    route: str
    path: str
    field: str
    edits: tuple[Edit, Edit]
    settled: float
    # Why it cannot be resolved the other way, if so.
    no_choice: str | None

    @property
    def key(self) -> str:
        return keys.conflict(self.route, self.id)

    @property
    def winner(self) -> int:
        return int(self.edits[1].won)

    @property
    def is_content(self) -> bool:
        return self.field == CONTENT

    def in_words(self, edit: Edit, widest: int = showing.WIDEST) -> str:
        return (
            f"version {edit.value}" if self.is_content and edit.value else showing.value(self.field, edit.value, widest)
        )


async def list_conflicts(
    deployment: Deployment, routes: Iterable[Route], after: str = "", limit: int = 100
) -> Page[Settled]:
    """Pages follow the order of the ids. Only this page's records are read."""
    known = {route.name: route for route in routes}
    page = await page_of(deployment.flags(*map(keys.conflict, known)), after, limit)
    found = [await _read(deployment, known[key.partition("/")[0]], key) for key, _ in page.items]
    return Page([each for each in found if each], page.total, page.next)


async def find_conflict(deployment: Deployment, routes: Iterable[Route], id: str) -> Settled:
    """By its id, or enough of its start to tell it from the others."""
    found = [
        await _read(deployment, route, key)
        for route in routes
        async for key, _ in deployment.flags(keys.conflict(route.name, id))
        if len(id) >= SHORTEST_ID
    ]
    if len(found) > 1:
        raise ConfigError(f"{len(found)} conflicts have an id that starts with '{id}'. Give more of it.")
    if not found or found[0] is None:
        raise ConfigError(f"There is no conflict '{id}'. `bothways conflicts` lists their ids.")
    return found[0]


async def dismiss(deployment: Deployment, conflicts: Iterable[Settled]) -> None:
    """Accept the winners. A losing value that only the record held is forgotten; losing content stays a version."""
    await deployment.send((conflict.key, Dismiss()) for conflict in conflicts)


async def dismiss_all(deployment: Deployment, routes: Iterable[Route]) -> int:
    return await deployment.send_each(
        (key async for key, _ in deployment.flags(*(keys.conflict(r.name) for r in routes))), Dismiss()
    )


async def _read(deployment: Deployment, route: Route, key: str) -> Settled | None:
    if (kept := await deployment.record(key, Conflict)) is None:
        return None
    first, second = (
        Edit(
            end.system.name,
            kept.ids[at],
            unpack_value(kept.values[at]),
            kept.authors[at],
            kept.times[at],
            at == kept.winner,
        )
        for at, end in enumerate(route.ends)
    )
    id = key.removeprefix(keys.conflict(route.name))
    no_choice = NO_CHOICE.get(kept.field)
    if kept.field == CONTENT and not isinstance(loser := route.ends[1 - kept.winner].system, Versioned):
        no_choice = f"{loser.name} has no versions, so copy the losing bytes back from among its replaced files"
    return Settled(id, route.name, f"/{kept.path}", kept.field, (first, second), kept.at, no_choice)
