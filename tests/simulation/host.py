"""A host in memory that keeps the promises of `agents/seam.py`, and with `Mischief` hardly more.

host = Host(lambda: Engine(new_routes(), clock.now))
host.start()
await host.settle()
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from random import Random

from bothways.agents.hosts.limits import check_messages, checked_row
from bothways.agents.seam import WAKE, Row
from bothways.tables.state import Status, route_of
from tests.simulation.clock import Process, now

_UNSETTLED = (Status.BUSY, Status.OFFLINE)


@dataclass
class Mischief:
    """Change any field at any time."""

    dice: Random = field(default_factory=lambda: Random(0))
    # The longest that an event is held back, in seconds. Only those from one sender to one key keep their order.
    delay: float = 0
    duplicates: float = 0  # the share of events that come again
    crash_after: int | None = None  # steps: see `Host.step`
    downtime: float = 1  # seconds from such a crash to the restart


class Host:
    """Also a `State`. `launch` gives a new `Handler`, with new connectors, for each start."""

    def __init__(self, launch, mischief=None, trace=None):
        self.launch = launch
        self.mischief = mischief or Mischief()
        self.trace = trace  # called with (key, event, outcome) for each finished turn
        self.rows = {}
        self.errors = []  # what a real host would have parked
        self.crashes = 0
        self.handler = None
        self._process = None
        self._queues = {}  # by key, then by sender: (when it may be handled, event)
        self._serving = {}  # by key: its task
        self._timers = {}
        self._restart = None

    # Running

    def start(self):
        assert self._process is None
        self._process, self.handler = Process(), self.launch()
        for route in self.handler.routes:
            self._accept(None, self.handler.opening(route))
        for key in [*self._queues, *(key for key, row in self.rows.items() if row.flag)]:
            self._rouse(key)

    def crash(self, downtime=None):
        """As `kill -9`. With a downtime it starts again by itself."""
        if self._process:
            self._process.kill()
            self.crashes += 1
        for timer in filter(None, [*self._timers.values(), self._restart]):
            timer.cancel()
        self._process, self._serving, self._timers = None, {}, {}
        self._restart = None if downtime is None else asyncio.get_running_loop().call_later(downtime, self.start)

    def lose_state(self):
        assert self._process is None
        self.rows, self._queues = {}, {}

    def step(self):
        """A point at which to crash. The host has one around each durable write; a transport may add its own."""
        mischief = self.mischief
        if mischief.crash_after is not None:
            mischief.crash_after -= 1
            if mischief.crash_after < 0:
                mischief.crash_after = None
                self.crash(mischief.downtime)
                raise asyncio.CancelledError

    @property
    def busy(self):
        """Whether anything is left that needs neither a person nor a long timer."""
        flags = (row.flag for row in self.rows.values() if row.flag)
        return bool(not self._process or self._queues) or any(flag.status in _UNSETTLED for flag in flags)

    async def settle(self, calm=3, limit=900):
        """Wait until nothing has been busy for `calm` seconds, which should span a few polls."""
        start = since = now()
        while now() - since < calm:
            await asyncio.sleep(0.1)
            if self.errors:
                raise self.errors[0]
            since = now() if self.busy else since
            assert now() - start < limit, f"still busy: { {k: row.flag for k, row in self.rows.items() if row.flag} }"

    # State

    async def get(self, key):
        return self.rows.get(key, Row()).record

    async def records(self, prefix=b""):
        for key, row in sorted(self.rows.items()):
            if key.startswith(prefix) and row.record is not None:
                yield key, row.record

    async def flags(self, prefix=b""):
        for key, row in sorted(self.rows.items()):
            if key.startswith(prefix) and row.flag:
                yield key, row.flag

    async def backlog(self, route):
        return sum(len(queue) for key, by in self._queues.items() if route_of(key) == route for queue in by.values())

    async def submit(self, messages):
        self._accept(None, messages)

    # Delivery

    def _accept(self, sender, messages):
        check_messages(messages)
        mischief = self.mischief
        for key, event in messages:
            delay = mischief.delay and mischief.delay * mischief.dice.random() ** 4
            self._queues.setdefault(key, {}).setdefault(sender, deque()).append((now() + delay, event))
            self._rouse(key)

    def _rouse(self, key):
        if self._process and key not in self._serving:
            if timer := self._timers.pop(key, None):
                timer.cancel()
            self._serving[key] = self._process.spawn(self._serve(key, self._process))

    async def _serve(self, key, process):
        while True:
            queues, flag = self._queues.get(key, {}), self.rows.get(key, Row()).flag
            times = {sender: queue[0][0] for sender, queue in queues.items()}
            if flag and flag.due is not None:
                times[WAKE] = max(flag.due, now() + 0.25) if self.handler.resting(route_of(key)) else flag.due
            if not times or min(times.values()) > now() + 1e-6:
                break
            await self._deliver(key, min(times, key=times.get), _Turn(self, key, process))
            await asyncio.sleep(0)
        del self._serving[key]
        if times:
            self._timers[key] = asyncio.get_running_loop().call_later(min(times.values()) - now(), self._rouse, key)

    async def _deliver(self, key, sender, turn):
        event = WAKE if sender == WAKE else self._queues[key][sender][0][1]
        row = self.rows.get(key, Row())
        try:
            outcome = await self.handler.handle(key, event, row.record, turn)
        except Exception as error:
            turn.step()
            self.errors.append(error)
            if sender == WAKE:
                self.rows[key] = row._replace(flag=row.flag._replace(due=now() + 30))
        else:
            if self.trace:
                self.trace(key, event, outcome)
            await turn.emit(outcome.emit)
            if outcome.row is not None:
                await turn.save(outcome.row)
        if sender != WAKE:
            queues = self._queues[key]
            queues[sender].popleft()
            if not queues[sender]:
                del queues[sender]
            if not queues:
                del self._queues[key]
            if self.mischief.duplicates and self.mischief.dice.random() < self.mischief.duplicates:
                self._accept(sender, [(key, event)])


class _Turn:
    def __init__(self, host, key, process):
        self.host, self.key, self.process = host, key, process

    def step(self):
        if not self.process.alive:
            raise asyncio.CancelledError
        self.host.step()

    async def save(self, row):
        self.step()
        if row == Row():
            self.host.rows.pop(self.key, None)
        else:
            self.host.rows[self.key] = checked_row(row)
        self.step()

    async def emit(self, messages):
        for message in messages:  # one by one: on Kafka they go to different partitions
            self.step()
            self.host._accept(self.key, [message])
