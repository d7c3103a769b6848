"""One worker process. Each rebalance ends its shares and starts new ones:

    assigned   fence the table partitions, so that nothing an earlier owner writes from now on counts
    recovered  Faust has read the changelogs up to our fences: open the shares and let events in
    revoked    give running handlers a few seconds, cancel the rest, commit what finished

Whenever it is in doubt, it stops work without committing. Whoever owns the partitions next does the rest.
"""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from rocksdict import Rdict

from bothways.agents.hosts.kafka import RENEW, Companion, lookups
from bothways.agents.hosts.kafka.app import App
from bothways.agents.hosts.kafka.cluster import Cluster, connect
from bothways.agents.hosts.kafka.restore import refuse_if_restoring
from bothways.agents.hosts.kafka.share import Place, Share
from bothways.agents.hosts.kafka.topics import DAY, HOUR, TOMBSTONE_SECONDS, Kind, topic_name
from bothways.agents.hosts.kafka.watchdog import FAILED, Watchdog, quieten_clients
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.hosts.timers import TIMER
from bothways.agents.seam import Handler
from bothways.connectors.fence import fenced
from bothways.errors import Halted, Unavailable
from bothways.tables.mirror import CONTROL, Mirror
from bothways.tables.rocks import open_exclusive
from bothways.tables.state import Message

TICK_SECONDS = 0.02
COMMIT_SECONDS = 0.25
PROBE_SECONDS = 60.0
GRACE_SECONDS = 5.0
STOP_SECONDS = 5.0
# In sessions. Work stops well before the group can give our partitions away; the process waits out a broker failover.
PAUSE_AFTER, EXIT_AFTER = 2 / 3, 3
# No heartbeats are sent while the group waits, up to a minute, for its slowest member to rejoin.
REJOIN_SECONDS = 100.0
IDENTITY = b"i"

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, handler: Handler, cluster: Cluster, db: Rdict, data: Path) -> None:
        self.handler = handler
        self.cluster = cluster
        self.db = db
        self.stopping = asyncio.Event()
        self.error: Exception | None = None
        self._settings = cluster.settings
        self._app = App(self, cluster.settings, handler.routes, data)
        self._mirrors: dict[TopicPartition, Mirror] = {}
        self._shares: dict[str, Share] = {}  # by the topic of their events
        self._committed: dict[TopicPartition, tuple[int, str]] = {}
        self._serving: asyncio.Task[None] | None = None
        self._open = False
        self._joining = True
        self._reached = float("-inf")
        self._handover = asyncio.Lock()

    async def run(self, watchdog: Watchdog, companion: Companion | None) -> None:
        chores = self._app.start(), self._watch(watchdog), self._take_express(), _every(1, self._reach)
        tasks = [asyncio.create_task(self._guard(work)) for work in chores]
        if companion:
            tasks.append(asyncio.create_task(self._guard(companion(self))))
            tasks[-1].add_done_callback(lambda _: self.stopping.set())
        try:
            await self.stopping.wait()
        finally:
            watchdog.expect_exit(STOP_SECONDS + 1 if self.error else GRACE_SECONDS + 4 * STOP_SECONDS)
            await self._release(0 if self.error else GRACE_SECONDS)
            # Leaving the group spares the others our session timeout, but is not worth a long wait.
            await asyncio.wait([asyncio.create_task(self._app.stop())], timeout=STOP_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=STOP_SECONDS)

    @property
    def partitions(self) -> dict[str, list[int]]:
        return {share.runner.route: [each.partition for each in share.progress] for share in self._shares.values()}

    async def announce(self, news: bytes) -> None:
        with contextlib.suppress(KafkaError):
            await self.cluster.send_express(Message(CONTROL + b"news", news))

    def fail(self, error: Exception) -> None:
        if self.error is None:
            log.error("this worker must stop: %s", error, exc_info=None if isinstance(error, Halted) else error)
            self.error = error
            self._halt()
            self.stopping.set()

    def contested(self, partition: TopicPartition) -> None:
        """A late write, or a new owner's fence. The group says which, and recovery puts the tables right."""
        if self._serving and not self._serving.cancelling():
            log.warning("another process has written to %s, partition %d: rejoining the group", *partition)
            self._halt()
            self._app.rejoin()

    def mirror(self, partition: TopicPartition) -> Mirror:
        if partition not in self._mirrors:
            self._mirrors[partition] = Mirror(self.db, partition, holds_rows=partition.topic.endswith(Kind.ROWS))
        return self._mirrors[partition]

    def highwater(self, partition: TopicPartition) -> int:
        return self._app.highwater(partition)

    async def membership(self) -> None:
        if self._in_doubt:
            self._pause()
            await asyncio.Future()  # until the caller is cancelled

    def check_membership(self) -> None:
        """Stops a write to a repository. After a freeze, a handler may run before the loop gets round to halting it."""
        if self._in_doubt:
            raise Unavailable("this worker may have lost its partitions")

    def wants(self, topic: str) -> bool:
        share = self._shares.get(topic)
        return self._open and share is not None and share.runner.has_room

    def receive(self, topic: str, number: int, key: bytes | None, value: bytes | None, place: Place) -> None:
        if self._open:
            try:
                self._shares[topic].receive(number, key, value, place)
            except Exception as error:
                self.fail(Halted(f"{topic}, partition {number}: {error!r}"))

    async def assigned(self, actives: set[TopicPartition], new: set[TopicPartition]) -> None:
        self._joining = False
        if not self.stopping.is_set():
            await self._guard(self._claim(actives, new))

    def recovered(self) -> None:
        if not (self._joining or self._serving or self.stopping.is_set()):
            self._serving = asyncio.create_task(self._guard(self._serve()))

    async def revoked(self) -> None:
        self._joining = True
        await self._guard(self._release(GRACE_SECONDS))

    @property
    def _in_doubt(self) -> bool:
        return self.error is not None or self._silence > PAUSE_AFTER * self._settings.session_seconds

    @property
    def _silence(self) -> float:
        return time.monotonic() - self._app.last_heard

    async def _claim(self, actives: set[TopicPartition], new: set[TopicPartition]) -> None:
        for partition in new:
            mirror = self.mirror(partition)
            if mirror.updated < time.time() - TOMBSTONE_SECONDS + DAY:
                mirror.clear()
        shares = {}
        for route in self.handler.routes:
            topics = [topic_name(self._settings, route, kind) for kind in (Kind.EVENTS, Kind.ROWS, Kind.FLAGS)]
            events, rows, flags = (sorted(p.partition for p in actives if p.topic == topic) for topic in topics)
            if not events == rows == flags:
                raise Halted(f"the topics of the route {route} are not partitioned alike")
            if events:
                shares[topics[0]] = Share(self, route, events)
        self._shares = shares
        await asyncio.gather(*(share.claim() for share in shares.values()))

    async def _serve(self) -> None:
        self.db.delete_range(TIMER, TIMER + b"\xff")
        for share in self._shares.values():
            await share.open()
        self._open = True
        log.info("working on %d partitions", sum(len(share.progress) for share in self._shares.values()))
        async with asyncio.TaskGroup() as chores:
            chores.create_task(_every(TICK_SECONDS, self._fire_timers))
            chores.create_task(_every(COMMIT_SECONDS, self._commit))
            chores.create_task(_every(PROBE_SECONDS, self._probe))
            chores.create_task(_every(HOUR, self._trim))

    async def _release(self, grace: float) -> None:
        async with self._handover:
            was_open, self._open = self._open, False
            if self._serving:
                self._serving.cancel()
                await asyncio.wait([self._serving])
            await asyncio.gather(*(share.close(grace) for share in self._shares.values()))
            if was_open:
                await self._commit()
            self._shares, self._committed, self._serving = {}, {}, None

    def _halt(self) -> None:
        """Stop all handlers at once."""
        self._open = False
        if self._serving:
            self._serving.cancel()
        for share in self._shares.values():
            share.runner.cancel()

    def _pause(self) -> None:
        rejoin = self._open
        self._halt()
        if rejoin:
            log.warning("no word from Kafka for %.0f s: stopping work until the group confirms us", self._silence)
            self._app.rejoin()

    async def _watch(self, watchdog: Watchdog) -> None:
        session = self._settings.session_seconds
        while True:
            watchdog.feed()
            if fault := self._app.fault:
                raise Halted(f"the Kafka client has failed: {fault!r}")
            rejoining = self._joining and time.monotonic() - self._reached < EXIT_AFTER * session
            if self._silence > EXIT_AFTER * session + (REJOIN_SECONDS if rejoining else 0):
                raise Halted(f"no word from Kafka for {self._silence:.0f} s; other workers have our partitions")
            if self._silence > PAUSE_AFTER * session and self._serving:
                self._pause()
            await asyncio.sleep(0.1)

    async def _reach(self) -> None:
        """While the group is silent: tell a slow rebalance from being cut off."""
        if self._silence > PAUSE_AFTER * self._settings.session_seconds:
            with contextlib.suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(STOP_SECONDS):
                    await self.cluster.admin.describe_cluster()
                self._reached = time.monotonic()

    async def _take_express(self) -> None:
        async for key, event in self.cluster.express():
            self.handler.overhear(key, event)
            about = key.removeprefix(lookups.QUESTION)
            share = next((share for share in self._shares.values() if share.owns(about)), None)
            if share and self._open:
                if about == key:
                    share.receive_express(key, event)
                elif not self._in_doubt:
                    await lookups.answer(self.cluster, event, share.stored(about))

    async def _fire_timers(self) -> None:
        for share in self._shares.values():
            share.fire_timers()

    async def _commit(self) -> None:
        now = {p: progress.checkpoint() for share in self._shares.values() for p, progress in share.progress.items()}
        if changed := {p: checkpoint for p, checkpoint in now.items() if self._committed.get(p) != checkpoint}:
            # A commit that fails costs only repeated work. If the group is lost, the heartbeats show it.
            with contextlib.suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(STOP_SECONDS):
                    await self._app.commit_offsets(changed)
                self._committed |= changed

    async def _probe(self) -> None:
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                await asyncio.gather(*(share.probe() for share in self._shares.values()))
        except TimeoutError:
            raise Halted(f"Kafka has taken no write for {PROBE_SECONDS:.0f} s") from None

    async def _trim(self) -> None:
        try:
            for share in self._shares.values():
                await self.cluster.trim(list(share.progress))
        except KafkaError as error:
            log.warning("could not delete old events, and will try again in an hour: %s", error)

    async def _guard(self, work: Coroutine[None, None, None]) -> None:
        try:
            await work
        except* Exception as errors:
            self.fail(errors.exceptions[0])


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await chore()
        await asyncio.sleep(seconds)


def _forget_other_topics(db: Rdict, identities: dict[str, bytes]) -> None:
    """The folder is only a cache. One filled from an earlier topic of the same name would pass for current."""
    for topic, identity in identities.items():
        if db.get(IDENTITY + topic.encode()) != identity:
            Mirror.clear_topic(db, topic)
            db.put(IDENTITY + topic.encode(), identity)


async def _is_last(cluster: Cluster) -> bool:
    with contextlib.suppress(KafkaError, TimeoutError):
        async with asyncio.timeout(STOP_SECONDS / 2):
            return not await cluster.has_workers()
    return False


async def run(handler: Handler, settings: KafkaSettings, data: Path, companion: Companion | None = None) -> int:
    signalled = asyncio.Event()

    def stop() -> None:
        signalled.set()
        worker.stopping.set()

    quieten_clients()
    with contextlib.closing(open_exclusive(data, "tables")) as db:
        async with connect(settings, handler.routes) as cluster:
            await refuse_if_restoring(cluster)
            _forget_other_topics(db, await cluster.prepare())
            handler.identify(await cluster.install())
            await cluster.submit([message for route in handler.routes for message in handler.opening(route)])
            worker = Worker(handler, cluster, db, data)
            for signum in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(signum, stop)
            with fenced(worker.check_membership):
                await worker.run(Watchdog(settings.session_seconds), companion)
            if not worker.error and signalled.is_set() and await _is_last(cluster):
                await handler.leave()
    return FAILED if worker.error else 0 if signalled.is_set() else RENEW
