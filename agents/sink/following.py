"""Follow-ups, such as extracting text. They have keys of their own and wait in line, so they hold up no delivery."""

from bothways.agents.context import Context
from bothways.agents.events import Relay, Retry, Wake
from bothways.agents.outbox import PAGE, Outbox
from bothways.agents.seam import Outcome
from bothways.agents.sink.announcing import outlet_of
from bothways.agents.sink.attempts import attempt
from bothways.agents.sink.events import Admit, Enrol, Leave
from bothways.agents.sink.reading import item_of, shaped
from bothways.tables import keys
from bothways.tables.codec import encode
from bothways.tables.deliveries import Delivery, Line
from bothways.tables.state import Flag, Status

# With no word from any of those admitted for this long, the count of them is taken to be wrong.
_SILENCE = 60


def keep_line(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    """The latest are admitted first, so that a user's edit does not wait behind a first load."""
    line = record if isinstance(record, Line) else Line()
    waiters = line.waiters
    match event:
        case Enrol():
            for key in event.keys:
                out.enlist(waiters, key)
        case Leave():
            line.running = max(line.running - 1, 0)
        case Wake():
            line.running = 0
    if line.running < PAGE // 2 and waiters.keys:
        for key in waiters.keys:
            out.send(key, Admit())
        line.running, waiters.keys = line.running + len(waiters.keys), []
    elif line.running < PAGE // 2 and waiters.pages:
        line.running, waiters.pages = line.running + PAGE, waiters.pages - 1
        out.send(keys.overflow("page", out.key, waiters.pages), Relay(encode(Admit())))
    if waiting := len(waiters.keys) + PAGE * waiters.pages:
        return out.store(line, Flag(Status.BUSY, f"{waiting:,} follow-ups wait", ctx.clock() + _SILENCE))
    return out.store(line if line.running else None)


async def keep_follow_up(ctx: Context, out: Outbox, event: object, stored: object) -> Outcome:
    record = stored if isinstance(stored, Delivery) else Delivery()
    if isinstance(event, Admit):
        out.send(keys.line(ctx.name), Leave())
    elif stored is None:
        return out.unchanged()
    if isinstance(event, Admit | Retry):
        record.tries = record.failures = 0

    async def work() -> None:
        if node := await ctx.get(0, out.key.split("/", 2)[2]):
            record.path = ctx.path(0, node)
            item = shaped(ctx, await item_of(ctx, node))
            if item.shape is not None:
                ctx.writes += 1
                await outlet_of(ctx).follow_up(item)

    return out.store(None) if await attempt(ctx, out, record, work) else out.store(record, record.flag)
