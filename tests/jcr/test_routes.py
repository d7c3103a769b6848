"""Jackrabbit into a real Solr, and into an Alfresco: simulated, or the one that BOTHWAYS_TEST_ALFRESCO_URL names."""

import asyncio
import json

import pytest

from tests.indexing.conftest import REAL, open_site
from tests.jcr.server import login
from tests.jcr.test_reading import REFERENCEABLE
from tests.solr import SolrServer


@pytest.fixture(scope="module")
def solr(tmp_path_factory):
    with SolrServer(tmp_path_factory.mktemp("solr"), cloud=False) as server:
        yield server


@pytest.fixture
async def index(cms, solr, tmp_path):
    async with open_site(tmp_path, solr, bool(REAL)) as site:
        site.target = site.source
        site.source = {"type": "jcr", "url": cms.url} | login("admin")
        site.route["from"] = f"{site.name}:{cms.top}"
        yield site


@pytest.fixture
def mirror(index):
    """The route makes its own root, which so gets the source's permissions."""
    index.index = index.target
    index.route = {"from": index.route["from"], "to": f"search:{index.a.top}/cms", "poll": 0.1}
    return index


def publish(cms):
    cms.add("news", "nt:folder"), cms.add("archive", "nt:folder"), cms.add("old", "nt:folder")
    cms.add("site", **REFERENCEABLE, **{"jcr:title": "Harbour"}), cms.add("site/page"), cms.add("site/draft")
    for path in ("news/a.txt", "news/b.txt", "old/c.txt", "site/d.txt"):
        cms.file(path)


def revise(cms):
    cms.write("news/a.txt", b"next")
    cms.move("news", "archive/2020")
    cms.remove("site/draft")
    cms.move("site", "portal")
    cms.set("portal/page/jcr:title", "Lighthouse")
    cms.move("portal/d.txt", "e.txt")
    cms.remove("old")


REVISED = ["archive", "archive/2020", "archive/2020/a.txt", "archive/2020/b.txt", "e.txt", "portal", "portal/page"]


async def kill_midway(site, cms, begun):
    cms.add("many", **{f"n{number}": {"jcr:primaryType": "nt:folder"} for number in range(60)})
    site.configure()
    process = await site.start("run")
    await site.eventually(begun)
    process.kill()
    await process.wait()
    return sorted([*REVISED, "many", *(f"many/n{number}" for number in range(60))])


@pytest.mark.parametrize("feed", ["auto", "subscription", "none"])
async def test_into_solr(cms, index, feed):
    index.source["feed"], index.route["text"] = feed, "together"
    publish(cms)
    await index.sync()
    assert await index.found(q="harbour") == ["site"]
    revise(cms)
    await index.sync()
    assert await index.found() == REVISED
    assert [await index.found(q=word) for word in ("next", "lighthouse")] == [["archive/2020/a.txt"], ["portal/page"]]
    assert await index.differences() == {}


async def test_search_follows_permissions(cms, index):
    cms.add("staff"), cms.add("staff/plans"), cms.add("staff/plans/secret"), cms.add("open")
    cms.permit("staff", "-everyone", "+staff")
    cms.permit("staff/plans/secret", "-interns")

    async def found():
        await index.sync()
        return [len(await index.found(user)) for user in ("ann", "bob", "cat", None)]

    assert await found() == [4, 3, 1, 1]
    cms.permit("staff", "-everyone", "+cat")
    assert await found() == [1, 1, 4, 1]
    cms.permit("", "-everyone")
    assert await found() == [0, 0, 3, 0]


async def test_what_a_plain_account_reads_is_found_by_nobody(cms, index):
    cms.add("staff")
    cms.permit("staff", "-everyone", "+staff")
    index.source |= login("ann")
    await index.sync()
    assert [await index.found(user) for user in ("cat", None)] == [[], []]
    index.route["export_restricted"] = True
    await index.sync()
    assert await index.found(None) == ["staff"]


async def test_into_solr_with_a_kill(cms, index):
    publish(cms)
    expected = await kill_midway(index, cms, lambda: (index.folder / "state").exists() and indexed(index))
    revise(cms)
    await index.cli("sync")
    assert await index.found() == expected
    await index.cli("verify")


def indexed(site):
    cores = site.solr.get("admin/cores")["status"]
    return "docs" in cores and site.stored("path")


def copied(site):
    return [path.removeprefix("cms/") for path in site.a.paths() if path != "cms"]


async def test_into_alfresco(cms, mirror):
    publish(cms)
    await mirror.sync()
    moved = mirror.a.id("cms/news/b.txt"), mirror.a.id("cms/site/page")
    revise(cms)
    cms.permit("portal", "-everyone", "+staff", "-bob")
    await mirror.sync()
    assert copied(mirror) == REVISED
    assert (mirror.a.id("cms/archive/2020/b.txt"), mirror.a.id("cms/portal/page")) == moved
    assert (mirror.a.read("cms/archive/2020/a.txt"), mirror.a.get("cms/portal/page", "title")) == (
        b"next",
        "Lighthouse",
    )
    portal = mirror.a.snapshot()["cms/portal"]
    entries = {(each["authorityId"], each["accessStatus"]) for each in map(json.loads, portal["entries"])}
    assert (portal["inherits"], entries) == (False, {("GROUP_staff", "ALLOWED"), ("bob", "DENIED")})
    assert await mirror.differences() == {}


async def test_into_alfresco_with_a_kill(cms, mirror):
    publish(cms)
    expected = await kill_midway(mirror, cms, lambda: mirror.a.node("cms/many"))
    revise(cms)
    await mirror.cli("sync")
    assert await asyncio.to_thread(copied, mirror) == expected
    await mirror.cli("verify")


async def test_nothing_is_copied_whose_permissions_cannot_be_read(cms, mirror):
    cms.file("a.txt")
    mirror.a.folder("cms")
    mirror.source |= login("ann")
    mirror.configure()
    await mirror.cli("sync", status=1)
    assert copied(mirror) == []
    assert "may not read its permissions" in (await mirror.troubles())[0]


async def test_names_and_properties_that_alfresco_lacks(cms, mirror):
    cms.add("page"), cms.add("page/jcr:content", heading="Harbour", layout="wide")
    renaming = {"field": "node.name", "table": {"jcr:content": "jcr_content"}, "unknown": "keep"}
    mirror.route["missing"] = "leave-out"
    mirror.route["mapping"] = [{"rename": {"heading": "cm:title"}, "for": "all"}, {"lookup": renaming, "for": "all"}]
    await mirror.sync()
    assert mirror.a.get("cms/page/jcr_content", "title") == "Harbour"
    assert await mirror.differences() == {}
