"""Three brokers and three workers under load, while each kind of failure strikes in turn."""

import asyncio
import contextlib
import itertools
import signal

import pytest

from bothways.agents.hosts.kafka.watchdog import FAILED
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


@pytest.mark.timeout(600)
async def test_nothing_is_lost_or_rolled_back_when_workers_and_brokers_fail(tmp_path):
    proxies = free_ports(3)
    far = {"listeners": {"FAR": "PLAINTEXT"}, "advertised": {"FAR": proxies}}
    with Kafka(tmp_path / "kafka", nodes=3, **far) as kafka, contextlib.closing(Link()) as link:
        for port, broker_port in zip(proxies, kafka.ports["FAR"], strict=True):
            await link.listen(port, broker_port)
        async with open_site(tmp_path, kafka.brokers, partitions=6) as site:
            (layout,) = await site.state.cluster.admin.describe_topics([f"{site.settings.name}.a.rows"])
            assert {len(partition["replicas"]) for partition in layout["partitions"]} == {3}
            load = Load(site)
            loading = asyncio.create_task(load.run())
            names = (f"worker{n}" for n in itertools.count())

            async def join(**settings):
                process = site.start(next(names), **settings)
                await process.working()
                await load.moves()
                return process

            steady, killed, frozen = await join(), await join(), await join()
            killed.crash()
            await load.moves()

            frozen.send_signal(signal.SIGSTOP)
            await load.moves()
            frozen.send_signal(signal.SIGCONT)
            assert await frozen.status() == FAILED

            cut_off = await join(brokers=kafka.addresses("FAR"))
            link.up.clear()
            await load.moves()
            assert "stopping work" in cut_off.output
            assert await cut_off.status() == FAILED
            assert steady.poll() is None
            link.up.set()  # what it sent while cut off arrives now, long after its successor's writes

            async def supervise():
                while True:
                    if all(process.poll() is not None for process in site.processes):
                        site.start("worker0")
                    await asyncio.sleep(0.5)

            supervising = asyncio.create_task(supervise())
            await load.moves()
            kafka.kill(await site.state.cluster.admin.find_coordinator(site.settings.name))
            await load.moves()

            load.stopped = True
            await loading
            await site.drained()
            supervising.cancel()
            assert await site.records() == {f"a/k{n}": list(range(load.rounds)) for n in range(KEYS)}
