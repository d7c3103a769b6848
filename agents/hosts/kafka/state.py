"""The whole deployment's state, read from Kafka. Workers need not be running, but speed up a lookup if they are."""

import contextlib
import heapq
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from pathlib import Path

from aiokafka import TopicPartition
from rocksdict import Rdict

from bothways.agents.hosts.archive import Entry
from bothways.agents.hosts.kafka import lookups
from bothways.agents.hosts.kafka.cluster import Cluster, connect
from bothways.agents.hosts.kafka.topics import Kind, partition_of
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.seam import Row
from bothways.tables.mirror import Change, Mirror, StoredRow
from bothways.tables.rocks import open_exclusive
from bothways.tables.state import Flag, Message, route_of
from bothways.tables.wire import unpack_flag

# A run of lookups shares one question to Kafka for this long.
FRESH_SECONDS = 0.25
# Rather than ask a worker, copy a partition that is short, or when the lookups are many.
FEW_ROWS, MOST_QUESTIONS = 1000, 20


class KafkaState:
    """It copies the partitions it is asked about into a scratch database. Later calls read only what is new."""

    def __init__(self, cluster: Cluster, scratch: Rdict) -> None:
        self.cluster = cluster
        self._scratch = scratch
        self._mirrors: dict[TopicPartition, Mirror] = {}
        self._fresh_until: dict[TopicPartition, float] = {}
        self._lookups = 0

    async def get(self, key: bytes) -> bytes | None:
        return (await self._row(key)).record

    async def flag(self, key: bytes) -> Flag | None:
        return (await self._row(key)).flag

    async def _row(self, key: bytes) -> StoredRow:
        if route_of(key) not in self.cluster.routes:
            return StoredRow()
        partitions = self.cluster.partitions(route_of(key), Kind.ROWS)
        partition = partitions[partition_of(key, len(partitions))]
        if await self._worth_asking(partition) and (row := await lookups.ask(self.cluster, key)):
            return row
        if time.monotonic() > self._fresh_until.get(partition, 0):
            await self._catch_up([partition])
            self._fresh_until[partition] = time.monotonic() + FRESH_SECONDS
        return StoredRow.unpack(self._mirrors[partition].get(key))

    async def _worth_asking(self, partition: TopicPartition) -> bool:
        self._lookups += 1
        if partition in self._mirrors or self._lookups > MOST_QUESTIONS:
            return False
        return (await self.cluster.ends([partition]))[partition] > FEW_ROWS and await self.cluster.has_workers()

    async def records(self, prefix: bytes = b"", start: bytes = b"") -> AsyncIterator[tuple[bytes, bytes]]:
        async for key, value in self._scan(Kind.ROWS, prefix, start):
            if (record := StoredRow.unpack(value).record) is not None:
                yield key, record

    async def flags(self, prefix: bytes = b"") -> AsyncIterator[tuple[bytes, Flag]]:
        async for key, value in self._scan(Kind.FLAGS, prefix):
            yield key, unpack_flag(value)

    async def backlog(self, route: str) -> int:
        self._fresh_until.clear()  # a lookup that follows must show the effect of all that this counts as finished
        partitions = self.cluster.partitions(route, Kind.EVENTS)
        # Commits first: whatever a finished event emitted is then already below the ends.
        progress = await self.cluster.progress(partitions)
        return sum(progress[partition].backlog(end) for partition, end in (await self.cluster.ends(partitions)).items())

    async def submit(self, messages: Sequence[Message]) -> None:
        await self.cluster.submit(messages)

    async def export(self) -> AsyncGenerator[Entry, None]:
        """Every row and unfinished event. While workers run, an event may be listed that finishes meanwhile."""
        for route in self.cluster.routes:
            partitions = self.cluster.partitions(route, Kind.EVENTS)
            # Commits, then rows, then events: an event that is left out has had its effect on the rows.
            progress = await self.cluster.progress(partitions)
            mirrors = await self._catch_up(self.cluster.partitions(route, Kind.ROWS))
            for mirror in mirrors:
                for key, value in mirror.items():
                    yield key, Row(*StoredRow.unpack(value)[:2])
            ends = await self.cluster.ends(partitions)
            async for batch in self.cluster.read({p: range(progress[p].expected, ends[p]) for p in partitions}):
                for event in batch:
                    row = StoredRow.unpack(mirrors[event.partition].get(event.key or b""))
                    unfinished = progress[partitions[event.partition]].is_open(event.offset)
                    if unfinished and not row.includes(event.offset, event.timestamp):
                        yield self.cluster.addressed(route, event.key, event.value)

    async def _scan(self, kind: Kind, prefix: bytes, start: bytes = b"") -> AsyncIterator[tuple[bytes, bytes]]:
        for route in sorted(self.cluster.routes, key=lambda name: f"{name}/"):
            keys = f"{route}/".encode()
            if keys.startswith(prefix) or prefix.startswith(keys):
                mirrors = await self._catch_up(self.cluster.partitions(route, kind))
                for item in heapq.merge(*(mirror.items(prefix, start) for mirror in mirrors)):
                    yield item

    async def _catch_up(self, partitions: Sequence[TopicPartition]) -> list[Mirror]:
        for partition in partitions:
            if partition not in self._mirrors:
                self._mirrors[partition] = Mirror(self._scratch, partition, holds_rows=False)
        ends = await self.cluster.ends(partitions)
        async for batch in self.cluster.read({p: range(self._mirrors[p].offset + 1, ends[p]) for p in partitions}):
            if batch:
                mirror = self._mirrors[TopicPartition(batch[0].topic, batch[0].partition)]
                mirror.apply(Change.read(each.offset, each.key, each.value, each.headers) for each in batch)
        return [self._mirrors[partition] for partition in partitions]


@contextlib.asynccontextmanager
async def open_kafka_state(settings: KafkaSettings, routes: Sequence[str]) -> AsyncIterator[KafkaState]:
    """Creates the routes' topics if no worker has yet, and checks them."""
    async with connect(settings, routes) as cluster:
        await cluster.prepare()
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(open_exclusive(Path(folder), "db")) as db:
            yield KafkaState(cluster, db)
