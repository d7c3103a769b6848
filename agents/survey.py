"""Listing the two trees side by side: for first syncs, tree walks, periodic comparisons and `verify`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from typing import NamedTuple, cast

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.looks import look_at, stamped
from bothways.agents.outbox import Outbox
from bothways.agents.spill import Spill
from bothways.errors import Stale
from bothways.nodes import Node
from bothways.tables.records import Pair

_FOLDERS_AT_ONCE = 16


class Match(NamedTuple):
    """What the two sides of one folder hold under one stamp or, failing that, one name."""

    nodes: tuple[Node | None, Node | None]
    parents: tuple[str, str]
    by_stamp: bool = False


async def listing(ctx: Context, side: int, folder: Node) -> Spill[Node]:
    """The folder's children by id, in flat memory however many they are."""
    found: Spill[Node] = Spill()
    try:
        async for node in ctx.systems[side].children(folder):
            found[node.id] = node
    except Stale:
        return Spill()  # deleted meanwhile; absence from a listing is never acted on without a read
    return found


async def match_children(ctx: Context, first: Node, second: Node) -> Iterator[Match]:
    left = await asyncio.gather(listing(ctx, 0, first), listing(ctx, 1, second))
    return _matches(ctx, left, (first.id, second.id))


def _matches(ctx: Context, left: Sequence[Spill[Node]], parents: tuple[str, str]) -> Iterator[Match]:
    for side in (1, 0):
        for node in left[side].values() if left[1 - side] else ():
            if (origin := stamped(ctx, side, node)) and (original := left[1 - side].pop(origin[1])):
                left[side].discard(node.id)
                yield Match((original, node) if side else (node, original), parents, by_stamp=True)
    names: Spill[str] = Spill()
    for node in left[1].values():
        names[node.name.lower()] = node.id
    for node in left[0].values():
        twin = names.pop(node.name.lower())
        yield Match((node, left[1].pop(twin) if twin else None), parents)
    for node in left[1].values():
        yield Match((None, node), parents)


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


async def listings(ctx: Context, side: int, top: Node) -> AsyncGenerator[tuple[Node, Spill[Node]], None]:
    """A folder of one side and each folder below it, with its children."""
    folders = [top]
    while folders:
        batch, folders = folders[-_FOLDERS_AT_ONCE:], folders[:-_FOLDERS_AT_ONCE]
        listed = await asyncio.gather(*(listing(ctx, side, folder) for folder in batch))
        for folder, children in zip(batch, listed, strict=True):
            yield folder, children
            folders += [node for node in children.values() if node.folder]


async def subtree(ctx: Context, side: int, top: Node) -> AsyncGenerator[Node, None]:
    """Everything below a folder of one side."""
    async for _, children in listings(ctx, side, top):
        for node in children.values():
            yield node


def looks_at(ctx: Context, match: Match) -> list[tuple[str, Look]]:
    """They name no parents: two folders that match by name, or by an old stamp, may each be linked to another."""
    found = []
    for side, node in enumerate(match.nodes):
        if node is not None:
            key, look = look_at(ctx, side, node)
            twin = match.nodes[1 - side]
            look.twin = twin.id if twin else None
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
    pair = Pair((folders[0].id, folders[1].id))
    if len(sides) == 2:
        for match in await match_children(ctx, *folders):
            for key, look in looks_at(ctx, match):
                look.parent = pair
                await out.stream(key, look)
        return
    for side in sides:
        async for node in ctx.systems[side].children(folders[side]):
            key, look = look_at(ctx, side, node)
            look.parent = pair
            await out.stream(key, look)
