"""Turning what a feed or a listing shows into Look events, and telling echoes from news."""

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.fingerprints import fingerprint, permission_fields, summary
from bothways.nodes import INHERITED, Node
from bothways.tables import keys
from bothways.tables.records import Side, Sight

_INHERITED = b"="


def stamp_origin(life: int, id: str) -> str:
    return f"{life}:{id}"


def stamped(ctx: Context, side: int, node: Node) -> tuple[int, str] | None:
    """The life and the id of the origin that the node's stamp names. Users can edit stamps, so it may be wrong."""
    stamp = node.stamps.get(ctx.stamp_key(side))
    life, _, id = ((stamp and stamp.origin) or "").partition(":")
    return (int(life), id) if id and life.isdecimal() and len(life) < 10 else None


def sight_of(ctx: Context, side: int, node: Node) -> Sight:
    if node.seen and not ctx.writable(side):
        node = node.seen.original  # a filter may test what the mapping drops
    access = None
    if node.permissions is not None:
        access = _INHERITED if node.permissions == INHERITED else fingerprint(permission_fields(node.permissions))
    whole = None if node.partial else summary(node, ctx.stamp_key(side))
    return Sight(whole, node.revision, access, node.content.token, node.audit.modified)


def look_at(ctx: Context, side: int, node: Node) -> tuple[str, Look]:
    """The event for a node, and its key: the origin's, where the stamp gives one."""
    look = Look(side, node.id, node.handle, node.watch, epochs=ctx.epochs)
    if ctx.inside(side, node):
        look.sight = sight_of(ctx, side, node)
    else:
        look.gone = True
    if origin := stamped(ctx, side, node):
        look.life = origin[0]
        return keys.node(ctx.name, 1 - side, origin[1]), look
    return keys.node(ctx.name, side, node.id), look


def is_echo(look: Look, side: Side, folder: bool) -> bool:
    """Whether the look shows just what was last seen."""
    new, old = look.sight, side.sight
    if new is None or old is None:
        return False
    if new.summary is None:
        same = new.revision is not None and new.revision == old.revision
    else:
        same = new.summary == old.summary
    # Edits to permissions that already exist are reported under their watch name.
    access = new.access == old.access if new.access else look.watch is not None and look.watch == side.watch
    content = folder or (new.token == old.token if new.token and old.token else new.modified == old.modified)
    # A trip to the trashcan changes the handle, and cuts associations without moving the revision.
    unmoved = look.handle in (None, side.handle) or (new.summary is not None and side.handle is None)
    return same and access and content and unmoved
