"""Which agent a key of a route to a sink belongs to."""

from bothways.agents.context import Context
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.agents.sink.delivering import keep_delivery
from bothways.agents.sink.events import Sift
from bothways.agents.sink.following import keep_follow_up, keep_line
from bothways.agents.sink.readers import keep_readers
from bothways.agents.sink.rolls import keep_roll, sift_page


async def keep_sink_key(ctx: Context, out: Outbox, kind: str, event: object, record: object) -> Outcome | None:
    """None for the kinds of key that every route has."""
    match kind:
        case "0":
            return await keep_delivery(ctx, out, event, record)
        case "roll":
            return keep_roll(ctx, out, event, record)
        case "page" if isinstance(event, Sift):
            return sift_page(out, event, record)
        case "readers":
            return await keep_readers(ctx, out, event, record)
        case "line":
            return keep_line(ctx, out, event, record)
        case "later":
            return await keep_follow_up(ctx, out, event, record)
    return None
