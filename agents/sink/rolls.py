"""The agent for a folder's Roll. A source without a feed never says what it has lost, and a sink may be unable to."""

from hashlib import blake2b
from secrets import randbits

from bothways.agents.context import Context
from bothways.agents.events import Look, Wake
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.agents.sink.events import Enrol, Listed, Recall, Sift
from bothways.tables import keys
from bothways.tables.deliveries import Roll
from bothways.tables.records import Page
from bothways.tables.state import Flag, Status

# How long after something has left the route an event from before that may still arrive.
AFTERMATH = 3600
# One lost child has only those in its bucket looked at, so that it costs little in a table of a million rows.
BUCKETS = 512


def _place(key: str) -> tuple[str, int]:
    """Its bucket and its hash."""
    number, bucket = divmod(int.from_bytes(blake2b(key.encode(), digest_size=8).digest()), BUCKETS)
    return f"{bucket:x}", number


def tally(totals: dict[str, int], key: str) -> None:
    """Sums, so that order does not matter. A key enrolled twice only has its bucket looked at once more."""
    bucket, number = _place(key)
    totals[bucket] = (totals.get(bucket, 0) + number) % (1 << 63)


def _sift(out: Outbox, children: list[str], sift: Sift) -> list[str]:
    """Returns those that are not recalled."""
    kept, buckets = [], set(sift.buckets)
    for key in children:
        if _place(key)[0] in buckets:
            out.send(key, Recall(sift.round))
        else:
            kept.append(key)
    return kept


def sift_page(out: Outbox, event: Sift, page: object) -> Outcome:
    children = page.keys if isinstance(page, Page) else []
    kept = _sift(out, children, event)
    return out.unchanged() if kept == children else out.store(Page(kept) if kept else None)


def _recall(out: Outbox, roll: Roll, listed: dict[str, int] | None) -> None:
    """Only a bucket that has keys on the roll can have lost one."""
    buckets = {bucket for bucket, total in roll.totals.items() if listed is None or listed.get(bucket) != total}
    roll.totals = {bucket: total for bucket, total in roll.totals.items() if bucket not in buckets}
    roll.sifted += len(buckets)
    sift = Sift(sorted(buckets), randbits(62) + 1)
    if not roll.totals or roll.sifted >= BUCKETS:
        out.notify(roll.waiters, Recall(sift.round))
        roll.totals, roll.sifted = {}, 0
    elif buckets:
        roll.waiters.keys = _sift(out, roll.waiters.keys, sift)
        for page in range(roll.waiters.pages):
            out.send(keys.overflow("page", out.key, page), sift)


def keep_roll(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    roll = record if isinstance(record, Roll) else Roll()
    match event:
        case Enrol():
            for key in event.keys:
                out.enlist(roll.waiters, key)
                tally(roll.totals, key)
                if roll.closed:  # it may have been read just before the folder left
                    out.send(key, Look(0, keys.node_of(key)[1]))
        case Listed() if event.totals != roll.totals:
            _recall(out, roll, event.totals)
            roll.closed = roll.closed or event.totals is None
        case Wake():
            roll.closed = False
        case _:
            return out.unchanged()
    if roll.closed:
        return out.store(roll, Flag(Status.IDLE, due=ctx.clock() + AFTERMATH))
    return out.store(roll if roll.totals else None)
