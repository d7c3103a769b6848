"""From a node of the source to the Item that an outlet is given."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from bothways.agents.context import Context
from bothways.agents.scope import standing_of
from bothways.agents.sink.announcing import outlet_of, shares_readers
from bothways.connectors.base import Secured
from bothways.connectors.gather import shared, together
from bothways.connectors.sink import Access, Item, veiled
from bothways.errors import Rejected, Stale
from bothways.fingerprints import fingerprint
from bothways.lenses.lens import check_shown
from bothways.lenses.selection import MARKER
from bothways.merge.access import readers_of
from bothways.nodes import Node, Readers

_FOLDERS_AT_ONCE = 200


async def readers_in(ctx: Context, acl: str) -> Readers | None:
    source = ctx.route.ends[0].system
    assert isinstance(source, Secured)
    return await source.readers(acl)


async def item_of(ctx: Context, node: Node) -> Item:
    """With as much of its permissions as the outlet needs, and not yet shaped."""
    below = node.ancestors.index(ctx.roots[0]) + 1 if node.id != ctx.roots[0] else None
    item = Item(node, () if below is None else (*node.path[below:], node.name), ctx.systems[0])
    if ctx.lenses.selection:
        item.standing = await standing_of(ctx, 0, node)
    if MARKER in node.aspects:  # whatever loads an export need not know the aspect
        item.node = replace(node, aspects=node.aspects - {MARKER})
    if node.seen and node.seen.place is not None and item.path:
        item.path = (*node.seen.place, node.name)
    item.folders = () if below is None else node.ancestors[below:]
    access = outlet_of(ctx).access
    if access is not Access.NOTHING and not shares_readers(ctx, node):
        await _read_access(ctx, item)
    if access is Access.PUBLIC and (node.folder or (item.readers and item.readers.public)):
        ctx.publicity = ctx.publicity or shared(partial(_is_public, ctx), lanes=_FOLDERS_AT_ONCE)
        item.public_path = veiled(item.path, await together(map(ctx.publicity, item.folders)))
    return item


async def _read_access(ctx: Context, item: Item) -> None:
    node, source, access = item.node, ctx.route.ends[0].system, outlet_of(ctx).access
    if not node.acl and access is not Access.ENTRIES and isinstance(source, Secured):
        # Without it, no later edit of these permissions would reach the node.
        acl = await source.acl_of(node)
        item.node = node = replace(node, acl=acl, watch=node.watch or acl)
    if shares_readers(ctx, node):
        return
    if node.acl and access is not Access.ENTRIES:
        if (readers := await readers_in(ctx, node.acl)) is None:
            raise Stale("its permissions changed while it was read")
        item.readers = readers
    elif node.permissions is not None:
        with suppress(Rejected):
            item.permissions = await item.source.effective_permissions(node)
            item.readers = await _nearest_wins(item, readers_of(item.permissions))


async def _nearest_wins(item: Item, readers: Readers) -> Readers:
    """The entries in force do not say which is nearer, and a grant lifts a deny of that authority from further up."""
    doubted, lifted, node, above = set(readers.denied), set[str](), item.node, list(item.node.ancestors)
    while doubted and node.permissions:
        own = readers_of(node.permissions)
        lifted |= doubted & own.allowed
        doubted -= own.allowed | own.denied
        if not (doubted and above and node.permissions.inherit and (parent := await item.source.glance(above.pop()))):
            break
        node = parent
    return Readers(readers.allowed | lifted, readers.denied - lifted)


async def _is_public(ctx: Context, id: str) -> bool:
    if (folder := await ctx.systems[0].glance(id)) is None:
        raise Stale("its folder has just gone")
    await _read_access(ctx, item := Item(folder, (), ctx.systems[0]))
    return item.readers is not None and item.readers.public


def shaped(ctx: Context, item: Item) -> Item:
    """Raises Rejected if the outlet can make nothing of it."""
    if item.standing and not item.standing.selected:
        item.shape = None
    else:
        check_shown(item.node)
        item.shape = outlet_of(ctx).shape(item)
    item.digest = fingerprint(item.shape)
    return item
