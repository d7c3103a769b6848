"""Keys that hold no link, but know where it is: a copy's id, and the feed's name for a node's permissions."""

from dataclasses import replace

from bothways.agents.context import Context
from bothways.agents.events import Ask, Claim, Disown, Join, Look, Point, Summon, Untangle
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.tables import keys
from bothways.tables.records import Forward


def subject(event: object) -> tuple[int, str] | None:
    """The side and id of the node that the event is about, if it may be meant for another link than it reached."""
    if isinstance(event, Look | Ask | Claim):
        return event.side, event.id
    return (event.summons.side, event.summons.voter) if isinstance(event, Summon) else None


def send_back(ctx: Context, out: Outbox, event: object, side: int, id: str) -> Outcome:
    """A stamp or a Forward brought the event here, and was wrong."""
    key = keys.node(ctx.name, side, id)
    if not (isinstance(event, Look) and event.gone and not event.forwarded):
        out.send(key, Disown(out.key, id))
    if isinstance(event, Look):
        out.send(key, replace(event, life=None, forwarded=False))
    elif not isinstance(event, Join):
        out.send(key, event)
    return out.unchanged()


def pass_on(ctx: Context, out: Outbox, event: object, forward: Forward) -> Outcome:
    """The agent for a copy's key."""
    own = keys.node_of(out.key)
    about = (event.side, event.id) if isinstance(event, Join) else subject(event)
    if about and about != own:
        if isinstance(event, Look) and event.life is not None and not event.gone and ctx.lease.shared:
            out.send(forward.to, event)  # another install may have made it from this node
            return out.unchanged()
        return send_back(ctx, out, event, *about)
    match event:
        case Look():
            out.send(forward.to, replace(event, life=forward.life, forwarded=True))
        case Claim() if event.claimant == forward.to and event.single:
            out.send(forward.to, Join(*own, forward.life))
        case Ask() | Claim() | Summon() | Untangle():
            out.send(forward.to, event)
        case Point() if event.to != forward.to:
            out.send(event.to, Disown(out.key, event.id))
        case Point() if event.life != forward.life:
            return out.store(Forward(event.to, event.id, event.life))
    return out.unchanged()


def keep_watch(out: Outbox, event: object, forward: object) -> Outcome:
    """The agent for the name of a node's permissions."""
    side = int(out.key.split("/", 3)[2])
    if isinstance(event, Point):
        # An edit may have been reported here since the node was read.
        out.send(event.to, Look(side, event.id, access=True, forwarded=True))
        return out.store(Forward(event.to, event.id))
    if isinstance(forward, Forward):
        if isinstance(event, Look):
            out.send(forward.to, replace(event, id=forward.id, forwarded=True))
        elif isinstance(event, Disown) and event.by == forward.to:
            return out.store(None)
    return out.unchanged()
