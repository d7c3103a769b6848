"""Deletes on a route that selects. None is ever carried to, or from, a node that is not selected."""

from dataclasses import replace

from bothways.agents import scope
from bothways.agents.events import Look, Summon
from bothways.agents.link import deleting
from bothways.agents.link.ballots import vote
from bothways.agents.link.converging import view
from bothways.agents.link.visit import Visit
from bothways.agents.looks import look_at, stamped
from bothways.agents.survey import subtree
from bothways.errors import Stale
from bothways.fingerprints import PARENT, is_permission
from bothways.lenses.selection import MARKER


async def hold_back(v: Visit, side: int) -> bool:
    """Whether the node would not be selected in the counterpart of its folder."""
    node = v.node(side)
    folder, marked = (
        v.counterpart(side, node.parent),
        MARKER in node.aspects if v.ctx.lenses.both_ways else v.link.marked,
    )
    return folder is not None and await scope.is_out_in(v.ctx, 1 - side, folder, node, marked)


def answer_folders(v: Visit) -> None:
    """For a node that does not sync. A folder that is about to be deleted stays, as it is not the route's to lose.

    One that is about to be opened up waits, if this is the copy of a node since deleted, moved or restricted.
    """
    for summons in list(v.link.summonses):
        node, other = v.nodes[summons.side], 1 - summons.side
        if node and node.parent == summons.folder:
            v.await_parent(summons.side, missing=True)
            v.link.summonses.remove(summons)
        elif summons.folder or not (node and v.link.linked and _withdrawn(v, other)):
            vote(v, summons)


def _withdrawn(v: Visit, side: int) -> bool:
    return v.nodes[side] is None or any(name == PARENT or is_permission(name) for name in view(v, side).changed)


async def one_sided(v: Visit, unselected: bool) -> bool:
    """One of two linked nodes is gone. True if that is to be settled as on any route."""
    ctx, link = v.ctx, v.link
    side = int(v.nodes[0] is None)
    lost, node = 1 - side, v.node(side)
    if not ctx.writable(side):
        # What users delete from the target comes back only if it is selected, or holds something that is.
        if unselected and not (node.folder and link.needed):
            link.dormant, link.sides[lost].absent = link.dormant or 1, True
            return False
        if unselected:
            v.unlink()
            v.link.needed = True
            raise Stale("it needs a new copy")
        return True

    apart = unselected or await hold_back(v, side)
    if not (apart or link.dormant):
        if node.folder and ctx.lenses.both_ways and not (link.needed or link.removal):
            link.needed = await scope.holds(ctx, side, node, selected=False)
        if ctx.lenses.both_ways or not link.needed:
            await _mind_folder(v, side)
            return True
    deleting.withdraw(v, side)
    if not ctx.writable(lost):
        await _release(v, whole=apart and not link.dormant)
    elif link.needed or not apart:
        # It was deleted while it did not sync, so that delete is not carried now. It gets a new copy instead.
        needed = link.needed
        v.unlink()
        v.link.needed = needed
        raise Stale("it needs a new copy")
    else:
        link.dormant, link.sides[lost].absent = link.dormant | 1 << lost, True
    return False


async def _mind_folder(v: Visit, side: int) -> None:
    """A node goes with its deleted folder only if that is to go too."""
    ctx, parent = v.ctx, v.node(side).parent
    if parent == ctx.roots[side]:
        return
    if scope.judges(ctx, side):
        standing = await scope.inside(ctx, side, parent)
        v.alone = standing is not None and not standing.selected
    else:
        chain = await ctx.chain(side, parent)
        v.alone = bool(chain and not stamped(ctx, side, chain[0]))


async def _release(v: Visit, whole: bool) -> None:
    """Its source is gone, and the copy stays. From now on it is the target's own."""
    if whole and v.link.folder:
        # What selected it went just before it did, and those inside have no folder left to show them that.
        async for below in subtree(v.ctx, 1, v.node(1)):
            await v.out.stream(v.key(1, below.id), Look(1, below.id, below.handle, keep=True))
        await v.out.flush()
    route = v.ctx.stamp_key(1)
    if route in v.node(1).stamps:
        writer, node = await v.guard(1), v.node(1)
        await writer.update(
            node, replace(node, stamps={key: each for key, each in node.stamps.items() if key != route})
        )
    if v.link.folder:
        async for child in v.ctx.systems[1].children(v.node(1)):
            key, look = look_at(v.ctx, 1, child)
            look.sight = None
            await v.out.stream(key, look)
    summonses, v.link.summonses = v.link.summonses, []
    v.unlink()
    for summons in summonses:
        v.out.send(v.key(1, summons.voter), Summon(summons))  # it answers for itself now
    v.nodes = [None, None]
