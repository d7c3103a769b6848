"""Where a node stands with its route's selection and path template, from fresh reads of the folders above it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace

from bothways.agents.context import VIRTUAL, Context, permissions_of
from bothways.agents.looks import stamped
from bothways.agents.spill import Spill
from bothways.agents.survey import Match, listings, subtree
from bothways.errors import Rejected, Stale
from bothways.lenses.lens import original
from bothways.lenses.selection import MARKER, Standing
from bothways.mapping import ASPECTS, FOLDER, NAME, TYPE, Record
from bothways.nodes import Entry, Node, Permissions

_SELECTED = Standing(selected=True)


def judges(ctx: Context, side: int) -> bool:
    """Whether the route chooses among this side's nodes. A one-way route takes its target as it comes."""
    return (ctx.lenses.selection is not None or ctx.lenses.placing) and ctx.writable(1 - side)


async def root_marked(ctx: Context) -> bool:
    """A root's own fields seldom sync, so the marker on either counts for both."""
    selection = ctx.lenses.selection
    sides = [side for side in (0, 1) if selection and selection.by_marker and judges(ctx, side) and ctx.roots[side]]
    return any(MARKER in original(root).aspects for root in await asyncio.gather(*map(ctx.top, sides)))


async def _step(ctx: Context, side: int, above: Standing, node: Node, whole: bool) -> Standing:
    assert ctx.lenses.selection
    if node.partial and whole and not above.excluded:
        node = await ctx.systems[side].get(node.id, node.handle) or node
    return ctx.lenses.selection.below(above, await ctx.lenses.terms(side, node))


async def inside(ctx: Context, side: int, folder: str) -> Standing | None:
    """What a folder hands down to its children. None if it is deleted or outside the route."""
    if (selection := ctx.lenses.selection) is None:
        return _SELECTED
    chain, root, marked = await asyncio.gather(ctx.chain(side, folder), ctx.top(side), root_marked(ctx))
    if chain is None:
        return None
    standing = selection.top(original(root), marked)
    for node in reversed(chain):
        standing = await _step(ctx, side, standing, node, selection.reads_folders)
    return standing


async def standing_of(ctx: Context, side: int, node: Node, hidden: Record | None = None) -> Standing:
    """Of a whole node. `hidden` is what its original has and it cannot. Raises Stale if its folder has just left."""
    selection = ctx.lenses.selection
    if selection is None or not judges(ctx, side) or node.id == ctx.roots[side]:
        return _SELECTED
    if (above := await inside(ctx, side, node.parent)) is None:
        raise Stale(f"its folder has just left {ctx.systems[side].name}")
    return selection.below(above, await ctx.lenses.terms(side, node) | (hidden or {}))


async def standings(ctx: Context, nodes: Sequence[Node | None]) -> list[Standing | None]:
    """Of a node and its counterpart. None for one that is missing, or on a side that is not judged."""

    async def one(side: int, node: Node | None) -> Standing | None:
        if node is None or not judges(ctx, side):
            return None
        found = await standing_of(ctx, side, node, await ctx.lenses.hidden(nodes[0]) if side and nodes[0] else None)
        # Under a path template the source's own folders are only looked through.
        return found._replace(selected=False) if ctx.lenses.placing and node.folder else found

    return list(await asyncio.gather(*map(one, (0, 1), nodes)))


async def is_out_in(ctx: Context, side: int, folder: str, node: Node, marked: bool) -> bool:
    """Whether a node of that name, in that folder of `side`, would be left out for where it is."""
    selection = ctx.lenses.selection
    if not (selection and judges(ctx, side)) or ctx.lenses.placing:
        return False
    above = await inside(ctx, side, folder)
    record = {NAME: node.name, FOLDER: node.folder, TYPE: node.type, ASPECTS: (MARKER,) * marked}
    return above is not None and not selection.below(above, record, by_place=True).selected


async def walk(ctx: Context, side: int, top: Node) -> AsyncGenerator[tuple[Node, bool], None]:
    """Everything below a folder, and whether it is selected. One that cannot be judged counts as selected."""
    selection = ctx.lenses.selection if judges(ctx, side) else None
    known = {top.id: (await inside(ctx, side, top.id) if selection else None) or _SELECTED}
    async for folder, children in listings(ctx, side, top):
        above = known.pop(folder.id)
        for node in children.values():
            try:
                standing = await _step(ctx, side, above, node, selection.reads_fields) if selection else _SELECTED
            except Rejected:
                standing = above._replace(selected=True)
            if node.folder:
                known[node.id] = standing
            yield node, standing.selected and not (ctx.lenses.placing and node.folder and side == 0)


async def holds(ctx: Context, side: int, folder: Node, selected: bool = True) -> bool:
    """Whether any node below the folder is selected or, if asked, is not."""
    async with aclosing(walk(ctx, side, folder)) as nodes:
        async for _, verdict in nodes:
            if verdict == selected:
                return True
    return False


async def placed(ctx: Context, node: Node) -> Node:
    """A source's document in the folder that the path template gives it, with what its real folders hand down."""
    if node.seen is None or node.folder:
        return node
    if (chain := await ctx.chain(0, node.parent)) is None:
        raise Stale(f"its folder has just left {ctx.systems[0].name}")
    place = node.seen.place  # None if it could not be mapped
    parent = node.parent if place is None else VIRTUAL + "/".join(place) if place else ctx.roots[0]
    return replace(node, parent=parent, permissions=flattened(permissions_of([node, *chain])))


async def match_placed(ctx: Context, first: Node, second: Node | None) -> AsyncIterator[Match]:
    """Under a path template the two trees have different shapes, so documents are matched by their stamps alone."""
    copies: Spill[Node] = Spill()
    if second:
        async for node in subtree(ctx, 1, second):
            if origin := stamped(ctx, 1, node):
                copies[origin[1]] = node
    async for node, selected in walk(ctx, 0, first):
        if (copy := copies.pop(node.id)) or selected:
            yield Match((node, copy), ctx.roots, by_stamp=copy is not None)
    for node in copies.values():
        yield Match((None, node), ctx.roots)


def flattened(chain: Sequence[Permissions]) -> Permissions:
    """Nearest first. A pair of authority and permission can be set only once, and the nearest decides it."""
    entries: dict[tuple[str, str], Entry] = {}
    for permissions in chain:
        entries = {entry[:2]: entry for entry in sorted(permissions.entries, reverse=True)} | entries
        if not permissions.inherit:
            return Permissions(False, frozenset(entries.values()))
    return Permissions(True, frozenset(entries.values()))
