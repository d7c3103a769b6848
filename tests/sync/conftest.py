"""Two repositories and a route between them.

They are simulated, on virtual time, unless BOTHWAYS_TEST_ALFRESCO_URL and BOTHWAYS_TEST_ALFRESCO_URL_2 name real ones.
The sync runs only inside `sync` and `run`, so what a test does in between happens while the two sides are apart.
"""

import asyncio
import os
import time
import uuid

import pytest

from bothways.agents.engine import Engine
from bothways.agents.events import Poll
from bothways.connectors.alfresco import Alfresco
from bothways.routes import End, Route, RouteRules
from bothways.simulator import Simulator
from bothways.tables import keys
from bothways.tables.codec import decode, encode
from bothways.tables.state import Message, Status
from tests.simulation import clock
from tests.simulation.host import Host
from tests.sync.repository import Repository

REAL = [os.environ.get(name) for name in ("BOTHWAYS_TEST_ALFRESCO_URL", "BOTHWAYS_TEST_ALFRESCO_URL_2")]
simulated_only = pytest.mark.skipif(all(REAL), reason="it breaks the servers, or counts their requests")


class World:
    """The route is named "r". `a` starts with the folder under test, and `b` without."""

    def __init__(self):
        self.real = all(REAL)
        self.runner = asyncio.Runner(loop_factory=None if self.real else clock.VirtualLoop)
        self._loop = self.runner.get_loop()
        self.top = f"/Shared/bothways-test-{uuid.uuid4().hex[:12] if self.real else 'sync'}"
        self.a, self.b = self.repository("a", REAL[0]), self.repository("b", REAL[1])
        self.rules, self.settings = {}, {}
        self.transports = {}  # by a repository's name, in place of the usual one
        # By name: the two ends, each (repository, path), and whether the first is written to.
        self.routes = {"r": ((self.a, self.top), (self.b, self.top), True)}
        self.connectors = []
        self.host = Host(self._launch)
        self._started = False

    def now(self):
        return clock.EPOCH + self._loop.time()

    def repository(self, name, url=None, seed=0):
        if not self.real:
            return Repository(name, "http://127.0.0.1", self.top, Simulator(self.now, seed=ord(name) + seed))
        login = [os.environ[f"BOTHWAYS_TEST_ALFRESCO_{part}"] for part in ("USER", "PASSWORD")]
        return Repository(name, url, self.top, None, *login)

    def connect(self, repository):
        secret = os.environ["BOTHWAYS_TEST_ALFRESCO_SECRET"] if self.real else "secret"
        settings = {"url": repository.url, "tracking_secret": secret} | repository.login | self.settings
        transport = self.transports.get(repository.name) or (repository.simulator and repository.simulator.transport())
        self.connectors.append(Alfresco(repository.name, Alfresco.Settings(**settings), self.now, transport))
        return self.connectors[-1]

    def _launch(self):
        routes = []
        for name, ((first, here), (second, there), both_ways) in self.routes.items():
            ends = End(self.connect(first), here, both_ways), End(self.connect(second), there)
            routes.append(Route(name, ends, RouteRules(**self.rules)))
        return Engine(routes, self.now)

    def do(self, work):
        """Run a coroutine, with the sync running meanwhile."""

        async def started():
            if not self._started:
                self._started = True
                self.host.start()
            return await work

        return self.runner.run(started())

    def run(self, seconds):
        self.do(asyncio.sleep(seconds))
        assert not self.host.errors, self.host.errors

    def pause(self, seconds):
        """Let time pass with the sync frozen."""
        if self.real:
            time.sleep(seconds)
        else:
            self._loop.select(seconds)

    def settle(self):
        if self.real:  # one poll of a busy server can outlast the calm
            for name in self.routes:
                self.send(keys.feed(name), Poll())
        self.do(self.host.settle(calm=2))

    def sync(self):
        """Run until quiet. The sides must then be equal, with nothing outstanding, and stay unwritten."""
        self.settle()
        assert self.outstanding() == {}
        assert self.a.snapshot() == self.b.snapshot()
        if not self.real:
            before = self.count("writes")
            self.run(5)
            assert self.count("writes") == before

    def stop(self):
        """As `kill -9`. The next `sync` or `run` starts a new process."""

        async def crash():
            self.host.crash()
            await asyncio.sleep(0)

        self.runner.run(crash())
        self._started = False

    def send(self, key, event):
        self.do(self.host.submit([Message(key.encode(), encode(event))]))

    def outstanding(self):
        flags = {key.decode(): row.flag for key, row in self.host.rows.items() if row.flag}
        return {key: flag for key, flag in flags.items() if flag.status not in (Status.IDLE, Status.CONFLICT)}

    def reasons(self, status):
        return sorted(row.flag.reason for row in self.host.rows.values() if row.flag and row.flag.status == status)

    def conflicts(self):
        return [decode(row.record) for key, row in self.host.rows.items() if b"/conflict/" in key]

    def count(self, what):
        """Of "requests", "writes" or "downloads": how many each simulated side has had from the sync."""
        return [side.simulator.stats[what] for side in (self.a, self.b)]

    def reset_counts(self):
        for side in (self.a, self.b):
            side.simulator.reset_stats()

    def close(self):
        self.stop()
        for connector in self.connectors:
            self.runner.run(connector.close())
        self.runner.close()
        for side in (self.a, self.b):
            for path in ("", "../") if self.real else ():
                if side.node(path):
                    side.send("DELETE", f"/nodes/{side.id(path)}", params={"permanent": True})
            side.close()


@pytest.fixture
def world(monkeypatch):
    if all(REAL):
        monkeypatch.setattr(clock, "EPOCH", time.time() - time.monotonic())
    world = World()
    world.a.folder()
    yield world
    world.close()


@pytest.fixture
def a(world):
    return world.a


@pytest.fixture
def b(world):
    return world.b


@pytest.fixture(params=["from a", "from b"])
def sides(request, world):
    """The two repositories, in step and empty, in either order."""
    world.settle()
    return (world.a, world.b) if request.param == "from a" else (world.b, world.a)
