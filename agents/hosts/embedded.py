"""The default host: every route in one process, on one RocksDB, with no other service."""

import asyncio
import contextlib
import tempfile
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

from rocksdict import AccessType, Rdict

from bothways.agents.hosts.archive import Entry
from bothways.agents.hosts.ledger import Ledger
from bothways.agents.hosts.limits import check_messages
from bothways.agents.hosts.runner import Job, Runner
from bothways.agents.seam import Handler, Outcome, Row
from bothways.errors import ConfigError, Halted
from bothways.tables import local, rocks
from bothways.tables.state import Flag, Message, route_of
from bothways.tables.wire import unpack_flag, unpack_message

TICK_SECONDS = 0.02
SPOOL_SECONDS = 0.2
GRACE_SECONDS = 2.0
OPEN_ATTEMPTS = 5


class _Route:
    """Feeds one route's inbox and timers to its runner, and stores what comes back."""

    def __init__(self, host: "Embedded", name: str) -> None:
        self.runner: Runner[bytes] = Runner(name, host.handler, self, host.clock)
        self.asked: dict[bytes, asyncio.Future[None]] = {}
        self._host = host
        self._db = host.ledger.db
        self._inbox = host.ledger.inbox(name)
        # Wakes, each with the position that the inbox had reached when it came due.
        self._wakes: deque[Job[bytes]] = deque()

    async def feed(self) -> None:
        while True:
            self.runner.changed.clear()
            self._host.ledger.flush()
            if self._admit():
                await asyncio.sleep(0)
            else:
                tick = asyncio.get_running_loop().call_later(TICK_SECONDS, self.runner.changed.set)
                await self.runner.changed.wait()
                tick.cancel()

    def is_idle(self) -> bool:
        if self._inbox.queued or self.runner.unfinished or self._wakes:
            return False
        overdue = self._inbox.normal.timers.overdue(self._host.clock())
        return not overdue or self._host.handler.resting(self.runner.route)

    def _admit(self) -> bool:
        runner, urgent, normal = self.runner, self._inbox.urgent, self._inbox.normal
        jobs = [Job(key, event, entry) for entry, (key, event) in urgent.read()]
        jobs += runner.wakes(urgent.timers, b"")
        self._wakes += runner.wakes(normal.timers, normal.position(self._inbox.next_number))
        while self._wakes and runner.has_room and normal.has_passed(self._wakes[0].place):
            runner.admit(self._wakes.popleft())
        if runner.has_room:
            jobs += [Job(key, event, entry) for entry, (key, event) in normal.read()]
        for job in jobs:
            runner.admit(job)
        return bool(jobs)

    def record(self, job: Job[bytes]) -> bytes | None:
        return self._db.get(local.RECORD + job.key)

    def flag(self, job: Job[bytes]) -> Flag | None:
        return local.read_flag(self._db, job.key)

    def check(self, messages: Sequence[Message]) -> None:
        check_messages(messages)

    def repeats(self, job: Job[bytes]) -> bool:
        return False  # an event leaves the inbox in the write that stores its outcome

    async def write(self, job: Job[bytes], outcome: Outcome) -> None:
        try:
            self._commit(job, outcome, done=False)
            await self._host.ledger.sync()
        except Exception as error:
            self.fail(error)
            raise

    async def finish(self, job: Job[bytes], outcome: Outcome) -> None:
        if outcome.row is None and not outcome.emit and not job.timer:
            self._host.ledger.drop(self._inbox, job.place)
        else:
            self._commit(job, outcome, done=not job.timer)
        self._host.handled[self.runner.route] += 1
        if self.asked and not job.timer and (asker := self.asked.pop(job.place, None)):
            asker.set_result(None)

    def fail(self, error: Exception) -> None:
        self._host.fail(error)

    def _commit(self, job: Job[bytes], outcome: Outcome, done: bool) -> None:
        self._host.raise_if_failed()
        rows = () if outcome.row is None else ((job.key, outcome.row),)
        self._host.ledger.commit(rows, outcome.emit, (self._inbox, job.place) if done else None)
        self.runner.changed.set()


class Embedded(local.LocalReader):
    """Runs the handler's routes while it is open. It is also their `State`."""

    ledger: Ledger

    def __init__(self, folder: Path, handler: Handler, clock: Callable[[], float] = time.time) -> None:
        super().__init__(folder)
        self.handler = handler
        self.clock = clock
        self.handled: Counter[str] = Counter()
        self._routes: dict[str, _Route] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        self._failed: asyncio.Future[Halted] = asyncio.get_running_loop().create_future()
        self.ledger = Ledger(self.folder, self.handler.urgent, self.clock, self.handler.express)
        try:
            local.refuse_if_restoring(self.ledger.db, self.folder)
            self.handler.identify(local.install_of(self.folder))
            self._routes = {name: _Route(self, name) for name in self.handler.routes}
            await self._guard(self._take_spool)  # first, so that a pause ordered while stopped lets nothing through
            await self.submit([message for name in self._routes for message in self.handler.opening(name)])
        except BaseException:
            await self.ledger.close()
            raise
        loops = {"": self._watch_spool} | {name: route.feed for name, route in self._routes.items()}
        self._tasks = {name: asyncio.create_task(self._guard(loop)) for name, loop in loops.items()}
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks.values():
            task.cancel()
        grace = 0 if self._failed.done() else GRACE_SECONDS
        try:
            await asyncio.gather(*(route.runner.stop(grace) for route in self._routes.values()))
            await asyncio.wait(self._tasks.values())
            await self.handler.leave()
        finally:
            # After a failure RocksDB refuses to flush too, and the first error is the one to report.
            with contextlib.suppress(*([Exception] if self._failed.done() else [])):
                await self.ledger.close()

    async def start_route(self, name: str) -> None:
        """One that the handler has taken on since the host was opened."""
        self.raise_if_failed()
        route = self._routes[name] = _Route(self, name)
        self._tasks[name] = asyncio.create_task(self._guard(route.feed))
        await self.submit(self.handler.opening(name))

    async def stop_route(self, name: str) -> None:
        """Its records and queued events stay, for when it is started again."""
        self._tasks[name].cancel()
        await self._routes[name].runner.stop(GRACE_SECONDS)
        del self._routes[name], self._tasks[name]
        self.ledger.rewind(name)

    async def submit(self, messages: Sequence[Message]) -> None:
        check_messages(messages)
        self._queue(messages)
        await self._sync()

    async def ask(self, key: bytes, event: bytes) -> None:
        """Submit one event, and return when it has been handled."""
        messages = [Message(key, event)]
        check_messages(messages)
        if (route := self._routes.get(route_of(key))) is None:
            raise ConfigError(f"the route {route_of(key)!r} is not running")
        (entry,) = self._queue(messages)
        answer = route.asked[entry] = asyncio.get_running_loop().create_future()
        either: list[asyncio.Future[Any]] = [answer, self._failed]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        self.raise_if_failed()

    async def idle(self, route: str | None = None) -> None:
        """Return when nothing is queued, running or overdue, apart from urgent keys' wakes and resting timers."""
        routes = [self._routes[route]] if route else self._routes.values()
        while True:
            self.raise_if_failed()
            if all(each.is_idle() and not self._spool.count(each.runner.route) for each in routes):
                return
            await asyncio.sleep(TICK_SECONDS / 4)

    async def failure(self) -> NoReturn:
        """Wait for a fatal error, and raise it."""
        raise await asyncio.shield(self._failed)

    def fail(self, error: Exception) -> None:
        if not self._failed.done():
            halt = Halted(f"cannot update the state in {self.folder}: {error}. Mend that and start again")
            halt.__cause__ = error
            self._failed.set_result(halt)
            for task in self._tasks.values():
                task.cancel()

    def raise_if_failed(self) -> None:
        if self._failed.done():
            raise self._failed.result()

    def _current(self) -> Rdict:
        return self.ledger.db

    def _queue(self, messages: Sequence[Message]) -> list[bytes]:
        self.raise_if_failed()
        try:
            entries = self.ledger.commit(emit=messages)
        except Exception as error:
            self.fail(error)
            raise self._failed.result() from error
        for route in self._routes.values():
            route.runner.changed.set()
        return entries

    async def _sync(self) -> None:
        await self._guard(self.ledger.sync)
        self.raise_if_failed()

    async def _guard(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:
            self.fail(error)

    async def _watch_spool(self) -> None:
        while True:
            await self._take_spool()
            await asyncio.sleep(SPOOL_SECONDS)

    async def _take_spool(self) -> None:
        for path, messages in self._spool.files():
            await self.submit(messages)
            path.unlink()


class EmbeddedState(local.LocalReader):
    """The state as another process sees it. It takes no lock, so a host may start or stop meanwhile."""

    def __init__(self, folder: Path, scratch: str) -> None:
        super().__init__(folder)
        self._scratch = scratch
        self._db: Rdict | None = None

    async def submit(self, messages: Sequence[Message]) -> None:
        check_messages(messages)
        self._spool.add(messages)

    async def export(self) -> AsyncIterator[Entry]:
        """Every row and queued event, as of one instant."""
        # The spool first: an event that moves in between is listed twice rather than missed.
        spooled = [message for _, messages in self._spool.files() for message in messages]
        if (db := self._current()) is not None:
            local.refuse_if_restoring(db, self.folder)
            for name, record in rocks.scan(db, local.RECORD):
                key = name.removeprefix(local.RECORD)
                yield key, Row(record, local.read_flag(db, key))
            for name, flag in rocks.scan(db, local.FLAG):
                key = name.removeprefix(local.FLAG)
                if db.get(local.RECORD + key) is None:
                    yield key, Row(None, unpack_flag(flag))
            for _, queued in rocks.scan(db, local.QUEUE):
                yield unpack_message(queued)
        elif not spooled:
            raise ConfigError(f"there is no state in {self.folder}")
        for message in spooled:
            yield message

    def close(self) -> None:
        self._db = None  # rocksdict's close() would try to flush, which only the owner may

    def _current(self) -> Rdict | None:
        path = self.folder / local.DATABASE
        if self._db is None and not (path / "CURRENT").exists():
            return None
        # The owner may delete a file between our listing it and opening it.
        for _ in range(OPEN_ATTEMPTS):
            try:
                if self._db is None:
                    self._db = Rdict(str(path), rocks.options(), access_type=AccessType.secondary(self._scratch))
                self._db.try_catch_up_with_primary()
            except Exception as error:
                self._db, problem = None, error
            else:
                local.check_layout(self._db, self.folder)
                return self._db
        raise ConfigError(f"cannot read the state in {self.folder}: {problem}") from problem


@contextlib.asynccontextmanager
async def open_embedded_state(folder: Path) -> AsyncIterator[EmbeddedState]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(EmbeddedState(folder, scratch)) as state:
        yield state
