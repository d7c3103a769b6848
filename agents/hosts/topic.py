"""A chain's transport to and from a Kafka topic of the user's own."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from pydantic import Field

from bothways.agents.hosts.settings import Brokers
from bothways.chains.parts import Inbox, Message, PartSettings, Transport, as_bytes
from bothways.connectors.fence import check_fences
from bothways.errors import Rejected, Unavailable
from bothways.mapping.records import as_text

PATIENCE_SECONDS, BATCH = 30, 1000


class TopicSettings(Brokers, PartSettings):
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$", description="The topic, which must exist.")


class Topic(Transport):
    """It joins no consumer group: its offsets are stored with the messages, in one transaction."""

    Settings = TopicSettings
    settings: TopicSettings

    def __init__(self, settings: TopicSettings) -> None:
        super().__init__(settings)
        self._clients: dict[type, Any] = {}
        self._starting = asyncio.Lock()

    async def _client(self, kind: type, **options: Any) -> Any:
        async with self._starting:
            if kind not in self._clients:
                client = kind(**self.settings.connection(PATIENCE_SECONDS), **options)
                try:
                    await client.start()
                except BaseException:
                    await _stop(client)
                    raise
                self._clients[kind] = client
        return self._clients[kind]

    async def close(self) -> None:
        while self._clients:
            await _stop(self._clients.popitem()[1])

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except MessageSizeTooLargeError:
            raise Rejected(f"the message is too large for the topic {self.settings.topic}") from None
        except (KafkaError, OSError) as error:
            raise Unavailable(f"Kafka at {', '.join(self.settings.brokers)}: {error or 'no answer'}") from error

    async def _partitions(self) -> list[TopicPartition]:
        admin, name = await self._client(AIOKafkaAdminClient), self.settings.topic
        # All topics are asked for, as a broker may create one that is asked for by name.
        found = [topic for topic in await admin.describe_topics() if topic["topic"] == name]
        if not (found and found[0]["partitions"]):
            raise Unavailable(f"Kafka has no topic {name} that we may use. Create it")
        return [TopicPartition(name, each["partition"]) for each in found[0]["partitions"]]

    async def reach(self) -> None:
        with self._translated():
            await self._partitions()

    def describe(self, message: Message) -> str:
        return f"to the topic {self.settings.topic}, with the key {message.metadata.get('id')}"

    async def send(self, message: Message) -> Message:
        """Keyed by `id`, so that the messages about one node keep their order."""
        metadata, value = message.metadata, None if message.payload is None else as_bytes(message.payload)
        key = as_text(metadata["id"]).encode() if "id" in metadata else None
        headers = [
            (name.removeprefix("header."), as_text(each).encode())
            for name, each in metadata.items()
            if name in ("type", "correlation") or name.startswith("header.")
        ]
        with self._translated():
            producer = await self._client(AIOKafkaProducer, enable_idempotence=True, linger_ms=5)
            check_fences()
            async with asyncio.timeout(2 * PATIENCE_SECONDS):
                sent = await producer.send_and_wait(self.settings.topic, value or b"", key, headers=headers)
        return Message(None, {"partition": sent.partition, "offset": sent.offset})

    async def collect(self, inbox: Inbox) -> bool:
        position = dict(inbox.position or {})
        with self._translated():
            async with asyncio.timeout(2 * PATIENCE_SECONDS):
                partitions = await self._partitions()
                consumer = await self._client(
                    AIOKafkaConsumer, auto_offset_reset="earliest", isolation_level="read_committed"
                )
                if consumer.assignment() != set(partitions):
                    consumer.assign(partitions)
                starts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
                for each in partitions:
                    stored = position.get(_name(each), 0)
                    # An offset past the end is of an earlier topic with this name.
                    wanted = stored if starts[each] <= stored <= ends[each] else starts[each]
                    if await consumer.position(each) != wanted:
                        consumer.seek(each, wanted)
                    position[_name(each)] = wanted
                if all(position[_name(each)] >= ends[each] for each in partitions):
                    return False
                batches = await consumer.getmany(timeout_ms=1000, max_records=BATCH)
                position |= {_name(each): await consumer.position(each) for each in partitions}
        await inbox.accept([_message(record) for records in batches.values() for record in records], position)
        return any(position[_name(each)] < ends[each] for each in partitions)


async def _stop(client: Any) -> None:
    await (client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def _message(record: Any) -> Message:
    metadata: dict[str, Any] = {"correlation": f"{record.topic}-{record.partition}-{record.offset}"}
    for name, value in record.headers:
        metadata[name if name == "type" else f"header.{name.lower()}"] = (value or b"").decode(errors="replace")
    if record.key is not None:
        metadata["id"] = record.key.decode(errors="replace")
    if record.value is None:
        metadata["type"] = "Remove"
    return Message(record.value, metadata)
