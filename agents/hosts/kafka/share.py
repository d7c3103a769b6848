"""One route's partitions, from the moment this worker is given them until the next rebalance."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from aiokafka import TopicPartition
from rocksdict import Rdict

from bothways.agents.hosts.kafka.changelog import PROBE, Changelog, Keeper
from bothways.agents.hosts.kafka.cluster import Cluster
from bothways.agents.hosts.kafka.progress import Progress
from bothways.agents.hosts.kafka.topics import Kind, partition_of, topic_name
from bothways.agents.hosts.runner import Job, Runner
from bothways.agents.hosts.timers import Timers
from bothways.agents.seam import Handler, Outcome, Row
from bothways.errors import Halted
from bothways.tables.mirror import Mirror, StoredRow
from bothways.tables.rocks import PAGE
from bothways.tables.state import Flag, Message, Status
from bothways.tables.wire import pack, unpack_flag


class Place(NamedTuple):
    """Where an event is in its topic. For a wake, `offset` is where the topic ended when it came due."""

    offset: int
    timestamp: int = 0


EXPRESS = Place(-1)
_STOPPED = (Status.OFFLINE, Status.HALTED, Status.STANDBY)

logger = logging.getLogger(__name__)


def _is_queued(job: Job[Place]) -> bool:
    """Whether the event has a place in the route's topic. Wakes and express events have none."""
    return not job.timer and job.place != EXPRESS


def _tell(route: str, before: Flag | None, now: Flag | None) -> None:
    """An urgent key's flag speaks for its whole route."""
    stopped = [flag.status if flag and flag.status in _STOPPED else None for flag in (before, now)]
    if now and stopped[1] not in (None, stopped[0]):
        logger.warning("%s: %s: %s", route, now.status, now.reason)
    elif stopped[0] and not stopped[1]:
        logger.info("%s: running again", route)


class Owner(Keeper, Protocol):
    """What a share needs of its worker."""

    handler: Handler
    cluster: Cluster
    db: Rdict

    def mirror(self, partition: TopicPartition) -> Mirror: ...

    def highwater(self, partition: TopicPartition) -> int: ...

    async def membership(self) -> None:
        """Returns only while it is certain that the partitions are still ours."""


class Share:
    def __init__(self, owner: Owner, route: str, numbers: Sequence[int]) -> None:
        self.runner: Runner[Place] = Runner(route, owner.handler, self, time.time)
        self.progress: dict[TopicPartition, Progress] = {}
        self._owner = owner
        self._cluster = owner.cluster
        self._count = owner.cluster.settings.partitions
        self._events = {number: self._partition(Kind.EVENTS, number) for number in numbers}
        self._rows, self._flags = (
            {n: Changelog(self._cluster.producer, owner.mirror(self._partition(kind, n)), owner) for n in numbers}
            for kind in (Kind.ROWS, Kind.FLAGS)
        )
        self._logs = [*self._rows.values(), *self._flags.values()]
        self._urgent, self._normal = (Timers(owner.db, route.encode() + lane) for lane in (b"/u", b"/n"))
        self._wakes: deque[Job[Place]] = deque()
        # Per key, the events that its finished jobs emitted and Kafka has not confirmed yet.
        self._unconfirmed: dict[bytes, asyncio.Future[Any]] = {}
        self._forwarding: set[asyncio.Task[None]] = set()

    async def claim(self) -> None:
        await asyncio.gather(*(log.claim() for log in self._logs))

    async def open(self) -> None:
        """After recovery: mend what the last owner left half done, and find the timers."""
        for log in self._logs:
            if log.mirror.epoch != log.epoch:
                raise Halted(f"{log.mirror.topic}, partition {log.mirror.partition}, was not recovered to our fence")
            await asyncio.gather(*[await log.write(key, log.mirror.get(key)) for key in log.mirror.shadowed()])
        for number in self._events:
            await self._restore_flags(self._rows[number].mirror, self._flags[number])
        self.progress = await self._cluster.progress(list(self._events.values()))

    async def close(self, grace: float) -> None:
        await self.runner.stop(grace)
        if grace and self._unconfirmed:
            await asyncio.wait(self._unconfirmed.values(), timeout=1)
        for task in self._forwarding:
            task.cancel()
        for log in self._logs:
            log.close()

    async def probe(self) -> None:
        """Write to each partition, to notice a late write there before compaction can act on it."""
        await asyncio.gather(*[await log.write(PROBE, b"") for log in self._logs])

    def receive(self, number: int, key: bytes | None, value: bytes | None, place: Place) -> None:
        progress = self.progress[self._events[number]]
        if not progress.receive(place.offset):
            return
        message = self._cluster.addressed(self.runner.route, key, value)
        if message.key == key and partition_of(key, self._count) == number:
            self.runner.admit(Job(key, message.event, place))
        else:
            task = asyncio.create_task(self._forward(message, progress, place.offset))
            self._forwarding.add(task)
            task.add_done_callback(self._forwarding.discard)

    def owns(self, key: bytes) -> bool:
        return key.startswith(b"%b/" % self.runner.route.encode()) and partition_of(key, self._count) in self._events

    def stored(self, key: bytes) -> bytes | None:
        return self._rows[partition_of(key, self._count)].mirror.get(key)

    def receive_express(self, key: bytes, event: bytes) -> None:
        self.runner.admit(Job(key, event, EXPRESS))

    def fire_timers(self) -> None:
        for job in self.runner.wakes(self._urgent, Place(0)):
            self.runner.admit(job)
        for job in self.runner.wakes(self._normal, Place(0)):
            job.place = Place(self._owner.highwater(self._events[self._number(job)]))
            self._wakes.append(job)
        while self._wakes and self.runner.has_room:
            if self._progress(self._wakes[0]).expected < self._wakes[0].place.offset:
                break
            self.runner.admit(self._wakes.popleft())

    def record(self, job: Job[Place]) -> bytes | None:
        return self._row(job).record

    def flag(self, job: Job[Place]) -> Flag | None:
        return self._row(job).flag

    def check(self, messages: Sequence[Message]) -> None:
        self._cluster.check(messages)

    def repeats(self, job: Job[Place]) -> bool:
        return _is_queued(job) and self._row(job).includes(*job.place)

    async def write(self, job: Job[Place], outcome: Outcome) -> None:
        try:
            await self._store(job, outcome, self._row(job).applied)
        except Exception as error:
            self.fail(error)
            raise

    async def finish(self, job: Job[Place], outcome: Outcome) -> None:
        if outcome.row is not None:
            await self._store(job, outcome, job.place if _is_queued(job) else self._row(job).applied)
        elif outcome.emit:
            # The key's next event need not wait for Kafka: a parent may have thousands of children to answer.
            (await self._emit(job.key, outcome.emit)).add_done_callback(partial(self._finish_if_sent, job))
            return
        self._mark_finished(job)

    def fail(self, error: Exception) -> None:
        self._owner.fail(error)

    async def _store(self, job: Job[Place], outcome: Outcome, applied: Sequence[int] | None) -> None:
        """Events, then the row, then (by the caller) the offset. A crash between any two repeats work, losing none."""
        if outcome.emit:
            await self._emit(job.key, outcome.emit)
        if sending := self._unconfirmed.get(job.key):
            await asyncio.shield(sending)
        if outcome.row is not None:
            await self._write_row(job, outcome.row, applied)

    async def _emit(self, key: bytes, messages: Sequence[Message]) -> asyncio.Future[Any]:
        await self._owner.membership()
        queued = []
        for message in messages:
            if self._owner.handler.express(message.event):
                await self._cluster.send_express(message)
            else:
                queued.append(message)
        futures = await self._cluster.send(queued)
        if earlier := self._unconfirmed.get(key):
            futures.append(earlier)
        sending = self._unconfirmed[key] = asyncio.gather(*futures)
        sending.add_done_callback(partial(self._sent, key))
        return sending

    def _sent(self, key: bytes, sending: asyncio.Future[Any]) -> None:
        if isinstance(error := sending.exception(), Exception):
            self.fail(error)
        elif error is None and self._unconfirmed.get(key) is sending:
            del self._unconfirmed[key]

    def _finish_if_sent(self, job: Job[Place], sending: asyncio.Future[Any]) -> None:
        if sending.exception() is None:
            self._mark_finished(job)

    def _mark_finished(self, job: Job[Place]) -> None:
        if _is_queued(job):
            self._progress(job).finish(job.place.offset)

    async def _write_row(self, job: Job[Place], row: Row, applied: Sequence[int] | None) -> None:
        await self._owner.membership()
        number = self._number(job)
        writes = [await self._rows[number].write(job.key, StoredRow(*row, applied).pack())]
        flag = pack(row.flag) if row.flag else None
        if flag != (before := self._flags[number].mirror.get(job.key)):
            if self._owner.handler.urgent(job.key):
                _tell(self.runner.route, unpack_flag(before) if before else None, row.flag)
            writes.append(await self._flags[number].write(job.key, flag))
        for write in writes:
            await write
        self._arm(job.key, row.flag)

    async def _restore_flags(self, rows: Mirror, copy: Changelog) -> None:
        writes = []
        for count, (key, packed) in enumerate(rows.flags()):
            self._arm(key, unpack_flag(packed))
            if copy.mirror.get(key) != packed:
                writes.append(await copy.write(key, packed))
            if count % PAGE == 0:
                await asyncio.sleep(0)
        for count, (key, _) in enumerate(copy.mirror.items()):
            if StoredRow.unpack(rows.get(key)).flag is None:
                writes.append(await copy.write(key, None))
            if count % PAGE == 0:
                await asyncio.sleep(0)
        await asyncio.gather(*writes)

    async def _forward(self, message: Message, progress: Progress, offset: int) -> None:
        try:
            await asyncio.gather(*await self._cluster.send([message]))
            progress.finish(offset)
        except Exception as error:
            self.fail(error)

    def _arm(self, key: bytes, flag: Flag | None) -> None:
        if flag and flag.due is not None:
            timers = self._urgent if self._owner.handler.urgent(key) else self._normal
            self._owner.db.put(timers.entry(flag.due, time.time()), key)

    def _partition(self, kind: Kind, number: int) -> TopicPartition:
        return TopicPartition(topic_name(self._cluster.settings, self.runner.route, kind), number)

    def _number(self, job: Job[Place]) -> int:
        return partition_of(job.key, self._count)

    def _progress(self, job: Job[Place]) -> Progress:
        return self.progress[self._events[self._number(job)]]

    def _row(self, job: Job[Place]) -> StoredRow:
        return StoredRow.unpack(self.stored(job.key))
