"""Having nodes looked at again.

A replay only ever says "look at this node", with how it looks in a listing or the feed. The engine drops an event whose
sight it knows, and reads afresh for any other. So an unchanged node costs no request, and no old event undoes anything.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.hosts.kafka.state import KafkaState
from bothways.agents.hosts.kafka.topics import Kind
from bothways.agents.looks import is_echo, look_at
from bothways.agents.survey import looks_at, match_trees, subtree
from bothways.connectors.base import Change
from bothways.errors import ConfigError, Halted, NoFeed
from bothways.nodes import Node
from bothways.operations.deployment import Deployment
from bothways.operations.explaining import locate
from bothways.operations.streams import batched
from bothways.routes import Route
from bothways.settings.mistakes import suggest
from bothways.tables import keys
from bothways.tables.codec import Unreadable, decode
from bothways.tables.records import Forward

Event = tuple[str, Look]
STRETCH = 20_000


@dataclass(frozen=True)
class Scope:
    """At most one is set. With none: the whole route, from the start."""

    since: datetime | None = None
    # A system's name, and a transaction of it.
    transaction: tuple[str, int] | None = None
    # A partition of the route's topic of events, or None for each, and the first offset.
    offset: tuple[int | None, int] | None = None
    # A side, and the id there of the only subtree or node to replay.
    top: tuple[int, str] | None = None


@dataclass
class Replayed:
    route: str
    # One for each node on each side, or for an edit of permissions.
    events: int = 0
    # Those for which the engine will read the node, as it does not look as it was left.
    to_read: int = 0


async def scopes(
    deployment: Deployment, routes: Sequence[Route], scope: Scope, node: str | None = None, force: bool = False
) -> list[tuple[Route, Scope]]:
    """The routes that a replay concerns, checked before anything is queued. `node` is a path, an id or a NodeRef."""
    scoped = [(route, scope) for route in routes]
    if node is not None:
        found = {each.route.name: each for each in reversed(await locate(deployment, routes, node))}
        scoped = [(route, Scope(top=(side, id))) for route, side, id in found.values()]
    elif scope.transaction:
        name, systems = scope.transaction[0], [end.system.name for route in routes for end in route.ends]
        if name not in systems:
            raise ConfigError(f"No route reads a system named '{name}'. {suggest(name, systems)}")
        scoped = [(route, scope) for route in routes if name in (end.system.name for end in route.ends)]
    if force and (two_way := [route.name for route, _ in scoped if route.ends[0].writable]):
        raise ConfigError(
            f"Only the target of a one-way route can be rewritten, and {two_way[0]} goes both ways. "
            "`bothways verify --repair` mends differences there."
        )
    return scoped


async def replay_trees(
    deployment: Deployment, route: Route, scope: Scope, replayed: Replayed, force: bool, dry_run: bool
) -> None:
    """Queue the events. With `force` each node is read, and a one-way target loses whatever was edited on it."""
    ctx, roots = await deployment.context(route)
    if scope.offset:
        events = from_topic(deployment, ctx, *scope.offset)
    elif scope.since or scope.transaction:
        events = _from_feeds(deployment, ctx, scope)
    elif scope.top and scope.top[1] != ctx.roots[scope.top[0]]:
        events = _from_node(deployment, ctx, *scope.top)
    else:
        events = _from_trees(ctx, *roots)
    async for batch in batched(events):
        if force:
            batch = [(key, replace(look, sight=None, repair=True)) for key, look in batch]
        replayed.events += len(batch)
        replayed.to_read += sum([not await _known(deployment, ctx, look) for _, look in batch])
        if not dry_run:
            await deployment.send(batch)


async def _known(deployment: Deployment, ctx: Context, look: Look) -> bool:
    found = await deployment.link(ctx.name, look.side, look.id)
    if found and look.gone:
        return found[1].sides[look.side].absent
    return found is not None and is_echo(look, found[1].sides[look.side], found[1].folder)


async def _from_trees(ctx: Context, first: Node, second: Node) -> AsyncIterator[Event]:
    async for match in match_trees(ctx, first, second):
        for event in looks_at(ctx, match):
            yield event
        here, there = match.nodes
        if not (here and there and here.folder and there.folder):
            for side, node in enumerate(match.nodes):
                if node and node.folder:
                    async for below in subtree(ctx, side, node):
                        yield look_at(ctx, side, below)


async def _tops(deployment: Deployment, ctx: Context, side: int, id: str) -> list[Node | None]:
    """The node and its counterpart, by side."""
    found = await deployment.link(ctx.name, side, id)
    ids = [each.id for each in found[1].sides] if found else [None, id] if side else [id, None]
    return [await ctx.get(at, each) if each else None for at, each in enumerate(ids)]


async def _from_node(deployment: Deployment, ctx: Context, side: int, id: str) -> AsyncIterator[Event]:
    tops = await _tops(deployment, ctx, side, id)
    present = [(at, node) for at, node in enumerate(tops) if node]
    for at, node in present:
        key, look = look_at(ctx, at, node)
        yield key, replace(look, sight=look.sight if len(present) == 2 else None)
    if tops[0] and tops[1] and tops[0].folder:
        async for event in _from_trees(ctx, tops[0], tops[1]):
            yield event
    elif present and present[0][1].folder:
        async for below in subtree(ctx, *present[0]):
            yield look_at(ctx, present[0][0], below)


async def _from_feeds(deployment: Deployment, ctx: Context, scope: Scope) -> AsyncIterator[Event]:
    async for side, change in feed_changes(ctx, scope):
        if event := await _of_change(deployment, ctx, side, change):
            yield event


async def feed_changes(ctx: Context, scope: Scope, sides: Sequence[int] = (0, 1)) -> AsyncIterator[tuple[int, Change]]:
    name, transaction = scope.transaction or (None, None)
    time = int(scope.since.timestamp() * 1000) if scope.since else None
    for side, system in enumerate(ctx.systems):
        if side not in sides or name not in (None, system.name):
            continue
        try:
            cursor, more = await system.cursor_at(time=time, transaction=transaction), True
            while more:
                page = await system.poll(cursor)
                if page.rewound:
                    raise Halted(f"The history of {system.name} changed while it was read. Replay again.")
                for change in page.changes:
                    yield side, change
                cursor, more = page.cursor, page.more
        except NoFeed as error:
            raise ConfigError(f"{error}. Without a feed, replay the whole route or one folder.") from error


async def _of_change(deployment: Deployment, ctx: Context, side: int, change: Change) -> Event | None:
    """None for what lies outside the route and has never been in it: a feed covers its whole system."""
    if change.permissions:
        forward = await deployment.record(keys.watch(ctx.name, side, change.id), Forward)
        return (forward.to, Look(side, forward.id, access=True, forwarded=True)) if forward else None
    if change.node and ctx.inside(side, change.node):
        return look_at(ctx, side, change.node)
    unread = change.node is None and not change.gone
    if unread or await deployment.link(ctx.name, side, change.id):
        return keys.node(ctx.name, side, change.id), Look(side, change.id, gone=not unread)
    return None


async def from_topic(deployment: Deployment, ctx: Context, partition: int | None, offset: int) -> AsyncIterator[Event]:
    """Only what was seen is replayed. An old approval, or an old wish to keep a node, must not count twice."""
    if not isinstance(deployment.state, KafkaState):
        raise ConfigError("Only the Kafka host keeps past events. Replay from a time or a transaction instead.")
    cluster = deployment.state.cluster
    partitions = cluster.partitions(ctx.name, Kind.EVENTS)
    if partition is not None and partition >= len(partitions):
        raise ConfigError(f"The partitions are numbered from 0 to {len(partitions) - 1}.")
    ends = await cluster.ends(partitions if partition is None else [partitions[partition]])
    # A stretch at a time: looking up links needs the same Kafka consumer, so it cannot be held while we yield.
    stretches = (
        {each: range(start, min(start + STRETCH, end))}
        for each, end in ends.items()
        for start in range(offset, end, STRETCH)
    )
    for stretch in stretches:
        for record in [record async for batch in cluster.read(stretch) for record in batch]:
            if (old := _look_in(record.value)) and not old.forwarded:
                yield record.key.decode(), replace(old, keep=False, repair=False, parent=None, twin=None)


def _look_in(data: bytes | None) -> Look | None:
    try:
        event = decode(data or b"")
    except Unreadable:
        return None
    return event if isinstance(event, Look) else None
