"""From a node of the source to the Item that an outlet is given."""

from bothways.agents.context import Context
from bothways.agents.scope import standing_of
from bothways.agents.sink.announcing import outlet_of, shares_readers
from bothways.connectors.base import Secured
from bothways.connectors.sink import Access, Item
from bothways.errors import Rejected, Stale
from bothways.fingerprints import fingerprint
from bothways.lenses.lens import check_shown
from bothways.merge.access import readers_of
from bothways.nodes import Node, Readers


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
    if node.seen and node.seen.place is not None and item.path:
        item.path = (*node.seen.place, node.name)
    access = outlet_of(ctx).access
    if access is Access.NOTHING or shares_readers(ctx, node):
        return item
    if node.acl and access is Access.READERS:
        if (readers := await readers_in(ctx, node.acl)) is None:
            raise Stale("its permissions changed while it was read")
        item.readers = readers
    elif node.permissions is not None:
        try:
            item.permissions = await item.source.effective_permissions(node)
        except Rejected:
            return item
        item.readers = readers_of(item.permissions)
    return item


def shaped(ctx: Context, item: Item) -> Item:
    """Raises Rejected if the outlet can make nothing of it."""
    if item.standing and not item.standing.selected:
        item.shape = None
    else:
        check_shown(item.node)
        item.shape = outlet_of(ctx).shape(item)
    item.digest = fingerprint(item.shape)
    return item
