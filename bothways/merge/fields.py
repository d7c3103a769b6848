"""Three-way merge, field by field.

Each side is compared only with its own base: its fingerprints as last read back. So whatever a server does to a
value on the way in is never taken for an edit. Ids are local to a side, and are translated only to be carried across.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bothways.fingerprints import (
    ASPECT,
    ASSOCIATION,
    PARENT,
    PROPERTY,
    TYPE,
    Fields,
    association_field,
    association_of,
    fingerprint,
    is_permission,
)
from bothways.merge.access import openness
from bothways.nodes import DOCUMENT, FOLDER, Ref, Value

# Two marks that can stand in a base in place of a fingerprint.
UNSENT = b"!"  # matches no value: the field has yet to travel
OURS = b"*"  # matches any value: whatever is there is our own doing

_PLAIN_TYPES = (FOLDER, DOCUMENT)
_FILLED_BY_EXTRACTION = frozenset(PROPERTY + name for name in ("cm:title", "cm:description", "cm:author"))
_OVERWRITTEN_BY_EXTRACTION = (PROPERTY + "exif:", PROPERTY + "audio:")

# (side, an id there) -> its counterpart's id, if known
Counterpart = Callable[[int, str], str | None]


class Unpaired(Exception):
    """A value names a node whose counterpart is not known."""

    def __init__(self, id: str) -> None:
        self.id = id


class View(NamedTuple):
    """One side of a node."""

    fields: Fields
    changed: set[str]
    # Changes that the server made to a file we uploaded. They fill gaps on the other side and replace nothing.
    extracted: set[str]


class Write(NamedTuple):
    value: Value
    # The same field's name on the side it comes from.
    source: str


@dataclass
class Plan:
    writes: tuple[dict[str, Write], dict[str, Write]] = field(default_factory=lambda: ({}, {}))
    # Changed fields that need no write, as (side, its name there, its name on the other side).
    agreed: list[tuple[int, str, str]] = field(default_factory=list)
    # Writes that replace the other side's own edit, as (losing side, field).
    conflicts: list[tuple[int, str]] = field(default_factory=list)
    # Changes that cannot travel until a node they name has a counterpart, as (side, field, that node's id).
    waiting: list[tuple[int, str, str]] = field(default_factory=list)

    def awaits_folder(self, side: int) -> bool:
        """Whether the node is to move on `side`, into a folder whose counterpart there is not known yet."""
        return any(at != side and name == PARENT for at, name, _ in self.waiting)


def changed_fields(base: Mapping[str, bytes], fields: Fields) -> set[str]:
    edited = {name for name, value in fields.items() if base.get(name) not in (OURS, fingerprint(value))}
    return edited | {name for name, mark in base.items() if name not in fields and mark != OURS}


def extracted_fields(base: Mapping[str, bytes], changed: set[str]) -> set[str]:
    """Of the changes in a server's own transaction, those that metadata extraction can make."""
    return {
        name
        for name in changed
        if name.startswith(_OVERWRITTEN_BY_EXTRACTION)
        or (name not in base and (name in _FILLED_BY_EXTRACTION or name.startswith(ASPECT)))
    }


def carry(side: int, name: str, value: Value, counterpart: Counterpart) -> tuple[str, Value]:
    """A field of `side` as the other side would hold it. Raises Unpaired."""

    def other(id: str) -> str:
        if (found := counterpart(side, id)) is None:
            raise Unpaired(id)
        return found

    def across(value: Value) -> Value:
        if isinstance(value, Ref):
            return Ref(other(value.id))
        if isinstance(value, tuple):
            return tuple(map(across, value))
        return {key: across(item) for key, item in value.items()} if isinstance(value, dict) else value

    if name.startswith(ASSOCIATION):
        association = association_of(name)
        return association_field(association._replace(other=other(association.other))), value
    return name, across(value)


def merge(views: Sequence[View], winner: int, counterpart: Counterpart) -> Plan:
    """What to write where. `winner` is the side that wins when both edited a field differently."""
    plan = Plan()
    for side, here in enumerate(views):
        other, there = 1 - side, views[1 - side]
        for source in sorted(here.changed):
            try:
                name, value = carry(side, source, here.fields.get(source), counterpart)
            except Unpaired as unpaired:
                plan.waiting.append((side, source, unpaired.id))
                continue
            theirs = there.fields.get(name)
            if fingerprint(value) == fingerprint(theirs):
                plan.agreed.append((side, source, name))
            elif source in here.extracted and theirs is not None and name not in there.extracted:
                plan.writes[side][source] = Write(theirs, name)
            elif name not in there.changed or (name in there.extracted and source not in here.extracted):
                plan.writes[other][name] = Write(value, source)
            elif _prevails(name, value, theirs, side == winner):
                plan.writes[other][name] = Write(value, source)
                if name not in there.extracted:
                    plan.conflicts.append((other, name))
    return plan


def _prevails(name: str, ours: Value, theirs: Value, winning: bool) -> bool:
    if is_permission(name):
        return openness(name, ours) < openness(name, theirs)
    if name == TYPE and (ours in _PLAIN_TYPES) != (theirs in _PLAIN_TYPES):
        return theirs in _PLAIN_TYPES  # a type can be made more special, and never less
    return winning


def safe_to_remove_aspects(outgoing: Mapping[str, Write]) -> bool:
    """Removing an aspect removes its properties, so a side's own property edits must travel first.

    One that belongs to the aspect brings it back on the other side, and no removal is left to make.
    """
    return not any(name.startswith(PROPERTY) and write.value is not None for name, write in outgoing.items())
