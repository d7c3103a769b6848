"""What Bothways knows of a folder or document, whichever system holds it.

Two reads of the same state must give equal values, so connectors normalise: "", an empty list and null are all
"no value" and are left out, and times are UTC to the millisecond.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeAlias


@dataclass(frozen=True, slots=True)
class Ref:
    """A value that names another node of the same system."""

    id: str


class Listable(str):
    """Text from a format without types. It stands for several values if the target's model says so."""

    separator: str

    def __new__(cls, text: str, separator: str = ",") -> "Listable":
        made = super().__new__(cls, text)
        made.separator = separator
        return made


Value: TypeAlias = str | int | float | bool | datetime | Ref | tuple["Value", ...] | dict[str, "Value"] | None


class Entry(NamedTuple):
    authority: str
    permission: str
    allowed: bool


class Permissions(NamedTuple):
    """What is set on the node itself, as opposed to what it inherits."""

    inherit: bool = True
    entries: frozenset[Entry] = frozenset()


class Readers(NamedTuple):
    """The authorities that may read a node, and those that may not, inherited entries included."""

    allowed: frozenset[str] = frozenset()
    denied: frozenset[str] = frozenset()

    @property
    def public(self) -> bool:
        return EVERYONE in self.allowed and not self.denied


# The group that every user is in, in every system.
EVERYONE = "GROUP_EVERYONE"
INHERITED = Permissions()
# The types of a plain folder and a plain document, in every system.
FOLDER, DOCUMENT = "cm:folder", "cm:content"


class Content(NamedTuple):
    """A document's bytes, described. A document without any has size 0."""

    size: int = 0
    mime: str | None = None
    encoding: str | None = None
    # Equal tokens of one system mean equal bytes. Unequal or missing ones mean nothing.
    token: str | None = None


class Audit(NamedTuple):
    """Who made and last changed a node, and when, in epoch milliseconds."""

    creator: str = ""
    created: int = 0
    modifier: str = ""
    modified: int = 0


class Association(NamedTuple):
    type: str
    other: str
    # True when `other` is a secondary parent of this node, False when it is the target of a peer association.
    parent: bool = False


class Lock(NamedTuple):
    """A stored, unexpired lock or check-out. Locks that live only in a server's memory are not reported."""

    holder: str
    expires: int | None = None
    # Set when Bothways placed the lock: the `stamps` key of the route that did.
    mirror: str | None = None


class Stamp(NamedTuple):
    """A route's mark on a node that it wrote. Never compared, never copied."""

    # The node that this one is the copy of. None on an original that has only received edits.
    origin: str | None
    # The real authors and times, since a server credits every write to the sync account.
    audit: Audit = Audit()


class Version(NamedTuple):
    label: str
    comment: str
    author: str
    time: int
    size: int


class Seen(NamedTuple):
    """What lies behind a node that a route's lens has changed."""

    original: "Node"
    # Why it could not be mapped. Only its place and permissions can then be relied on.
    fault: str | None = None
    # The folders, from the target's root, that a path template puts it in.
    place: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Node:
    id: str
    parent: str
    name: str
    folder: bool
    type: str
    properties: Mapping[str, Value] = field(default_factory=dict)
    aspects: frozenset[str] = frozenset()
    content: Content = Content()
    # The current version's label, "major.minor". None when no history is kept.
    label: str | None = None
    # None when they have not been read. Unknown is never taken for public.
    permissions: Permissions | None = INHERITED
    owner: str | None = None
    lock: Lock | None = None
    associations: frozenset[Association] = frozenset()
    # Whatever else belongs to the node and merges item by item, under "kind/name": tags, comments, rules.
    extras: Mapping[str, Value] = field(default_factory=dict)

    # The rest describes the node but is never compared.
    audit: Audit = Audit()
    # True when the last change was the server's own work, such as metadata extraction.
    by_server: bool = False
    # By route: the key is the id of the route's root folder on the other side.
    stamps: Mapping[str, Stamp] = field(default_factory=dict)
    # Shown to the node's users: why it is not being synced.
    notice: str | None = None
    # Other languages of multilingual properties, by property and language. They travel when a node is created.
    translations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Ids and names of the primary parents, from the top down to `parent`.
    ancestors: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    # Hand this back to `Connector.get`, which can then read many nodes in one request.
    handle: str | None = None
    # The name under which the feed reports edits of this node's own permissions, if it may have any.
    watch: str | None = None
    # The system's name for the permissions in force on the node, which other nodes may share. See `Secured`.
    acl: str | None = field(default=None, compare=False)
    # True when a feed or listing could not show every property, association or extra. `get` always can.
    partial: bool = False
    # True when the system has no record of its type, aspects, properties and extras, so it has not removed any.
    undescribed: bool = False
    # The same in a partial read as in a full one if nothing changed in between. None when nothing can tell.
    revision: str | None = None
    # The connector's own notes for writing to this node, such as aspects that do not sync but must be kept.
    local: object = field(default=None, compare=False, repr=False)
    # Set by a lens, never by a connector.
    seen: Seen | None = field(default=None, compare=False, repr=False)


def label_order(label: str | None) -> tuple[int, ...]:
    """Sort key for version labels: 1.9 comes before 1.10, and no label before all."""
    return tuple(map(int, label.split("."))) if label else ()
