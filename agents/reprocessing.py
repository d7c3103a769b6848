"""What a route's filters and mapping ask of its tracker and its surveyor."""

from bothways.agents import scope
from bothways.agents.context import Context
from bothways.agents.looks import look_at
from bothways.agents.outbox import Outbox
from bothways.agents.survey import Match
from bothways.connectors.base import Page, Writable
from bothways.tables.records import Tracking


async def rules_now(ctx: Context, tracking: Tracking, pages: list[Page | None], doubt: bool) -> bytes:
    """A fingerprint of all that decides which nodes sync, and in what shape. When it changes, each is looked at."""
    rules = ctx.route.rules
    changed = [(side, change.id) for side, page in enumerate(pages) if page for change in page.changes]
    if rules.select == "aspect":
        doubt = doubt or any(id == ctx.roots[side] for side, id in changed)
        for side, system in enumerate(ctx.systems):
            # Users cannot mark anything until the aspect is installed, also in a system that is only read.
            if scope.judges(ctx, side) and isinstance(system, Writable) and not (ctx.prepared[side] or ctx.lease.rival):
                await ctx.prepare(side, system)
    if not (doubt or rules.missing == "leave-out"):
        return tracking.rules
    return await ctx.lenses.fingerprint() + b"marked" * await scope.root_marked(ctx)


async def survey_below(ctx: Context, out: Outbox, match: Match) -> None:
    """A folder that only one side has may hold a node that has become selected."""
    for side, node in enumerate(match.nodes):
        twin = match.nodes[1 - side]
        if node and node.folder and not (twin and twin.folder) and scope.judges(ctx, side):
            async for below, selected in scope.walk(ctx, side, node):
                if selected:
                    await out.stream(*look_at(ctx, side, below))
