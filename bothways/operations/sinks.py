"""`verify`, `plan` and `replay` for a route to a sink."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.link.contents import CONTENT
from bothways.agents.link.hashing import digest
from bothways.agents.sink.announcing import look_at, look_at_root, outlet_of, shares_readers
from bothways.agents.sink.delivering import is_old_news
from bothways.agents.sink.reading import item_of, readers_in, shaped
from bothways.agents.spill import Spill
from bothways.agents.survey import subtree
from bothways.connectors.sink import Held, Item
from bothways.errors import Flaky, Rejected, Stale
from bothways.nodes import Node, Readers, Value
from bothways.operations.comparing import Facet, whole
from bothways.operations.deployment import Deployment, find_roots
from bothways.operations.planning import SAMPLES, Action, Step, Surveyed
from bothways.operations.previewing import sample
from bothways.operations.replaying import Event, Replayed, Scope, feed_changes, from_topic
from bothways.operations.streams import batched, concurrently
from bothways.operations.verifying import PRESENCE, UNREADABLE, Checked, Difference
from bothways.routes import Route
from bothways.tables import keys
from bothways.tables.codec import decode
from bothways.tables.deliveries import Delivery


async def _read(ctx: Context, listed: Node) -> tuple[Node, Item | str]:
    """The item, or why there is none."""
    try:
        item = shaped(ctx, await item_of(ctx, await whole(ctx, 0, listed)))
        return listed, outlet_of(ctx).fault(item) or item
    except (Stale, Flaky, Rejected) as error:
        return listed, str(error)


async def _items(ctx: Context) -> AsyncIterator[tuple[Node, Item | str]]:
    async for read in concurrently(partial(_read, ctx), subtree(ctx, 0, await ctx.root(0))):
        yield read


def _difference(ctx: Context, key: str, id: str, path: str, facet: str, values: tuple[Value, Value]) -> Difference:
    return Difference(ctx.name, f"/{path}", (id, id), {facet: values}, [(key, Look(0, id, repair=True))])


async def verify_sink(route: Route, checked: Checked, content: bool) -> AsyncIterator[Difference]:
    ctx, _ = await find_roots(route)
    if (holdings := outlet_of(ctx).holdings()) is None:
        checked.skipped.append(f"{route.name}: {route.ends[1].system.name} cannot list what it holds")
        return
    held: Spill[Held] = Spill()
    async for each in holdings:
        held[each.id] = each
    lists: dict[str, str] = {}
    async for difference in _node_differences(ctx, held, lists, checked, content):
        checked.different += 1
        yield difference

    async def both(acl: str) -> tuple[str, Readers | None, Readers | None]:
        return acl, await readers_in(ctx, acl), await outlet_of(ctx).held_readers(acl)

    async def names() -> AsyncIterator[str]:
        for acl in lists:
            yield acl

    async for acl, wanted, found in concurrently(both, names()):
        if wanted != found:
            checked.different += 1
            key, said = keys.readers(ctx.name, acl), (_said(wanted), _said(found))
            yield replace(_difference(ctx, key, acl, lists[acl], "readers", said), of_node=False)


def _said(readers: Readers | None) -> str:
    if readers is None:
        return "missing"
    return ", ".join([*sorted(readers.allowed), *(f"not {name}" for name in sorted(readers.denied))]) or "nobody"


async def _node_differences(
    ctx: Context, held: Spill[Held], lists: dict[str, str], checked: Checked, content: bool
) -> AsyncIterator[Difference]:
    """Empties `held`, and notes in `lists` a path for each list of readers in use."""

    async def check(read: tuple[Node, Item | str]) -> Difference | None:
        node, item = read
        copy, path = held.pop(node.id), ctx.path(0, node)
        if not isinstance(item, str) and item.node.acl and shares_readers(ctx, item.node):
            lists.setdefault(item.node.acl, path)
        try:
            facet = (UNREADABLE, (item, None)) if isinstance(item, str) else await _facet(ctx, item, copy, content)
        except (Stale, Flaky, Rejected) as error:
            facet = UNREADABLE, (str(error), None)
        if checked.witness:
            await checked.witness(
                ctx, (node if isinstance(item, str) else item.node, None), [facet] if facet else [], copy
            )
        if copy and not facet and content and outlet_of(ctx).content(copy):
            checked.bytes += node.content.size
        return _difference(ctx, keys.node(ctx.name, 0, node.id), node.id, path, *facet) if facet else None

    async for difference in concurrently(check, _items(ctx)):
        checked.nodes += 1
        if difference:
            yield difference
    for copy in held.values():
        facet: Facet = PRESENCE, ("missing", "present")
        if checked.witness:
            await checked.witness(ctx, (None, None), [facet], copy)
        yield _difference(ctx, keys.node(ctx.name, 0, copy.id), copy.id, copy.path or copy.id, *facet)


async def _facet(ctx: Context, item: Item, copy: Held | None, content: bool) -> Facet | None:
    if item.shape is None:
        return (PRESENCE, ("not wanted there", "present")) if copy else None
    if copy is None:
        return PRESENCE, ("a folder" if item.node.folder else "a document", "missing")
    if copy.digest not in (None, item.digest):
        return "state", ("current", "stale")
    if content and not item.node.folder and (body := outlet_of(ctx).content(copy)):
        here, there = await digest(item.read()), await digest(body)
        if here != there:
            return CONTENT, (f"SHA-256 {here.hex()[:16]}", f"SHA-256 {there.hex()[:16]}")
    return None


async def plan_sink(deployment: Deployment, route: Route, surveyed: Surveyed) -> AsyncIterator[Step]:
    ctx, _ = await deployment.survey(route)
    sink, seen = route.ends[1].system.name, set()
    samples = SAMPLES if route.rules.mapping else 0
    async for node, item in _items(ctx):
        surveyed.nodes += 1
        seen.add(key := keys.node(ctx.name, 0, node.id))
        record, path = await deployment.record(key, Delivery) or Delivery(), f"/{ctx.path(0, node)}"
        if samples and not (node.folder or isinstance(item, str) or item.shape is None):
            samples -= 1
            yield Step(ctx.name, Action.SAMPLE, sink, path, sample(item.node))
        if isinstance(item, str):
            yield Step(ctx.name, Action.UNKNOWN, None, path, item)
        elif item.shape is None:
            if record.held:
                yield Step(ctx.name, Action.TRASH, sink, path, "no longer wanted there")
        elif not record.held:
            yield Step(ctx.name, Action.CREATE, sink, path, bytes=node.content.size)
        elif record.digest != item.digest:
            yield Step(ctx.name, Action.UPDATE, sink, path)
    async for name, data in deployment.state.records(keys.node(ctx.name, 0, "").encode()):
        if name.decode() not in seen and isinstance(left := decode(data), Delivery) and left.held:
            yield Step(ctx.name, Action.TRASH, sink, f"/{left.path}", f"gone from {route.ends[0].system.name}")


async def replay_sink(
    deployment: Deployment, route: Route, scope: Scope, replayed: Replayed, force: bool, dry_run: bool
) -> None:
    """With `force`, each node is put again in full."""
    ctx, _ = await deployment.context(route)
    async for batch in batched(_events(deployment, ctx, scope)):
        # An operator's wish to write again is no reason to remove what the sink was never given.
        batch = [(key, replace(look, repair=force and not look.gone)) for key, look in batch]
        replayed.events += len(batch)
        for key, look in batch:
            replayed.to_read += not is_old_news(await deployment.record(key, Delivery) or Delivery(), look)
        if not dry_run:
            await deployment.send(batch)


async def _events(deployment: Deployment, ctx: Context, scope: Scope) -> AsyncIterator[Event]:
    if scope.offset:
        async for event in from_topic(deployment, ctx, *scope.offset):
            yield event
    elif scope.since or scope.transaction:
        async for _, change in feed_changes(ctx, scope, sides=(0,)):
            key = keys.node(ctx.name, 0, change.id)
            if change.permissions:
                for key in (keys.readers(ctx.name, change.id), keys.watch(ctx.name, 0, change.id)):
                    if await deployment.record(key, object):
                        yield key, Look(0, change.id, access=True)
            elif change.node and ctx.inside(0, change.node):
                yield look_at(ctx, change.node)
            elif change.id != ctx.roots[0] and await deployment.record(key, Delivery) is not None:
                yield key, Look(0, change.id, gone=change.gone or change.node is not None)
    elif top := await ctx.get(0, scope.top[1] if scope.top and scope.top[0] == 0 else ctx.roots[0]):
        yield look_at_root(ctx) if top.id == ctx.roots[0] else look_at(ctx, top)
        if not top.folder:
            return
        lists = set()
        async for node in subtree(ctx, 0, top):
            yield look_at(ctx, node)
            if node.acl and shares_readers(ctx, node) and node.acl not in lists:
                lists.add(node.acl)
                yield keys.readers(ctx.name, node.acl), Look(0, node.acl)
