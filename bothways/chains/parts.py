"""What a chain is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from bothways.errors import BothwaysError, ConfigError, Flaky, Rejected, Unavailable

LARGEST = 32 << 20  # bytes in one message


class Verdict(NamedTuple):
    """Why a message is no success, and what the engine is to do about it."""

    then: Literal["park", "retry", "wait"]
    reason: str

    def error(self, chain: str) -> BothwaysError:
        return {"park": Rejected, "retry": Flaky, "wait": Unavailable}[self.then](f"{chain}: {self.reason}")


@dataclass(slots=True)
class Message:
    payload: Any = None
    # Flat. "type" says what kind of message it is, and "correlation" ties a reply to its request.
    metadata: dict[str, Any] = field(default_factory=dict)
    verdict: Verdict | None = None


class PartSettings(BaseModel):
    """What stands under a codec's or transport's name. Secrets are `SecretStr`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)


class Part:
    Settings: ClassVar[type[PartSettings]] = PartSettings

    def __init__(self, settings: Any) -> None:
        """It does no I/O, and may raise ConfigError."""
        self.settings = settings


class Codec(Part):
    """Each method gives the message another payload or metadata, and raises ValueError for one that does not fit.

    The payload itself may be the caller's: replace it, and do not edit it.
    """

    def encode(self, message: Message) -> None:
        """Towards the transport."""

    def decode(self, message: Message) -> None:
        """Towards the host."""


class Inbox(Protocol):
    """Where a transport leaves the messages that come unasked."""

    # As last given to `accept`.
    position: Any

    async def accept(self, messages: Sequence[Message], position: Any = None, refusable: bool = False) -> None:
        """Returns once they, and the position, are on disk.

        One that cannot be read is parked. If `refusable`, Rejected is raised instead, and none is kept.
        """


class Transport(Part):
    """Write `send`, `collect` or both. Failures are those of `bothways.errors`."""

    async def send(self, message: Message) -> Message:
        """Returns the reply, once the other side has the message for good. It may be empty."""
        raise ConfigError("this transport only receives.")

    async def collect(self, inbox: Inbox) -> bool:
        """Hand over what has arrived, or see that it will be. Called at each poll. True if more is waiting."""
        raise ConfigError("this transport only sends.")

    async def reach(self) -> None:
        """Raises Unavailable if the other side is down. It changes nothing."""

    def describe(self, message: Message) -> str:
        """What `send` would do, without any secret."""
        return ""

    def hide(self, text: str) -> str:
        """Without this transport's secrets. A service may quote a request, and reasons are stored and shown."""
        return text

    async def close(self) -> None:
        pass

    def can(self, method: Literal["send", "collect"]) -> bool:
        return getattr(type(self), method) is not getattr(Transport, method)


def as_bytes(payload: object) -> bytes:
    """For a transport. Raises ValueError."""
    if payload is None or isinstance(payload, str):
        payload = (payload or "").encode()
    if not isinstance(payload, bytes):
        raise ValueError(f"it is given a {type(payload).__name__}, and needs bytes. Put a codec such as json above it")
    if len(payload) > LARGEST:
        raise ValueError(f"the message is larger than the limit of {LARGEST >> 20} MiB")
    return payload
