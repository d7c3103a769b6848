"""What agents say to each other. Any event may come twice, or late: none is acted on without a fresh read."""

from bothways.tables.codec import stored
from bothways.tables.records import Pair, Side, Sight, Summons


@stored
class Wake:
    """The key's timer is due."""


@stored
class Retry:
    """Try again now, even if parked."""


@stored
class Look:
    """This node may have changed."""

    side: int
    id: str
    handle: str | None = None
    watch: str | None = None
    # Without a sight, the node is read whatever the record says.
    sight: Sight | None = None
    # Deleted, or outside the route.
    gone: bool = False
    deleted: bool = False
    # Only its permissions are in question.
    access: bool = False
    # From the node's stamp, or its Forward: which of the origin's copies it is.
    life: int | None = None
    forwarded: bool = False
    # From a listing: the parent's link, and a node of the same name, or stamp, on the other side.
    parent: Pair | None = None
    twin: str | None = None
    # Its folder stays, and has lost its counterpart for good: there is no delete to wait for.
    parted: str | None = None
    # Only note what the stamp says; another event will follow.
    passive: bool = False
    # Settle differences that neither side made, or keep the node whatever was deleted.
    repair: bool = False
    keep: bool = False
    # Under which the process that sent this may still have the node in its `Offers`.
    offer: int | None = None
    epochs: tuple[int, int] = (0, 0)


@stored
class Hurry:
    """A spare copy of a look, which passes any backlog. Only a node that is linked already acts on it."""

    look: Look


@stored
class Point:
    """To a copy's id, or the name of a node's permissions: forward what comes for it."""

    to: str
    id: str
    life: int = 0


@stored
class Disown:
    """Between a link and a key that forwards to it, either way: that node is not, or no longer, the copy."""

    by: str
    id: str


@stored
class Ask:
    """What is this node's counterpart? Answered by Tell, once there is one."""

    asker: str
    side: int
    id: str
    # The asker lives in this folder, so it must exist on both sides.
    child: bool = False
    # The counterpart that was told before has not been found.
    missing: bool = False


@stored
class Severed:
    """A node that you once asked about has left one side."""

    pair: Pair
    # It is back already, so you may have taken the cut for a user's removal.
    back: bool = False


@stored
class Tell:
    pair: Pair


@stored
class Claim:
    """The claimant needs the place that this node has on `side`."""

    claimant: str
    side: int
    id: str
    parent: str
    name: str
    # The claimant's own id and life, if it has no copy yet: the two nodes might be one.
    single: str | None = None
    life: int = 0
    tries: int = 0


@stored
class Join:
    """The answer to a Claim from a node that has become the claimant's copy."""

    side: int
    id: str
    life: int
    # What was learned of the two nodes' bytes on the way.
    sides: tuple[Side, Side] | None = None


@stored
class Verdict:
    """The answer to a Claim: try again, after giving up this name if one is set."""

    give_up: str | None = None
    # The node that has the name does not sync, so it will neither move nor be linked.
    kept: bool = False


@stored
class Untangle:
    """On `side`, this folder stands in the way of a move made at `time` on the other side."""

    side: int
    time: int | None


@stored
class Summon:
    summons: Summons


@stored
class OpenTally:
    owner: str
    round: str
    serial: int
    page: int
    side: int
    folder: str | None
    voters: list[str]


@stored
class Vote:
    round: str
    voter: str


@stored
class Counted:
    round: str
    page: int


@stored
class Deletion:
    """To a gate: may so many nodes be deleted? With none: an earlier request is void."""

    asker: str
    count: int


@stored
class Go:
    """From an operator to a gate, and from a gate to those who asked."""

    undo: bool = False
    recount: bool = False
    epochs: tuple[int, int] = (0, 0)


@stored
class Shelve:
    keys: list[str]


@stored
class Relay:
    event: bytes


@stored
class Dismiss:
    """Forget this conflict."""


@stored
class Poll:
    """Read the feeds now."""

    # Walk the trees now too, if a side has no feed.
    walk: bool = False
    # Compare the trees now; if forced, every node in full.
    compare: bool = False
    force: bool = False
    # Check the permissions in force at the roots.
    root: bool = False


@stored
class Vouch:
    """To the tracker: read both feeds to their end, and answer with Vouched."""

    asker: str
    at: float
    # A process is held up until it is answered: one page of each feed will do, and both events pass the backlog.
    express: bool = False


@stored
class Vouched:
    epochs: tuple[int, int]
    # The question's own time, so that no two machines' clocks are compared.
    asked: float
    express: bool = False


@stored
class Compare:
    """To the surveyor."""

    walking: bool
    now: bool = False
    force: bool = False
    epochs: tuple[int, int] = (0, 0)


@stored
class Pause:
    """From an operator to the tracker: stop the route, or let it go on."""

    on: bool = True


@stored
class Paused:
    """From the tracker, for every process to overhear."""

    on: bool
