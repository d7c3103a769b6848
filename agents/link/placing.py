"""Folders that a path template asks for. They have no links: each is found or made on the target by its name."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from bothways.agents import scope
from bothways.agents.context import VIRTUAL, Context
from bothways.agents.link.visit import Visit
from bothways.errors import Flaky, NameTaken, ParentMissing, Rejected
from bothways.nodes import FOLDER, Node
from bothways.tables.records import Pair

_REMEMBERED = 50_000


async def place(v: Visit) -> None:
    node = v.nodes[0] = await scope.placed(v.ctx, v.node(0))
    if node.parent.startswith(VIRTUAL) and v.counterpart(0, node.parent) is None:
        v.learn(Pair((node.parent, await _folder(v.ctx, tuple(node.parent.removeprefix(VIRTUAL).split("/"))))))


def _folder(ctx: Context, names: tuple[str, ...]) -> Awaitable[str]:
    """One request serves all the documents of a folder."""
    if len(ctx.folders) > _REMEMBERED:
        ctx.folders.clear()
    if names not in ctx.folders:
        ctx.folders[names] = asyncio.ensure_future(_find_or_make(ctx, names))
    return asyncio.shield(ctx.folders[names])


async def _find_or_make(ctx: Context, names: tuple[str, ...]) -> str:
    target, name = ctx.systems[1], names[-1]
    try:
        parent = await _folder(ctx, names[:-1]) if names[:-1] else ctx.roots[1]
        if (found := await target.child(parent, name)) is None:
            # Another worker may get there first, or this name in another letter case.
            with suppress(NameTaken, ParentMissing):
                await (await ctx.writer(1)).create(
                    Node(id="", parent=parent, name=name, folder=True, type=FOLDER), None
                )
            found = await target.child(parent, name)
        if found is None:
            ctx.folders.clear()
            raise Flaky(f"the folder {'/'.join(names)} could not be made on {target.name}")
        if not found.folder:
            raise Rejected(f"its path needs a folder {'/'.join(names)}, which is a document on {target.name}")
        return found.id
    except BaseException:
        ctx.folders.pop(names, None)
        raise
