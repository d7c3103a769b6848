"""The contract for a system that is written, but is no tree to read back and merge: an index, a catalogue, an export.

A `Sink` is the entry under `systems:`. It gives each route an `Outlet`, whose author writes `put` and `remove`; all
else has a default. The engine calls them for many nodes at once and never twice at once for one node, in no order
between nodes: a document may come before its folder. A call may be repeated. Failures are those of `bothways.errors`:
Unavailable is waited out, Rejected parks the node, and Flaky is tried again first.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from bothways.connectors.base import Body, Connector, Cursor, Finding, Historic, Page
from bothways.errors import NoFeed, Rejected
from bothways.fingerprints import permission_fields, summary
from bothways.lenses.selection import Standing
from bothways.nodes import FOLDER, Node, Permissions, Readers, Value, Version
from bothways.routes import Route, RouteRules

# Stands in a path for the name of a folder that the reader may not see.
HIDDEN = "…"


class Access(Enum):
    """What an outlet must know of a node's permissions. A change in that brings the node again, inherited or not."""

    NOTHING = auto()
    ENTRIES = auto()  # `Item.permissions`
    READERS = auto()  # `Item.readers`
    PUBLIC = auto()  # those, and `Item.public_path`
    # As READERS, but a node that has an `acl` comes without them: they come through `put_readers`, once for all.
    SHARED = auto()


def veiled(path: Sequence[str], shown: Sequence[bool]) -> tuple[str, ...]:
    """The path with HIDDEN for each folder that is not to be shown. One made by a mapping may name any of them."""
    if len(shown) != len(path) - 1:
        shown = [all(shown)] * (len(path) - 1)
    return *(name if each else HIDDEN for name, each in zip(path, shown, strict=False)), *path[-1:]


async def _forget(memo: Value) -> None:
    pass


@dataclass(slots=True)
class Item:
    """A whole node of the source, after the route's filters and maps."""

    node: Node
    # Names from below the route's root down to the node's own. The root itself is never delivered.
    path: tuple[str, ...]
    source: Connector
    # Those in force, inherited ones included. None if not asked for, or unreadable: that is never public.
    permissions: Permissions | None = None
    readers: Readers | None = None
    # The ids of the source's folders between the route's root and the node.
    folders: tuple[str, ...] = ()
    # `path`, with HIDDEN for each folder above that not everyone may read.
    public_path: tuple[str, ...] = ()
    # Where it stands with the route's filters. An outlet is given only those that are selected.
    standing: Standing | None = None
    # What `Outlet.shape` made of it, and the fingerprint of that.
    shape: Value = None
    digest: bytes = b""
    # Higher in each call for this node than in the last, for a system that can refuse a late write.
    version: int = 0
    # From the last `Receipt`, or `remember`.
    memo: Value = None
    # True when an operator or a rebuild wants it written in full, whatever the memo says.
    forced: bool = False
    # True when an earlier call did not return, so that some of it may have been done.
    unsure: bool = False
    # Stores a memo at once and durably, between the steps of a `put` that must not be repeated.
    remember: Callable[[Value], Awaitable[None]] = _forget

    @property
    def content_mark(self) -> str:
        """The same for as long as the bytes are."""
        content = self.node.content
        return f"{content.size}:{content.token or f'@{self.node.audit.modified}'}"

    def read(self) -> Body:
        return self.source.read(self.node)

    async def history(self) -> list[Version]:
        """Oldest first. Empty if the source keeps none."""
        return await self.source.history(self.node) if self.node.label and isinstance(self.source, Historic) else []

    def read_version(self, version: Version) -> Body:
        assert isinstance(self.source, Historic)
        return self.source.read_version(self.node, version)


class Gone(NamedTuple):
    """A node that is deleted, outside the route, or no longer wanted."""

    id: str
    version: int
    memo: Value = None
    # True when it may never have been put.
    unsure: bool = False


class Reply(NamedTuple):
    """To be written to the source node, in the source's own names. It does not bring the node again."""

    properties: Mapping[str, Value] = {}  # None clears one
    notice: str | None = None


class Receipt(NamedTuple):
    # A few hundred bytes at most, such as a catalogue's key. It comes back with the next call for the node.
    memo: Value = None
    reply: Reply | None = None
    # True to have `follow_up` called.
    more: bool = False


class Held(NamedTuple):
    """A node as the sink has it."""

    id: str
    # `Item.digest` as it was put, if the sink keeps that.
    digest: bytes | None = None
    path: str = ""


class Outlet(ABC):
    """One route's way into a sink. It does no I/O until first asked."""

    access = Access.NOTHING
    # True when all it holds can be made again from the source, and repeating a call is harmless. Otherwise each call
    # is recorded before it is made, and a mass removal waits for `bothways approve`.
    rebuildable = False

    def shape(self, item: Item) -> Value:
        """All of the node that matters here: it is put again only when this changes. None if it is not wanted.

        It does no I/O, and may raise Rejected.
        """
        entries = item.permissions and permission_fields(item.permissions)
        readers = item.readers and tuple(tuple(sorted(names)) for names in item.readers)
        return summary(item.node, "").hex(), item.path, item.content_mark, entries, readers

    @abstractmethod
    async def put(self, item: Item) -> Receipt:
        """Returns once the node is durable there. Raising Stale has it read again."""

    @abstractmethod
    async def remove(self, gone: Gone) -> Value:
        """Returns a memo to keep in case the node comes back, or None."""

    async def generation(self) -> str:
        """Make ready for writing, and name what the sink now holds: when that changes, every node is put again.

        It is asked before each poll of the source, so it should seldom cost a request. Raises Unavailable in an outage.
        """
        return ""

    async def follow_up(self, item: Item) -> None:
        """Slow work that a `Receipt` asked for. It runs beside later calls for the node, and holds up none."""
        raise NotImplementedError

    async def put_readers(self, acl: str, readers: Readers | None, version: int) -> None:
        """For Access.SHARED. None when the source no longer has that list."""
        raise NotImplementedError

    async def held_readers(self, acl: str) -> Readers | None:
        """For Access.SHARED: what `put_readers` left there."""
        raise NotImplementedError

    def refused(self, reason: str) -> Reply | None:
        """What to write to the source node when it is parked."""
        return None

    def holdings(self) -> AsyncIterator[Held] | None:
        """Every node of this route that the sink holds, for `verify`. None if it cannot list them."""
        return None

    def content(self, held: Held) -> Body | None:
        """The bytes that the sink has of one of its `holdings`, for `verify`. None if it keeps none."""
        return None

    def fault(self, item: Item) -> str | None:
        """Why `put` would reject the shaped item, if that is known beforehand. For `plan` and `verify`."""
        return None

    async def check(self) -> list[Finding]:
        """Test what this route needs of the sink, changing nothing."""
        return []


class Sink(Connector):
    """To the rest of Bothways it looks like an empty folder, so routes to it are tracked and shown as any other."""

    # A subclass adds the keys that a route to this sink may have.
    Rules: ClassVar[type[RouteRules]] = RouteRules
    # True if it keeps the nodes of each route apart, so that several routes may lead to one place in it.
    shared: ClassVar[bool] = False

    @abstractmethod
    def outlet(self, route: Route) -> Outlet:
        """Raises ConfigError if the route cannot work. What outlets open, the sink's `close` closes."""

    def as_source(self) -> Connector | None:
        """What a route reads when it names this sink under `from:`, if that can be done."""
        return None

    async def identity(self) -> str:
        return "sink"

    async def locate(self, path: str) -> Node | None:
        return await self.get(path)

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        return Node(id=id, parent="", name="", folder=True, type=FOLDER) if id.startswith("/") else None

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        for node in list[Node]():
            yield node

    async def child(self, parent: str, name: str) -> Node | None:
        return None

    def read(self, node: Node) -> Body:
        raise Rejected(f"{self.name} can only be written")

    async def effective_permissions(self, node: Node) -> Permissions:
        return Permissions(False)

    async def poll(self, cursor: Cursor | None) -> Page:
        raise NoFeed(f"{self.name} can only be written")
