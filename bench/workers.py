"""The hosts' figures: scaling, handover, restart, inspection, replay, memory and echoes.

    python -m bench.workers [--small] [--only scaling|tables]

It runs the real commands on a real Kafka (one broker, see tests/kafka.py), between two simulators in this process.
"""

import argparse
import asyncio
import contextlib
import itertools
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from bench.rig import cpu_seconds, peak_mib, report
from bothways.agents.engine import Engine
from bothways.agents.events import Look
from bothways.agents.hosts.embedded import Embedded, open_embedded_state
from bothways.agents.hosts.kafka import open_kafka_state
from bothways.agents.hosts.kafka.topics import partition_of
from bothways.agents.hosts.ledger import Ledger
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.seam import Row
from bothways.settings import load
from bothways.tables import keys
from bothways.tables.codec import decode, encode
from bothways.tables.records import Forward, Link
from bothways.tables.state import Message
from tests.hosts.installs import Install, repositories
from tests.hosts.sites import until
from tests.kafka import Kafka

LATENCY_MS, CONNECTIONS = 150, 4
PATIENCE = 3600
BATCH = 5000


class Sizes(NamedTuple):
    scaling: int  # documents
    synced: int  # documents that are really synced
    links: int  # with copies of their links under other ids
    echoes: int


FULL, SMALL = Sizes(2400, 100_000, 1_000_000, 200_000), Sizes(320, 1000, 20_000, 30_000)


async def seconds(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def stop(*processes):
    for process in processes:
        process.terminate()
    for process in processes:
        await process.status()


@contextlib.asynccontextmanager
async def new_install(folder, kafka):
    settings = {"brokers": kafka.brokers, "name": f"bench{uuid.uuid4().hex[:8]}"}
    async with repositories(real=False) as sides:
        install = Install(folder / settings["name"], *sides, kafka=settings)
        try:
            yield install
        finally:
            for process in install.processes:
                process.crash()


def fill(side, folder, count):
    for number in range(count):
        side.file(f"{folder}/{number // 200}/{number}.txt", b"document %d" % number)


async def scaling(folder, kafka, count):
    rates = {}
    for workers in (1, 4):
        async with new_install(folder, kafka) as install:
            a, b = install.a, install.b
            for system in install.config["systems"].values():
                system["connections"] = CONNECTIONS
            install.configure()
            fill(a, "../load", count)
            started = await asyncio.gather(*(install.worker() for _ in range(workers)))
            share = f"working on {KafkaSettings.model_fields['partitions'].default // workers} partitions"
            await until(lambda started=started, share=share: all(share in each.output for each in started))
            await install.in_step()
            a.faults.latency_ms = b.faults.latency_ms = LATENCY_MS
            a.move("../load", "load")
            await until(lambda a=a: a.simulator.stats["downloads"], PATIENCE, 0.02)
            top = b.simulator.view.at(b.top)
            arrived = until(lambda top=top: sum(bool(node.content) for node in top.walk()) == count, PATIENCE)
            rates[workers] = count / await seconds(arrived)
    report(
        f"4 workers: {rates[4] / rates[1]:.2f} times the rate of 1",
        "3.5",
        f"{rates[4]:.0f} and {rates[1]:.0f} documents a second; {count:,} new documents, from the first download to "
        f"the last copy; both systems {LATENCY_MS} ms away; {CONNECTIONS} connections per worker",
    )


async def replay(install, count):
    for side in (install.a, install.b):
        side.simulator.reset_stats()
    took = await seconds(install.cli("replay", "--host", "embedded"))
    requests, writes = (sum(s.simulator.stats[name] for s in (install.a, install.b)) for name in ("requests", "writes"))
    report(
        f"replay: {writes} writes, {requests / count:.3f} requests a node",
        "no write, and no request per node",
        f"{count:,} unchanged documents in folders of 200; {requests:,} requests, listings and polls; {took:.1f} s",
    )


async def links_in(state):
    async with open_embedded_state(state) as tables:
        records = [(key, decode(record)) async for key, record in tables.records(b"r/0/")]
    return [(key, link) for key, link in records if isinstance(link, Link) and not link.folder]


def echo(key, link):
    """What the tracker sends when the feed reports our own write."""
    copy = link.sides[1]
    return Message(key, encode(Look(1, copy.id, copy.handle, copy.watch, copy.sight, life=link.life)))


async def multiply(state, links, count):
    """Add links like the real ones, each with its Forward. Returns an echo for some of them."""
    ledger, echoes = Ledger(state, lambda key: False, time.time), []
    models = itertools.cycle([decode(encode(link)) for _, link in links[:BATCH]])
    for start in range(0, count, BATCH):
        rows = []
        for link in itertools.islice(models, min(BATCH, count - start)):
            for side in link.sides:
                side.id = str(uuid.uuid4())
            origin, copy = (keys.node("r", number, side.id) for number, side in enumerate(link.sides))
            rows += [(origin.encode(), Row(encode(link))), (copy.encode(), Row(encode(Forward(origin, side.id))))]
            if len(rows) % 10 == 0:
                echoes.append(echo(origin.encode(), link))
        ledger.commit(rows)
    await ledger.close()
    return echoes


async def embedded_echoes(install, echoes):
    async with contextlib.aclosing(load(install.folder / "bothways.yaml")) as config:  # noqa: SIM117
        async with Embedded(config.state, Engine(config.routes)) as host:
            await asyncio.sleep(1)
            await host.idle()
            host.ledger.commit(emit=echoes)
            cpu = time.process_time()
            took, cpu = await seconds(host.idle()), time.process_time() - cpu
    report(
        f"embedded: {len(echoes) / took:,.0f} echoes a second",
        "30,000",
        f"{len(echoes):,} queued, through the whole agent; {cpu / len(echoes) * 1e6:.0f} µs of CPU each",
    )


async def restart(install, links, echoes):
    process = install.start("run")
    async with open_embedded_state(install.folder / "state") as state:
        await submit(state, echoes)
        await drained(state)
    peak = peak_mib(process)
    report(f"embedded: {peak} MiB at most", "500", f"{links:,} links, after {len(echoes):,} echoes")
    process.crash()
    install.a.file("after the restart.txt")
    process = install.start("run")
    took = await seconds(until(lambda: install.b.node("after the restart.txt"), pause=0.02))
    report(f"embedded restart: {took:.2f} s", "3", f"{links:,} links; after kill -9, until a new document has crossed")
    await inspect(install, "embedded", links)
    await stop(process)


async def inspect(install, host, links):
    command = "tables", "get", install.b.id("docs/0/0.txt"), "--host", host
    first, second = [await seconds(install.cli(*command)) for _ in range(2)]
    method = f"{links:,} links; the whole command, by the copy's id, while running; {first:.2f} s the first time"
    report(f"tables get, {host}: {second:.2f} s", "1", method)


async def submit(state, messages):
    for start in range(0, len(messages), BATCH):
        await state.submit(messages[start : start + BATCH])


async def drained(state):
    async def empty():
        return not await state.backlog("r")

    await until(empty, PATIENCE)


async def to_kafka(install):
    """A copy of the embedded state, in topics of its own."""
    install.config["kafka"]["name"] += "x"
    install.configure()
    await install.cli("backup", "backup", "--host", "embedded")
    await install.cli("restore", "backup", "--host", "kafka")
    return open_kafka_state(KafkaSettings(**install.config["kafka"]), ["r"])


async def handover(install, links, echoes):
    async with await to_kafka(install) as state:
        count = state.cluster.settings.partitions
        probes = list({partition_of(message.key, count): message for message in echoes}.values())
        workers = [install.start("worker", "--data", name) for name in ("one", "two")]
        await until(lambda: all(f"working on {count // 2} " in each.output for each in workers), PATIENCE)
        await idle(workers)  # the standbys have caught up
        workers[0].crash()
        await state.submit(probes)
        took = await seconds(drained(state))
        await stop(workers[1])
    method = (
        f"{links:,} links, two workers with standbys; from kill -9 until each of {len(probes)} partitions has moved"
    )
    report(f"handover: {took:.1f} s", "20", method)


async def idle(processes):
    used = float("-inf")
    while (now := sum(map(cpu_seconds, processes))) - used > 0.5 * len(processes):
        used = now
        await asyncio.sleep(2)


async def worker_echoes(install, links, echoes):
    async with await to_kafka(install) as state:
        await submit(state, echoes)
        worker = install.start("worker", "--data", "alone")
        recovery = await seconds(until(lambda: "working on" in worker.output, PATIENCE, 0.02))
        cpu = cpu_seconds(worker)
        took, cpu = await seconds(drained(state)), cpu_seconds(worker) - cpu
    method = f"{len(echoes):,} queued, through the whole agent; {cpu / len(echoes) * 1e6:.0f} µs of CPU each"
    report(f"one worker: {len(echoes) / took:,.0f} echoes a second", "5,000", method)
    report(f"one worker: {peak_mib(worker)} MiB at most", "500", f"{links:,} links, after recovery and those echoes")
    report(f"recovery: {links / recovery:,.0f} links a second", "none", f"from an empty disk, {recovery:.1f} s in all")
    await inspect(install, "kafka", links)
    await stop(worker)


async def tables(folder, kafka, sizes):
    async with new_install(folder, kafka) as install:
        state = install.folder / "state"
        fill(install.a, "docs", sizes.synced)
        await install.cli("sync")
        await replay(install, sizes.synced)
        links = await links_in(state)
        echoes = [echo(*each) for each in links]
        await handover(install, sizes.synced, echoes)

        echoes += await multiply(state, links, sizes.links - sizes.synced)
        echoes = list(itertools.islice(itertools.cycle(echoes), sizes.echoes))
        size = sum(len(key) + len(encode(link)) for key, link in links) / len(links)
        disk = sum(file.stat().st_size for file in state.rglob("*") if file.is_file()) / sizes.links
        report(f"state: {disk:,.0f} bytes a link on disk", "none", f"a link's record and key are {size:,.0f} bytes")
        await embedded_echoes(install, echoes)
        await restart(install, sizes.links, echoes)
        await worker_echoes(install, sizes.links, echoes)


async def main(sizes, only):
    with tempfile.TemporaryDirectory() as scratch, Kafka(Path(scratch, "kafka")) as kafka:
        if only != "tables":
            await scaling(Path(scratch), kafka, sizes.scaling)
        if only != "scaling":
            await tables(Path(scratch), kafka, sizes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--small", action="store_true", help="to try the benchmark itself")
    parser.add_argument("--only", choices=["scaling", "tables"])
    options = parser.parse_args()
    asyncio.run(main(SMALL if options.small else FULL, options.only))
