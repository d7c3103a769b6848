"""Pausing a route. The order is stored under the tracker's key, and the tracker then vouches for nothing.

Nothing is written without the tracker's word, so a process that starts later is held up too. Those that are running
overhear `Paused`, and doubt the word that they had.
"""

from bothways.agents.context import Context
from bothways.agents.events import Pause, Paused, Poll, Vouch
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.agents.tracker import keep_feed
from bothways.tables.records import Tracking
from bothways.tables.state import Flag, Status


async def keep_feed_unless_paused(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    # A route that has never started has no record but the order itself.
    paused = record.paused if isinstance(record, Tracking) else isinstance(record, Pause)
    if isinstance(event, Paused):
        return out.unchanged()
    if not isinstance(event, Pause) and not paused:
        return await keep_feed(ctx, out, event, record)
    paused = event.on if isinstance(event, Pause) else True
    ctx.pause(paused)
    if isinstance(event, Pause | Vouch | Poll):
        out.send(out.key, Paused(paused))
    if isinstance(record, Tracking):
        record.paused = paused
    else:
        record = Pause() if paused else None
    if paused:
        return out.store(record, Flag(Status.PAUSED))
    return out.store(record, Flag(Status.BUSY, "resuming", ctx.clock()))
