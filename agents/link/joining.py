"""Before a node is copied: is its counterpart there already?

Two nodes become one link in two steps, so that neither can be taken twice. The origin sends a Claim. The other node
gives up its key and answers Join, if its stamp names the claimant or, on side 1, if it is the same folder or file.
"""

from bothways.agents.events import Claim, Join, Look
from bothways.agents.link.contents import Contents, remember
from bothways.agents.link.naming import claim_node, judge, occupies
from bothways.agents.link.visit import PATIENCE, Visit
from bothways.agents.looks import stamped
from bothways.agents.outbox import Wait
from bothways.tables.records import Forward, Side
from bothways.tables.state import Status


async def is_new(v: Visit, claim: Claim | None) -> bool:
    """Whether the node needs a copy. Raises Wait while that is open."""
    link, side = v.link, v.link.origin
    node = v.node(side)
    if joined_by_stamp(v, claim):
        return False
    if claim and (single := claim.single) and occupies(node, claim):
        if side == 0:
            link.twin, claim = single, None
        elif sides := await _same(v, single):
            _join(v, claim, sides)
            return False
    if claim:
        link.twin = None
        await judge(v, claim)
    if v.is_root or not v.ctx.writable(1 - side):
        return False
    if link.twin:
        raise claim_node(v, 1 - side, link.twin, v.parent_for(side), v.node(side).name)
    return True


def joined_by_stamp(v: Visit, claim: Claim | None) -> bool:
    """True if the node has become the claimant's copy. Raises Wait while a stamp may yet give it a counterpart."""
    link, side = v.link, v.link.origin
    if claim and claim.single and stamped(v.ctx, side, v.node(side)) == (claim.life, claim.single):
        _join(v, claim, None)
        return True
    if link.stamped:
        raise claim_node(v, 1 - side, link.stamped, "", "")
    if origin := may_be_copy(v):
        node = v.node(side)
        v.out.send(v.key(1 - side, origin[1]), Look(side, node.id, node.handle, life=origin[0]))
        raise Wait(Status.WAITING, "waits for the node that it is a copy of", PATIENCE)
    return False


def may_be_copy(v: Visit) -> tuple[int, str] | None:
    """What the node's stamp says. A stamped node is not new unless the key that its stamp names says so."""
    link = v.link
    origin = None if v.is_root else stamped(v.ctx, link.origin, v.node(link.origin))
    return origin if origin and v.key(1 - link.origin, origin[1]) != link.disowned_by else None


async def _same(v: Visit, id: str) -> tuple[Side, Side] | None:
    """If that node of side 0 is the same folder or file as this one: what is now known of their bytes."""
    node, other = v.node(1), await v.ctx.get(0, id)
    if not other or (other.folder, other.content.size) != (node.folder, node.content.size):
        return None
    if other.name.lower() != node.name.lower():
        return None
    v.nodes[0] = other
    try:
        contents = Contents(v)
        if (sha := await contents.sha(0)) != await contents.sha(1):
            return None
    finally:
        v.nodes[0] = None
    sides = Side(), Side()
    remember(sides[0], other, sha)
    remember(sides[1], node, sha)
    return sides


def _join(v: Visit, claim: Claim, sides: tuple[Side, Side] | None) -> None:
    v.out.send(claim.claimant, Join(claim.side, claim.id, claim.life, sides))
    v.forward = Forward(claim.claimant, claim.id, claim.life)


def accept(v: Visit, join: Join) -> None:
    link = v.link
    if link.stamped == join.id:
        link.stamped = None
    v.disown_stamped()
    v.adopt(join.id)
    link.twin, link.joined = None, True
    for known, told in zip(link.sides, join.sides or (), strict=False):
        known.sha, known.size, known.token, known.modified = told.sha, told.size, told.token, told.modified
    v.did("linked to a node that was there already")
