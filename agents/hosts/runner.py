"""Runs one route's events on either host: in order within a key, many keys at once, each failure parked.

A key with work has one task, which takes its events in turn. Events that wait behind their key cost memory but no
slot, so a busy or stuck key leaves the others running.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from bothways.agents.hosts.limits import checked_row
from bothways.agents.hosts.parking import handle_parked, is_parked_event, park
from bothways.agents.hosts.timers import Timers
from bothways.agents.seam import WAKE, Handler, Outcome, Row
from bothways.tables.state import Flag, Message

MAX_ACTIVE_KEYS = 2_000  # enough to keep a core busy while half of them wait for a far system
MAX_HELD_BYTES = 64 << 20
JOB_BYTES = 256  # what holding an event costs beyond its own bytes
MAX_WAKES = 2_000
# A wake that raised is tried again, or one fault would end a key's polling for good.
REWAKE_SECONDS = 30.0
CLEAN_UP_SECONDS = 3.0

log = logging.getLogger(__name__)
Place = TypeVar("Place")


@dataclass(slots=True)
class Job(Generic[Place]):
    key: bytes
    event: bytes
    place: Place  # the host's note of where the event is queued
    timer: tuple[Timers, bytes] | None = None  # set for a wake, which is queued nowhere


class Store(Protocol[Place]):
    def record(self, job: Job[Place]) -> bytes | None: ...

    def flag(self, job: Job[Place]) -> Flag | None: ...

    def check(self, messages: Sequence[Message]) -> None:
        """Raises Rejected unless the host can carry these events."""

    def repeats(self, job: Job[Place]) -> bool:
        """True if the key's row shows that this very event has been handled."""

    async def write(self, job: Job[Place], outcome: Outcome) -> None:
        """Returns once the outcome is durable."""

    async def finish(self, job: Job[Place], outcome: Outcome) -> None:
        """Returns once the key's next event may run. The job counts as done only when the outcome is durable."""

    def fail(self, error: Exception) -> None:
        """Stop the host: nothing more can be stored."""


@dataclass(slots=True)
class _Turn(Generic[Place]):
    store: Store[Place]
    job: Job[Place]

    async def save(self, row: Row) -> None:
        await self.store.write(self.job, Outcome(checked_row(row)))

    async def emit(self, messages: Sequence[Message]) -> None:
        self.store.check(messages)
        await self.store.write(self.job, Outcome(None, messages))


class Runner(Generic[Place]):
    def __init__(self, route: str, handler: Handler, store: Store[Place], clock: Callable[[], float]) -> None:
        self.route = route
        self.unfinished = 0  # jobs admitted, apart from urgent keys' wakes
        self.changed = asyncio.Event()  # set whenever there may be room for more
        self._handler = handler
        self._store = store
        self._clock = clock
        self._queues: dict[bytes, deque[Job[Place]]] = {}
        self._tasks: dict[bytes, asyncio.Task[None]] = {}
        self._waking: set[bytes] = set()
        self._held_bytes = 0
        self._stopping = False

    @property
    def has_room(self) -> bool:
        return len(self._queues) < MAX_ACTIVE_KEYS and self._held_bytes < MAX_HELD_BYTES

    def admit(self, job: Job[Place]) -> None:
        if self._stopping:
            return
        self._account(job, 1)
        if (queue := self._queues.get(job.key)) is not None:
            queue.append(job)
            return
        queue = self._queues[job.key] = deque((job,))
        self._tasks[job.key] = asyncio.create_task(self._serve(job.key, queue))

    def wakes(self, timers: Timers, place: Place, most: int = MAX_WAKES) -> list[Job[Place]]:
        """A job for each key that has come due and has no wake outstanding. The host admits them when it sees fit."""
        now = self._clock()
        if not timers.overdue(now) or self._handler.resting(self.route):
            return []
        jobs = []
        for entry, key in timers.take(now, most):
            job = Job(key, WAKE, place, (timers, entry))
            if key in self._waking or not self._is_due(job, now):
                timers.remove(entry)
            else:
                self._waking.add(key)
                jobs.append(job)
        return jobs

    async def stop(self, grace: float) -> None:
        """Start nothing more, let running handlers finish for `grace` seconds, and cancel the rest."""
        self._stopping = True
        if self._tasks and grace:
            await asyncio.wait(self._tasks.values(), timeout=grace)
        self.cancel()
        # A handler's clean-up, such as lifting a lock, may itself wait for a silent server.
        while late := [task for task in self._tasks.values() if not task.done()]:
            for task in (await asyncio.wait(late, timeout=CLEAN_UP_SECONDS))[1]:
                task.cancel()

    def cancel(self) -> None:
        self._stopping = True
        for task in self._tasks.values():
            if not task.cancelling():  # a second cancel would cut short a handler's clean-up
                task.cancel()

    def _account(self, job: Job[Place], sign: int) -> None:
        self._held_bytes += sign * (len(job.key) + len(job.event) + JOB_BYTES)
        if not (job.timer and self._handler.urgent(job.key)):
            self.unfinished += sign

    def _is_due(self, job: Job[Place], now: float) -> bool:
        flag = self._store.flag(job)
        return flag is not None and flag.due is not None and flag.due <= now

    async def _serve(self, key: bytes, queue: deque[Job[Place]]) -> None:
        try:
            while queue and not self._stopping:
                job = queue.popleft()
                if job.timer:
                    await self._wake(job, *job.timer)
                else:
                    outcome = Outcome() if self._store.repeats(job) else await self._handle(job)
                    await self._store.finish(job, outcome)
                self._account(job, -1)
                self.changed.set()
                if queue:
                    await asyncio.sleep(0)  # a handler need not suspend, and the other keys must get their turn
        except Exception as error:
            self._store.fail(error)
        finally:
            del self._queues[key], self._tasks[key]

    async def _wake(self, job: Job[Place], timers: Timers, entry: bytes) -> None:
        self._waking.discard(job.key)
        # An event that ran meanwhile may have put the flag off. Our clock may have stepped back: that must not.
        if self._is_due(job, max(self._clock(), timers.time_of(entry))):
            await self._store.finish(job, await self._handle(job))
        timers.remove(entry)

    async def _handle(self, job: Job[Place]) -> Outcome:
        record = self._store.record(job)
        try:
            if is_parked_event(job.key):
                return handle_parked(job.event, record, self._store.check)
            outcome = await self._handler.handle(job.key, job.event, record, _Turn(self._store, job))
            if outcome.emit:
                self._store.check(outcome.emit)
            return outcome if outcome.row is None else Outcome(checked_row(outcome.row), outcome.emit)
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise asyncio.CancelledError from error
            return self._park(job, error)

    def _park(self, job: Job[Place], error: BaseException) -> Outcome:
        log.error("parked an event for %s", job.key.decode(errors="replace"), exc_info=error)
        row = None
        if job.timer and (flag := self._store.flag(job)) and flag.due is not None:
            row = Row(self._store.record(job), flag._replace(due=self._clock() + REWAKE_SECONDS))
        return Outcome(row, [park(self.route, Message(job.key, job.event), error)])
