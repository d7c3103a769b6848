"""Where agents meet hosts. A host moves bytes and knows nothing of syncing; an agent knows nothing of Kafka or RocksDB.

A host promises:
- Every accepted event is handled at least once, with its key's latest record. Events of one key run one at a time.
- An outcome's events are durable no later than its record, and both before the event counts as done.
- A key whose flag is due gets the empty event, WAKE, at least once, also after a restart.
- A slow route holds up no other.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from bothways.tables.state import Flag, Message

WAKE = b""
# Kafka refuses anything over a million bytes; both hosts apply the same limit.
MAX_BYTES = 900_000


class Row(NamedTuple):
    """All that is stored under a key. `Row()` removes the key."""

    record: bytes | None = None
    flag: Flag | None = None


class Outcome(NamedTuple):
    row: Row | None = None  # None leaves it as it is
    emit: Sequence[Message] = ()


class Turn(Protocol):
    """What an agent may do before it returns. Each call returns once its effect is durable."""

    async def save(self, row: Row) -> None: ...

    async def emit(self, messages: Sequence[Message]) -> None: ...


class Handler(Protocol):
    @property
    def routes(self) -> Sequence[str]: ...

    def identify(self, install: str) -> None:
        """Before anything else: a name that all processes on this state share, and that no copy of the state has."""

    async def leave(self) -> None:
        """The install's last process is stopping, and no event is being handled."""

    def opening(self, route: str) -> Sequence[Message]:
        """Events to submit whenever a process starts to run the route."""

    def resting(self, route: str) -> bool:
        """True while the route's timers should be left unfired, because a system is known to be down."""

    def urgent(self, key: bytes) -> bool:
        """True if the key's events should pass the backlog, where the host can arrange that."""

    def express(self, event: bytes) -> bool:
        """True if processes need the event at once. It may then pass any backlog, and be lost in a handover."""

    def overhear(self, key: bytes, event: bytes) -> None:
        """Where there are several processes, each is shown every express event, whoever handles it."""

    async def handle(self, key: bytes, event: bytes, record: bytes | None, turn: Turn) -> Outcome:
        """Returns in bounded time, transfers aside: an agent that must wait sets a flag instead."""
