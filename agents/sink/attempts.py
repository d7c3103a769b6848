"""Running a piece of work on a Delivery, and what is stored when it ends, well or badly."""

from collections.abc import Awaitable, Callable

from bothways.agents.context import Context
from bothways.agents.outbox import Outbox, Wait
from bothways.agents.trouble import flag_for, vouched
from bothways.errors import BothwaysError, Stale
from bothways.tables.deliveries import Delivery
from bothways.tables.state import Status

_PASSES = 4


async def attempt(ctx: Context, out: Outbox, record: Delivery, work: Callable[[], Awaitable[None]]) -> bool:
    """True if the work is done. Otherwise the record's flag says why not, and when to try again."""
    try:
        for _ in range(_PASSES):
            await vouched(ctx, out)
            try:
                await work()
            except Stale as stale:
                reason = str(stale)
            else:
                record.flag, record.tries, record.failures = None, 0, 0
                return True
        raise Wait(Status.BUSY, reason)
    except (Wait, BothwaysError) as trouble:
        flag = flag_for(ctx, record, trouble)
        record.flag = flag._replace(reason=f"{record.path or out.key}: {flag.reason}"[:2000])
        return False


def next_version(record: Delivery, read: float) -> int:
    """From the time just before the source was read, so that a worker that then stalled loses to its successor.

    It is never less than the last, and lost tables do not start it again from nothing.
    """
    record.version = max(record.version + 1, int(read * 1_000_000))
    return record.version
