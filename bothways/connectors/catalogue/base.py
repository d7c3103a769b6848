"""What a catalogue must be able to do. Each is reached through a chain of JSON and HTTP."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from pydantic import Field

from bothways.chains import Chain, Message, PartSettings
from bothways.chains.codecs.formats import Json
from bothways.chains.transports.http import HttpClient, ServerSettings
from bothways.connectors.base import Finding, SystemSettings
from bothways.connectors.marc.records import Marc
from bothways.connectors.marc.settings import MarcRules
from bothways.connectors.pace import Pace
from bothways.connectors.sink import Sink
from bothways.errors import Flaky, Rejected


class CatalogueSettings(ServerSettings, SystemSettings):
    settle: float = Field(
        120, ge=0, description="Seconds within which a new record can be found. A create is not repeated sooner."
    )


class CatalogueRules(MarcRules):
    key_property: str | None = Field(None, description="The node's property for the record's key. Else our own.")
    write_back: bool = Field(True, description="Write the record's key, or the catalogue's error, to the node.")
    withdraw: Literal["hide", "delete"] = Field("hide", description="What becomes of the record of a node that leaves.")


class Refused(Rejected):
    """The catalogue itself said no, so nothing was made."""


class Holding(NamedTuple):
    """A record as the catalogue has it."""

    key: str
    record: Marc
    hidden: bool = False


class Catalogue(Sink):
    Rules = CatalogueRules
    shared = True

    def __init__(self, name: str, settings: CatalogueSettings, client: HttpClient, clock: Callable[[], float]) -> None:
        super().__init__(name, clock)
        self.settle, self._client = settings.settle, client
        self._chain = Chain(name, [("json", Json(PartSettings()))], client)
        # A node waits here and not for a connection, so that the time of an attempt is noted just before it is made.
        self.turns = asyncio.Semaphore(settings.connections)

    def keep_pace(self, pace: Pace) -> bool:
        return self._client.keep_pace(pace)

    @property
    def resting(self) -> bool:
        return self._client.http.resting

    async def close(self) -> None:
        await self._chain.aclose()

    async def check(self, writing: bool) -> list[Finding]:
        await self._client.reach()
        await self.fetch("0")
        return [Finding(True, "login", "accepted, and records can be read")]

    async def call(self, kind: str, payload: Any = None, **metadata: Any) -> Message:
        """The reply, whatever its status."""
        return await self._chain.exchange(Message(payload, {"type": kind, **metadata}))

    def payload(self, reply: Message) -> Any:
        """Raises unless it is a success."""
        if reply.verdict and reply.verdict.then == "park":
            raise Refused(f"{self.name}: {reply.verdict.reason}")
        return self._chain.passed(reply).payload

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For taking a reply apart."""
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise Flaky(f"{self.name} gave an answer of an unknown form ({type(error).__name__}: {error})") from None

    @abstractmethod
    async def fetch(self, key: str) -> Holding | None: ...

    @abstractmethod
    def candidates(self, id: str, title: str) -> AsyncIterator[Holding]:
        """Records among which is that of the node with this id, if it was created with such a title."""

    @abstractmethod
    async def create(self, record: Marc) -> str:
        """Returns the key."""

    @abstractmethod
    async def save(self, holding: Holding) -> None:
        """Replace the whole record, and hide or show it."""

    async def delete(self, key: str) -> None:
        if (reply := await self.call("Delete", key=key)).metadata["status"] != 404:
            self.payload(reply)
