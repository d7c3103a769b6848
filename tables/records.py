"""The records. None grows with the size of a folder, and none holds a document's bytes."""

from dataclasses import field
from typing import Any

from bothways.tables.codec import stored
from bothways.tables.state import Flag, Status


@stored
class Sight:
    """How a node looked, in a form that a feed can give too. An equal sight is an echo or a duplicate."""

    summary: bytes | None = None  # None in a partial read
    revision: str | None = None
    access: bytes | None = None  # None when the permissions were not read
    token: str | None = None
    modified: int = 0


@stored
class Ballot:
    """A folder asking the nodes inside it whether it may be deleted, or opened to more readers."""

    round: str
    open_pages: list[int] = field(default_factory=list)


@stored
class Side:
    """One side of a link: its base, as last read back."""

    id: str | None = None
    handle: str | None = None
    watch: str | None = None
    base: dict[str, bytes] = field(default_factory=dict)
    # The bytes: their SHA-256 (None if they have yet to travel), and the signs that they are still the same.
    sha: bytes | None = None
    size: int = 0
    token: str | None = None
    modified: int = 0
    label: str | None = None
    # The label that it had when we began to add versions.
    replayed_onto: str | None = None
    # The server's time of our last upload here, soon after which it may extract metadata.
    uploaded: int = 0
    sight: Sight | None = None
    opening: Ballot | None = None
    # The node's time of last change when it was last in step. An earlier one hints at a restore from backup.
    seen: int = 0
    # Seen deleted or out of scope. Coming back counts as an edit.
    absent: bool = False
    # A node inside it waits for the folder to be on the other side too.
    awaited: bool = False
    # How many restores from backup the base has been checked against.
    epoch: int = 0


@stored
class Attempt:
    """A create, recorded before it is sent, whose node has not been seen yet."""

    parent: str
    since: int
    at: float
    answered: bool = False


@stored
class Intent:
    """A write, recorded before it is sent, so that after a crash it is not taken for a user's edit."""

    side: int
    # By field: the fingerprint being written, the field's name at the source, and its fingerprint there.
    fields: dict[str, tuple[bytes, str, bytes]] = field(default_factory=dict)
    # The stamp's `modified`, if this write changes it: finding it proves that the write landed.
    witness: int | None = None
    sha: bytes | None = None


@stored
class Pair:
    """Another link's two ids, as told by it."""

    ids: tuple[str, str]


@stored
class Cut:
    """An association that a delete has cut, to be put back. With no type: a reference that it has hidden."""

    ids: tuple[str, str]
    type: str = ""
    parent: bool = False


@stored
class Waiters:
    """Keys to be told something. Full pages move to keys of their own."""

    keys: list[str] = field(default_factory=list)
    pages: int = 0


@stored
class Removal:
    """A delete on its way to the other side."""

    # How many nodes the gate was asked about, and its answer.
    asked: int = 0
    cleared: bool = False
    ballot: Ballot | None = None
    # The subtree when the ballot opened.
    subtree: bytes | None = None


@stored
class Summons:
    """A ballot's open question to one node."""

    tally: str
    round: str
    serial: int
    side: int
    # The parent that the node would be deleted with. None if a folder above is to be opened.
    folder: str | None
    voter: str


@stored
class Successor:
    """A node that another install may have made in place of one of a link's two."""

    side: int
    id: str
    life: int


@stored
class Link:
    """A node and its copy. It is kept under the origin's key."""

    origin: int
    sides: tuple[Side, Side]
    # Of the route's two roots. A record made for other roots is never acted on.
    binding: bytes = b""
    # Counts the copies made, and stands in the stamp, so that an earlier copy is not taken for the current one.
    life: int = 0
    folder: bool = False
    path: str = ""
    labels: list[tuple[str, str]] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    waiters: Waiters = field(default_factory=Waiters)
    # The keys whose nodes point to this one, and what deletes have taken from this one.
    referrers: Waiters = field(default_factory=Waiters)
    cuts: list[Cut] = field(default_factory=list)
    # It has been to the trashcan and back unseen, and `cuts` does not say so yet.
    tripped: bool = False
    # The associations last seen to go, and when. Word may yet come that such a trip of their other end cut them.
    dropped: list[Cut] = field(default_factory=list)
    dropped_at: float = 0

    # Work in hand.
    interrupted: bool = False
    attempt: Attempt | None = None
    unread_copy: bool = False
    # No answer has said that the copy was made with its bytes.
    maybe_bare: bool = False
    intent: Intent | None = None
    replaying: bool = False
    to_list: list[int] = field(default_factory=list)
    # Nodes of the other side that may be this one's counterpart: by name, and by their stamp.
    twin: str | None = None
    stamped: str | None = None
    # Just linked, with no common past.
    joined: bool = False
    doubted: bool = False
    # The lease's number when the bases were last known to cover all that any install had written.
    term: int = 0
    successor: Successor | None = None
    # The key that this node's own stamp names, once that key has said the node is not its copy.
    disowned_by: str | None = None
    removal: Removal | None = None
    summonses: list[Summons] = field(default_factory=list)
    rounds: int = 0
    # A child, or an operator, needs the node on both sides, whatever was deleted.
    needed: bool = False
    undelete: bool = False
    repair: bool = False

    # On a route that selects: the sides, as bits, on which it was last seen unselected; what a folder last handed
    # down to its children; and whether the first side's node has the marker itself.
    dormant: int = 0
    outlook: bytes = b""
    marked: bool = False
    # Restricted, on a route to a place without permissions.
    withheld: bool = False

    # For people. The flag repeats the one in the flags table, which an agent cannot read.
    flag: Flag | None = None
    tries: int = 0
    failures: int = 0
    last: str = ""
    at: float = 0

    @property
    def status(self) -> Status | None:
        return self.flag and self.flag.status

    @property
    def linked(self) -> bool:
        return self.sides[1 - self.origin].id is not None


@stored
class Forward:
    """Kept under a copy's id, or the name of a node's permissions: where the link is."""

    to: str
    id: str
    life: int = 0


@stored
class Missed:
    """Kept for a while under an unknown id that was deleted: it may be a copy whose Forward is on its way."""


@stored
class Page:
    keys: list[str]


@stored
class Tally:
    owner: str
    round: str
    serial: int
    page: int
    pending: list[str]


@stored
class Gate:
    """Deletes that wait to be counted, or approved."""

    waiters: Waiters = field(default_factory=Waiters)
    pending: int = 0
    first: float = 0
    last: float = 0
    held: str = ""
    recount: bool = False
    # Deletes let through lately, since when, and how many nodes the route was then known to have at least.
    recent: int = 0
    recent_at: float = 0
    at_least: int = 0


@stored
class Conflict:
    link: str
    path: str
    field: str
    winner: int
    ids: tuple[str | None, str | None]
    # By side: the packed value, and who last changed the node there, and when.
    values: tuple[bytes, bytes]
    authors: tuple[str, str]
    times: tuple[int, int]
    at: float


@stored
class Feed:
    """One side of a route."""

    identity: str
    root: str
    cursor: dict[str, Any] | None = None
    # Why the tree is walked instead, if it is.
    walking: str = ""
    epoch: int = 0


@stored
class Tracking:
    feeds: tuple[Feed, Feed]
    # The side whose root we made, and the fingerprints of the permissions last carried to it.
    made: int | None = None
    root_access: dict[str, bytes] = field(default_factory=dict)
    # The question to the nodes inside that root before it gains readers, and when it is put again.
    opening: Ballot | None = None
    opening_until: float = 0
    rounds: int = 0
    begun: bool = False
    # When both sides were last read to their end.
    polled: float = 0
    # Of the filters, maps and mapping that the nodes were last compared under.
    rules: bytes = b""
    # On a schedule: when the last run ended, or 0 during one; and when that last met a change.
    finished: float = 0
    stirred: float = 0
    # The lease's number when this install last had the route, and whether it has been standing by since.
    term: int = 0
    following: bool = False
    paused: bool = False
    tries: int = 0


@stored
class Survey:
    """Comparisons of the two trees."""

    # One is owed; if forced, of every node in full.
    owed: bool = False
    forced: bool = False
    # A side has no feed, so they are frequent.
    walking: bool = False
    compared: float = 0
    tries: int = 0
