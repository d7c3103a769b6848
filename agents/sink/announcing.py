"""Turning what the source's feed and listings show into events, for the tracker and the surveyor of a sink's route."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b

import msgpack

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.outbox import PAGE, Outbox
from bothways.agents.sink.events import Enrol, Listed
from bothways.agents.sink.rolls import tally
from bothways.agents.survey import listings
from bothways.connectors.base import Change, Cursor, Page
from bothways.connectors.sink import Access, Outlet
from bothways.fingerprints import fingerprint, permission_fields
from bothways.lenses.lens import original
from bothways.nodes import Node
from bothways.tables import keys
from bothways.tables.records import Pair, Sight


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, frozenset) else dict(value) if isinstance(value, Mapping) else repr(value)


_packer = msgpack.Packer(datetime=True, default=_plain)


def outlet_of(ctx: Context) -> Outlet:
    assert ctx.outlet is not None
    return ctx.outlet


def shares_readers(ctx: Context, node: Node) -> bool:
    return node.acl is not None and outlet_of(ctx).access is Access.SHARED


def sights_of(ctx: Context, node: Node) -> list[bytes]:
    """Fingerprints that a later view of the node shares only if nothing has changed, the surest first."""
    node, access = original(node), None  # a filter may test what the mapping drops
    if outlet_of(ctx).access is not Access.NOTHING and not shares_readers(ctx, node):
        if node.permissions is None:
            return []
        access = permission_fields(node.permissions)
    rest = node.name, node.path, node.parent, node.acl, node.content, node.audit.modified, access
    sights = [_hash((node.revision, rest))] if node.revision else []
    if not node.partial:
        fields = node.type, node.properties, node.extras, node.translations, node.aspects, node.associations
        sights.insert(0, _hash((fields, node.label, node.owner, node.lock, node.audit, rest)))
    return sights


def _hash(value: object) -> bytes:
    """Quicker than `fingerprint`. Equal values may differ in it, which costs only a read."""
    return blake2b(_packer.pack(value), digest_size=8).digest()


def look_at(ctx: Context, node: Node) -> tuple[str, Look]:
    look = Look(0, node.id, node.handle, epochs=ctx.epochs)
    if not ctx.inside(0, node):
        look.gone = True
    elif sights := sights_of(ctx, node):
        look.sight = Sight(sights[0])
    return keys.node(ctx.name, 0, node.id), look


def look_at_root(ctx: Context) -> tuple[str, Look]:
    return keys.node(ctx.name, 0, ctx.roots[0]), Look(0, ctx.roots[0], epochs=ctx.epochs)


async def poll_sink(ctx: Context, cursor: Cursor | None) -> Page:
    """In place of a feed. A sink that was emptied, or rules that were changed, count as a restore from backup."""
    rules = ctx.route.rules.model_dump_json(exclude={"poll", "walk", "compare"}, exclude_defaults=True)
    now = {"generation": await outlet_of(ctx).generation(), "rules": fingerprint(rules).hex()}
    # A sink that cannot be rebuilt is given only the nodes whose shape the new rules change.
    rewound = cursor is not None and cursor["generation"] != now["generation"]
    return Page([], now, rewound=rewound, gap="the rules have changed" if cursor not in (None, now) else None)


def report(ctx: Context, out: Outbox, changes: list[Change]) -> None:
    """Send the events for a page of the source's feed."""
    access, above = outlet_of(ctx).access, False
    for change in changes:
        look = Look(0, change.id, gone=change.gone, access=change.permissions, epochs=ctx.epochs)
        if change.permissions:
            if access is Access.SHARED:
                out.send(keys.readers(ctx.name, change.id), look)
            if access is not Access.NOTHING:
                out.send(keys.watch(ctx.name, 0, change.id), look)
                above = True
        elif change.id == ctx.roots[0]:
            ctx.identified, above = False, True  # it may have been deleted, renamed or moved
        elif change.node:
            out.send(*look_at(ctx, change.node))
            above = above or (change.node.folder and not ctx.inside(0, change.node))
        else:
            out.send(keys.node(ctx.name, 0, change.id), look)
    if above:
        out.send(*look_at_root(ctx))


async def announce(ctx: Context, out: Outbox, folder: Node, new: bool) -> None:
    """Have the folder's children looked at. Those of a new folder are enrolled by the page, to spare an event each."""
    roll, place = keys.roll(ctx.name, folder.id), Pair((folder.id, "")) if new else None
    page: list[Node] = []
    read = ctx.clock()

    async def send() -> None:
        children = [keys.node(ctx.name, 0, node.id) for node in page]
        offer = ctx.offers.make(page, read) if new else None
        if new and page:
            out.send(roll, Enrol(children))
        for key, node in zip(children, page, strict=True):
            await out.stream(key, Look(0, node.id, node.handle, parent=place, offer=offer, epochs=ctx.epochs))
        page.clear()

    async for node in ctx.systems[0].children(folder):
        page.append(node)
        if len(page) == PAGE:
            await send()
    await send()


async def survey(ctx: Context, out: Outbox, force: bool) -> None:
    """Walk the source. Each Roll then finds for itself whether a child has vanished."""
    out.send(*look_at_root(ctx))
    lists: set[str | None] = set()
    async for folder, children in listings(ctx, 0, await ctx.root(0)):
        totals: dict[str, int] = {}
        for node in children.values():
            key, look = look_at(ctx, node)
            tally(totals, key)
            await out.stream(key, replace(look, sight=None) if force else look)
            if node.acl and shares_readers(ctx, node) and node.acl not in lists:
                lists.add(node.acl)
                out.send(keys.readers(ctx.name, node.acl), Look(0, node.acl, epochs=ctx.epochs))
        await out.stream(keys.roll(ctx.name, folder.id), Listed(totals))
