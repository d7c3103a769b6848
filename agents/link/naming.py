"""Two nodes that want one place, and two moves that would make a loop.

The repository's own refusal starts each of these. The refused node then asks the one in its way, whose key decides.
"""

from dataclasses import replace
from pathlib import PurePosixPath

from bothways.agents.events import Claim, Untangle, Verdict
from bothways.agents.link.visit import Visit
from bothways.agents.outbox import Wait
from bothways.errors import Flaky, NameTaken
from bothways.fingerprints import NAME, PARENT, fingerprint
from bothways.merge.fields import UNSENT, Plan
from bothways.nodes import Node, Ref
from bothways.tables.records import Intent
from bothways.tables.state import Status

# A node that is about to be deleted keeps its name for the trashcan, unless the claimant has tried this often.
_TRIES_BEFORE_EVICTION = 3
# Clocks that keep changing could leave both of two moves winning, so from this try on the sides' order decides.
_TRIES_BEFORE_ORDER = 4


async def claim(v: Visit, side: int, parent: str, name: str) -> Wait:
    """Ask the node that has this place to give way, or to become our counterpart."""
    occupant = await v.ctx.systems[side].child(parent, name)
    if occupant is None:
        raise Flaky(f"the name is taken on {v.name(side)} by something that does not sync")
    return claim_node(v, side, occupant.id, parent, name)


def claim_node(v: Visit, side: int, id: str, parent: str, name: str) -> Wait:
    link = v.link
    single = None if link.linked else link.sides[link.origin].id
    v.out.send(v.key(side, id), Claim(v.out.key, side, id, parent, name, single, link.life, link.tries))
    return Wait(Status.BUSY, f"waits for the name {name!r} to be free on {v.name(side)}")


def occupies(node: Node | None, claim: Claim) -> bool:
    return node is not None and node.parent == claim.parent and node.name.lower() == claim.name.lower()


async def judge(v: Visit, claim: Claim) -> None:
    """Answer a claim, now that this node has done what it can."""
    side, link = claim.side, v.link
    if not occupies(v.nodes[side], claim):
        v.out.send(claim.claimant, Verdict())
    elif link.removal:
        if claim.tries >= _TRIES_BEFORE_EVICTION or link.status == Status.HELD:
            await _step_aside(v, claim)
    elif _leaving(v.plan, side):
        await _step_aside(v, claim)
    elif side == (0 if v.ctx.preferred() == 1 else 1):
        await give_up_name(v, claim.name)
        v.out.send(claim.claimant, Verdict())
    else:
        v.out.send(claim.claimant, Verdict(give_up=claim.name))


def _leaving(plan: Plan, side: int) -> bool:
    moving = plan.awaits_folder(side) or PARENT in plan.writes[side] or NAME in plan.writes[side]
    return moving and NAME not in plan.writes[1 - side]


async def _step_aside(v: Visit, claim: Claim) -> None:
    """Take a passing name, as one of two swapped names must. The real one follows from the other side."""
    side, sides = claim.side, v.link.sides
    await v.guard(side)
    name = _tagged(v.node(side), "moving")
    v.link.intent = Intent(side, {NAME: (fingerprint(name), NAME, UNSENT)})
    await _rename(v, [side], name)
    v.link.intent, sides[side].base[NAME], sides[1 - side].base[NAME] = None, fingerprint(name), UNSENT
    v.out.send(claim.claimant, Verdict())


async def give_up_name(v: Visit, name: str) -> None:
    """Two different nodes want one name. This one takes another, which then travels like any rename."""
    sides = [side for side, node in enumerate(v.nodes) if node and node.name.lower() == name.lower()]
    if sides := [side for side in sides if v.ctx.writable(side)]:
        for side in sides:
            await v.guard(side)
        name, renamed = v.node(sides[0]).name, _tagged(v.node(sides[0]), v.name(sides[0]))
        for old in dict.fromkeys(v.node(side).name for side in sides):  # the two may differ in letter case
            v.report_conflict("name clash", 1 - sides[0], (old, renamed) if sides[0] else (renamed, old))
        await _rename(v, sides, renamed)
        if v.link.linked and not v.ctx.writable(0):
            v.link.sides[1].base[NAME] = fingerprint(renamed)  # it cannot travel, and is no user's edit
        v.did(f"renamed to {renamed!r}, because another node has the name {name!r}")


def _tagged(node: Node, tag: str) -> str:
    suffix = "" if node.folder else PurePosixPath(node.name).suffix
    return f"{node.name.removesuffix(suffix)} ({tag} {node.id[:8]}){suffix}"


async def _rename(v: Visit, sides: list[int], name: str) -> None:
    await v.save()
    for side in sides:
        try:
            await v.wrote(side, await (await v.guard(side)).update(v.node(side), replace(v.node(side), name=name)))
        except NameTaken as error:
            raise Flaky(f"{name!r} is taken too on {v.name(side)}") from error


def tangled(v: Visit, side: int, chain: list[Node]) -> Wait:
    """The folder is to move, on `side`, to a place that is inside it there. `chain` leads up from that place."""
    source = v.found[1 - side]
    time = source.audit.modified if source and v.link.tries < _TRIES_BEFORE_ORDER else None
    for node in chain:
        if node.id == v.node(side).id:
            break
        v.out.send(v.key(side, node.id), Untangle(side, time))
    v.tangled = side
    return Wait(Status.BUSY, f"waits for a move on {v.name(side)} that put its new folder inside it")


def untangle(v: Visit, event: Untangle) -> bool:
    """If our own move, made on `event.side`, is stuck in the same loop and loses, take it back. True if so."""
    side, mine = event.side, v.found[event.side]
    if v.tangled != 1 - side or mine is None:
        return False
    winner = v.ctx.preferred()
    if winner is None:
        later = event.time is not None and event.time != mine.audit.modified
        winner = (side if mine.audit.modified > (event.time or 0) else 1 - side) if later else 0
    if winner == side:
        return False
    v.report_conflict(PARENT, winner, v.values(PARENT))
    v.link.sides[side].base[PARENT], v.link.sides[winner].base[PARENT] = fingerprint(Ref(mine.parent)), UNSENT
    return True
