"""CMIS in step with an Alfresco: simulated, or the one that BOTHWAYS_TEST_ALFRESCO_URL names.

The CMIS side is OpenCMIS InMemory and, if BOTHWAYS_TEST_ALFRESCO_URL_2 names one, a real Alfresco too.
"""

import asyncio
import os
from types import SimpleNamespace

import pytest

from tests.cmis.server import Clerk
from tests.cmis.test_connector import readers
from tests.indexing.conftest import REAL, open_site

SECOND = os.environ.get("BOTHWAYS_TEST_ALFRESCO_URL_2")
BINDING = "/alfresco/api/-default-/public/cmis/versions/1.1/browser"
everywhere = pytest.mark.parametrize("ecm", ["in memory", *["alfresco"] * bool(SECOND)], indirect=True)


@pytest.fixture
def ecm(request, server):
    if getattr(request, "param", "") == "alfresco":
        login = [os.environ[f"BOTHWAYS_TEST_ALFRESCO_{part}"] for part in ("USER", "PASSWORD")]
        clerk = Clerk(SECOND + BINDING, *login, inside="/Shared")
    else:
        clerk = Clerk(server.url)
    yield clerk
    clerk.delete("")
    clerk.client.close()


@pytest.fixture
async def site(ecm, tmp_path):
    async with open_site(tmp_path, SimpleNamespace(url=""), bool(REAL)) as opened:
        opened.index = {"type": "cmis", "url": ecm.url, "ignore_denies": True} | ecm.login
        opened.route = {"between": [opened.route["from"], f"search:{ecm.top}"], "poll": 0.1, "walk": 1, "lease": 15}
        yield opened


def begin(a, ecm):
    a.folder("plans"), a.file("plans/é.txt"), a.file("plans/old.txt"), a.file("empty", b"")
    ecm.folder("notes"), ecm.file("notes/b.txt"), ecm.folder("stale"), ecm.file("stale/c.txt")


def revise(a, ecm):
    a.write("notes/b.txt", b"from alfresco")
    a.set("notes/b.txt", description="why")
    a.move("empty", "notes/empty")
    a.delete("stale")
    ecm.write("plans/é.txt", b"next")
    ecm.set("plans/é.txt", {"cmis:description": "how", "cmis:name": "d.txt"})
    ecm.delete("plans/old.txt")
    ecm.move("plans", "notes")


REVISED = {"notes/b.txt": b"from alfresco", "notes/empty": b"", "notes/plans/d.txt": b"next"}


def documents(ecm):
    return {path: data for path, data in ecm.files().items() if data is not None}


@everywhere
async def test_both_ways(site, ecm):
    begin(a := site.a, ecm)
    await site.sync()
    assert a.files() == documents(ecm)
    moved = a.id("plans/é.txt")
    revise(a, ecm)
    await site.sync()
    assert a.files() == documents(ecm) == REVISED
    assert a.paths() == sorted(ecm.files())
    assert (a.id("notes/plans/d.txt"), a.get("notes/plans/d.txt", "description")) == (moved, "how")
    assert ecm.properties("notes/b.txt")["cmis:description"] == "why"
    assert await site.differences() == {}
    before = [ecm.properties(path) for path in REVISED], a.snapshot()
    await site.sync()
    assert ([ecm.properties(path) for path in REVISED], a.snapshot()) == before


@everywhere
async def test_a_kill(site, ecm):
    begin(a := site.a, ecm)
    await site.sync()
    many = {f"many/{side}{number}": b"text" for side in "ab" for number in range(12)}
    a.folder("many"), ecm.folder("many")
    for path in many:
        (a if "/a" in path else ecm).file(path)
    process = await site.start("run")
    await site.eventually(lambda: len(ecm.get("many", "children").json()["objects"]) > 12)
    process.kill()
    await process.wait()
    revise(a, ecm)
    await site.cli("sync")
    assert await asyncio.to_thread(a.files) == documents(ecm) == REVISED | many
    await site.cli("verify")


async def test_permissions_travel_both_ways(site, ecm):
    begin(a := site.a, ecm)
    a.as_user("ann"), a.as_user("bob")
    a.permit("plans", "ann Editor", inherit=False)
    await site.sync()
    assert readers(ecm, "plans/é.txt") == {"ann"}
    a.permit("plans", "bob Consumer", inherit=False)
    ecm.restrict("notes/b.txt", "ann")
    await site.sync()
    assert readers(ecm, "plans/é.txt") == {"bob"}
    permissions = a.node("notes/b.txt")["permissions"]
    assert not permissions["isInheritanceEnabled"]
    assert [(each["authorityId"], each["name"]) for each in permissions["locallySet"]] == [("ann", "Consumer")]
    assert await site.differences() == {}


async def test_no_save_is_lost_in_a_conflict(site, ecm):
    site.a.file("a.txt")
    site.route["prefer"] = site.name
    await site.sync()
    site.a.write("a.txt", b"ours"), ecm.write("a.txt", b"theirs")
    await site.sync()
    assert site.a.files() == documents(ecm) == {"a.txt": b"ours"}
    assert [each.read_bytes() for each in site.folder.glob("state/systems/search/replaced/*")] == [b"theirs"]


async def test_what_cmis_lacks_can_be_left_out(site, ecm):
    site.a.file("a.txt"), site.a.set("a.txt", title="Title")
    ecm.file("b.txt", properties={"cmis:secondaryObjectTypeIds": ["MySecondaryType"], "SecondaryStringProp": "x"})
    site.route["missing"] = "leave-out"
    await site.sync()
    assert site.a.files() == documents(ecm) == {"a.txt": b"text", "b.txt": b"text"}
    assert (site.a.get("a.txt", "title"), ecm.properties("b.txt")["SecondaryStringProp"]) == ("Title", "x")
    assert await site.differences() == {}


@pytest.mark.parametrize("source", [0, 1])
async def test_one_way(site, ecm, source):
    ends = site.route.pop("between")
    site.route |= {"from": ends[source], "to": ends[1 - source]}
    (ecm if source else site.a).file("a.txt")
    await site.sync()
    (ecm if source else site.a).write("a.txt", b"next")
    await site.sync()
    assert site.a.files() == documents(ecm) == {"a.txt": b"next"}
