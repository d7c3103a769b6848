"""The agent that compares a route's two trees: in place of a feed, after a gap in one, and now and then anyway."""

from bothways.agents import reprocessing, scope
from bothways.agents.context import Context
from bothways.agents.events import Compare, Poll
from bothways.agents.looks import look_at
from bothways.agents.outbox import Outbox, stalled
from bothways.agents.seam import Outcome
from bothways.agents.sink import announcing
from bothways.agents.survey import looks_at, match_trees, subtree
from bothways.errors import BothwaysError
from bothways.tables import keys
from bothways.tables.records import Survey
from bothways.tables.state import Flag, Status


async def keep_survey(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    survey = record if isinstance(record, Survey) else Survey(compared=ctx.clock())
    if isinstance(event, Compare):
        survey.walking = event.walking
        survey.owed, survey.forced = survey.owed or event.now, survey.forced or event.force
    pause = ctx.route.rules.walk if survey.walking else ctx.route.rules.compare
    if survey.owed or not isinstance(event, Compare):
        survey.owed = True
        try:
            await _compare(ctx, out, survey.forced)
        except BothwaysError as error:
            survey.tries += 1
            return out.store(survey, stalled(error, survey.tries, ctx.clock()))
        survey = Survey(walking=survey.walking, compared=ctx.clock())
        out.send(keys.feed(ctx.name), Poll(root=True))
    due = survey.compared + pause
    return out.store(survey, Flag(Status.IDLE, due=ctx.timetable.due(due) if ctx.timetable else due))


async def _compare(ctx: Context, out: Outbox, force: bool) -> None:
    await ctx.bound()
    if ctx.outlet:
        return await announcing.survey(ctx, out, force)
    tops = await ctx.root(0), await ctx.root(1)
    if not force:
        async for match in (scope.match_placed if ctx.lenses.placing else match_trees)(ctx, *tops):
            for key, look in looks_at(ctx, match):
                await out.stream(key, look)
            await reprocessing.survey_below(ctx, out, match)
        return
    # Each tree by itself: a folder may be in different places on the two sides.
    for side, top in enumerate(tops):
        async for node in subtree(ctx, side, top):
            key, look = look_at(ctx, side, node)
            look.sight = None
            await out.stream(key, look)
