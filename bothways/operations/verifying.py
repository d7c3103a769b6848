"""Comparing a route's two trees. Memory grows neither with a folder nor with the tree."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from bothways.agents.context import Context, are_one, is_roots_own
from bothways.agents.events import Look
from bothways.agents.looks import stamped
from bothways.agents.survey import Match, looks_at, subtree
from bothways.connectors.sink import Held
from bothways.errors import Flaky, Rejected, Stale
from bothways.nodes import Node, Value
from bothways.operations.comparing import Facet, differing, whole
from bothways.operations.deployment import find_roots
from bothways.operations.scoping import Scoped
from bothways.operations.streams import concurrently
from bothways.routes import Route
from bothways.tables import keys

PRESENCE, UNREADABLE = "presence", "unreadable"
ATTEMPTS = 3


Nodes = tuple[Node | None, Node | None]


class Witness(Protocol):
    async def __call__(self, ctx: Context, nodes: Nodes, facets: list[Facet], held: Held | None = None) -> None:
        """Is told of each node that is looked at, equal or not. A sink's copy is `held`, and no node."""


@dataclass
class Difference:
    """A node that is not the same on both sides."""

    route: str
    path: str
    ids: tuple[str | None, str | None]
    # By facet, its value on each side.
    facets: dict[str, tuple[Value, Value]]
    # The events that have it mended, each with its key.
    repairs: list[tuple[str, Look]] = field(default_factory=list, repr=False)
    # False for what a `Witness` is not told of, such as a list of readers.
    of_node: bool = field(default=True, repr=False)


@dataclass
class Checked:
    nodes: int = 0
    # Of one side.
    bytes: int = 0
    different: int = 0
    # The routes that cannot be compared, each with the reason.
    skipped: list[str] = field(default_factory=list)
    witness: Witness | None = field(default=None, repr=False)


async def verify_trees(route: Route, checked: Checked, content: bool) -> AsyncIterator[Difference]:
    ctx, (first, second) = await find_roots(route)
    if first is None or second is None:
        checked.different += 1
        facets = dict([await _presence(ctx, (first, second))])
        if checked.witness:
            await checked.witness(ctx, (first, second), list(facets.items()))
        yield Difference(route.name, "/", _ids(first, second), facets, of_node=False)
        return
    if are_one(first, second):
        found = await differing(ctx, [await whole(ctx, 0, first), await whole(ctx, 1, second)])
        if facets := {name: values for name, values in found if not is_roots_own(name, first, second)}:
            checked.different += 1
            repair = keys.node(route.name, 0, first.id), Look(0, first.id, repair=True)
            yield Difference(route.name, "/", _ids(first, second), facets, [repair], of_node=False)
    scoped = Scoped(ctx)
    async for difference in concurrently(partial(_check, scoped, checked, content), scoped.matches(first, second)):
        checked.nodes += 1
        if difference:
            checked.different += 1
            yield difference


async def _check(scoped: Scoped, checked: Checked, content: bool, match: Match) -> Difference | None:
    ctx = scoped.ctx
    side, node = next((side, node) for side, node in enumerate(match.nodes) if node)
    facets: list[Facet] = []
    for attempt in range(ATTEMPTS):
        try:
            facets = await _compare(scoped, await _read_again(ctx, match) if attempt else match, content)
            break
        except (Stale, Flaky, Rejected) as error:
            facets = [(UNREADABLE, (str(error), None))]
    if checked.witness:
        await checked.witness(ctx, match.nodes, facets)
    if not facets:
        checked.bytes += node.content.size if content else 0
        return None
    repairs = [(key, replace(look, sight=None, repair=True)) for key, look in looks_at(ctx, match)]
    return Difference(ctx.name, f"/{ctx.path(side, node)}", _ids(*match.nodes), dict(facets), repairs)


def _ids(first: Node | None, second: Node | None) -> tuple[str | None, str | None]:
    return first.id if first else None, second.id if second else None


async def _read_again(ctx: Context, match: Match) -> Match:
    first, second = [node and await ctx.get(side, node.id, node.handle) for side, node in enumerate(match.nodes)]
    return match._replace(nodes=(first, second))


async def _compare(scoped: Scoped, match: Match, content: bool) -> list[Facet]:
    ctx, (first, second) = scoped.ctx, match.nodes
    if scoped.applies and (facets := await scoped.compare(match, content)) is not None:
        return facets
    if first and second:
        return await differing(ctx, [await whole(ctx, 0, first), await whole(ctx, 1, second)], content)
    # What users add to the target of a one-way route is theirs.
    if first is None and (second is None or not (ctx.writable(0) or stamped(ctx, 1, second))):
        return []
    return [await _presence(ctx, match.nodes)]


async def _presence(ctx: Context, nodes: tuple[Node | None, Node | None]) -> Facet:
    async def described(side: int, node: Node | None) -> str:
        if node is None:
            return "missing"
        if not node.folder:
            return "a document"
        below = 0
        async for _ in subtree(ctx, side, node):
            below += 1
        return f"a folder, with {below:,} below it"

    return PRESENCE, (await described(0, nodes[0]), await described(1, nodes[1]))
