"""Letting what a user has just saved pass a backlog, such as the first sync of another folder."""

from collections.abc import Sequence

from bothways.agents.context import Context
from bothways.agents.events import Hurry
from bothways.agents.looks import look_at
from bothways.agents.outbox import Outbox
from bothways.connectors.base import Change
from bothways.nodes import Node

_RECENT_MS = 60_000
# More edits than this in one page of a feed are a backlog themselves.
_MOST = 50


def hurry(ctx: Context, out: Outbox, side: int, changes: Sequence[Change]) -> None:
    """The times only choose what goes first. Every change is looked at in its turn as well."""
    now = ctx.clock() * 1000

    def just_edited(node: Node) -> bool:
        return node.audit.modified > max(node.audit.created, now - _RECENT_MS) and not node.folder

    edited = [node for change in changes if (node := change.node) and just_edited(node) and ctx.inside(side, node)]
    for node in edited if len(edited) <= _MOST else ():
        key, look = look_at(ctx, side, node)
        out.send(key, Hurry(look))
