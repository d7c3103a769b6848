"""The other ends of a node's associations and references, and their trips to the trashcan.

A delete cuts every association of a node and hides every reference to it, and a restore brings back only the
references. None of that is a user's edit: no removal travels, and the association is put back once both ends are.
"""

from dataclasses import replace

from bothways.agents.events import Ask, Look, Severed
from bothways.agents.link.visit import Visit
from bothways.fingerprints import ASSOCIATION, PROPERTY, association_field, association_of, fingerprint, refs_in
from bothways.merge.fields import UNSENT, changed_fields
from bothways.nodes import Association
from bothways.tables.records import Cut, Pair

# Seconds by which word of a trip to the trashcan may follow the sight of what it cut.
_LATE_WORD = 600


def note_absence(v: Visit) -> None:
    """This node has just left a side, and may be back already. No feed reports the nodes that point to it."""
    first, second = v.link.sides
    v.out.notify(v.link.referrers, Severed(Pair((first.id or "", second.id or "")), v.link.tripped))
    sever(v, None)


def sever(v: Visit, end: Pair | None) -> None:
    """Remember the associations with that node, or with None all of them."""
    for side, known in enumerate(v.link.sides):
        for association in (association_of(name) for name in known.base if name.startswith(ASSOCIATION)):
            if end is None or association.other == end.ids[side]:
                _note(v, side, association)
    if end:
        _note(v, 0, Association("", end.ids[0]))


def note_return(v: Visit, end: Pair) -> None:
    """That node has been to the trashcan and back. It tells each referrer once, so ask to be told again."""
    link = v.link
    v.out.send(v.key(0, end.ids[0]), Ask(v.out.key, 0, end.ids[0]))
    if v.ctx.clock() - link.dropped_at < _LATE_WORD and (late := [cut for cut in link.dropped if cut.ids == end.ids]):
        v.learn(end)
        link.cuts += [cut for cut in late if cut not in link.cuts]
        link.dropped = [cut for cut in link.dropped if cut not in late]


def _ids(v: Visit, side: int, id: str) -> tuple[str, str] | None:
    other = v.counterpart(side, id)
    return None if other is None else (other, id) if side else (id, other)


def _note(v: Visit, side: int, association: Association, cuts: list[Cut] | None = None) -> None:
    ids, cuts = _ids(v, side, association.other), v.link.cuts if cuts is None else cuts
    if ids and (cut := Cut(ids, association.type, association.parent)) not in cuts:
        cuts.append(cut)


async def mend(v: Visit) -> None:
    """Before a merge: keep what a delete did from passing for an edit, and undo it where the node is back."""
    if v.ctx.clock() - v.link.dropped_at >= _LATE_WORD:
        v.link.dropped, v.link.dropped_at = [], 0
    if not v.link.pairs:
        return
    for side in (0, 1):
        await _notice_cuts(v, side)
    for cut in list(v.link.cuts):
        ids = _ids(v, 0, cut.ids[0]) or _ids(v, 1, cut.ids[1]) or cut.ids  # one side may have a new copy by now
        associations = [Association(cut.type, id, cut.parent) for id in ids] if cut.type else []
        for side, association in enumerate(associations):
            if association not in v.node(side).associations:
                v.link.sides[side].base.pop(association_field(association), None)
        if None in [await v.ctx.get(side, id) for side, id in enumerate(ids)]:
            # Either may get a new counterpart. The look makes it answer should that come before the question.
            for side, id in enumerate(ids):
                v.out.send(v.key(side, id), Ask(v.out.key, side, id, missing=True))
                v.out.send(v.key(side, id), Look(side, id))
            continue
        if associations:
            await _put_back(v, associations)
        v.link.cuts.remove(cut)


async def _notice_cuts(v: Visit, side: int) -> None:
    base, fields, theirs = v.link.sides[side].base, v.fields(side), v.fields(1 - side)
    for name in sorted(changed_fields(base, fields) & base.keys()):
        if name.startswith(ASSOCIATION) and name not in fields:
            if await v.ctx.get(side, association_of(name).other) is None:
                _note(v, side, association_of(name))
            else:
                _note(v, side, association_of(name), v.link.dropped)
                v.link.dropped_at = v.ctx.clock()
        elif name.startswith(PROPERTY):
            ends = [id for other in refs_in(theirs.get(name)) if (id := v.counterpart(1 - side, other))]
            hidden = [id for id in ends if await v.ctx.get(side, id) is None]
            if hidden and list(refs_in(fields.get(name))) == [id for id in ends if id not in hidden]:
                base.pop(name)
                base |= {name: fingerprint(fields[name])} if name in fields else {}
                for id in hidden:
                    _note(v, side, Association("", id))


async def _put_back(v: Visit, associations: list[Association]) -> None:
    """On one side. From there it travels like any other."""
    sides = [side for side in (0, 1) if associations[side] in v.node(side).associations]
    if not sides and v.ctx.writable(0):
        writer, node = await v.guard(0), v.node(0)
        await v.wrote(0, await writer.update(node, replace(node, associations=node.associations | {associations[0]})))
    for side in sides:
        v.link.sides[side].base[association_field(associations[side])] = UNSENT
