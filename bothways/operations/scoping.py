"""What `verify` and `plan` make of a route that selects, or places by a template. It never asks the tables."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import aclosing

from bothways.agents import scope
from bothways.agents.context import Context
from bothways.agents.looks import stamped
from bothways.agents.survey import Match, match_trees
from bothways.fingerprints import ASPECT, NAME, fields_of, is_permission
from bothways.lenses.selection import MARKER
from bothways.nodes import Node
from bothways.operations.comparing import Facet, differing, whole

PLACE = "place"


class Scoped:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.applies = scope.judges(ctx, 0)
        self._parted: dict[int, Awaitable[set[str]]] = {}

    def matches(self, first: Node, second: Node) -> AsyncIterator[Match]:
        return (scope.match_placed if self.ctx.lenses.placing else match_trees)(self.ctx, first, second)

    async def wholes(self, nodes: Sequence[Node | None]) -> list[Node | None]:
        return [node and await whole(self.ctx, side, node) for side, node in enumerate(nodes)]

    async def selected(self, side: int, node: Node) -> bool:
        standing = (await scope.standings(self.ctx, (None, node) if side else (node, None)))[side]
        return standing is None or standing.selected

    async def wants_copy(self, side: int, node: Node, folder: str | None) -> bool:
        """Whether a node that stands alone should have a counterpart, in that folder if it is known."""
        ctx = self.ctx
        if await self.selected(side, node):
            held_back = folder and await scope.is_out_in(ctx, 1 - side, folder, node, MARKER in node.aspects)
            return not (held_back or await self._is_parted(side, node))
        if node.folder and not ctx.lenses.placing:
            async with aclosing(scope.walk(ctx, side, node)) as nodes:
                async for below, selected in nodes:
                    if selected and not await self._is_parted(side, below):
                        return True
        return False

    async def _is_parted(self, side: int, node: Node) -> bool:
        """Whether it has a counterpart somewhere else, which is not selected."""
        if not scope.judges(self.ctx, 1 - side):
            return False
        if origin := stamped(self.ctx, side, node):
            other = await self.ctx.get(1 - side, origin[1])
            return other is not None and not await self.selected(1 - side, other)
        if side not in self._parted:
            self._parted[side] = asyncio.ensure_future(self._originals_of_unselected(1 - side))
        return node.id in await self._parted[side]

    async def _originals_of_unselected(self, side: int) -> set[str]:
        if not self.ctx.roots[side]:
            return set()
        nodes = scope.walk(self.ctx, side, await self.ctx.root(side))
        return {of[1] async for node, selected in nodes if not selected and (of := stamped(self.ctx, side, node))}

    async def compare(self, match: Match, content: bool) -> list[Facet] | None:
        """None if the nodes are to be compared as on any route."""
        ctx, (first, second) = self.ctx, await self.wholes(match.nodes)
        if not (first and second):
            side, node = (0, first) if first else (1, second)
            return None if node and await self.wants_copy(side, node, match.parents[1 - side]) else []
        found = [each for each in await scope.standings(ctx, (first, second)) if each]
        if all(each.selected for each in found):
            return await self._placed(first, second, content) if ctx.lenses.placing else None
        if not (match.by_stamp or (first.folder and second.folder)):
            # Only their names match, and a selected one waits for the other to give that up.
            return [(NAME, ("taken", "by a node that does not sync"))] * any(each.selected for each in found)
        return await self.dormant(first, second, excluded=any(each.excluded for each in found))

    async def dormant(self, first: Node, second: Node, excluded: bool) -> list[Facet]:
        """How two whole nodes that do not sync differ in the little that still travels."""
        ctx, here, there = self.ctx, fields_of(first), fields_of(second)
        names = sorted(name for name in here.keys() | there.keys() if here.get(name) != there.get(name))
        structure = [name for name in names if (name == NAME or is_permission(name)) and ctx.shared(name)]
        holders = [(side, node) for side, node in enumerate((first, second)) if scope.judges(ctx, side)]
        if excluded or not (structure and first.folder and all([await scope.holds(ctx, *each) for each in holders])):
            structure = []
        marker = [name for name in names if name == ASPECT + MARKER and ctx.route.rules.select == "aspect"]
        return [(name, (here.get(name), there.get(name))) for name in marker + structure]

    async def _placed(self, source: Node, copy: Node, content: bool) -> list[Facet]:
        facets = await differing(self.ctx, (await scope.placed(self.ctx, source), copy), content)
        # Of two documents that the template gives one name, one has its own id added.
        facets = [facet for facet in facets if facet[0] != NAME or f" {copy.id[:8]})" not in copy.name]
        wanted, found = self.path(0, source).rpartition("/")[0], self.path(1, copy).rpartition("/")[0]
        return facets + [(PLACE, (f"/{wanted}", f"/{found}"))] * (wanted.lower() != found.lower())

    def path(self, side: int, node: Node) -> str:
        """Where the node belongs on the target."""
        if node.seen and node.seen.place is not None and not node.folder:
            return "/".join((*node.seen.place, node.name))
        return self.ctx.path(side, node)
