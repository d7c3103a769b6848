"""When the bases cannot be trusted: two nodes just linked, a side restored from a backup, or drift.

Nothing is written here. The bases are set so that the ordinary merge does the right thing.
"""

from bothways.agents.link.contents import Contents, remember, remember_earlier
from bothways.agents.link.converging import differing, rebase_field, view
from bothways.agents.link.visit import Visit
from bothways.errors import Stale
from bothways.fingerprints import ASPECT, EXTRA, MIME, PROPERTY, TYPE, fingerprints, is_permission
from bothways.merge.fields import UNSENT, View, carry
from bothways.nodes import DOCUMENT, FOLDER, label_order


def doubt_the_past(v: Visit) -> None:
    """A node that has grown older may have been restored from a backup. Only the feed can tell, so ask it first."""
    link = v.link
    older = any(node and node.audit.modified < known.seen for node, known in zip(v.nodes, link.sides, strict=True))
    if older and not link.doubted:
        link.doubted = True
        v.ctx.doubt()
        raise Stale(f"{link.path} is older than it was")


async def rebase(v: Visit, contents: Contents) -> None:
    link = v.link
    restored = [side for side in (0, 1) if link.sides[side].epoch < v.ctx.epochs[side]]
    if link.joined:
        _start_over(v)
        link.to_list = [0, 1] if link.folder and not v.is_root else []
    elif len(restored) == 1 and (link.folder or v.node(restored[0]).audit.modified <= link.sides[restored[0]].seen):
        await _fall_behind(v, restored[0], contents)
    elif restored:
        _start_over(v)
        _forget_bytes(v)
    elif link.repair:
        await _expose_drift(v, contents)
    link.joined = link.repair = False
    for side in restored:
        link.sides[side].epoch = v.ctx.epochs[side]
    for side in (0, 1):
        if v.node(side).undescribed:
            _overlook_losses(v, side)


def _overlook_losses(v: Visit, side: int) -> None:
    """What the side has forgotten is not removed from the other, and is sent again if it can be."""
    seen = view(v, side)
    for name in seen.changed & v.link.sides[side].base.keys():
        plain = name == TYPE and seen.fields[TYPE] in (FOLDER, DOCUMENT)
        if plain or (name not in seen.fields and name.startswith((ASPECT, PROPERTY, EXTRA))):
            rebase_field(v.link.sides[side], name, seen.fields)
            if v.ctx.writable(side):
                v.link.sides[1 - side].base[name] = UNSENT


def _differences(v: Visit, views: list[View]) -> set[tuple[str, str]]:
    """The fields in which the two sides differ, by their name on each."""
    found = set()
    for side, source in differing(v, views, [list(each.fields) for each in views]):
        name = carry(side, source, None, v.counterpart)[0]
        found.add((name, source) if side else (source, name))
    return found


def _start_over(v: Visit) -> None:
    """What only one side has is added to the other, except a permission: there the stricter side prevails."""
    permissions = [name for side in (0, 1) for name in v.fields(side) if is_permission(name)]
    both_versioned = v.node(0).label and v.node(1).label
    for side, known in enumerate(v.link.sides):
        known.base = dict.fromkeys(permissions, UNSENT)
        known.label = v.node(side).label if both_versioned else None
        if v.ctx.systems[side].sparse and not v.ctx.systems[1 - side].sparse:
            # These it has only for want of better, so they give way to the other side's.
            assumed = [TYPE] if v.node(side).type in (FOLDER, DOCUMENT) else []
            assumed += [MIME] if v.ctx.writable(side) else []
            known.base |= fingerprints({name: value for name, value in v.fields(side).items() if name in assumed})
    v.link.intent = None


def _forget_bytes(v: Visit) -> None:
    for known in v.link.sides:
        remember_earlier(known, None, 0)


async def _fall_behind(v: Visit, side: int, contents: Contents) -> None:
    """The side holds an old state, and takes the other's."""
    link, node = v.link, v.node(side)
    behind, healthy = link.sides[side], link.sides[1 - side]
    if node.audit.modified != behind.seen or node.label != behind.label or not contents.plainly_same(side):
        sha = await contents.sha(side)
        remember(behind, node, sha)
        remember_earlier(healthy, sha, node.content.size)
    if node.label != behind.label:
        link.labels = [pair for pair in link.labels if label_order(pair[side]) <= label_order(node.label)]
        behind.label = node.label
        healthy.label = next((pair[1 - side] for pair in link.labels if pair[side] == node.label), node.label)
    views = [view(v, 0), view(v, 1)]
    for names in sorted(_differences(v, views)):
        # A folder's time also moves with its children, so it cannot show whether this is an edit made since.
        if node.audit.modified > behind.seen and names[side] in views[side].changed:
            v.report_conflict(names[side], 1 - side, [views[at].fields.get(names[at]) for at in (0, 1)])
        healthy.base[names[1 - side]] = UNSENT
    # A field that names a node whose counterpart is unknown here cannot be compared yet.
    for name in views[side].changed & healthy.base.keys():
        healthy.base[name] = UNSENT
    behind.base, link.intent = fingerprints(views[side].fields), None


async def _expose_drift(v: Visit, contents: Contents) -> None:
    """Differences that neither side is known to have made become conflicts, or fill a gap.

    A one-way target takes its source's values, whoever made the difference.
    """
    one_way = not v.ctx.writable(0)
    views = [view(v, 0), view(v, 1)]
    for names in _differences(v, views):
        if v.ctx.is_targets_own(names[0], views[0].fields):
            continue
        if one_way or not any(names[side] in views[side].changed for side in (0, 1)):
            for side in (0, 1):
                if names[side] in views[side].fields or is_permission(names[side]) or not v.ctx.writable(side):
                    v.link.sides[side].base[names[side]] = UNSENT
    if not v.link.folder and (one_way or not (await contents.edited(0) or await contents.edited(1))):
        _forget_bytes(v)
