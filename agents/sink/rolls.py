"""The agent for a folder's Roll. A source without a feed never says what it has lost, and a sink may be unable to."""

from collections.abc import Iterable

from bothways.agents.context import Context
from bothways.agents.events import Look, Wake
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.agents.sink.events import Enrol, Listed, Recall
from bothways.fingerprints import fingerprint
from bothways.tables import keys
from bothways.tables.deliveries import Roll
from bothways.tables.state import Flag, Status

# How long after something has left the route an event from before that may still arrive.
AFTERMATH = 3600


def total_of(children: Iterable[str], start: int = 0) -> int:
    """A sum, so that order does not matter. A key enrolled twice only has the children looked at once more."""
    return sum((int.from_bytes(fingerprint(key)) for key in children), start) % (1 << 63)


def keep_roll(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    roll = record if isinstance(record, Roll) else Roll()
    match event:
        case Enrol():
            for key in event.keys:
                out.enlist(roll.waiters, key)
                if roll.closed:  # it may have been read just before the folder left
                    out.send(key, Look(0, keys.node_of(key)[1]))
            roll.total = total_of(event.keys, roll.total)
        case Listed() if event.total != roll.total:
            out.notify(roll.waiters, Recall())
            roll.total, roll.closed = 0, roll.closed or event.total is None
        case Wake():
            roll.closed = False
        case _:
            return out.unchanged()
    if roll.closed:
        return out.store(roll, Flag(Status.IDLE, due=ctx.clock() + AFTERMATH))
    return out.store(roll if roll.total else None)
