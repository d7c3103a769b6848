"""Routes with an end that has no permissions. Whoever can reach such a place can read all of it."""

from bothways.agents.context import Context, permissions_of
from bothways.errors import Halted, Stale
from bothways.fingerprints import INHERIT
from bothways.merge.access import is_public
from bothways.nodes import Node

CONSENT = "To export it all the same, add 'export_restricted: true' to the route."


def guarded_side(ctx: Context) -> int | None:
    """The side whose restricted nodes must stay there, if the route has one."""
    for side, system in enumerate(ctx.systems):
        if system.holds(INHERIT) and ctx.writable(1 - side) and not ctx.systems[1 - side].holds(INHERIT):
            return None if ctx.route.rules.export_restricted else side
    return None


def refusal(ctx: Context, side: int) -> str:
    return f"not everyone on {ctx.systems[side].name} may read it, and {ctx.systems[1 - side].name} has no permissions"


async def is_withheld(ctx: Context, side: int, node: Node) -> bool:
    """Judged on the permissions in force: the node's own, and all that it inherits."""
    if guarded_side(ctx) != side:
        return False
    if node.permissions is None:
        return True
    if (above := await ctx.chain(side, node.parent)) is None:
        raise Stale(f"its folder has just left {ctx.systems[side].name}")
    return not is_public([*permissions_of([node, *above]), await ctx.root_access(side)])


async def check_root(ctx: Context, side: int, root: Node) -> None:
    """One message for the route says more than one for each node in it."""
    if guarded_side(ctx) == side and not is_public([await ctx.systems[side].effective_permissions(root)]):
        raise Halted(f"{ctx.route.ends[side]} is not exported: {refusal(ctx, side)}. {CONSENT}")
