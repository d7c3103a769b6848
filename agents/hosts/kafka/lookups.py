"""Asking a key's owner for its row, over the express topic. Kafka alone can only give the whole partition."""

import asyncio
import contextlib
import sys
import uuid

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from bothways.agents.hosts.kafka.cluster import Cluster
from bothways.agents.hosts.kafka.topics import express_topic
from bothways.tables.mirror import CONTROL, StoredRow
from bothways.tables.state import Message

# A question has the wanted key after its prefix, and as its value the key for the answer.
QUESTION, _ANSWER = CONTROL + b"ask/", CONTROL + b"answer/"
ANSWER_SECONDS = 2.0
# Well within what a broker takes by default.
_MOST_BYTES = 500_000


async def ask(cluster: Cluster, key: bytes) -> StoredRow | None:
    """None if no worker answers, as in a rebalance."""
    topic, address = express_topic(cluster.settings), _ANSWER + uuid.uuid4().hex.encode()
    with contextlib.suppress(KafkaError, TimeoutError):
        async with asyncio.timeout(ANSWER_SECONDS):
            sent = await cluster.producer.send_and_wait(topic, address, QUESTION + key, 0)
            later = cluster.read({TopicPartition(topic, 0): range(sent.offset + 1, sys.maxsize)})
            async with contextlib.aclosing(later):
                async for batch in later:
                    for record in batch:
                        if record.key == address:
                            return StoredRow.unpack(record.value or None)
    return None


async def answer(cluster: Cluster, address: bytes, row: bytes | None) -> None:
    if address.startswith(_ANSWER) and len(address) + len(row or b"") < _MOST_BYTES:
        await cluster.send_express(Message(address, row or b""))
