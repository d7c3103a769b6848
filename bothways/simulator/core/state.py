"""The tables of one repository: everything that a backup holds.

Rows name each other by id, never by object, and dicts stand in for sets, so that every order is repeatable.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .blobs import Blob
from .dictionary import Dictionary, Model

LIVE = "workspace://SpacesStore"
TRASH = "archive://SpacesStore"
HISTORY = "workspace://version2Store"
SYSTEM = "System"
EVERYONE = "GROUP_EVERYONE"
ADMINISTRATORS = "GROUP_ALFRESCO_ADMINISTRATORS"
AUDIT = ("cm:created", "cm:creator", "cm:modified", "cm:modifier")

Link = tuple[str, str]  # the node at the other end, and the association type


class Content(NamedTuple):
    id: int
    data: Blob
    mimetype: str
    encoding: str
    locale: str


class Entry(NamedTuple):
    authority: str
    permission: str
    allowed: bool = True


@dataclass(slots=True, eq=False)
class Node:
    """A live node, a trashed one, the frozen state of a version, or the tombstone of any of these."""

    id: str
    store: str
    type: str
    props: dict[str, Any] = field(default_factory=dict)
    aspects: dict[str, None] = field(default_factory=dict)
    dbid: int = 0
    former_dbid: int = 0  # the id that a tombstone shows
    txn: int = 0
    acl: int = 0
    parent: str | None = None
    via: str = "cm:contains"  # the type of the primary association
    step: str = ""  # its name, which paths are made of
    children: dict[str, None] = field(default_factory=dict)
    names: dict[tuple[str, str], str] = field(default_factory=dict)  # child by association type and lower-case name
    secondary_children: dict[Link, None] = field(default_factory=dict)
    secondary_parents: dict[Link, None] = field(default_factory=dict)
    targets: dict[Link, None] = field(default_factory=dict)
    sources: dict[Link, None] = field(default_factory=dict)
    versions: tuple["Version", ...] = ()  # oldest first
    version_of: str | None = None
    rule: dict[str, Any] | None = None
    listing: tuple[object, list[Link]] | None = None  # the last sorted listing, so that paging sorts once

    @property
    def name(self) -> str:
        return str(self.props.get("cm:name") or self.id)

    @property
    def ref(self) -> str:
        return f"{self.store}/{self.id}"

    @property
    def content(self) -> Content | None:
        return self.props.get("cm:content")

    @property
    def owner(self) -> str | None:
        return self.props.get("cm:owner") or self.props.get("cm:creator")

    @property
    def parents(self) -> list[Link]:
        """The primary parent first."""
        return [*([(self.parent, self.via)] if self.parent else []), *self.secondary_parents]


class Version(NamedTuple):
    label: str | None
    comment: str | None
    frozen: Node


@dataclass(slots=True, eq=False)
class Acl:
    """A node with settings of its own has a defining ACL. Its plain descendants all use that one's shared ACL."""

    id: int
    parent: int
    entries: tuple[Entry, ...] = ()
    inherits: bool = True
    shared: int = 0  # set on defining ACLs only
    users: int = 0
    change_set: int = 0
    heirs: dict[int, None] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Batch:
    """A transaction or an ACL change set, holding the rows that it was the last to touch."""

    id: int
    time: int = 0
    visible_from: int = 0
    updates: dict[int, None] = field(default_factory=dict)
    deletes: dict[int, None] = field(default_factory=dict)


@dataclass(slots=True)
class Feed:
    batches: dict[int, Batch] = field(default_factory=dict)
    order: list[tuple[int, int]] = field(default_factory=list)  # sorted (time, id)
    last_id: int = 0


@dataclass(slots=True, eq=False)
class Authority:
    """A person or a group."""

    id: str
    node: str
    password: str | None = None
    enabled: bool = True
    groups: dict[str, None] = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)


@dataclass(slots=True)
class State:
    id: str
    dictionary: Dictionary
    models: dict[str, Model] = field(default_factory=dict)  # by the node that holds each
    nodes: dict[str, Node] = field(default_factory=dict)  # live and trashed
    rows: dict[int, Node] = field(default_factory=dict)  # every store, and tombstones
    tombstones: dict[str, int] = field(default_factory=dict)  # row by reference
    acls: dict[int, Acl] = field(default_factory=dict)
    transactions: Feed = field(default_factory=Feed)
    change_sets: Feed = field(default_factory=Feed)
    people: dict[str, Authority] = field(default_factory=dict)  # by lower-case id
    groups: dict[str, Authority] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)  # well-known nodes
    last_dbid: int = 0
    last_acl: int = 0
    last_content: int = 0
