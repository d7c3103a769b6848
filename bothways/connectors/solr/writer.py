"""Writing single documents in batches, and telling each its own fate."""

import re
from collections.abc import Awaitable, Callable, Mapping

from bothways.connectors.gather import Gatherer
from bothways.connectors.solr.client import Client, Json, Refusal
from bothways.errors import Flaky, Rejected, Stale

BATCH, BATCH_CHARACTERS = 500, 8_000_000
# Opening a searcher is costly, so a backlog becomes visible in larger steps than a lone edit.
VISIBLE_MS, VISIBLE_IN_BULK_MS, BULK = 200, 1000, 100
_LATE = "user version is not high enough"
_BAD = re.compile(r"\[doc=|possible analysis error|immense term|Unable to parse shape|cannot change field")
# Solr reports these with 200, as if each document were at fault.
_DOWN = re.compile(r"leader|ZooKeeper|No space left|IndexWriter is closed|IOException|Connection|Timeout", re.I)


class _Write:
    __slots__ = "document", "size"

    def __init__(self, document: Json, size: int) -> None:
        self.document, self.size = document, size


class Writer:
    """`confirm_up` raises Unavailable unless every shard can be written."""

    def __init__(
        self,
        client: Client,
        collection: str,
        confirm_up: Callable[[], Awaitable[object]],
        is_cloud: Callable[[], Awaitable[bool]],
    ) -> None:
        self._is_cloud = is_cloud
        self._client, self.collection, self._confirm_up = client, collection, confirm_up
        self._writes: Gatherer[_Write, None] = Gatherer(
            self._send, size=BATCH, lanes=2, weigh=lambda write: write.size, weight=BATCH_CHARACTERS
        )
        self.current: Gatherer[str, Json | None] = Gatherer(self._get, size=50, lanes=2)
        # For the next write only, by id: a serial that Solr holds and that is higher than our clock would give.
        self._floors: dict[str, int] = {}
        self._written = False

    async def close(self) -> None:
        await self._writes.close()
        await self.current.close()

    async def show(self) -> None:
        """Make all that this process has written searchable now."""
        if self._written:
            self._written = False
            await self._client.commit(self.collection)

    async def put(self, document: Json, version: int, size: int = 0) -> None:
        """Raises Stale if Solr holds a later version: only what is read after that may replace it."""
        id = document["id"]
        document["serial"] = max(2 * version, self._floors.pop(id, 0))  # odd ones are for `amend`
        try:
            await self._writes(_Write(document, size))
        except Stale:
            if held := await self.current(id):
                self._floors[id] = held["serial"] + 2
            raise

    async def amend(self, held: Json, changes: Mapping[str, str | None], size: int = 0) -> None:
        """Set some fields. Raises Stale if the document has been written since `current` gave `held`."""
        fields = {name: {"set": value} for name, value in changes.items()}
        await self._writes(_Write({"id": held["id"], "serial": held["serial"] + 1, **fields}, size))

    async def _get(self, ids: list[str]) -> dict[str, Json | None]:
        fields = "serial,text_wanted,text_of,text,text_error,readers,denied,deleted"
        return dict.fromkeys(ids) | await self._client.get(self.collection, ids, fields)

    async def _send(self, writes: list[_Write]) -> dict[_Write, BaseException | None]:
        # Solr names a failure by its document's id, so two writes of one document cannot share a request.
        first = list({write.document["id"]: write for write in reversed(writes)}.values())
        if len(first) < len(writes):
            return await self._send(first) | await self._send(list({*writes} - {*first}))
        try:
            self._written = True
            within = VISIBLE_MS if len(writes) < BULK else VISIBLE_IN_BULK_MS
            errors = await self._client.add(self.collection, [write.document for write in writes], within)
        except Refusal as refusal:
            if len(writes) == 1:
                return {writes[0]: refusal}
            half = len(writes) // 2
            return await self._send(writes[:half]) | await self._send(writes[half:])
        fates: dict[_Write, BaseException | None] = dict.fromkeys(writes)
        if errors:
            if errors.keys() - {write.document["id"] for write in writes}:
                raise Flaky(f"{self._client.name}: {next(iter(errors.values()))[:500]}")
            fates |= {write: self._fate(errors[id]) for write in writes if (id := write.document["id"]) in errors}
        if await self._is_cloud():
            fates |= await self._dropped([write for write, fate in fates.items() if fate is None])
        if any(isinstance(fate, Flaky) for fate in fates.values()):
            await self._confirm_up()
        return fates

    async def _dropped(self, writes: list[_Write]) -> dict[_Write, BaseException]:
        """Until a cloud notices that a node has died, it answers 200 for documents that it could not pass on."""
        if not writes:
            return {}
        held = await self._client.get(self.collection, [write.document["id"] for write in writes], "serial")
        return {
            write: self._client.outage(f"a shard of {self.collection} did not take a write")
            for write in writes
            if held.get(write.document["id"], {}).get("serial", -1) < write.document["serial"]
        }

    def _fate(self, message: str) -> BaseException:
        said = message if len(message) < 700 else f"{message[:400]} … {message[-300:]}"
        if _LATE in message:
            return Stale(f"{self._client.name} holds a later version")
        if _BAD.search(message):
            return Rejected(f"{self._client.name}: {said}")
        return self._client.outage(said) if _DOWN.search(message) else Flaky(f"{self._client.name}: {said}")
