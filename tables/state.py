"""The two tables as an operator's tools see them, on either host, running or stopped.

`records` holds one record per key. `flags` holds a small entry for each key that needs a timer or a person, so that
neither ever scans the records. A key is UTF-8 text, "route/rest".
"""

from collections.abc import AsyncIterator, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol


class Message(NamedTuple):
    key: bytes
    event: bytes


class Status(StrEnum):
    IDLE = "idle"  # only a timer: nothing is outstanding
    BUSY = "busy"  # will finish by itself, soon
    OFFLINE = "offline"  # waits for a system
    WAITING = "waiting"  # waits for a user's lock, or for another node
    HELD = "held"  # waits for `approve`
    PARKED = "parked"  # failed, and waits for a retry
    HALTED = "halted"  # the whole route is stopped
    PAUSED = "paused"  # an operator has stopped the whole route
    STANDBY = "standby"  # another install has the route
    CONFLICT = "conflict"  # settled by rule, and kept for review


class Flag(NamedTuple):
    status: Status
    reason: str = ""
    # When to send the key a wake event, in epoch seconds.
    due: float | None = None


def route_of(key: bytes) -> str:
    return key.partition(b"/")[0].decode()


class State(Protocol):
    async def get(self, key: bytes) -> bytes | None: ...

    async def flag(self, key: bytes) -> Flag | None: ...

    def records(self, prefix: bytes = b"", start: bytes = b"") -> AsyncIterator[tuple[bytes, bytes]]:
        """In the order of their keys, from the first that is at least `start`."""

    def flags(self, prefix: bytes = b"") -> AsyncIterator[tuple[bytes, Flag]]: ...

    async def backlog(self, route: str) -> int:
        """Events accepted and not yet finished."""

    async def submit(self, messages: Sequence[Message]) -> None:
        """Durably queue events for whichever process runs, or next runs, their routes."""
