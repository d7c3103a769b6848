"""Listing the two trees side by side: for first syncs, tree walks, periodic comparisons and `verify`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import NamedTuple, cast

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.looks import look_at, stamped
from bothways.agents.outbox import Outbox
from bothways.errors import Stale
from bothways.nodes import Node
from bothways.tables.records import Pair

_FOLDERS_AT_ONCE = 16


class Match(NamedTuple):
    """What the two sides of one folder hold under one stamp or, failing that, one name."""

    nodes: tuple[Node | None, Node | None]
    parents: tuple[str, str]
    by_stamp: bool = False


async def _listing(ctx: Context, side: int, folder: Node) -> list[Node]:
    try:
        return [node async for node in ctx.systems[side].children(folder)]
    except Stale:
        return []  # deleted meanwhile; absence from a listing is never acted on without a read


async def match_children(ctx: Context, first: Node, second: Node) -> list[Match]:
    listings = await asyncio.gather(_listing(ctx, 0, first), _listing(ctx, 1, second))
    left = [{node.id: node for node in listing} for listing in listings]
    parents, matches = (first.id, second.id), []
    for side in (1, 0):
        for node in listings[side]:
            origin = stamped(ctx, side, node)
            if origin and node.id in left[side] and origin[1] in left[1 - side]:
                both = left[1 - side].pop(origin[1]), left[side].pop(node.id)
                matches.append(Match(both if side else (both[1], both[0]), parents, by_stamp=True))
    names = {node.name.lower(): node.id for node in left[1].values()}
    matches += [
        Match((node, left[1].pop(names.get(node.name.lower(), ""), None)), parents) for node in left[0].values()
    ]
    return matches + [Match((None, node), parents) for node in left[1].values()]


async def match_trees(ctx: Context, first: Node, second: Node) -> AsyncIterator[Match]:
    """Every match below two folders. It does not enter a folder that only one side has."""
    folders = [(first, second)]
    while folders:
        batch, folders = folders[-_FOLDERS_AT_ONCE:], folders[:-_FOLDERS_AT_ONCE]
        for matches in await asyncio.gather(*(match_children(ctx, *pair) for pair in batch)):
            for match in matches:
                yield match
                here, there = match.nodes
                if here and there and here.folder and there.folder:
                    folders.append((here, there))


async def subtree(ctx: Context, side: int, top: Node) -> AsyncGenerator[Node, None]:
    """Everything below a folder of one side."""
    folders = [top]
    while folders:
        batch, folders = folders[-_FOLDERS_AT_ONCE:], folders[:-_FOLDERS_AT_ONCE]
        for listing in await asyncio.gather(*(_listing(ctx, side, folder) for folder in batch)):
            for node in listing:
                yield node
                if node.folder:
                    folders.append(node)


def looks_at(ctx: Context, match: Match) -> list[tuple[str, Look]]:
    found = []
    for side, node in enumerate(match.nodes):
        if node is not None:
            key, look = look_at(ctx, side, node)
            twin = match.nodes[1 - side]
            look.parent, look.twin = Pair(match.parents), twin.id if twin else None
            # An unchanged node whose counterpart is not beside it is the only sign of a delete that a walk gives.
            if not match.by_stamp:
                look.sight = None
            found.append((key, look))
    return found


async def is_empty(ctx: Context, side: int, folder: Node) -> bool:
    async with aclosing(cast(AsyncGenerator[Node, None], ctx.systems[side].children(folder))) as children:
        return await anext(children, None) is None


async def announce(ctx: Context, out: Outbox, folders: tuple[Node, Node], sides: Sequence[int]) -> None:
    """Have the children of a newly linked folder looked at: the feed reports none that came along with it."""
    if len(sides) == 2:
        for match in await match_children(ctx, *folders):
            for key, look in looks_at(ctx, match):
                await out.stream(key, look)
        return
    pair = Pair((folders[0].id, folders[1].id))
    for side in sides:
        async for node in ctx.systems[side].children(folders[side]):
            key, look = look_at(ctx, side, node)
            look.parent = pair
            await out.stream(key, look)
