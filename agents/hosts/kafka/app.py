"""The Faust application, and every use of its and aiokafka's private parts. Retest all of it on any upgrade.

Faust gives us the group, the assignment of partitions with standbys, the streams, and the recovery of tables. As it
comes it loses events, so:

- Offsets are ours to commit. Faust's commit steps over an unfinished event, and over one whose agent raised.
- A gate decides what is fetched. Faust drops a poll that returns during a rebalance, and then commits past it. The gate
  also holds back a full route, which would otherwise block the fetcher that all routes share.
- The queue of changelog records is not emptied when flow resumes, which would leave holes in a standby.
- Heartbeats are timed, as Faust goes on working after the group has dropped it, and hides the group's fatal errors.
- A changelog is known by its name. Faust's group leader knows only its own, and crashes workers that have a new route.
"""

import asyncio
import time
from collections.abc import AsyncIterable, Callable, Coroutine, Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import faust
from aiokafka import TopicPartition
from faust.assignor import PartitionAssignor
from faust.stores.base import Store as FaustStore
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread
from faust.types import TP
from mode.utils.queues import ThrowableQueue

from bothways.agents.hosts.kafka.share import Place
from bothways.agents.hosts.kafka.topics import COMPACTION_LAG_SECONDS, Kind, topic_name
from bothways.agents.hosts.settings import KafkaSettings
from bothways.errors import ConfigError, Halted
from bothways.tables.mirror import Change, Mirror

GATE_SECONDS = 0.02
FETCH_WAIT_MS = 50
POLL_RECORDS = 200
MAX_QUEUED_CHANGES = 2_000


class Member(Protocol):
    """What Faust calls. `wants` is called from the consumer's thread."""

    def mirror(self, partition: TopicPartition) -> Mirror: ...

    def wants(self, topic: str) -> bool: ...

    def receive(self, topic: str, number: int, key: bytes | None, value: bytes | None, place: Place) -> None: ...

    async def assigned(self, actives: set[TopicPartition], new: set[TopicPartition]) -> None: ...

    def recovered(self) -> None: ...

    async def revoked(self) -> None: ...

    def fail(self, error: Exception) -> None: ...


class _MirrorStore(FaustStore[bytes, bytes]):
    """Lets Faust's recovery fill our RocksDB. Reads and writes go through `Share`, not through this mapping."""

    app: "App"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._written_at: dict[TP, float] = {}

    def persisted_offset(self, tp: TP) -> int | None:
        offset = self.app.member.mirror(tp).offset
        return offset if offset >= 0 else None

    def apply_changelog_batch(self, batch: Iterable[Any], *_: Any, **__: Any) -> None:
        changes: dict[TP, list[Change]] = {}
        try:
            for event in batch:
                message = event.message
                run = changes.setdefault(message.tp, [])
                last = run[-1].offset if run else self.app.member.mirror(message.tp).offset
                if message.offset <= last:
                    continue
                # Compaction leaves gaps, but only among old records.
                recent = self._written_at.get(message.tp, 0) > time.time() - COMPACTION_LAG_SECONDS / 2
                if recent and message.offset > last + 1:
                    raise Halted(f"recovery of {message.topic} skipped from offset {last} to {message.offset}")
                self._written_at[message.tp] = message.timestamp
                run.append(Change.read(message.offset, message.key, message.value, message.headers))
            for partition, run in changes.items():
                self.app.member.mirror(partition).apply(run)
        except Exception as error:  # Faust would log it and carry on
            self.app.member.fail(error)

    def _unused(self, *_: Any) -> Any:
        raise NotImplementedError

    __getitem__ = __setitem__ = __delitem__ = __iter__ = __len__ = reset_state = _unused
    backup_partition = restore_backup = _unused  # type: ignore[assignment]


class _Table(faust.Table[bytes, bytes]):
    def _new_store(self) -> _MirrorStore:
        return _MirrorStore("rocksdb://", self.app, self, loop=self.loop)

    def _changelog_topic_name(self) -> str:
        return self.name


class _Changelogs:
    def __contains__(self, topic: str) -> bool:
        return topic.rpartition(".")[2] in (Kind.ROWS, Kind.FLAGS)


class _Assignor(PartitionAssignor):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        tables: Any = SimpleNamespace(changelog_topics=_Changelogs(), data={})  # `data` is searched for global tables
        self._table_manager = tables


class _Gate:
    """The partitions to fetch. Never empty, because aiokafka reads an empty set as all of them."""

    def __init__(self, app: "App", active: set[TP]) -> None:
        self._app = app
        self._active = active
        self._changelogs = app.tables.changelog_topics

    def __contains__(self, partition: TP) -> bool:
        if partition not in self._active:
            return False
        if partition.topic in self._changelogs:
            return self._app.changes.qsize() < MAX_QUEUED_CHANGES
        return not self._app.rebalancing and self._app.member.wants(partition.topic)


class _ConsumerThread(AIOKafkaConsumerThread):
    app: "App"

    async def on_start(self) -> None:
        await super().on_start()
        consumer: Any = self._consumer
        # A partition that was gated or busy waits out the long poll for the others.
        consumer._fetcher._fetch_max_wait_ms = FETCH_WAIT_MS
        group = consumer._coordinator
        heartbeat, joined = group._do_heartbeat, group._on_join_complete

        async def timed_heartbeat() -> bool:
            sent = time.monotonic()
            if success := await heartbeat():
                self.app.last_heard = sent
            return bool(success)

        async def timed_join(*args: Any) -> None:
            self.app.last_heard = time.monotonic()
            await joined(*args)

        group._do_heartbeat, group._on_join_complete = timed_heartbeat, timed_join

    async def _fetch_records(self, consumer: Any, active_partitions: Any, *_: Any, **__: Any) -> Any:
        gate: Any = _Gate(self.app, active_partitions)
        # A short wait, as nothing wakes this call when the gate opens.
        return await super()._fetch_records(consumer, gate, timeout=GATE_SECONDS, max_records=POLL_RECORDS)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report a gated partition as a fault."""


def _credentials(settings: KafkaSettings) -> Any:
    context = settings.tls.context() if settings.tls else None
    if sasl := settings.sasl:
        password = sasl.password.get_secret_value()
        return faust.SASLCredentials(
            username=sasl.user, password=password, mechanism=sasl.mechanism, ssl_context=context
        )
    return context and faust.SSLCredentials(context)


class App(faust.App):
    changes: ThrowableQueue[Any]  # changelog records, between the fetcher and recovery
    _thread: _ConsumerThread

    def __init__(self, member: Member, settings: KafkaSettings, routes: Sequence[str], data: Path) -> None:
        if faust.streams._CStreamIterator is None:  # type: ignore[attr-defined]
            raise ConfigError("Faust's compiled stream is missing: unset NO_CYTHON, or reinstall faust-streaming")
        self.member = member
        self.last_heard = time.monotonic()
        super().__init__(
            settings.name,
            broker=[f"kafka://{broker}" for broker in settings.brokers],
            broker_credentials=_credentials(settings),
            broker_client_id="bothways",
            datadir=data.resolve(),
            tabledir=data.resolve(),  # Faust reads a relative one as below the other
            env={},  # or BROKER_URL and its like would override the config
            Table=_Table,
            PartitionAssignor=_Assignor,
            key_serializer="raw",
            value_serializer="raw",
            topic_partitions=settings.partitions,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=1,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=64 << 10,
            broker_session_timeout=settings.session_seconds,
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=60,
            broker_request_timeout=90,
            broker_max_poll_interval=1e9,  # a worker with no partitions never polls, and must stay in the group
            stream_buffer_maxsize=100_000,  # the gate keeps queues short; a full one would block the fetcher
            stream_recovery_delay=0,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )
        self.finalize()
        self._guard_consumer()
        for route in routes:
            events = self.topic(topic_name(settings, route, Kind.EVENTS), key_type=bytes, value_type=bytes, acks=False)
            self.agent(events, name=route)(self._route_agent())
            for kind in (Kind.ROWS, Kind.FLAGS):
                self.Table(topic_name(settings, route, kind), key_type=bytes, value_type=bytes)

    @property
    def fault(self) -> BaseException | None:
        """An error that has stopped Faust or its membership of the group, and that neither would report."""
        client = self._client
        return self._crash_reason or (
            client._coordinator._pending_exception if client and client._coordinator else None
        )

    def highwater(self, partition: TopicPartition) -> int:
        try:
            return int(self._client.highwater(partition) or 0)
        except AssertionError:  # a rebalance has just taken it away
            return 0

    async def commit_offsets(self, checkpoints: Mapping[TopicPartition, tuple[int, str]]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._client.commit(checkpoints), self._client_loop))

    def rejoin(self) -> None:
        self._client_loop.call_soon_threadsafe(self._client._coordinator.request_rejoin)

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        recovery = self._manager.recovery
        # The recovery of an earlier assignment can end here too.
        if recovery._generation_id == self.consumer_generation_id and not recovery.signal_recovery_start.is_set():
            recovery.flush_buffers()
            self.member.recovered()

    async def _on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self.member.revoked()
        await super()._on_partitions_revoked(revoked)

    async def _on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self.consumer.pause_partitions(assigned)
        self.changes.clear()
        self._manager.recovery.flush_buffers()
        await self.member.assigned(self.assignor.assigned_actives(), assigned - (self._assignment or set()))
        await super()._on_partitions_assigned(assigned, generation_id)

    @property
    def _manager(self) -> Any:
        return self.tables

    @property
    def _client(self) -> Any:
        return self._thread._consumer

    @property
    def _client_loop(self) -> asyncio.AbstractEventLoop:
        return self._thread.thread_loop

    def _guard_consumer(self) -> None:
        app = self
        transport: Any = self.transport

        class Consumer(transport.Consumer):  # type: ignore[misc]
            def _new_consumer_thread(self) -> _ConsumerThread:
                app._thread = _ConsumerThread(self, loop=self.loop, beacon=self.beacon)
                return app._thread

        transport.Consumer = Consumer
        self.consumer  # noqa: B018  (makes the thread)
        self._manager._changelog_queue = self.changes = self.FlowControlQueue(maxsize=self.conf.stream_buffer_maxsize)

    def _route_agent(self) -> Callable[[Any], Coroutine[Any, Any, None]]:
        async def take_events(stream: Any) -> None:
            events: AsyncIterable[Any] = stream.noack().events()
            async for event in events:
                message = event.message
                place = Place(message.offset, round(message.timestamp * 1000))
                self.member.receive(message.topic, message.partition, message.key, message.value, place)

        return take_events
