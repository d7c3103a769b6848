"""Indexing into a real standalone Solr: python -m bench.solr [--small] [--documents N]

The source is the simulator, in this process, with the nodes' rows prepared beforehand so that it is not what is timed.
"""

import argparse
import asyncio
import gc
import json
import random
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import requests

from bothways.agents.engine import Engine
from bothways.agents.hosts.embedded import Embedded
from bothways.agents.quiet import until_quiet
from bothways.cli.process import COLLECT_AFTER
from bothways.connectors.alfresco import Alfresco
from bothways.connectors.base import Person
from bothways.connectors.solr import Solr, tokens
from bothways.nodes import Readers
from bothways.routes import End, Route
from bothways.search import Query, Searcher, security_filter
from bothways.simulator import Simulator
from tests.solr import SolrServer
from tests.sync.repository import Repository

PER_FOLDER, GROUPS, LISTS, ROUNDS = 500, 1000, 2000, 3
WORDS = "harbour survey budget plan minutes contract invoice report lighthouse schedule permit drawing".split()  # noqa: SIM905


class Prepared(httpx.AsyncBaseTransport):
    """Answers `metadata` from the rows that the simulator gave the first time, until `forget` is told of an edit."""

    def __init__(self, simulator):
        self.inner, self.rows, self.handles, self.asked = simulator.transport(), {}, {}, 0

    def forget(self, id):
        for rows in self.rows.values():
            rows.pop(self.handles[id], None)

    async def handle_async_request(self, request):
        if not request.url.path.endswith("/metadata"):
            return await self.inner.handle_async_request(request)
        flags = json.loads(request.content)
        ids, rows = flags.pop("nodeIds"), self.rows.setdefault(json.dumps(flags | {"nodeIds": 0}), {})
        self.asked += len(ids)
        if new := [id for id in ids if id not in rows]:
            asking = httpx.Request("POST", request.url, json=flags | {"nodeIds": new})
            asking.headers["X-Alfresco-Search-Secret"] = "secret"
            answer = json.loads(await (await self.inner.handle_async_request(asking)).aread())
            rows |= {row["id"]: json.dumps(row).encode() for row in answer["nodes"]}
            self.handles |= {row["nodeRef"].rpartition("/")[2]: row["id"] for row in answer["nodes"]}
        return httpx.Response(200, content=b'{"nodes":[%b]}' % b",".join(rows[id] for id in ids if id in rows))


class Bench:
    def __init__(self, server, folder, count):
        self.server, self.folder, self.count, self.draw = server, folder, count, random.Random(1)
        self.simulator = Simulator()
        self.source = Prepared(self.simulator)
        self.a = Repository("a", "http://127.0.0.1", "/Shared/Bench", self.simulator)
        self.ids, self.documents = [], {}

    def fill(self):
        self.a.folder()
        self.a.as_user("ann")
        self.a.permit("", "ann Consumer", inherit=False)
        for start in range(0, self.count, PER_FOLDER):
            nodes = [
                {"name": f"Document {number}.pdf", "nodeType": "cm:content", "properties": self.properties()}
                for number in range(start, start + PER_FOLDER)
            ]
            made = self.a.call("POST", f"/nodes/{self.a.folder(f'Folder {start}')}/children", json=nodes)
            self.ids += [node["id"] for node in made]

    def properties(self):
        sizes = {"cm:title": 4, "cm:description": 16, "cm:author": 2}
        return {name: " ".join(self.draw.choices(WORDS, k=size)) for name, size in sizes.items()}

    @asynccontextmanager
    async def route(self, name):
        """To a new collection, which is ready before the clock starts."""
        login = {"url": self.a.url, "tracking_secret": "secret"} | self.a.login
        source = Alfresco("a", Alfresco.Settings(**login), transport=self.source)
        solr = Solr("search", Solr.Settings(url=self.server.url, collection=name, acl_collection=f"{name}_acls"))
        await solr.index.prepare({})
        try:
            yield Route("r", (End(source, self.a.top, False), End(solr, "/")), Solr.Rules(text="none"))
        finally:
            await source.close()
            await solr.close()

    def found(self, name, q="folder:false"):
        return self.server.get(f"{name}/select", q=q, rows=0)["response"]["numFound"]

    async def load(self, name, keep=False):
        """Seconds until every document is searchable, and this process's CPU seconds."""
        async with self.route(name) as route:
            index = route.ends[1].system.index
            if keep:
                add = index.client.add

                def keeping(collection, documents, within):
                    self.documents |= {each["id"]: each for each in documents if collection == name}
                    return add(collection, documents, within)

                index.client.add = keeping
            gc.collect()
            gc.freeze()  # the simulator's nodes are no part of what is timed
            started, used, self.source.asked = time.monotonic(), time.process_time(), 0
            async with Embedded(self.folder / name, Engine([route])) as host:
                await until_quiet(host, "r")
                await index.show()
                spent = time.monotonic() - started, time.process_time() - used
        assert self.found(name) == self.count
        return spent

    async def post(self, name):
        """Seconds to post the finished documents to a collection of the same kind."""
        async with self.route(name):
            documents = list(self.documents.values())
            started = time.monotonic()
            with requests.Session() as session:
                session.trust_env = False
                for start in range(0, len(documents), 1000):
                    session.post(f"{self.server.url}/{name}/update", json=documents[start : start + 1000])
                session.post(f"{self.server.url}/{name}/update?softCommit=true", json=[])
            spent = time.monotonic() - started
        assert self.found(name) == self.count
        return spent

    async def delays(self, name, edits):
        """Seconds until each edit is searchable, and until each revocation holds, with the route running."""
        async with self.route(name) as route, Embedded(self.folder / name, Engine([route])) as host:
            await until_quiet(host, "r")
            searcher = Searcher([route])
            ann = await searcher.person("ann")

            async def until(words, total):
                started = time.monotonic()
                while (await searcher.search(ann, Query(q=words, rows=0, where=("folder=false",)))).total != total:
                    await asyncio.sleep(0.025)
                return time.monotonic() - started

            waits = []
            for number, id in enumerate(self.draw.sample(self.ids, edits)):
                self.a.call("PUT", f"/nodes/{id}", json={"properties": {"cm:title": f"edit{number}x"}})
                self.source.forget(id)
                waits.append(asyncio.create_task(until(f"edit{number}x", 1)))
                await asyncio.sleep(self.draw.expovariate(5))
            edited, revoked = await asyncio.gather(*waits), []
            for _ in range(5):
                await asyncio.sleep(self.draw.random())
                self.a.permit("", inherit=False)
                revoked.append(await until("", 0))
                self.a.permit("", "ann Consumer", inherit=False)
                await until("", self.count)
        return edited, revoked

    async def filtering(self, name):
        """Median milliseconds of a query: unfiltered, filtered for a user not seen before, and for the same again."""
        groups = [f"GROUP_department {number}" for number in range(10 * GROUPS)]

        def some(count):
            return frozenset(self.draw.sample(groups, count))

        lists = [{"id": f"l{n}", **tokens.reader_fields("a", Readers(some(8), some(1)))} for n in range(LISTS)]
        documents = [each | {"acl": f"l{self.draw.randrange(LISTS)}"} for each in self.documents.values()]
        async with self.route(name) as route:
            for collection, all in ((f"{name}_acls", lists), (name, documents)):
                for start in range(0, len(all), 5000):
                    self.server.post(
                        f"{collection}/update", [each | {"serial": 1} for each in all[start : start + 5000]]
                    )
                self.server.post(f"{collection}/update", [], commit=True)
            client, times = route.ends[1].system.index.client, ([], [], [])
            for number in range(130):
                person = Person(f"user{number}", some(GROUPS))
                for spent, who in zip(times, (None, person, person), strict=True):
                    q, started = (
                        f"title:{self.draw.choice(WORDS)} name:{self.draw.randrange(self.count)}",
                        time.monotonic(),
                    )
                    answer = await client.search(name, q, security_filter("a", who, f"{name}_acls") if who else {})
                    spent.append(1000 * (time.monotonic() - started))
                    assert answer["response"]["numFound"]
        return [statistics.median(spent[30:]) for spent in times]


async def measure(bench, small):
    bench.fill()
    await bench.load("warm", keep=True)  # prepares the rows, and warms the JVM
    rounds = range(1 if small else ROUNDS)
    runs = [(await bench.post(f"direct{n}"), *await bench.load(f"ours{n}")) for n in rounds]
    direct, ours, cpu = sorted(runs, key=lambda run: run[0] / run[1])[len(runs) // 2]
    count = bench.count
    print(
        f"indexing: {direct / ours:.2f} of the direct rate"
        f" ({count / ours:,.0f} against {count / direct:,.0f} documents/s); goal 0.50."
        f" First load of {count:,} documents, metadata only, median of {len(runs)};"
        f" {1e6 * cpu / count:.0f} µs of our CPU and {bench.source.asked / count:.2f} source rows a document"
    )
    edited, revoked = await bench.delays("ours0", 30 if small else 300)
    slowest = statistics.quantiles(edited, n=100, method="inclusive")[98]
    print(
        f"edit to searchable: {slowest:.2f} s at the 99th percentile, {statistics.median(edited):.2f} s median;"
        f" goal 2 s. {len(edited)} edits at 5 a second, default settings"
    )
    print(
        f"revocation: {max(revoked):.2f} s; goal 2 s. The slowest of {len(revoked)}, on a folder of {count:,} documents"
    )
    bare, new, again = await bench.filtering("filtered")
    print(
        f"filter: adds {new - bare:.1f} ms for a new user, {again - bare:.1f} ms for a repeat; goal 25 ms."
        f" {GROUPS:,} groups, {LISTS:,} ACLs, median of 100, beside {bare:.1f} ms unfiltered"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="one round, 30 edits, and 5,000 documents")
    parser.add_argument("--documents", type=int, metavar="N", help=f"in place of 100,000; a multiple of {PER_FOLDER}")
    options = parser.parse_args()
    count = options.documents or (5000 if options.small else 100_000)
    if count % PER_FOLDER:
        parser.error(f"--documents must be a multiple of {PER_FOLDER}")
    gc.set_threshold(COLLECT_AFTER)  # as the commands do
    with tempfile.TemporaryDirectory() as folder, SolrServer(Path(folder, "solr"), cloud=False, quick=False) as server:
        asyncio.run(measure(Bench(server, Path(folder), count), options.small))


if __name__ == "__main__":
    main()
