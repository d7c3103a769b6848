"""The contract between the engine and a system.

The engine asks for one node at a time, from many tasks at once; a connector may gather concurrent calls into one
request. Failures are those of `bothways.errors`. What a connector can do shows in the classes it derives from:
`Connector` reads, `Writable` writes, `Versioned` keeps histories, `Lockable` mirrors locks, `Directory` knows groups.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict

from bothways.connectors.pace import Pace
from bothways.errors import NoFeed
from bothways.nodes import Lock, Node, Permissions, Readers, Version

Cursor = Mapping[str, Any]  # the connector's own; anything msgpack can hold, well under a megabyte
Body = AsyncIterator[bytes]


class SystemSettings(BaseModel):
    """One entry under `systems:`, less its `type`. Secrets are `SecretStr`; descriptions become the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Change(NamedTuple):
    """The feed saying "look at this". It may repeat, and be older than what a read then shows."""

    # A node's id, or the `watch` name of permissions that were edited.
    id: str
    # The node as the feed shows it, if it does. It may be partial and its permissions unread.
    node: Node | None = None
    gone: bool = False
    permissions: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    changes: list[Change]
    cursor: Cursor
    # True when more is waiting, so the next poll should follow at once.
    more: bool = False
    # Set when the feed has forgotten part of what happened since the cursor: why a full comparison is needed.
    gap: str | None = None
    # True when the system has lost changes that we had seen, as after a restore from backup.
    rewound: bool = False
    # True when something has changed that the feed cannot name, and that comparing the two listings will show.
    recheck: bool = False


class Finding(NamedTuple):
    """One line of `bothways check`."""

    ok: bool
    subject: str
    detail: str = ""


class Definition(NamedTuple):
    """What a property holds."""

    # "text", "integer", "number", "boolean" or "date"; otherwise the system's own word.
    kind: str
    multiple: bool = False
    # The aspect that a node gains with it.
    aspect: str | None = None


class Model(NamedTuple):
    """The names that a system's nodes can carry, each as "prefix:name". Only a namespace's URI is the same anywhere."""

    namespaces: Mapping[str, str]  # URI by prefix
    types: frozenset[str]
    aspects: frozenset[str]
    properties: frozenset[str]
    associations: frozenset[str]
    # Of as many of the properties as the system can tell.
    definitions: Mapping[str, Definition] = {}
    # What each type or aspect derives from, at any depth.
    supers: Mapping[str, tuple[str, ...]] = {}


class Connector(ABC):
    Settings: ClassVar[type[SystemSettings]]
    # True if a node here says only some things of itself. What a one-way target has besides is then no difference.
    sparse: ClassVar[bool] = False
    # A property that any node here can be given once the system is prepared, for the key of its record in a catalogue.
    key_property: ClassVar[str | None] = None
    # True if a node's handle changes only by a trip to the trashcan, which cuts its associations.
    renumbers: ClassVar[bool] = False

    def __init__(self, name: str, clock: Callable[[], float] = time.time) -> None:
        """Subclasses take `(name, settings, clock)`, and do no I/O until first asked."""
        self.name = name
        self.clock = clock

    def attach(self, folder: Path, written: bool) -> None:  # noqa: B027
        """Called before first use, with a folder of its own under `state`, not yet made, and whether a route writes."""

    def holds(self, field: str) -> bool:
        """Whether nodes here can have this field of `bothways.fingerprints`.

        One that either end cannot hold is never carried, compared or removed. A place that does not hold INHERIT has
        no permissions: its nodes show INHERITED, and their copies simply inherit. That differs from None, for unread.
        """
        return True

    @property
    def resting(self) -> bool:
        """True for a short while after an outage was seen: calls then raise Unavailable without trying."""
        return False

    def keep_pace(self, pace: Pace) -> bool:
        """True if the connector will hold its own requests to these limits. Otherwise its calls are held to them."""
        return False

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def check(self, writing: bool) -> list[Finding]:
        """Test the login, the feed and what writing needs, changing nothing. Each fault says how to mend it."""

    @abstractmethod
    async def identity(self) -> str:
        """Tells this repository from any other that may appear at its address. Asks the server each time."""

    @abstractmethod
    async def locate(self, path: str) -> Node | None:
        """The node at a path as typed in a route, such as "/Shared/Projects". "/" is the top."""

    @abstractmethod
    async def get(self, id: str, handle: str | None = None) -> Node | None:
        """The whole node, from a request sent after this call began.

        None only when the system itself says that no such live node exists, or for a kind that never syncs, such
        as a working copy. `handle` is a hint and may be out of date.
        """

    async def glance(self, id: str) -> Node | None:
        """As `get`, for when only the node's place and permissions matter: it may be partial."""
        return await self.get(id)

    async def model(self) -> Model | None:
        """What can sync here, or None if any name is accepted. It may be some minutes old, and is cheap to repeat."""
        return None

    @abstractmethod
    def children(self, folder: Node) -> AsyncIterator[Node]:
        """The folder's primary children, of the kinds that sync. They may be partial, with permissions unread.

        Absence from a listing proves nothing: ask `get`.
        """

    @abstractmethod
    async def child(self, parent: str, name: str) -> Node | None:
        """The whole node that stops `name` from being used in `parent`, whatever its letter case."""

    @abstractmethod
    def read(self, node: Node) -> Body:
        """The node's bytes. Raises Stale if it changed since it was read, and never ends early without raising."""

    async def text(self, node: Node, most: int) -> str | None:
        """Up to `most` characters of the system's own extraction of the content. None if it has none to offer."""
        return None

    @abstractmethod
    async def effective_permissions(self, node: Node) -> Permissions:
        """The node's own and inherited entries together, with `inherit` off."""

    @abstractmethod
    async def poll(self, cursor: Cursor | None) -> Page:
        """What changed anywhere in the system since `cursor`, a bounded page at a time, or raise NoFeed.

        With no cursor: no changes, and a cursor for "now".
        """

    async def cursor_at(self, *, time: int | None = None, transaction: int | None = None) -> Cursor:
        """A cursor from which `poll` reports all that changed since a time, in epoch milliseconds, or a transaction."""
        raise NoFeed(f"{self.name} cannot list its changes from a point in the past")


class Forgetful(Connector):
    """A system whose ids are of the connector's own making. Having lost its record of them, it reports a `gap`."""

    @abstractmethod
    async def remind(self, id: str, former: str) -> bool:
        """Let a node have its former id again, if its present one is only a guess and no other node has that one."""


class Writable(Connector):
    """Each write returns the whole node as the system then holds it."""

    # `create` takes the bytes of documents up to this size. Larger ones are created empty and then written.
    inline_limit: int = 0

    @abstractmethod
    async def prepare(self) -> None:
        """Install whatever writing needs, and clear what an earlier crash left. Safe to repeat, and to race."""

    @abstractmethod
    async def position(self) -> int:
        """A point in the system's history that is not after now, for `find_copy`. It seldom costs a request."""

    @abstractmethod
    async def create(self, node: Node, content: bytes | None) -> Node | None:
        """Make `node` under `node.parent`, with its permissions and stamps in force from its first instant.

        Its id, lock, associations and extras are ignored. A connector may leave out `content`, and the label and
        MIME type with it; it leaves out nothing else silently. None means that the node was made and the feed
        will show it. Raises NameTaken, ParentMissing or Rejected.
        """

    @abstractmethod
    async def find_copy(self, route: str, origin: str, parent: str, since: int) -> str | None:
        """The id of the node created after `since` with that stamp, even if now renamed, moved or in the trashcan."""

    @abstractmethod
    def guard(self, node: Node) -> AbstractAsyncContextManager[Node]:
        """Keep users from writing to the node, as far as the system allows, and give its state from then on.

        Raises Locked if a user holds it, and Stale if it is gone. A write inside raises if the guard has lapsed.
        """

    @abstractmethod
    async def update(self, old: Node, new: Node) -> Node:
        """Write what differs between the two, and nothing else, making no version if that can be avoided.

        That is any of: name, type, properties, aspects, permissions, owner, MIME type, associations, extras, stamps
        and notice. Raises NameTaken, Locked, Stale or Rejected.
        """

    @abstractmethod
    async def move(self, node: Node, parent: str, name: str) -> Node:
        """Raises NameTaken, ParentMissing, Cycle, Locked or Stale."""

    @abstractmethod
    async def write(self, node: Node, body: Body, size: int, label: str | None = None, comment: str = "") -> Node:
        """Replace the bytes, all or nothing. An error raised by `body` comes out unchanged.

        With a label they become a version with that comment, starting a history if there is none. The label is
        above `node.label`; versions made only to reach it carry the same comment and are removed again.
        A system that is not `Versioned` keeps the bytes that it replaces where an operator can get them back.
        """

    @abstractmethod
    async def trash(self, node: Node) -> None:
        """Move the node and all below it to where users can restore it. Raises Locked for a lock or check-out."""

    @abstractmethod
    async def restore(self, id: str, parent: str) -> Node | None:
        """Bring a node back from the trashcan, into `parent`. None if it cannot be restored by itself.

        Raises NameTaken or ParentMissing.
        """


class Historic(Connector):
    """A system whose documents' earlier versions can be read."""

    @abstractmethod
    async def history(self, node: Node) -> list[Version]:
        """Oldest first."""

    @abstractmethod
    def read_version(self, node: Node, version: Version) -> Body: ...


class Versioned(Historic, Writable):
    @abstractmethod
    async def step(self, node: Node, label: str, comment: str) -> Node:
        """As `write`, but the version holds the bytes that the node has now, and none are sent."""

    @abstractmethod
    async def drop_version(self, node: Node, label: str) -> None:
        """Remove a version other than the newest."""

    @abstractmethod
    async def drop_history(self, node: Node) -> Node: ...


class Lockable(Writable):
    @abstractmethod
    async def mirror(self, node: Node, lock: Lock | None) -> Node:
        """Place a lock in another's name, or with None lift the one we placed. Not for use inside `guard`.

        Raises Locked if a user holds the node.
        """


class Term(NamedTuple):
    """One install's spell with a lease."""

    number: int
    holder: str
    machine: str
    # When it ends by the system's clock, in any form that changes with each extension. None unless it is running.
    ends: str | None


class Arbiter(Writable):
    """A system that can keep leases, so that of several installs of a route only one writes.

    They are kept outside every route's tree. These calls pass any queue of other requests, and no fence stops them.
    """

    @abstractmethod
    async def terms(self, lease: str) -> list[Term]:
        """In order of their numbers, from a request sent after this call began."""

    @abstractmethod
    async def open_term(self, lease: str, term: Term) -> None:
        """Add a term that is not running yet, unless one has that number. Of two calls at once, one succeeds."""

    @abstractmethod
    async def extend_term(self, lease: str, number: int, seconds: int) -> None:
        """Let a term that `terms` has listed run for so long from now. 0 ends it."""

    @abstractmethod
    async def drop_term(self, lease: str, number: int) -> None: ...


class Directory(Connector):
    """A system with groups. Those that a write had to create follow the system that they came from."""

    @abstractmethod
    async def members(self, group: str) -> frozenset[str] | None:
        """The people and groups directly in it. None if there is no such group."""

    @abstractmethod
    async def copied_groups(self, source: str) -> Mapping[str, bool]:
        """The groups we created that follow the system whose `identity` is `source` (True), or none yet (False)."""

    @abstractmethod
    async def follow(self, group: str, source: str, members: frozenset[str]) -> bool:
        """Tie one of `copied_groups` to `source`, and give it just these members. True if anything was written.

        Members that are missing are created. Raises Rejected rather than add one to a group of administrators.
        """


class Person(NamedTuple):
    # As the system spells it.
    name: str
    # The name, every group that it is in however deeply, and its roles.
    authorities: frozenset[str]
    administrator: bool = False


class Secured(Connector):
    """A system that can say who may read what, so that a search index can enforce the same."""

    @abstractmethod
    async def readers(self, acl: str) -> Readers | None:
        """Of a `Node.acl`, from a request sent after this call began. None if there is no such list any more.

        The feed reports a change in it under the same name.
        """

    @abstractmethod
    async def acl_of(self, node: Node) -> str | None:
        """For a node that was read without its `acl`. None only while the system has no feed."""

    @abstractmethod
    async def person(self, name: str) -> Person | None:
        """None if there is no such user, or the account is disabled."""

    @abstractmethod
    async def sign_in(self, authorization: str) -> str | None:
        """The user whom this value of an HTTP Authorization header proves. None if the system refuses it."""
