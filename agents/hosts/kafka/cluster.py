"""A connection to Kafka that is no member of the workers' group."""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import KafkaError

from bothways.agents.hosts.kafka.progress import Progress
from bothways.agents.hosts.kafka.topics import (
    HISTORY_SECONDS,
    MAX_MESSAGE_BYTES,
    Kind,
    ensure_topics,
    express_topic,
    partition_of,
    topic_name,
)
from bothways.agents.hosts.limits import check_messages
from bothways.agents.hosts.parking import PARKED, park
from bothways.agents.hosts.settings import KafkaSettings
from bothways.errors import ConfigError, Rejected, Unavailable
from bothways.tables.mirror import CONTROL
from bothways.tables.state import Message, route_of

PATIENCE_SECONDS = 30
CLOSE_SECONDS = 3
BIRTH = CONTROL + b"birth/"
LAYOUT = b"1"


class Cluster:
    def __init__(self, settings: KafkaSettings, routes: Sequence[str]) -> None:
        self.settings = settings
        self.routes = routes
        self._event_topics = {route: topic_name(settings, route, Kind.EVENTS) for route in routes}
        options = settings.connection(PATIENCE_SECONDS)
        self.admin = AIOKafkaAdminClient(**options)
        # Idempotent, so that a retry neither reorders a changelog nor looks like a second writer.
        self.producer = AIOKafkaProducer(
            **options, enable_idempotence=True, linger_ms=2, max_batch_size=32 << 10, max_request_size=MAX_MESSAGE_BYTES
        )
        self._reader = AIOKafkaConsumer(
            **options, enable_auto_commit=False, auto_offset_reset="earliest", fetch_max_wait_ms=10
        )
        self._reading = asyncio.Lock()

    async def start(self) -> None:
        for client in (self.admin, self.producer, self._reader):
            await client.start()

    async def close(self) -> None:
        # A producer whose brokers are gone would try to flush for ever.
        closing = [asyncio.create_task(c) for c in (self.admin.close(), self.producer.stop(), self._reader.stop())]
        await asyncio.wait(closing, timeout=CLOSE_SECONDS)

    async def prepare(self) -> dict[str, bytes]:
        """Create and check the topics. Returns each changelog's identity."""
        await ensure_topics(self.admin, self.settings, self.routes)
        firsts = [self.partitions(route, kind)[0] for route in self.routes for kind in (Kind.ROWS, Kind.FLAGS)]
        return {first.topic: await self._identity(first) for first in firsts}

    async def install(self) -> str:
        """A name for the deployment, which none on another cluster has."""
        return f"{(await self.admin.describe_cluster())['cluster_id']}/{self.settings.name}"

    def partitions(self, route: str, kind: Kind) -> list[TopicPartition]:
        topic = topic_name(self.settings, route, kind)
        return [TopicPartition(topic, number) for number in range(self.settings.partitions)]

    def check(self, messages: Sequence[Message]) -> None:
        check_messages(messages)
        for key, _ in messages:
            if route_of(key) not in self._event_topics:
                raise Rejected(f"there is no route named {route_of(key)!r}")

    def addressed(self, route: str, key: bytes | None, value: bytes | None) -> Message:
        """An event found in the route's topic, where any program may have put it. One we would not send is parked."""
        message = Message(key or b"", value or b"")
        if message.key.startswith(b"%b/%b" % (route.encode(), PARKED)):
            return message
        try:
            check_messages([message])
            if route_of(message.key) != route:
                raise Rejected(f"the key is not of the route {route}")
        except Rejected as error:
            return park(route, message, error)
        return message

    async def send(self, messages: Sequence[Message]) -> list[asyncio.Future[Any]]:
        """Queue events in order. They are durable once the futures are done."""
        count = self.settings.partitions
        return [
            await self.producer.send(self._event_topics[route_of(key)], event, key, partition_of(key, count))
            for key, event in messages
        ]

    async def send_express(self, message: Message) -> None:
        """Nobody waits for it to be durable."""
        sent = await self.producer.send(express_topic(self.settings), message.event, message.key, 0)
        sent.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def express(self) -> AsyncIterator[Message]:
        """For ever: the express events from now on, whichever worker they are for."""
        consumer = AIOKafkaConsumer(
            **self.settings.connection(PATIENCE_SECONDS), enable_auto_commit=False, auto_offset_reset="latest"
        )
        try:
            await consumer.start()
            consumer.assign([TopicPartition(express_topic(self.settings), 0)])
            async for record in consumer:
                yield Message(record.key or b"", record.value or b"")
        finally:
            await asyncio.wait([asyncio.create_task(consumer.stop())], timeout=CLOSE_SECONDS)

    async def submit(self, messages: Sequence[Message]) -> None:
        self.check(messages)
        sent = await self.send(messages)
        try:
            # The producer itself retries for as long as Kafka is away.
            await asyncio.wait_for(asyncio.gather(*sent), PATIENCE_SECONDS)
        except TimeoutError:
            raise Unavailable(f"Kafka has not confirmed the events within {PATIENCE_SECONDS} s") from None

    async def has_workers(self) -> bool:
        await self._commits(self.partitions(self.routes[0], Kind.EVENTS)[:1])  # waits for the group's coordinator
        (answer,) = await self.admin.describe_consumer_groups([self.settings.name])
        return any(group["members"] for group in answer.to_object()["groups"])

    async def ends(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, int]:
        return dict(await self._reader.end_offsets(partitions))

    async def progress(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, Progress]:
        """How far the workers have committed."""
        commits = await self._commits(partitions)
        found = {}
        for partition, first in (await self._reader.beginning_offsets(partitions)).items():
            offset, note = commits[partition]
            if 0 <= offset < first:
                logging.getLogger(__name__).error(
                    "unfinished events were deleted from %s; run `bothways replay` for its route", partition.topic
                )
            found[partition] = Progress(offset, note) if offset >= first else Progress(first)
        return found

    async def read(self, spans: Mapping[TopicPartition, range]) -> AsyncGenerator[list[ConsumerRecord], None]:
        """The records at these offsets, in batches of one partition each."""
        left = {partition: span for partition, span in spans.items() if span}
        if not left:
            return
        async with self._reading:
            self._reader.assign(list(left))
            try:
                for partition, span in left.items():
                    self._reader.seek(partition, span.start)
                deadline = time.monotonic() + PATIENCE_SECONDS
                while left:
                    batches = await self._reader.getmany(*left, timeout_ms=200, max_records=5000)
                    for partition, records in batches.items():
                        yield [record for record in records if record.offset < left[partition].stop]
                        deadline = time.monotonic() + PATIENCE_SECONDS
                    for partition in list(left):
                        if await self._reader.position(partition) >= left[partition].stop:
                            self._reader.pause(partition)
                            del left[partition]
                    if time.monotonic() > deadline:
                        raise Unavailable(f"Kafka has stopped sending {next(iter(left)).topic}")
            finally:
                self._reader.unsubscribe()

    async def trim(self, partitions: Sequence[TopicPartition]) -> None:
        """Delete events that are both finished and old."""
        commits = await self._commits(partitions)
        cutoff = int((time.time() - HISTORY_SECONDS) * 1000)
        recent = await self._reader.offsets_for_times(dict.fromkeys(partitions, cutoff))
        limits = {p: min(commits[p].offset, recent[p].offset) if recent[p] else commits[p].offset for p in partitions}
        await self.admin.delete_records({p: RecordsToDelete(limit) for p, limit in limits.items() if limit > 0})

    async def _identity(self, first: TopicPartition) -> bytes:
        """A changelog's first record. It tells a topic from an earlier one of that name, and gives its layout."""
        if not (await self.ends([first]))[first]:
            await self.producer.send_and_wait(first.topic, LAYOUT, BIRTH + uuid.uuid4().hex.encode(), 0)
        found = [record async for batch in self.read({first: range(1)}) for record in batch]
        if not found or not (found[0].key or b"").startswith(BIRTH):
            raise ConfigError(f"the topic {first.topic} is not ours, or has lost records; choose another kafka.name")
        if found[0].value != LAYOUT:
            raise ConfigError(f"the topic {first.topic} was written by a newer bothways; upgrade this one")
        return bytes(found[0].key)

    async def _commits(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, Any]:
        # The group's coordinator may be moving, or not chosen yet. The admin client does not wait for that.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with contextlib.suppress(*([KafkaError] if time.monotonic() < deadline else [])):
                commits = await self.admin.list_consumer_group_offsets(self.settings.name, partitions=partitions)
                if len(commits) < len(partitions):
                    raise KafkaError(f"no offsets for the group {self.settings.name}")
                return dict(commits)
            await asyncio.sleep(0.2)


class _Causes(logging.Handler):
    """aiokafka only logs why it could not connect, such as a wrong password, and raises an error that does not say."""

    def __init__(self) -> None:
        super().__init__()
        self.last = ""

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args if isinstance(record.args, tuple) else ():
            if isinstance(argument, Exception):
                self.last = str(argument)


@contextlib.asynccontextmanager
async def connect(settings: KafkaSettings, routes: Sequence[str]) -> AsyncIterator[Cluster]:
    """Kafka's errors leave this block as Unavailable."""
    cluster, causes = Cluster(settings, routes), _Causes()
    logging.getLogger("aiokafka").addHandler(causes)
    try:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS) as starting:
                await cluster.start()
        finally:
            logging.getLogger("aiokafka").removeHandler(causes)
        causes.last = ""
        yield cluster
    except (KafkaError, TimeoutError) as error:
        if isinstance(error, TimeoutError) and not starting.expired():
            raise
        brokers, cause = ", ".join(settings.brokers), causes.last or str(error) or "no answer"
        raise Unavailable(
            f"cannot use Kafka at {brokers}: {cause}. Check kafka.brokers, kafka.tls and kafka.sasl"
        ) from error
    finally:
        await cluster.close()
