"""An Alfresco and a real Solr, with a route between them. Each test of `site` runs standalone and on two shards."""

import asyncio
import os
import uuid
from contextlib import aclosing, asynccontextmanager

import pytest
import yaml

from bothways.operations import syncing
from bothways.operations.deployment import Host, open_deployment
from bothways.operations.kinds import kind_of
from bothways.operations.verifying import Checked
from bothways.search import Query, Searcher
from bothways.settings import load
from bothways.simulator import Simulator, serve
from tests.operations.world import World
from tests.solr import SolrServer
from tests.sync.repository import Repository

REAL = os.environ.get("BOTHWAYS_TEST_ALFRESCO_URL")


@pytest.fixture(scope="session")
def standalone(tmp_path_factory):
    with SolrServer(tmp_path_factory.mktemp("solr"), cloud=False) as server:
        yield server


@pytest.fixture(scope="session")
def cloud(tmp_path_factory):
    with SolrServer(tmp_path_factory.mktemp("solr"), cloud=True) as server:
        yield server


class Site(World):
    """`a` is the repository as its users see it. The collections are shared; route and source are not."""

    def __init__(self, folder, a, solr, secret):
        self.folder, self.a, self.solr, self.processes = folder, a, solr, []
        self.file, self.name = folder / "bothways.yaml", f"t{uuid.uuid4().hex[:8]}"
        self.source = {"type": "alfresco", "url": a.url, "tracking_secret": secret} | a.login
        self.index = {"type": "solr", "url": solr.url, "collection": "docs", "acl_collection": "acls", "shards": 2}
        self.route = {"from": f"{self.name}:{a.top}", "to": "search", "text": "none", "poll": 0.1}
        self.more = {"systems": {}, "routes": {}}

    def configure(self):
        def given(section):
            return {key: value for key, value in section.items() if value is not None}

        systems = {self.name: given(self.source), "search": given(self.index), **self.more["systems"]}
        self.file.write_text(
            yaml.safe_dump({"systems": systems, "routes": {self.name: self.route, **self.more["routes"]}})
        )
        return self.file

    def own_collections(self):
        self.index |= {"collection": f"docs_{self.name}", "acl_collection": f"acls_{self.name}"}

    async def sync(self, health="in step"):
        async with aclosing(load(self.configure())) as config:
            statuses = await syncing.sync(config, config.routes, syncing.Work())
        assert [status.health for status in statuses] == [health] * len(statuses), (statuses, await self.troubles())
        return statuses[0]

    @asynccontextmanager
    async def running(self):
        async with aclosing(load(self.configure())) as config, syncing.embedded_host(config, config.routes) as host:
            yield host

    async def troubles(self):
        async with aclosing(load(self.file)) as config, open_deployment(config, Host.EMBEDDED) as deployment:
            return sorted([flag.reason async for _, flag in deployment.flags("") if flag.status != "idle"])

    async def differences(self):
        async with aclosing(load(self.configure())) as config:
            route = config.select([self.name])[0]
            return {each.path: each.facets async for each in kind_of(route).verify(route, Checked(), True)}

    @asynccontextmanager
    async def searcher(self):
        async with aclosing(load(self.configure())) as config:
            yield Searcher(config.routes)

    async def search(self, user="admin", q="", **question):
        question["where"] = (*question.get("where", ()), f"route={self.name}")
        async with self.searcher() as searcher:
            person = user and await searcher.person(user)
            return await searcher.search(person, Query.of({"q": q, "rows": 1000} | question))

    async def found(self, user="admin", q="", **question):
        return sorted(hit["path"][1:] for hit in (await self.search(user, q, **question)).hits)

    def stored(self, fields="*,_version_"):
        """By path, what Solr shows to someone who asks it directly."""
        answer = self.solr.get(f"{self.index['collection']}/select", q=f"route:{self.name}", rows=10_000, fl=fields)
        return {document["path"][1:]: document for document in answer["response"]["docs"]}

    async def eventually(self, condition):
        async with asyncio.timeout(90):
            while not await asyncio.to_thread(condition):
                await asyncio.sleep(0.1)


@asynccontextmanager
async def open_site(folder, solr, real=False):
    top = f"/Shared/bothways-test-{uuid.uuid4().hex[:12]}"
    async with serve(simulator := Simulator()) as url:
        if real:
            login = [os.environ[f"BOTHWAYS_TEST_ALFRESCO_{part}"] for part in ("USER", "PASSWORD")]
            a, secret = Repository("a", REAL, top, None, *login), os.environ["BOTHWAYS_TEST_ALFRESCO_SECRET"]
        else:
            a, secret = Repository("a", url, top, simulator), "secret"
        a.folder()
        site = Site(folder, a, solr, secret)
        try:
            yield site
        finally:
            for process in site.processes:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
            for path in ("", "../") if real else ():
                if a.node(path):
                    a.delete(path, permanent=True)
            a.close()


@pytest.fixture(params=["standalone", "cloud"])
async def site(request, tmp_path):
    """Its Alfresco is the real one that BOTHWAYS_TEST_ALFRESCO_URL names, if any."""
    async with open_site(tmp_path, request.getfixturevalue(request.param), bool(REAL)) as opened:
        yield opened


@pytest.fixture
async def plain(standalone, tmp_path):
    """Standalone, from the simulator."""
    async with open_site(tmp_path, standalone) as opened:
        yield opened


@pytest.fixture
async def sharded(cloud, tmp_path):
    async with open_site(tmp_path, cloud) as opened:
        yield opened
