"""The one writer of a table partition. `tables.mirror` explains fences and epochs."""

import asyncio
from functools import partial
from typing import Any, Protocol

from aiokafka import AIOKafkaProducer, TopicPartition

from bothways.tables.mirror import CONTROL, EPOCH_HEADER, FENCE, Change, Mirror

PROBE = CONTROL + b"probe"


class Keeper(Protocol):
    def contested(self, partition: TopicPartition) -> None:
        """Someone else has written to the partition. Stop work until it has been claimed and recovered again."""

    def fail(self, error: Exception) -> None: ...


class Changelog:
    """Kafka first, the local copy second: the copy is never ahead of what the next owner will read.

    As the only writer we know each write's offset in advance. Any other offset means that someone else has written,
    perhaps a fence, so the write does not count.
    """

    def __init__(self, producer: AIOKafkaProducer, mirror: Mirror, keeper: Keeper) -> None:
        self.mirror = mirror
        self.epoch = -1
        self._producer = producer
        self._keeper = keeper
        self._closed = False

    async def claim(self) -> None:
        """Shut out all earlier owners. The mirror must then be read up to `epoch` before the first write."""
        fence = await self._producer.send_and_wait(self.mirror.topic, b"", FENCE, self.mirror.partition)
        self.epoch = fence.offset

    def close(self) -> None:
        """Leave writes that are still on their way to be found by recovery."""
        self._closed = True

    async def write(self, key: bytes, value: bytes | None) -> asyncio.Future[None]:
        """The future is done when the change is durable and in the mirror. On failure it never is."""
        headers = [(EPOCH_HEADER, b"%d" % self.epoch)]
        sent = await self._producer.send(self.mirror.topic, value, key, self.mirror.partition, headers=headers)
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        sent.add_done_callback(partial(self._confirm, key, value, stored))
        return stored

    def _confirm(
        self, key: bytes, value: bytes | None, stored: asyncio.Future[None], sent: asyncio.Future[Any]
    ) -> None:
        if self._closed or sent.cancelled():
            return
        try:
            offset = sent.result().offset
            if offset != self.mirror.offset + 1 or self.mirror.epoch != self.epoch:
                self.close()
                self._keeper.contested(TopicPartition(self.mirror.topic, self.mirror.partition))
                return
            self.mirror.apply([Change(offset, key, value, self.epoch)])
        except Exception as error:
            self.close()
            self._keeper.fail(error)
        else:
            if not stored.done():
                stored.set_result(None)
