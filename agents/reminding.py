"""Giving a system that has lost its record of ids the old ones back. The stamps on the copies still name them."""

from bothways.agents.context import Context
from bothways.agents.looks import stamped
from bothways.agents.survey import match_children
from bothways.connectors.base import Forgetful

# An id that one node wants may first have to be given up by another.
_ROUNDS = 3


async def remind(ctx: Context) -> None:
    """Call it before any link is visited, or a node with a new id would pass for one deleted and one added."""
    for side, system in enumerate(ctx.systems):
        if isinstance(system, Forgetful) and ctx.writable(1 - side) and not ctx.outlet:
            for _ in range(_ROUNDS):
                if not await _round(ctx, side, system):
                    break


async def _round(ctx: Context, side: int, system: Forgetful) -> bool:
    """True if another may get further."""
    folders, taken, refused = [[await ctx.root(0), await ctx.root(1)]], False, False
    while folders:
        for match in await match_children(ctx, *folders.pop()):
            nodes = [node for node in match.nodes if node]
            if len(nodes) < 2 or nodes[0].folder != nodes[1].folder:
                continue
            if not match.by_stamp and (origin := stamped(ctx, 1 - side, nodes[1 - side])):
                if await system.remind(nodes[side].id, origin[1]):
                    nodes[side], taken = await system.glance(origin[1]) or nodes[side], True
                else:
                    refused = True
            if nodes[0].folder:
                folders.append(nodes)
    return taken and refused
