"""How fast the console's pages answer over large tables, and what an open console costs a sync.

python -m bench.console [--small]
"""

import argparse
import asyncio
import contextlib
import os
import socket
import statistics
import threading
import time
import uuid

import httpx

from bench.rig import cpu_seconds, new_rig, report
from bothways.agents.hosts.ledger import Ledger
from bothways.agents.seam import Row
from bothways.fingerprints import pack_value
from bothways.tables import keys
from bothways.tables.codec import encode
from bothways.tables.records import Conflict, Link, Side
from bothways.tables.state import Flag, Status

TOKEN = "bench"
ROUNDS = 9


async def fill(state, links, conflicts):
    """Records of the usual size, written straight to the tables. Gives the id of one of them."""
    ledger = Ledger(state, lambda key: False, time.time)
    base = {name: os.urandom(8) for name in ("name", "parent", "type", "mime", "owner", "property/cm:title")}
    ids = str(uuid.uuid4()), str(uuid.uuid4())
    link = encode(Link(0, tuple(Side(id, base=base, sha=os.urandom(32)) for id in ids), path="Folder/Document.pdf"))
    for _ in range(links // 1000):
        batch = [str(uuid.uuid4()) for _ in range(1000)]
        ledger.commit([(keys.node("r", 0, id).encode(), Row(link)) for id in batch])
    values = pack_value("One title"), pack_value("Another title")
    record = Conflict("", "Folder/Document.pdf", "property/cm:title", 1, ids, values, ("one", "two"), (1, 2), 3)
    row = Row(encode(record), Flag(Status.CONFLICT, f"{record.path}: {record.field}"))
    ledger.commit([(keys.conflict("r", os.urandom(8).hex()).encode(), row) for _ in range(conflicts)])
    await ledger.close()
    return batch[0]


@contextlib.contextmanager
def served(rig):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (rig.folder / "bothways.yaml").open("a") as config:
        config.write(f"console: {{port: {port}, token: {TOKEN}}}\n")
    options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "trust_env": False, "timeout": 60}
    with rig.running() as process, httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as http:
        while process.poll() is None:
            with contextlib.suppress(httpx.ConnectError):
                if http.get("/ready").is_success:
                    break
            time.sleep(0.2)
        yield process, http
    rig.configure()


@contextlib.contextmanager
def watched(http):
    """As an open overview does."""
    done = threading.Event()

    def poll():
        while not done.wait(1):
            http.get("/api/overview").raise_for_status()

    (thread := threading.Thread(target=poll)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def share_of_a_core(process, seconds):
    time.sleep(seconds / 4)
    before = cpu_seconds(process)
    time.sleep(seconds)
    return (cpu_seconds(process) - before) / seconds


def time_page(process, http, path):
    before, seconds = cpu_seconds(process), []
    for _ in range(ROUNDS):
        seconds.append(http.get(path).raise_for_status().elapsed.total_seconds())
    cpu = (cpu_seconds(process) - before) / ROUNDS
    median, slowest = statistics.median(seconds), max(seconds)
    return f"median {median * 1000:.0f} ms, slowest {slowest * 1000:.0f} ms, {cpu * 1000:.0f} ms CPU"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.console", description=__doc__)
    parser.add_argument("--small", action="store_true", help="20,000 links, and short waits")
    links, conflicts, seconds = (20_000, 10_000, 12) if parser.parse_args().small else (1_000_000, 10_000, 40)
    sizes = f"{links:,} links and {conflicts:,} conflicts, embedded host"
    with new_rig() as rig:
        rig.sync()
        id = asyncio.run(fill(rig.folder / "state", links, conflicts))
        with served(rig) as (process, http):
            assert http.get("/api/overview").json()["routes"][0]["conflicts"] == conflicts
            assert http.get(f"/api/node?q={id}").json()
            pages = {
                "overview": "/api/overview",
                "conflicts, first page": "/api/conflicts",
                "conflicts, a late page": "/api/conflicts?after=r/conflict/f0",
                "parked": "/api/parked",
                "a node": f"/api/node?q={id}",
                "links, a late page": "/api/tables?after=r/0/f0",
                "a table with few records among many": "/api/tables?table=other",
                "metrics": "/metrics",
            }
            for name, path in pages.items():
                report(f"{name}: {time_page(process, http, path)}", "300 ms", f"{ROUNDS} requests; {sizes}")
            with watched(http):
                with_console = share_of_a_core(process, seconds)
        with rig.running() as process:
            time.sleep(seconds / 4)
            without = share_of_a_core(process, seconds)
    report(
        f"an open console takes {with_console - without:.1%} of the core that the sync runs on",
        "under 5%",
        f"CPU of a quiet `run` over {seconds} s: {with_console:.1%} with it open, {without:.1%} with none; {sizes}",
    )


if __name__ == "__main__":
    main()
