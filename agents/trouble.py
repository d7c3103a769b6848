"""What any agent that works on one node does before it trusts the systems, and when its work fails."""

from typing import Protocol

from bothways.agents.context import Context
from bothways.agents.events import Vouch
from bothways.agents.outbox import Outbox, Wait, backoff, stalled
from bothways.errors import BothwaysError, ConfigError, Halted, Locked, Rejected, Unavailable
from bothways.tables import keys
from bothways.tables.state import Flag, Status

# Work that has not finished by itself after this many tries is shown as waiting, and `sync` stops waiting for it.
BUSY_TRIES = 7
_FAILURES_BEFORE_PARKING = 6
_PARKED_RETRY = 900
_VOUCH_SECONDS = 3


class Tried(Protocol):
    flag: Flag | None
    tries: int
    failures: int


async def vouched(ctx: Context, out: Outbox) -> None:
    """Raises unless the tracker has found both systems to be the ones it knows, and as we left them."""
    if reason := ctx.shut():
        raise Wait(Status.WAITING, reason, 0)  # no timer fires while the route rests
    if not ctx.vouched:
        if asking := ctx.may_ask():
            # The answer comes to this key, so it cannot wait here for it.
            out.send(keys.feed(ctx.name), Vouch(out.key, ctx.clock(), express=True))
        if asking or not await ctx.await_vouch(_VOUCH_SECONDS):
            raise Wait(Status.OFFLINE, "waits until both systems answer")
    await ctx.bound()


def flag_for(ctx: Context, record: Tried, trouble: Wait | BothwaysError) -> Flag:
    """Count the failure in the record, and say when to try again."""
    now = ctx.clock()
    tries, record.tries = record.tries, record.tries + 1
    match trouble:
        case Wait(status=Status.OFFLINE):
            return Flag(Status.OFFLINE, str(trouble), now + backoff(tries, 5))
        case Wait(delay=None):
            if record.flag and record.flag.status == Status.OFFLINE:
                tries, record.tries = 0, 1
            return Flag(trouble.status if tries < BUSY_TRIES else Status.WAITING, str(trouble), now + backoff(tries))
        case Wait():
            record.tries = tries
            return Flag(trouble.status, str(trouble), now + (trouble.delay or 0))
        case Unavailable() | Halted() | ConfigError():
            ctx.doubt()
            return stalled(trouble, tries, now)
        case Locked():
            return Flag(Status.WAITING, str(trouble), now + backoff(tries))
    # Events bring tries of their own, and a burst of them must not make a bad moment look like a bad node.
    early = record.failures and record.flag and record.flag.status == Status.BUSY and now < (record.flag.due or 0)
    record.failures += not early
    if not isinstance(trouble, Rejected) and record.failures < _FAILURES_BEFORE_PARKING:
        return Flag(Status.BUSY, str(trouble), now + backoff(record.failures - 1))
    return Flag(
        Status.PARKED,
        str(trouble),
        None if isinstance(trouble, Rejected) else now + backoff(record.failures, _PARKED_RETRY),
    )
