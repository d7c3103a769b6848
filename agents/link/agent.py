"""A node's key: what each event means for the link, and whether it is worth a visit."""

from contextlib import suppress

from bothways.agents import events
from bothways.agents.context import Context
from bothways.agents.events import Ask, Claim, Disown, Hurry, Join, Look, Point, Tell
from bothways.agents.link import ballots, ends, following, joining
from bothways.agents.link.forwarding import pass_on, send_back, subject
from bothways.agents.link.visit import Visit, new_link
from bothways.agents.link.visiting import conclude, conduct
from bothways.agents.looks import is_echo, sight_of
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.agents.trouble import BUSY_TRIES
from bothways.errors import BothwaysError
from bothways.tables import keys
from bothways.tables.records import Forward, Link, Missed, Pair
from bothways.tables.state import Flag, Status

_MISSED_SECONDS = 3600


async def keep_node(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    if isinstance(event, Hurry):
        event = event.look
        if not (isinstance(record, Link) and record.linked and record.sides[event.side].id == event.id):
            return out.unchanged()
    if isinstance(event, Look):
        if isinstance(record, Link) and _is_old_news(ctx, record, event):
            if record.sides[event.side].handle or not event.handle:
                return out.unchanged()
            record.sides[event.side].handle = event.handle  # or a later one would not be seen to differ
            return out.store(record, record.flag)
        if event.life is not None:
            with suppress(BothwaysError):  # what a stamp may mean depends on whether the route has changed hands
                await ctx.lease.look()
    if isinstance(record, Link):
        return await _at_link(Visit(ctx, out, record), event)
    if isinstance(record, Forward):
        if not (isinstance(event, Disown) and event.by == record.to):
            return pass_on(ctx, out, event, record)
    elif (outcome := _at_unknown(ctx, out, event, record)) is not None:
        return outcome
    v = Visit(ctx, out, new_link(ctx, out.key))
    v.link.interrupted = not (isinstance(event, Look) and event.passive)  # so that the node is read
    return await _at_link(v, event)


def _is_old_news(ctx: Context, link: Link, look: Look) -> bool:
    known = link.sides[look.side]
    if known.id != look.id or link.interrupted or look.repair or look.keep:
        return False
    if look.gone:
        return known.absent
    if look.parent and look.parent not in link.pairs and look.parent.ids != ctx.roots:
        return False
    if link.linked and (link.sides[0].epoch < look.epochs[0] or link.sides[1].epoch < look.epochs[1]):
        return False
    return is_echo(look, known, link.folder)


def _at_unknown(ctx: Context, out: Outbox, event: object, record: object) -> Outcome | None:
    """None if the event is reason to start a link."""
    side, id = keys.node_of(out.key)
    match event:
        case Point():
            if record is not None:
                out.send(event.to, Look(side, id, life=event.life, forwarded=True))
            return out.store(Forward(event.to, event.id, event.life))
        case Look(gone=True) if (event.side, event.id) != (side, id):
            return send_back(ctx, out, event, event.side, event.id)
        case Look(deleted=True):
            return out.store(Missed(), Flag(Status.IDLE, due=ctx.clock() + _MISSED_SECONDS))
        case Look(gone=False) | Ask() | Claim() | Join() | events.Summon():
            return None
        case Disown() if event.id == id:
            return None
        case events.Wake():
            return out.store(None)
    return out.unchanged()


async def _at_link(v: Visit, event: object) -> Outcome:
    link, out = v.link, v.out
    if isinstance(event, Point):
        return _pointed(v, event)
    if isinstance(event, Join) and link.sides[event.side].id != event.id:
        if link.linked or link.attempt or event.life != link.life:
            return send_back(v.ctx, out, event, event.side, event.id)
        joining.accept(v, event)
        return await conduct(v, event)
    if (about := subject(event)) and link.sides[about[0]].id != about[1]:
        if isinstance(event, Look) and following.note_successor(v, event):
            return out.store(link, link.flag) if event.passive else await conduct(v, event)
        if isinstance(event, Look) and event.side != link.origin and (outcome := await _stranger(v, event)):
            return outcome
        return send_back(v.ctx, out, event, *about)
    if isinstance(event, Look) and event.access and await _same_access(v, event):
        return out.unchanged()
    wanted = _take_in(v, event)
    if wanted or link.interrupted:
        return await conduct(v, event)
    if wanted is not None:
        return out.unchanged()
    return out.store(link, link.flag)


def _pointed(v: Visit, point: Point) -> Outcome:
    """Another link says that this node is its copy."""
    if v.link.linked or v.link.attempt:
        v.out.send(point.to, Disown(v.out.key, point.id))
        return v.out.unchanged()
    v.out.send(point.to, Look(v.link.origin, point.id, life=point.life, forwarded=True))
    v.forward = Forward(point.to, point.id, point.life)
    return conclude(v, None)


async def _stranger(v: Visit, look: Look) -> Outcome | None:
    """A node of the other side whose stamp names this one. None if it is not our copy."""
    link = v.link
    if link.linked or look.life is None:
        return None
    if link.attempt:
        return await _arrived(v, look) if look.life == link.life else None
    if look.gone or link.stamped not in (None, look.id) or link.life not in (0, look.life):
        return None
    link.stamped, link.life = look.id, look.life
    if look.passive:
        return v.out.store(link, link.flag)
    return await conduct(v, look)


async def _arrived(v: Visit, look: Look) -> Outcome:
    """The feed shows the copy that we made. If it is just what was sent, nothing need be read."""
    link, copy = v.link, v.link.sides[look.side]
    v.adopt(look.id)
    copy.handle = look.handle
    v.watch(look.side, look.watch)
    echo = link.sides[link.origin].sight and is_echo(look, copy, link.folder)
    if link.interrupted or link.summonses or not (echo and look.sight):
        return await conduct(v, look)
    link.unread_copy = link.maybe_bare = link.needed = False
    copy.sight, copy.token, copy.seen = look.sight, look.sight.token, look.sight.modified
    v.tell_waiters()
    return conclude(v, None)


async def _same_access(v: Visit, look: Look) -> bool:
    """Most reports about permissions concern what a node inherits. One side's read shows that."""
    known = v.link.sides[look.side]
    if known.sight and v.ctx.binding and not v.link.interrupted:
        with suppress(BothwaysError):
            if node := await v.ctx.get(look.side, look.id, known.handle):
                now = Look(look.side, look.id, sight=sight_of(v.ctx, look.side, node))
                return is_echo(now, known, v.link.folder)
    return False


def _take_in(v: Visit, event: object) -> bool | None:
    """Note the event in the link. True if it calls for a visit, None if only for storing, False if for nothing."""
    link, removal = v.link, v.link.removal
    match event:
        case Look(passive=True):
            return False
        case Look():
            _note_look(v, event)
        case Ask():
            return _asked(v, event)
        case Tell():
            return v.learn(event.pair) or bool(link.cuts)
        case events.Severed():
            ends.sever(v, event.pair)
            if event.back:
                ends.note_return(v, event.pair)
        case Claim() if event.single and event.single == link.sides[1 - event.side].id:
            # One from the node that has become our copy is void. Its key may have lost its Forward, and be waiting.
            if event.side == link.origin:
                v.out.send(event.claimant, Point(v.out.key, event.single, link.life))
            return False
        case events.Verdict():
            link.twin = link.stamped = None
            return True if event.give_up or event.kept or link.tries < BUSY_TRIES else None
        case Disown() if event.id == link.sides[link.origin].id:
            link.disowned_by = event.by
            return None if link.linked else True
        case Disown():
            if event.id != link.sides[1 - link.origin].id:
                return False
            v.unlink()
        case events.Summon():
            ballots.note_summons(v, event.summons)
        case events.Counted():
            return ballots.count([removal.ballot if removal else None, *(known.opening for known in link.sides)], event)
        case events.Wake() if link.status == Status.WAITING:
            link.sides[0].opening = link.sides[1].opening = None
            if removal:
                removal.ballot = None
        case events.Go():
            if not (removal and removal.asked):
                return False
            if event.recount:
                removal.asked = 0
            removal.cleared, link.undelete = not (event.recount or event.undo), event.undo
        case events.Retry():
            link.tries = link.failures = 0
        case Join():
            return False
    return True


def _note_look(v: Visit, look: Look) -> None:
    link, known = v.link, v.link.sides[look.side]
    known.sight = None
    v.note_handle(look.side, look.handle)
    link.repair, link.needed = link.repair or look.repair, link.needed or look.keep
    if look.parent:
        v.learn(look.parent)
    if look.parted:
        v.forget(look.side, look.parted)
    if not link.linked:
        link.twin = look.twin or link.twin
    elif look.side != link.origin and not (look.forwarded or look.sight or look.gone):
        # It may come from the copy's own key, which has lost its Forward.
        v.out.send(v.key(look.side, look.id), Point(v.out.key, look.id, link.life))


def _asked(v: Visit, ask: Ask) -> bool | None:
    link = v.link
    first, second = link.sides
    if not ask.child:
        v.out.enlist(link.referrers, ask.asker)
    if first.id and second.id and not (first.absent or second.absent or ask.missing):
        v.out.send(ask.asker, Tell(Pair((first.id, second.id))))
        return False if ask.child else None
    v.out.enlist(link.waiters, ask.asker)
    # Thousands of children may ask at once. If the folder is already at work for one, that serves them all.
    at_work = link.status not in (None, Status.IDLE) and (link.needed or not link.linked)
    link.needed = link.needed or ask.child
    link.sides[ask.side].awaited |= ask.child
    return True if ask.child and not at_work else None
