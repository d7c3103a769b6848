"""The agent that follows a route's two change feeds. Its cursors are stored only after the events that they cover."""

import asyncio
from dataclasses import replace

from bothways.agents import reminding, reprocessing, root_access, roots, scheduling
from bothways.agents.context import Context, are_one
from bothways.agents.events import Compare, Join, Look, Poll, Vouch, Vouched
from bothways.agents.hurrying import hurry
from bothways.agents.lease import StandingBy
from bothways.agents.looks import look_at
from bothways.agents.memberships import has_groups
from bothways.agents.outbox import Outbox, stalled
from bothways.agents.seam import Outcome
from bothways.agents.sink import announcing
from bothways.agents.survey import announce, is_empty, subtree
from bothways.connectors.base import Change, Page
from bothways.errors import BothwaysError, NoFeed
from bothways.nodes import FOLDER, Node
from bothways.tables import keys
from bothways.tables.records import Tracking
from bothways.tables.state import Flag, Status


async def keep_feed(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    tracking = record if isinstance(record, Tracking) else None
    if flag := scheduling.not_now(ctx, event, tracking):
        return out.store(tracking, flag)
    started, starting = ctx.clock(), not (tracking and ctx.identified)
    try:
        with ctx.lease.turn():
            if tracking is None:
                tracking = await roots.establish(ctx)
            elif not ctx.identified:
                await roots.recognise(ctx, tracking)
            more = await _track(ctx, out, event, tracking, started, starting)
    except StandingBy as standing_by:
        return out.store(tracking, Flag(Status.STANDBY, str(standing_by), ctx.clock() + ctx.route.rules.poll))
    except BothwaysError as error:
        ctx.doubt()
        if tracking:
            tracking.tries += 1
        return out.store(tracking, stalled(error, tracking.tries - 1 if tracking else 2, ctx.clock()))
    tracking.tries = 0
    if reason := ctx.lease.standing_by:
        return out.store(tracking, Flag(Status.STANDBY, reason, ctx.clock() + (0 if more else ctx.route.rules.poll)))
    if more:
        return out.store(tracking, Flag(Status.BUSY, "catching up with the feeds", ctx.clock()))
    notes = [f"{feed.walking}; its tree is walked instead" for feed in tracking.feeds if feed.walking]
    if tracking.opening:
        notes.append("the root folder gets its new readers once the nodes inside it have caught up")
    # From the start of this look, or a far system's round trips would be added to every edit's wait.
    poll = ctx.route.rules.poll
    due = ctx.clock() + poll - min(max(ctx.clock() - started, 0), 0.9 * poll)
    return out.store(tracking, Flag(Status.IDLE, ". ".join(notes), due))


async def _track(ctx: Context, out: Outbox, event: object, tracking: Tracking, started: float, starting: bool) -> bool:
    """Read a page of each feed. True if more is waiting."""
    asked = event if isinstance(event, Poll) else Poll()
    if await _takes_over(ctx, out, tracking):
        asked = replace(asked, compare=True, root=True)
    read = await _pages(ctx, tracking)
    pages = [page if isinstance(page, Page) else None for page in read]
    if any(page and page.rewound for page in pages):
        await roots.recognise(ctx, tracking)
    due = root_access.is_due(ctx, tracking, event) or _touches_root(ctx, tracking, pages)
    if not ctx.lease.rival and (starting or asked.root or due):
        await root_access.follow(ctx, out, tracking)
    if not tracking.begun or any(page and page.gap for page in pages):
        await reminding.remind(ctx)
    rules = await reprocessing.rules_now(ctx, tracking, pages, starting or asked.root)
    if not tracking.begun:
        await _begin(ctx, out)

    # Nothing below fails, so a cursor never moves without its events.
    if tracking.begun and rules != tracking.rules:
        asked = replace(asked, force=True, root=True)
    tracking.rules = rules
    scheduling.note_progress(ctx, tracking, pages)
    compare = _move_on(tracking, read, asked)
    tracking.following = ctx.lease.rival is not None
    tracking.term = tracking.term if tracking.following else ctx.lease.number
    ctx.identified = True
    ctx.vouch(compare.epochs, started)
    if compare.now or starting:
        out.send(keys.survey(ctx.name), compare)
    if (starting or asked.walk) and has_groups(ctx):
        out.send(keys.groups(ctx.name), Poll())
    for side, page in enumerate(pages):
        if page and ctx.outlet:
            announcing.report(ctx, out, page.changes)
        elif page:
            hurry(ctx, out, side, page.changes)
            for change in page.changes:
                _report(ctx, out, side, change)
    tracking.begun = True
    if not (more := any(page and page.more for page in pages)):
        tracking.polled = started
    if isinstance(event, Vouch):
        if more and not event.express:
            out.send(out.key, event)
        else:
            out.send(event.asker, Vouched(compare.epochs, event.at, event.express))
    return more


async def _takes_over(ctx: Context, out: Outbox, tracking: Tracking) -> bool:
    """Contend for the lease. True if we have it now, and another install has had it since we last did."""
    lease = ctx.lease
    await lease.contend()
    if lease.rival or not tracking.begun or tracking.term == lease.number:
        return False
    recent = 0 <= ctx.clock() - tracking.polled < lease.seconds
    if not (tracking.following and recent) or any(feed.walking for feed in tracking.feeds):
        for side in (0, 1):
            await _note_stamps(ctx, out, side, await ctx.root(side))
    return True


async def _pages(ctx: Context, tracking: Tracking) -> list[Page | NoFeed]:
    first, second = (feed.cursor for feed in tracking.feeds)
    polls = ctx.systems[0].poll(first), announcing.poll_sink(ctx, second) if ctx.outlet else ctx.systems[1].poll(second)
    read = []
    for result in await asyncio.gather(*polls, return_exceptions=True):
        if not isinstance(result, Page | NoFeed):
            raise result
        read.append(result)
    return read


def _move_on(tracking: Tracking, read: list[Page | NoFeed], asked: Poll) -> Compare:
    """Advance the cursors, and say what the feeds leave to a comparison of the trees."""
    now, force = asked.compare or asked.force, asked.force
    for feed, page in zip(tracking.feeds, read, strict=True):
        walking = str(page) if isinstance(page, NoFeed) else ""
        now = now or (tracking.begun and bool(walking) != bool(feed.walking)) or bool(walking and asked.walk)
        feed.walking = walking
        if isinstance(page, Page):
            feed.cursor, feed.epoch = dict(page.cursor), feed.epoch + page.rewound
            now, force = now or page.recheck, force or page.rewound or page.gap is not None
    first, second = tracking.feeds
    return Compare(bool(first.walking or second.walking), now or force, force, (first.epoch, second.epoch))


def _touches_root(ctx: Context, tracking: Tracking, pages: list[Page | None]) -> bool:
    """Whether the feed hints that the permissions in force at the original root have changed."""
    if tracking.made is None or (page := pages[1 - tracking.made]) is None:
        return False
    side = 1 - tracking.made
    return any(change.permissions or (change.node and not ctx.inside(side, change.node)) for change in page.changes)


def _report(ctx: Context, out: Outbox, side: int, change: Change) -> None:
    look = Look(side, change.id, gone=change.gone, deleted=change.gone, access=change.permissions, epochs=ctx.epochs)
    if change.permissions:
        out.send(keys.watch(ctx.name, side, change.id), look)
    elif change.id == ctx.roots[side]:
        root = change.node
        if not (root and "/".join((*root.path, root.name)).endswith(ctx.route.ends[side].path)):
            ctx.identified = False  # it may have been deleted, renamed or moved
        if root and root.type != FOLDER:
            out.send(keys.node(ctx.name, side, change.id), look)
    elif change.node:
        out.send(*look_at(ctx, side, change.node))
    else:
        out.send(keys.node(ctx.name, side, change.id), look)


async def _begin(ctx: Context, out: Outbox) -> None:
    """Start the first sync. Each folder lists its own children once it has a copy."""
    if ctx.outlet:
        return out.send(*announcing.look_at_root(ctx))
    tops = await ctx.root(0), await ctx.root(1)
    if are_one(*tops):
        out.send(keys.node(ctx.name, 0, tops[0].id), Join(1, tops[1].id, 0))
    if not (await is_empty(ctx, 0, tops[0]) or await is_empty(ctx, 1, tops[1])):
        for side in (0, 1):
            await _note_stamps(ctx, out, side, tops[side])
    await announce(ctx, out, tops, (0, 1))


async def _note_stamps(ctx: Context, out: Outbox, side: int, top: Node) -> None:
    """A copy that the tables lack, and that has been moved, must be known before its original is copied again."""
    if ctx.writable(side):
        async for node in subtree(ctx, side, top):
            key, look = look_at(ctx, side, node)
            if look.life is not None:
                look.passive = True
                await out.stream(key, look)
