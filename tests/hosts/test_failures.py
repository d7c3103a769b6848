"""Workers under load, while each kind of failure strikes in turn."""

import asyncio
import contextlib
import itertools
import re
import signal

import pytest

from bothways.agents.hosts.kafka.cluster import connect
from bothways.agents.hosts.kafka.watchdog import FAILED
from bothways.agents.hosts.settings import KafkaSettings
from bothways.simulator import serve
from tests.hosts.installs import Install, repositories
from tests.hosts.script import event
from tests.hosts.sites import open_site, until
from tests.kafka import Kafka, free_ports

KEYS = 100


class Link:
    """Carries one worker's connections to the brokers. While it is cut, it holds back what is sent, both ways."""

    def __init__(self):
        self.up = asyncio.Event()
        self.up.set()
        self._servers = []

    async def listen(self, port, broker_port):
        async def connect(reader, writer):
            with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", broker_port)
                await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

        self._servers.append(await asyncio.start_server(connect, "127.0.0.1", port))

    def close(self):
        for server in self._servers:
            server.close()

    async def _carry(self, reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                await self.up.wait()
                writer.write(data)


class Load:
    """Adds 0, 1, 2... to every key. A lost, repeated or rolled-back write shows in the records."""

    def __init__(self, site):
        self.site = site
        self.rounds = 0
        self.stopped = False

    async def run(self):
        while not self.stopped:
            await self.site.send(*(event(f"a/k{n}", "slow", self.rounds, 0.1) for n in range(KEYS)))
            self.rounds += 1
            await asyncio.sleep(0.3)

    async def moves(self):
        """Wait until every key has had an event that is sent from now on."""
        target = self.rounds + 1

        async def reached():
            records = await self.site.records()
            return len(records) == KEYS and min(map(len, records.values())) > target

        await until(reached)


@contextlib.asynccontextmanager
async def cluster_with_a_far_side(folder, nodes):
    """Its listener FAR is reached through the link."""
    proxies = free_ports(nodes)
    far = {"listeners": {"FAR": "PLAINTEXT"}, "advertised": {"FAR": proxies}}
    with Kafka(folder, nodes=nodes, **far) as kafka, contextlib.closing(Link()) as link:
        for port, broker_port in zip(proxies, kafka.ports["FAR"], strict=True):
            await link.listen(port, broker_port)
        yield kafka, link


async def test_no_row_is_rolled_back_by_a_worker_that_was_frozen_or_cut_off(tmp_path):
    async with (
        cluster_with_a_far_side(tmp_path / "kafka", 1) as (kafka, link),
        open_site(tmp_path, kafka.brokers, partitions=6) as site,
    ):
        load = Load(site)
        loading = asyncio.create_task(load.run())
        steady, frozen, cut_off = (
            site.start("one"),
            site.start("two"),
            site.start("far", brokers=kafka.addresses("FAR")),
        )
        for process in site.processes:
            await process.working()
        await load.moves()

        frozen.send_signal(signal.SIGSTOP)
        link.up.clear()
        await load.moves()
        frozen.send_signal(signal.SIGCONT)
        assert [await frozen.status(), await cut_off.status(), steady.poll()] == [FAILED, FAILED, None]
        link.up.set()  # what it sent while cut off arrives now, long after its successor's writes

        await load.moves()
        load.stopped = True
        await loading
        await site.drained()
        assert steady.poll() is None
        assert await site.records() == {f"a/k{n}": list(range(load.rounds)) for n in range(KEYS)}


async def supervise(processes, start):
    """A worker that is too long without Kafka, as in a slow failover, exits and is started again."""
    while True:
        if all(process.poll() is not None for process in processes):
            start()
        await asyncio.sleep(0.5)


class Tap:
    """One worker's own way to a simulator. It notes the writes, apart from renewing the lease and clearing up."""

    def __init__(self, simulator, writes):
        self.simulator, self.faults, self.writes = simulator, simulator.faults, writes

    def handle(self, request):
        node = (named := re.search(r"/nodes/([^/?]+)", request.target)) and self.simulator.view.node(named[1])
        its_own = node and (node.name.isdecimal() or node.name.endswith(".acp"))
        if request.method != "GET" and not its_own and not re.search("/solr/|/tickets", request.target):
            self.writes.append(f"{request.method} {request.target}")
        return self.simulator.handle(request)


class Users:
    """Each round makes a document on each side, and edits those of the round before."""

    def __init__(self, a, b):
        self.a, self.b = a, b
        self.files, self.rounds, self.stopped = {}, 0, False

    async def run(self):
        while not self.stopped:
            for side in (self.a, self.b):
                made, edited = (f"{side.name}{n % 4}/{n}.txt" for n in (self.rounds, self.rounds - 4))
                side.file(made, b"made")
                self.files[made] = b"made"
                if edited in self.files:
                    self.files[edited] = b"edited in round %d" % self.rounds
                    side.write(edited, self.files[edited])
            self.rounds += 1
            await asyncio.sleep(0.4)

    async def moves(self):
        """Wait until the documents of the next few rounds, which fall in every partition, have all crossed."""
        paths = [f"{name}{n % 4}/{n}.txt" for n in range(self.rounds, self.rounds + 8) for name in "ab"]
        await until(lambda: all(self.a.node(path) and self.b.node(path) for path in paths), 240, pause=0.5)


@pytest.mark.timeout(900)
async def test_the_engine_loses_and_doubles_nothing_when_workers_and_brokers_fail(tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        kafka, link = await stack.enter_async_context(cluster_with_a_far_side(tmp_path / "kafka", 3))
        a, b = await stack.enter_async_context(repositories(real=False))
        a.faults.latency_ms = b.faults.latency_ms = 40
        settings = {"brokers": kafka.brokers, "partitions": 4, "session_seconds": 6}
        install = stack.enter_context(contextlib.closing(Install(tmp_path, a, b, kafka=settings)))
        names = (f"worker{n}" for n in itertools.count())

        async def join(brokers=kafka.brokers):
            """A new worker, with an empty disk."""
            name, writes, systems = next(names), [], {}
            for side in (a, b):
                url = await stack.enter_async_context(serve(Tap(side.simulator, writes)))
                systems[side.name] = install.config["systems"][side.name] | {"url": url}
            file = install.configure(f"{name}.yaml", systems=systems, kafka=settings | {"brokers": brokers})
            worker = await install.worker("-c", file, data=name)
            worker.writes = writes
            return worker

        async def at_work(worker):
            worker.writes.clear()
            await until(lambda: worker.writes, pause=0.01)

        users = Users(a, b)
        steady, killed, frozen = await asyncio.gather(join(), join(), join())
        loading = asyncio.create_task(users.run())
        await at_work(killed)
        killed.crash()
        await users.moves()

        await at_work(frozen)
        frozen.send_signal(signal.SIGSTOP)
        await users.moves()
        frozen.writes.clear()
        frozen.send_signal(signal.SIGCONT)
        assert (await frozen.status(), frozen.writes) == (FAILED, [])

        cut_off = await join(kafka.addresses("FAR"))
        await at_work(cut_off)
        link.up.clear()
        await until(lambda: "stopping work" in cut_off.output)
        await asyncio.sleep(0.5)  # for requests that were on their way
        cut_off.writes.clear()
        await users.moves()
        assert (await cut_off.status(), cut_off.writes) == (FAILED, [])

        leaving = await join()
        await at_work(leaving)
        leaving.terminate()
        assert [await leaving.status(), steady.poll()] == [0, None]

        link.up.set()
        supervising = asyncio.create_task(supervise(install.processes, lambda: install.start("worker")))
        async with connect(KafkaSettings(**settings), ["r"]) as cluster:
            (layout,) = await cluster.admin.describe_topics(["bothways.r.rows"])
            assert {len(partition["replicas"]) for partition in layout["partitions"]} == {3}
            coordinator = await cluster.admin.find_coordinator("bothways")
        kafka.kill(coordinator)
        await users.moves()

        users.stopped = True
        await loading
        await install.in_step()
        supervising.cancel()
        assert a.files() == b.files() == users.files
        assert (await install.route())["conflicts"] == 0
