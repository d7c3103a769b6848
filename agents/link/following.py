"""Keeping a link true while another install does the writing, and after it has.

An install that stands by reads what the feeds report and writes nothing. Whenever the two sides agree, that becomes
the base, so that after a takeover the ordinary merge knows who changed what. A link that was not kept up, or is built
afresh, gets its base from what the other install left on the nodes: stamps, and the notes in version comments.
"""

from bothways.agents.events import Ask, Claim, Disown, Look, Wake
from bothways.agents.link import joining
from bothways.agents.link.contents import Contents, remember, remember_earlier
from bothways.agents.link.converging import rebase_field, take_agreed, view
from bothways.agents.link.visit import Visit
from bothways.agents.looks import stamped
from bothways.agents.outbox import Wait
from bothways.connectors.base import Versioned
from bothways.errors import Stale
from bothways.fingerprints import MIME, NAME, OWNER, PARENT, PROPERTY, TYPE
from bothways.merge.fields import UNSENT, merge
from bothways.merge.versions import note_of
from bothways.nodes import Version, label_order
from bothways.tables.records import Successor
from bothways.tables.state import Status

# Stands for the hash of bytes that are known to be equal without having been read. It matches no other bytes.
_UNREAD = b"?"


def is_stale(v: Visit) -> bool:
    """Whether another install may have written to the node since the link was last in our hands."""
    return v.ctx.lease.rival is not None or v.link.term != v.ctx.lease.number


def left_to_rival(v: Visit) -> Wait:
    """The node is not in step yet. If that is still so at a takeover, the timer brings it up."""
    v.nodes = [None, None]  # so that no sight is kept, and the next look at it is no echo
    return Wait(Status.IDLE, "left to the install that has the route", v.ctx.lease.seconds / 2)


def check_worth_reading(v: Visit, event: object) -> None:
    if isinstance(event, Wake) and v.link.status == Status.IDLE and not v.link.interrupted:
        raise left_to_rival(v)


def await_link(v: Visit, event: object) -> None:
    """For a node with no counterpart, while standing by: only a stamp can give it one."""
    if not joining.joined_by_stamp(v, event if isinstance(event, Claim) else None):
        raise left_to_rival(v)


# Another counterpart


def note_successor(v: Visit, look: Look) -> bool:
    """A node that is not ours has a stamp that names one of ours. True if the other install may have made it."""
    link = v.link
    expected = not link.linked and (link.life == look.life or not (link.life or link.attempt))
    if look.life is None or look.gone or (look.side != link.origin and (expected or not is_stale(v))):
        return False
    link.successor = Successor(look.side, look.id, look.life)
    return True


async def make_way(v: Visit) -> None:
    """If the other install has replaced one of the two nodes, part them, so that the stamp can link the new pair."""
    link, heir = v.link, v.link.successor
    if heir is None:
        return
    named = link.sides[1 - heir.side].id
    node = await v.ctx.get(heir.side, heir.id)
    link.successor = None
    if named is None or node is None or stamped(v.ctx, heir.side, node) != (heir.life, named):
        return
    if v.nodes[heir.side] or not (v.nodes[1 - heir.side] and is_stale(v)):
        v.out.send(v.key(heir.side, heir.id), Disown(v.key(1 - heir.side, named), heir.id))
        v.out.send(v.key(heir.side, heir.id), Look(heir.side, heir.id))
        return
    v.unlink()
    v.link.pairs = []  # its folder may have been replaced too
    if heir.side == link.origin:
        v.out.send(v.key(1 - heir.side, named), Look(heir.side, heir.id, life=heir.life))
    else:
        v.link.stamped, v.link.life = heir.id, heir.life
    raise Stale(f"{link.path} has a new counterpart")


# Bases


async def catch_up(v: Visit, contents: Contents, joined: bool) -> None:
    """Move the bases past what the other install has carried across, as far as the nodes themselves prove it."""
    if joined and not stamped(v.ctx, 1 - v.link.origin, v.node(1 - v.link.origin)):
        return
    behind = _behind(v)
    if not v.link.folder and all(_has_moved(v, side, contents) for side in (0, 1)):
        await _catch_up_bytes(v, contents, behind)
    if behind is not None:
        _catch_up_fields(v, behind)


def settle_or_wait(v: Visit, contents: Contents) -> None:
    """While standing by: take what the two sides agree on as the base, and wait for the rest."""
    views = [view(v, 0), view(v, 1)]
    plan = merge(views, v.winner(), v.counterpart)
    take_agreed(v, views, plan)
    for side, id in sorted({(side, id) for side, _, id in plan.waiting}):
        v.out.send(v.key(side, id), Ask(v.out.key, side, id))
    v.link.intent = None
    moved = not v.link.folder and any(_has_moved(v, side, contents) for side in (0, 1))
    if moved or any(plan.writes) or plan.waiting or v.node(0).lock or v.node(1).lock:
        raise left_to_rival(v)


def _has_moved(v: Visit, side: int, contents: Contents) -> bool:
    return not contents.plainly_same(side) or v.node(side).label != v.link.sides[side].label


def _untouched(v: Visit, side: int) -> bool:
    """It is a copy, just as it was made."""
    node, other = v.node(side), v.node(1 - side)
    stamp = node.stamps.get(v.ctx.stamp_key(side))
    if stamp is None or stamp.origin is None:
        return False
    unfilled = not node.content.size and other.content.size and _delivered(v, 1 - side) and _by_one_call(v, side)
    return bool(unfilled) or stamp.audit.modified == node.audit.modified


def _by_one_call(v: Visit, side: int) -> bool:
    """The node has not changed since the call that made it."""
    audit = v.node(side).audit
    return abs(audit.modified - audit.created) < 1000


def _delivered(v: Visit, side: int) -> bool:
    """The other side's stamp was written from this node as it still is."""
    stamp = v.node(1 - side).stamps.get(v.ctx.stamp_key(1 - side))
    return stamp is not None and stamp.audit.modified == v.node(side).audit.modified


def _behind(v: Visit) -> int | None:
    """The side that is known to hold no edit which the other has not had."""
    for side in (0, 1):
        if _untouched(v, side):
            return side
    for side in (0, 1):
        node, other = v.node(side), v.node(1 - side)
        # A copy is stamped before its bytes and versions arrive, and an install may have died in between.
        filled = (other.content.size or not node.content.size) and label_order(other.label) >= label_order(node.label)
        if _delivered(v, side) and filled and not node.folder:
            return side
    return None


def _catch_up_fields(v: Visit, behind: int) -> None:
    """Only those whose edit moves the node's time: that of a permission or a comment, say, does not."""
    sides, views = v.link.sides, [view(v, 0), view(v, 1)]
    untouched = _untouched(v, behind)
    for name in views[behind].changed & views[behind].fields.keys():
        # A field that the other side lacks, or a move, may be one that could not be carried yet.
        if name in (NAME, PARENT):
            carried = untouched or _by_one_call(v, behind)
        elif name.startswith(PROPERTY):
            carried = untouched or name in views[1 - behind].fields
        else:
            carried = name in (TYPE, OWNER, MIME) and name in views[1 - behind].fields
        if carried:
            rebase_field(sides[behind], name, views[behind].fields)
            sides[1 - behind].base[name] = UNSENT


async def _catch_up_bytes(v: Visit, contents: Contents, behind: int | None) -> None:
    link, nodes = v.link, (v.node(0), v.node(1))
    if nodes[0].content.size == nodes[1].content.size and nodes[0].label == nodes[1].label:
        plain = any(_untouched(v, side) and _delivered(v, 1 - side) for side in (0, 1))
        if plain or await contents.sha(0) == await contents.sha(1):
            for known, node in zip(link.sides, nodes, strict=True):
                remember(known, node, _UNREAD if plain else await contents.sha(0))
                known.label = node.label
            link.replaying = False
            return
    if v.ctx.lease.rival:
        return  # it may be on its way, and the bytes are too dear to read twice
    if common := await _common_versions(v, contents):
        for known, version in zip(link.sides, common, strict=True):
            if known.sha is not None and label_order(version.label) < label_order(known.label):
                return  # the base that we have is the later one
        sha = await contents.sha(0, common[0])
        if sha == await contents.sha(1, common[1]):
            for known, version in zip(link.sides, common, strict=True):
                remember_earlier(known, sha, version.size)
                known.label = version.label
    elif behind is not None and not nodes[behind].label:
        sha = await contents.sha(behind)
        remember(link.sides[behind], nodes[behind], sha)
        remember_earlier(link.sides[1 - behind], sha, nodes[behind].content.size)
        link.sides[0].label = link.sides[1].label = None


async def _common_versions(v: Visit, contents: Contents) -> tuple[Version, Version] | None:
    """On each side, the latest version that either came from the other or went to it."""
    histories: list[list[Version]] = []
    for side, system in enumerate(v.ctx.systems):
        if not (v.node(side).label and isinstance(system, Versioned)):
            return None
        histories.append(await system.history(v.node(side)))
    if not all(histories):
        return None
    shared = [{history[0].label} for history in histories]
    for side, history in enumerate(histories):
        for version in history:
            if (note := note_of(version, v.name(1 - side))) and note.label == version.label:
                shared[side].add(version.label)
                if note.source:
                    shared[1 - side].add(note.source)
                    contents.pair_labels(1 - side, note.source, version.label)
    first, second = ([each for each in histories[side] if each.label in shared[side]][-1] for side in (0, 1))
    return first, second
