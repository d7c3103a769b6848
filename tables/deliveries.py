"""The records of a route to a sink. `keys` says where each is kept."""

from dataclasses import field

from bothways.tables.codec import stored
from bothways.tables.records import Waiters
from bothways.tables.state import Flag


@stored
class Delivery:
    """What a sink was last given of one node, or of one list of readers."""

    path: str = ""
    handle: str | None = None
    # Fingerprints of how the node looked when it was read, by which a feed's or a listing's repeats are dropped.
    sights: list[bytes] = field(default_factory=list)
    # Whether the sink may hold it; and the fingerprint of what it does hold, if that is certain.
    held: bool = False
    digest: bytes | None = None
    version: int = 0
    epochs: tuple[int, int] = (0, 0)
    memo: bytes | None = None
    # The folder on whose Roll it stands, and the name under which its permissions are watched.
    parent: str = ""
    watch: str | None = None
    # The round of the last Recall.
    recalled: int = 0
    # Of a folder: the fingerprint of what it passes on to all below it, which is its path and its permissions.
    legacy: bytes | None = None

    # Work in hand.
    forced: bool = False
    unsure: bool = False
    # Owed to the source node: packed properties, and a notice.
    reply: tuple[bytes, str | None] | None = None
    # The shape that the sink rejected, and why. It is not sent again unless an operator asks.
    refused: tuple[bytes, str] | None = None
    # The gate was asked whether it may be removed, and has said yes.
    asked: bool = False
    cleared: bool = False

    flag: Flag | None = None
    tries: int = 0
    failures: int = 0


@stored
class Roll:
    """The keys of a folder's children, since a source cannot list those that it has lost."""

    waiters: Waiters = field(default_factory=Waiters)
    # By bucket, the sum of their keys' hashes, to compare with a listing's.
    totals: dict[str, int] = field(default_factory=dict)
    # How many buckets have been recalled since all were. Each leaves gaps in the pages.
    sifted: int = 0
    # The folder has just left the route.
    closed: bool = False


@stored
class Line:
    """The follow-ups that wait for their turn."""

    waiters: Waiters = field(default_factory=Waiters)
    running: int = 0
