"""An outage, or a dead shard, parks nothing and loses nothing."""

import asyncio

import pytest

from bothways.errors import Unavailable
from bothways.tables.state import Status
from tests.indexing.conftest import open_site
from tests.solr import SolrServer


async def searchable(site):
    """A node that has come back takes writes before its replica of the permissions can serve a search."""
    async with asyncio.timeout(120):
        while True:
            try:
                return await site.search()
            except Unavailable:
                await asyncio.sleep(1)


async def suffer(site, server, end):
    """Edit while `server` is down, and then bring it back."""
    for number in range(10):
        site.a.file(f"{number}.txt")
    await site.sync()
    async with site.running() as host:

        async def statuses():
            return {flag.status async for _, flag in host.flags(b"")}

        await host.idle(site.name)
        await asyncio.to_thread(end)
        for number in range(1, 10):
            site.a.set(f"{number}.txt", title="meanwhile")
        site.a.delete("0.txt")
        async with asyncio.timeout(120):
            while Status.OFFLINE not in await statuses():
                await asyncio.sleep(0.1)
        with pytest.raises(Unavailable):
            await site.search()
        await asyncio.to_thread(server.start)
        async with asyncio.timeout(200):
            while (now := await statuses()) != {Status.IDLE}:
                assert not now & {Status.PARKED, Status.HALTED}
                await asyncio.sleep(0.2)
    await site.sync()
    await searchable(site)
    assert await site.found() == await site.found(q="meanwhile") == [f"{number}.txt" for number in range(1, 10)]


async def test_solr_is_killed_and_comes_back(tmp_path):
    with SolrServer(tmp_path / "own", cloud=False) as solr:
        async with open_site(tmp_path, solr) as site:
            await suffer(site, solr, solr.kill)


async def test_one_of_two_nodes_dies_with_its_shard(cloud, tmp_path):
    with SolrServer(tmp_path / "second", cloud=True, join=cloud) as second:
        async with open_site(tmp_path, cloud) as site:
            site.own_collections()
            await suffer(site, second, second.kill)
            for name in ("collection", "acl_collection"):
                cloud.get("admin/collections", action="DELETE", name=site.index[name])
        second.stop()
