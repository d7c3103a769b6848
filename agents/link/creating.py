"""Giving a node its first copy, exactly once."""

import hashlib

from bothways.agents.link.contents import EMPTY, Contents, remember, remember_earlier
from bothways.agents.link.converging import rebase_field
from bothways.agents.link.naming import claim
from bothways.agents.link.visit import Visit
from bothways.agents.looks import sight_of, stamp_origin, stamped
from bothways.agents.outbox import Wait
from bothways.connectors.base import Historic
from bothways.errors import BothwaysError, Flaky, NameTaken, ParentMissing, Unavailable
from bothways.fingerprints import MIME, OWNER, PROPERTY, TYPE, fields_of, fingerprints, narrowed, refs_in
from bothways.merge.fields import OURS, UNSENT, Unpaired, carry, changed_fields
from bothways.nodes import Content, Node, Stamp, Version
from bothways.tables.records import Attempt
from bothways.tables.state import Status

# Seconds to leave a create that got no answer before looking for its node: the server may still be at work on it.
_UNANSWERED = 4
# Seconds to give the feed to show a node that was certainly made.
_ANSWERED = 10


def await_copy(v: Visit) -> Wait:
    attempt = v.link.attempt
    assert attempt is not None
    left = attempt.at + (_ANSWERED if attempt.answered else _UNANSWERED) - v.ctx.clock()
    return Wait(Status.BUSY, f"being created on {v.name(1 - v.link.origin)}", max(left, 0))


async def find_copy(v: Visit, attempt: Attempt) -> None:
    """Settle an attempt that the feed has not: adopt its node, or establish that there is none."""
    link, target = v.link, 1 - v.link.origin
    if (wait := await_copy(v)).delay:
        raise wait
    origin = stamp_origin(link.life, link.sides[link.origin].id or "")
    writer = await v.writer(target)
    if id := await writer.find_copy(v.ctx.stamp_key(target), origin, attempt.parent, attempt.since):
        v.adopt(id)
    else:
        _abandon(v)
        link.life += 1  # should the lost create land after all, its node is not the one that the base describes


def _abandon(v: Visit) -> None:
    link = v.link
    link.attempt, link.labels, link.to_list = None, [], []
    link.unread_copy = link.maybe_bare = False
    for side in link.sides:
        side.base, side.sha, side.label, side.modified, side.sight = {}, None, None, 0, None


async def create(v: Visit) -> bool:
    """True if the copy is there to be worked on, False if the feed will show it."""
    link, source, target = v.link, v.link.origin, 1 - v.link.origin
    node = narrowed(v.node(source), v.ctx.shared)
    parent = v.parent_for(source)
    writer = await v.writer(target)
    try:
        first = await _first_version(v, node)
        size = first.size if first else node.content.size
        inline = not node.folder and size <= writer.inline_limit
        async with v.ctx.memory(size if inline else 0):
            content = b"" if inline else None
            if inline and size:
                content = b"".join([chunk async for chunk in Contents(v).body(source, first)])
            await v.check_readers(target, parent)
            copy = _copy_of(v, node, parent, first, content)
            _record(v, node, copy, content)
            link.attempt = attempt = Attempt(parent, await writer.position(), v.ctx.clock())
            await v.save()
            try:
                made = await writer.create(copy, content)
            except (Unavailable, Flaky):
                attempt.at = v.ctx.clock()
                raise
            except BothwaysError:
                _abandon(v)
                raise
    except ParentMissing:
        raise v.await_parent(source, missing=True) from None
    except NameTaken:
        raise await claim(v, target, parent, node.name) from None
    v.did(f"created on {v.name(target)}")
    if made is None:
        attempt.answered, attempt.at, link.maybe_bare = True, v.ctx.clock(), False
        return False
    v.adopt(made.id)
    v.nodes[target] = made
    read_copy(v, untouched=True)
    return True


async def _first_version(v: Visit, node: Node) -> Version | None:
    source = v.ctx.systems[v.link.origin]
    if not (node.label and v.ctx.keeps_versions and isinstance(source, Historic)):
        return None
    return next(iter(await source.history(node)), None)


def _copy_of(v: Visit, node: Node, parent: str, first: Version | None, content: bytes | None) -> Node:
    """The node as the creating call can make it. The rest follows as ordinary changes."""
    properties = {}
    for name, value in node.properties.items():
        try:
            properties[name] = carry(v.link.origin, PROPERTY + name, value, v.counterpart)[1]
        except Unpaired:
            continue
    audit = node.audit
    if first and first.label != node.label:
        audit = audit._replace(modifier=first.author, modified=first.time)
    return Node(
        id="",
        parent=parent,
        name=node.name,
        folder=node.folder,
        type=node.type,
        properties=properties,
        translations=node.translations,
        aspects=node.aspects,
        content=Content() if content is None else node.content._replace(size=len(content), token=None),
        label=first.label if first and content is not None else None,
        permissions=node.permissions,
        owner=node.owner,
        audit=audit,
        stamps={v.ctx.stamp_key(1 - v.link.origin): Stamp(stamp_origin(v.link.life, node.id), node.audit)},
    )


def _record(v: Visit, node: Node, copy: Node, content: bytes | None) -> None:
    """Make what is about to be sent the base of both sides."""
    link, source, target = v.link, v.link.origin, 1 - v.link.origin
    here, there = link.sides[source], link.sides[target]
    fields, sent = fields_of(node), fields_of(copy)
    there.base = fingerprints(sent)
    local = fingerprints({name: fields[name] for name, value in sent.items() if any(refs_in(value))})
    here.base = there.base | local
    sha = hashlib.sha256(content).digest() if content else EMPTY
    remember(there, copy, sha)
    here.label = there.label = copy.label
    link.labels = [(copy.label, copy.label)] if copy.label else []
    if not v.ctx.keeps_versions:
        here.label = node.label
    whole = here.label == node.label and copy.content.size == node.content.size
    if whole:
        remember(here, node, sha)
    else:
        remember_earlier(here, sha, copy.content.size)
    # With a sight on each side, the copy's own echo completes the link without a read.
    done = whole and sent.keys() == fields.keys() and not (node.lock or node.notice or node.folder)
    done = done and not stamped(v.ctx, source, node)  # it was a copy once, and its stamp must be cleared
    here.sight = sight_of(v.ctx, source, v.node(source)) if done else None
    there.sight = sight_of(v.ctx, target, copy)
    here.seen, there.seen = node.audit.modified, 0
    here.epoch, there.epoch = v.ctx.epochs[source], v.ctx.epochs[target]
    link.unread_copy, link.to_list = True, [source] if node.folder else []
    link.maybe_bare = bool(copy.content.size or copy.label)


def read_copy(v: Visit, untouched: bool = False) -> None:
    """The first read of a copy. It differs from what was sent by a user's edit, or by what the server left out."""
    link, target = v.link, 1 - v.link.origin
    node, here, there = v.node(target), link.sides[link.origin], link.sides[target]
    if untouched:
        bare = (there.size and not node.content.size) or (there.label and not node.label)
    else:
        # Users may have filled or emptied it since. The call that leaves out bytes cannot set dates either.
        stamp = node.stamps.get(v.ctx.stamp_key(target))
        bare = link.maybe_bare and not (stamp and stamp.audit.created == node.audit.created)
    link.unread_copy = link.maybe_bare = False
    untouched = untouched or node.audit.modified == there.modified
    fields = fields_of(node)
    if untouched:
        for name in changed_fields(there.base, fields) & there.base.keys():
            if name.startswith(PROPERTY) or name in (OWNER, TYPE, MIME):
                here.base[name] = UNSENT
                rebase_field(there, name, fields)
    if v.ctx.systems[link.origin].sparse and not v.ctx.writable(link.origin):
        # What the server fills in where the source is silent is no user's edit, and must not hold back a delete.
        there.base = fingerprints(fields) | there.base
    if bare:
        # Made without its bytes or its history. Taking that for an edit would empty the original.
        here.label = there.label = None
        link.labels.clear()
        here.base[MIME], there.base[MIME] = UNSENT, OURS
        if not (untouched and node.content.size):
            remember_earlier(here, EMPTY, 0)
            remember_earlier(there, EMPTY, 0)
    elif untouched and node.content.size == there.size:
        remember(there, node, there.sha)
    # A copy made through the ordinary API has the target's time, which may be earlier than the one sent.
    if node.audit.modified < there.modified:
        there.modified = 0
