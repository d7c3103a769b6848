"""Visits to nodes that the route does not, or no longer, select. "Not selected" is never "gone".

A link is active while each side that is judged is selected. Otherwise it is dormant: it keeps its bases, nothing is
deleted, and only the marker travels, along with the place and permissions of a folder that holds selected nodes.
"""

from collections.abc import Callable

from bothways.agents import scope
from bothways.agents.context import permissions_of
from bothways.agents.events import Claim, Verdict
from bothways.agents.link import creating, deleting, joining, placing, rebasing
from bothways.agents.link.contents import Contents
from bothways.agents.link.converging import Convergence, recover, view
from bothways.agents.link.naming import occupies
from bothways.agents.link.releasing import answer_folders, hold_back, one_sided
from bothways.agents.link.visit import PATIENCE, Visit
from bothways.agents.looks import look_at
from bothways.agents.outbox import Wait
from bothways.agents.survey import announce
from bothways.errors import Rejected, Stale
from bothways.fingerprints import ASPECT, NAME, OWNER, PARENT, fingerprint, is_permission, permission_fields
from bothways.lenses.lens import check_shown, original
from bothways.lenses.selection import MARKER, Standing, container
from bothways.merge.fields import OURS
from bothways.tables.state import Status

Standings = list[Standing | None]
BOTH = 3


def _is_marker(field: str) -> bool:
    return field == ASPECT + MARKER


def _is_structure(field: str) -> bool:
    return field in (NAME, PARENT) or is_permission(field)


async def admit(v: Visit, event: object) -> bool:
    """True if the visit is to go on as on any route. Otherwise all that the node needs has been done."""
    if not v.ctx.lenses.judging:
        return True
    if scope.judges(v.ctx, 0) and not v.is_root and any(v.nodes) and not await _selected(v, event):
        answer_folders(v)
        if isinstance(event, Claim) and v.link.linked:
            _keep_name(v, event)
        if stirred(v):
            raise Stale("it has just been changed")
        return False
    if isinstance(event, Verdict) and event.kept:
        v.link.tries = 0
        reason = "its name is taken on the other side by a node that does not sync. Rename one, or select both"
        raise Wait(Status.WAITING, reason, PATIENCE)
    if v.ctx.lenses.placing and v.nodes[0] and not (v.is_root or v.ctx.lease.rival):
        await placing.place(v)
    for side, node in enumerate(v.nodes):
        try:
            if node:
                check_shown(node)
        except Rejected:
            if all(v.nodes) and not v.link.joined:
                await _converge(v, is_permission)  # a restriction travels whatever else is wrong
            v.target = 1 - side
            raise
    return True


def stirred(v: Visit) -> bool:
    """Whether our own write may have changed where the node, or what is below it, stands."""
    matters = v.link.folder or v.link.dormant
    return bool(v.ctx.lenses.selection and matters and all(v.nodes) and not v.is_root and v.nodes != v.found)


def _keep_name(v: Visit, claim: Claim) -> None:
    v.out.send(claim.claimant, Verdict(kept=occupies(v.nodes[claim.side], claim)))


async def _selected(v: Visit, event: object) -> bool:
    link = v.link
    found = await scope.standings(v.ctx, v.nodes)
    out = sum(1 << side for side, each in enumerate(found) if each and not each.selected)
    if all(v.nodes) and out and await _carry_marker(v):
        raise Stale("its marker has just changed")
    await _look_inside(v, found)
    if not link.linked:
        return await _single(v, found, event)
    if not all(v.nodes):
        return await one_sided(v, bool(out))
    link.marked = MARKER in original(v.node(0)).aspects
    if not out or await _waking(v, out):
        link.dormant = link.dormant if out else 0
        return True
    link.dormant = out
    await _rest(v, found)
    return False


async def _waking(v: Visit, out: int) -> bool:
    """Where neither side was selected, an edit that selects one must reach the other, unless that has its own."""
    if not (v.ctx.lenses.both_ways and v.link.dormant == BOTH != out):
        return False
    behind = out - 1
    return not (await hold_back(v, 1 - behind) or await deleting.edited(v, behind, Contents(v)))


async def _converge(v: Visit, fields: Callable[[str], bool]) -> None:
    link, contents = v.link, Contents(v)
    if link.unread_copy:
        creating.read_copy(v)
    if v.ctx.lease.rival:
        return
    v.scope = fields
    try:
        if link.joined and link.folder:
            await rebasing.rebase(v, contents)
        await recover(v, contents)
        await Convergence(v, contents).run()
    finally:
        v.scope = None


async def _carry_marker(v: Visit) -> bool:
    """True if one side's marker has been made to follow the other's."""
    marked = [MARKER in v.node(side).aspects for side in (0, 1)]
    if not (v.ctx.lenses.both_ways and v.ctx.lenses.selection and v.ctx.lenses.selection.by_marker):
        return False
    await _converge(v, _is_marker)
    return marked != [MARKER in v.node(side).aspects for side in (0, 1)]


async def _look_inside(v: Visit, found: Standings) -> None:
    """No feed reports the nodes whose standing a folder changes, or that it brings along into the route."""
    ctx, link = v.ctx, v.link
    if not link.folder or not any(found):
        return
    handed_down = sorted({fingerprint(tuple(each)).hex() for each in found if each})
    if ctx.lenses.placing:
        folder = v.node(0)
        access = scope.flattened(permissions_of(await ctx.chain(0, folder.id) or []))
        handed_down.append(fingerprint((folder.path, folder.name, permission_fields(access))).hex())
    outlook = fingerprint(tuple(handed_down))
    # A folder that gets a copy lists its children then, and a change of rules has every node looked at.
    if outlook != link.outlook and (link.outlook or not (link.linked or all(each.selected for each in found if each))):
        for side, standing in enumerate(found):
            if standing and (link.outlook or not standing.excluded):
                async for child in ctx.systems[side].children(v.node(side)):
                    key, look = look_at(ctx, side, child)
                    look.sight = None
                    await v.out.stream(key, look)
    link.outlook = outlook


async def _single(v: Visit, found: Standings, event: object) -> bool:
    """A node without a copy."""
    link, side = v.link, v.link.origin
    node, standing, claim = v.node(side), found[side], event if isinstance(event, Claim) else None
    link.marked = MARKER in original(node).aspects
    if standing is None:
        answer_folders(v)
        return True
    if standing.selected:
        return not await hold_back(v, side)
    answer_folders(v)
    may_hold = node.folder and not (standing.excluded or v.ctx.lenses.placing or v.ctx.lease.rival)
    if may_hold and claim and claim.single and occupies(node, claim):
        claimant = await v.ctx.get(1 - side, claim.single)
        may_hold = bool(claimant and claimant.folder)
        link.needed = link.needed or may_hold
    elif claim:
        may_hold = False
    if not (may_hold and link.needed):
        # If tables were lost it must find its counterpart even so, or that would pass for new.
        if not joining.joined_by_stamp(v, claim) and claim:
            _keep_name(v, claim)
        return False
    if await joining.is_new(v, claim):
        await _make_container(v, side)
    return False


async def _make_container(v: Visit, side: int) -> None:
    link = v.link
    link.term = v.ctx.lease.number
    v.nodes[side] = container(v.node(side))
    try:
        await creating.create(v)
    finally:
        v.nodes[side] = v.found[side]
        if link.attempt or link.linked:
            link.sides[1 - side].base[OWNER] = OURS
            link.dormant = BOTH
    if not link.linked:
        raise creating.await_copy(v)
    raise Stale("it has just been made")


async def _rest(v: Visit, found: Standings) -> None:
    """Both nodes exist, and the link is dormant."""
    link = v.link
    for side, known in enumerate(link.sides):
        deleting.withdraw(v, side)
        known.absent = False
        if v.node(side).lock and not (v.real_lock(side) or v.ctx.lease.rival) and v.ctx.writable(side):
            await v.mirror(side, None)
    answer_folders(v)
    needed, joined = link.needed, link.joined
    await _converge(v, _is_marker)
    v.tell_waiters()
    link.needed = link.undelete = False
    if not link.folder or any(each.excluded for each in found if each):
        return
    if joined or link.to_list:
        await announce(v.ctx, v.out, (v.node(0), v.node(1)), link.to_list or [0, 1])
        link.to_list = []
    edited = [side for side in (0, 1) if found[side] and any(map(_is_structure, view(v, side).changed))]
    if edited and (needed or joined or all([await scope.holds(v.ctx, side, v.node(side)) for side in edited])):
        await _converge(v, _is_structure)
