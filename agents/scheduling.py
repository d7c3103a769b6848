"""What a route's schedule and window mean for its tracker."""

from bothways.agents.context import Context
from bothways.agents.events import Poll, Wake
from bothways.connectors.base import Page
from bothways.tables.records import Tracking
from bothways.tables.state import Flag, Status

# A run ends when the feeds have shown nothing in the route for this long. Our own writes count, so it outlasts them.
CALM = 30


def not_now(ctx: Context, event: object, tracking: Tracking | None) -> Flag | None:
    """The tracker's flag, if it is not to read the feeds now. A question or an operator's order is always served."""
    if ctx.timetable is None or event not in (Wake(), Poll(), Poll(root=True)):
        return None
    if reason := ctx.shut():
        return Flag(Status.IDLE, reason, ctx.clock())
    if tracking and tracking.finished:
        if (due := ctx.timetable.due(tracking.finished)) > ctx.clock():
            return Flag(Status.IDLE, f"the next run is at {ctx.timetable.clock_time(due)}", due)
        tracking.finished, tracking.stirred = 0, ctx.clock()
    return None


def note_progress(ctx: Context, tracking: Tracking, pages: list[Page | None]) -> None:
    if ctx.timetable is None or ctx.timetable.schedule is None or tracking.finished:
        return
    now = ctx.clock()
    for side, page in enumerate(pages):
        if page and (page.more or any(change.node and ctx.inside(side, change.node) for change in page.changes)):
            tracking.stirred = now
    tracking.stirred = tracking.stirred or now
    tracking.finished = now if now - tracking.stirred > CALM else 0
