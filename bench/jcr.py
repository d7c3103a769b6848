"""A real Jackrabbit into a real standalone Solr: python -m bench.jcr [--small]"""

import argparse
import asyncio
import random
import tempfile
import time
from pathlib import Path

import requests

from bothways.agents.engine import Engine
from bothways.agents.hosts.embedded import Embedded
from bothways.agents.quiet import until_quiet
from bothways.connectors.jcr import Jcr
from bothways.connectors.solr import Solr
from bothways.routes import End, Route
from tests.jcr.server import Author, jackrabbit, login
from tests.solr import SolrServer

PER_FOLDER, ROUNDS = 100, 3
WORDS = "harbour survey budget plan minutes contract invoice report lighthouse schedule permit drawing".split()  # noqa: SIM905


class Bench:
    def __init__(self, url, solr, folder, count):
        self.cms, self.solr, self.folder, self.paths = Author(url), solr, folder, []
        draw = random.Random(1)

        def page():
            texts = {"jcr:title": " ".join(draw.choices(WORDS, k=4)), "text": " ".join(draw.choices(WORDS, k=30))}
            return {"jcr:primaryType": "nt:unstructured"} | texts

        for section in range(count // PER_FOLDER):
            pages = {f"page{number}": page() for number in range(1, PER_FOLDER)}
            self.cms.add(f"section{section}", **pages)
            self.paths += [f"section{section}", *(f"section{section}/{name}" for name in pages)]

    async def collection(self, name):
        """A new one, which is ready before the clock starts."""
        solr = Solr("search", Solr.Settings(url=self.solr.url, collection=name, acl_collection=f"{name}_acls"))
        await solr.index.prepare({})
        return solr

    def check(self, name):
        assert self.solr.get(f"{name}/select", q="*:*", rows=0)["response"]["numFound"] == len(self.paths)

    async def ours(self, name):
        """Seconds until every node is searchable, and this process's CPU seconds."""
        source, solr = Jcr("cms", Jcr.Settings(url=self.cms.url, **login("admin"))), await self.collection(name)
        route = Route("r", (End(source, self.cms.top, False), End(solr, "/")), Solr.Rules())
        started, used = time.monotonic(), time.process_time()
        async with Embedded(self.folder / name, Engine([route])) as host:
            await until_quiet(host, "r")
            await solr.index.show()
            spent = time.monotonic() - started, time.process_time() - used
        await source.close()
        await solr.close()
        self.check(name)
        return spent

    async def one_by_one(self, name):
        """Seconds for one fetch and one add per node, over kept connections, and one commit."""
        await (await self.collection(name)).close()
        with requests.Session() as session:
            session.trust_env, update, started = False, f"{self.solr.url}/{name}/update", time.monotonic()
            for path in self.paths:
                address = f"{self.cms.url}/default/jcr:root{self.cms.at(path)}.0.json"
                node = session.get(address, auth=("admin", "admin")).json()
                fields = {"path": path, "title": node.get("jcr:title"), "properties": node.get("text")}
                session.post(update, json=[{"id": path, "serial": 1, **fields}]).raise_for_status()
            session.post(f"{update}?commit=true", json=[]).raise_for_status()
        spent = time.monotonic() - started
        self.check(name)
        return spent


async def measure(bench, small):
    await bench.ours("warm")
    runs = [
        (await bench.one_by_one(f"single{n}"), *await bench.ours(f"ours{n}")) for n in range(1 if small else ROUNDS)
    ]
    single, ours, cpu = sorted(runs, key=lambda run: run[0] / run[1])[len(runs) // 2]
    count = len(bench.paths)
    print(
        f"JCR to Solr: {single / ours:.1f} times as fast as one fetch and one add per node"
        f" ({ours:.1f} s against {single:.1f} s); goal 10."
        f" {count:,} nodes with their permissions, median of {len(runs)}; {1e6 * cpu / count:.0f} µs of our CPU a node"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="2,000 nodes in place of 10,000")
    small = parser.parse_args().small
    with (
        tempfile.TemporaryDirectory() as folder,
        jackrabbit(Path(folder, "jackrabbit"), quick=False) as server,
        SolrServer(Path(folder, "solr"), cloud=False, quick=False) as solr,
    ):
        asyncio.run(measure(Bench(server.url, solr, Path(folder), 2000 if small else 10_000), small))


if __name__ == "__main__":
    main()
