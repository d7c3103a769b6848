"""Conducting a visit: which step the node needs, and what becomes of the link when one fails."""

from contextlib import suppress
from dataclasses import replace

from bothways.agents.events import Claim, Retry, Untangle, Verdict
from bothways.agents.link import (
    ballots,
    creating,
    deleting,
    ends,
    following,
    joining,
    naming,
    opening,
    rebasing,
    selecting,
    withholding,
)
from bothways.agents.link.contents import Contents
from bothways.agents.link.converging import Convergence, prune_pairs, recover
from bothways.agents.link.visit import Visit
from bothways.agents.outbox import Wait
from bothways.agents.seam import Outcome
from bothways.agents.survey import announce
from bothways.agents.trouble import flag_for, vouched
from bothways.errors import BothwaysError, Halted, Locked, Rejected, Stale
from bothways.tables.state import Flag, Status

_PASSES = 4
_LONGEST_REASON = 2000


async def conduct(v: Visit, event: object) -> Outcome:
    flag = None
    with v.ctx.lease.turn():
        try:
            try:
                await _passes(v, event)
            except (Wait, BothwaysError) as trouble:
                flag = await _flag_for(v, trouble)
        finally:
            await v.unguard()
    return conclude(v, flag)


def conclude(v: Visit, flag: Flag | None) -> Outcome:
    link = v.link
    if v.forward:
        v.let_go(v.forward.to)
        return v.out.store(v.forward)
    if not link.attempt:
        v.remember_sights()
    link.interrupted = False
    if flag:
        link.flag = flag._replace(reason=f"{link.path or v.out.key}: {flag.reason}"[:_LONGEST_REASON])
        return v.out.store(link, link.flag)
    link.tries = link.failures = 0
    link.flag = None if v.recall is None else Flag(Status.IDLE, due=v.ctx.clock() + v.recall)
    worth_keeping = link.linked or link.life or link.waiters.keys or link.waiters.pages
    # Forgetting a node that gets no copy would have its children, or its permissions, looked at again and again.
    watched = any(v.nodes) and (link.outlook or link.sides[link.origin].watch)
    return v.out.store(link if worth_keeping or watched else None, link.flag)


async def ready(v: Visit) -> None:
    """Raises unless both systems are known to be the ones that the link was made for, and as we left them."""
    ctx, link = v.ctx, v.link
    await ctx.lease.look()
    await vouched(ctx, v.out)
    if not link.binding:
        link.binding = ctx.binding
    if link.binding != ctx.binding:
        ctx.binding = b""
        raise Halted("it was linked under other root folders than those that the route names now")


async def _passes(v: Visit, event: object) -> None:
    for left in reversed(range(_PASSES)):
        await ready(v)
        try:
            if not await _pass(v, event):
                return
            event = None
        except Stale as stale:
            if not left:
                raise Wait(Status.BUSY, str(stale)) from stale
        await v.unguard()
    raise Wait(Status.BUSY, "it keeps changing")


async def _pass(v: Visit, event: object) -> bool:
    """True if the node needs another."""
    if standing_by := v.ctx.lease.rival:
        following.check_worth_reading(v, event)
    elif v.link.attempt:
        await creating.find_copy(v, v.link.attempt)
    for known in v.link.sides:
        known.sight = None
    await v.read_both()
    rebasing.doubt_the_past(v)
    await following.make_way(v)
    if not await selecting.admit(v, event):
        return False
    if standing_by:
        if v.link.linked or not v.nodes[v.link.origin]:
            return await _reconcile(v)
        following.await_link(v, event)
        return False
    if isinstance(event, Verdict) and event.give_up:
        await naming.give_up_name(v, event.give_up)
    claim = event if isinstance(event, Claim) else None
    if not v.link.linked and v.nodes[v.link.origin]:
        _vote_if_away(v)
        if not joining.may_be_copy(v):
            opening.answer(v)
        if not await joining.is_new(v, claim):
            return False
        v.link.term = v.ctx.lease.number
        if not await creating.create(v):
            raise creating.await_copy(v)
        claim = None

    stuck = None
    try:
        if await _reconcile(v):
            return True
    except (Wait, Locked, Rejected) as trouble:
        stuck = trouble
    _vote_if_away(v)
    opening.answer(v, stuck)
    if isinstance(event, Untangle) and naming.untangle(v, event):
        return True
    if claim:
        names = [node and node.name for node in v.nodes]
        await naming.judge(v, claim)
        if names != [node and node.name for node in v.nodes]:
            return True
    if stuck:
        raise stuck
    return selecting.stirred(v)


def _vote_if_away(v: Visit) -> None:
    for summons in [summons for summons in v.link.summonses if summons.folder]:
        node = v.nodes[summons.side]
        if node is None or node.parent != summons.folder:
            ballots.vote(v, summons)


async def _reconcile(v: Visit) -> bool:
    link, contents = v.link, Contents(v)
    if link.unread_copy and v.nodes[1 - link.origin]:
        creating.read_copy(v)
    if not v.ctx.lease.rival and await withholding.take_back(v, contents):
        return True
    present = [side for side in (0, 1) if v.nodes[side]]
    if (len(present) < 2 or link.tripped) and link.linked and not any(known.absent for known in link.sides):
        ends.note_absence(v)
    link.tripped = False
    if len(present) == 2:
        await _both(v, contents)
    elif present and v.ctx.lease.rival:
        raise following.left_to_rival(v)
    elif present:
        return await deleting.one_sided(v, present[0], contents)
    else:
        _neither(v)
    return False


async def _both(v: Visit, contents: Contents) -> None:
    link = v.link
    for side, known in enumerate(link.sides):
        if known.absent:
            deleting.withdraw(v, 1 - side)
            link.to_list = [0, 1] if link.folder else []
        known.absent = known.awaited = False
    link.needed = link.undelete = False
    joined = link.joined
    await rebasing.rebase(v, contents)
    # The children need not wait for the rest: each checks for itself that its copy would gain no reader.
    v.tell_waiters()
    if link.to_list:
        await announce(v.ctx, v.out, (v.node(0), v.node(1)), link.to_list)
        link.to_list = []
    await v.out.flush()
    await recover(v, contents)
    if joined or following.is_stale(v):
        await following.catch_up(v, contents, joined)
    try:
        if v.ctx.lease.rival:
            following.settle_or_wait(v, contents)
        else:
            link.term = v.ctx.lease.number
            await ends.mend(v)
            await Convergence(v, contents).run()
    finally:
        for side, known in enumerate(link.sides):
            if node := v.nodes[side]:
                known.seen = node.audit.modified
    link.doubted = False
    prune_pairs(v)


def _neither(v: Visit) -> None:
    link = v.link
    for side, known in enumerate(link.sides):
        if not known.absent:
            deleting.withdraw(v, side)
        known.absent, known.awaited, known.epoch = link.linked, False, v.ctx.epochs[side]
    v.disown_stamped()
    if link.needed:
        v.out.notify(link.waiters, Retry())
    link.needed = link.undelete = False


async def _flag_for(v: Visit, trouble: Wait | BothwaysError) -> Flag:
    flag = flag_for(v.ctx, v.link, trouble)
    if flag.status is Status.PARKED:
        await _post_notice(v, str(trouble))
    return flag


async def _post_notice(v: Visit, reason: str) -> None:
    """Tell the document's users, once: a reason that differs each time must not make a loop."""
    side = 1 - v.target
    if (node := v.nodes[side]) and not node.notice and v.ctx.writable(side):
        with suppress(BothwaysError):
            writer, node = await v.guard(side), v.node(side)
            await v.wrote(side, await writer.update(node, replace(node, notice=f"{v.ctx.name}: {reason}")))
