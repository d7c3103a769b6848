"""A node that became restricted after it was exported to a place without permissions."""

from bothways.agents import exports
from bothways.agents.events import Look
from bothways.agents.link import deleting
from bothways.agents.link.contents import Contents
from bothways.agents.link.visit import Visit
from bothways.agents.survey import subtree


async def take_back(v: Visit, contents: Contents) -> bool:
    """True if the node has lost its copy, and is new again. What users made or edited over there stays theirs."""
    link, side = v.link, exports.guarded_side(v.ctx)
    if side is None or v.is_root or (node := v.nodes[side]) is None:
        return False
    withheld = await exports.is_withheld(v.ctx, side, node)
    if node.folder:
        if withheld != link.withheld:  # no feed reports those that only inherit the change
            async for below in subtree(v.ctx, side, node):
                await v.out.stream(v.key(side, below.id), Look(side, below.id, below.handle))
            link.withheld = withheld
        return False
    if v.nodes[1 - side]:
        link.withheld = withheld and link.origin == side and not await deleting.edited(v, 1 - side, contents)
        if link.withheld:
            await v.save()  # so that after a crash the missing copy is not taken for a user's delete
            await (await v.guard(1 - side)).trash(v.node(1 - side))
    else:
        link.withheld = link.withheld or withheld  # and nobody deletes a node that they may not read
    if not link.withheld:
        return False
    v.unlink()
    return True
