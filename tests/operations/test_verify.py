import pytest

from bothways.operations.status import Health
from tests.operations.world import ONE_WAY
from tests.simulator.client import permissions


def associate(site, path, target):
    body = {"targetId": target, "assocType": "cm:references"}
    site.ok("POST", f"/nodes/{site.id(path)}/targets", json=body)


EDITS = {
    "content": lambda site: site.save("a.txt", b"A.TXT"),
    "property/cm:title": lambda site: site.retitle("a.txt", "new"),
    "name": lambda site: site.change("a.txt", name="A.txt"),
    "aspect/cm:effectivity": lambda site: site.change("a.txt", properties={"cm:from": "2020-01-01T00:00:00Z"}),
    "inherit": lambda site: site.change("a.txt", permissions=permissions()),
    "acl/GROUP_EVERYONE": lambda site: site.change(
        "a.txt", permissions=permissions(("GROUP_EVERYONE", "Editor"), inherit=True)
    ),
    "lock": lambda site: site.ok("POST", f"/nodes/{site.id('a.txt')}/lock", json={}),
    "version": lambda site: site.ok("PUT", f"/nodes/{site.id('a.txt')}/content?majorVersion=true", content=b"a.txt"),
    "association/peer/cm:references//Plans/b.txt": lambda site: associate(site, "a.txt", site.id("Plans/b.txt")),
    "presence": lambda site: site.delete("a.txt"),
}


@pytest.mark.parametrize("facet", EDITS)
async def test_each_facet_is_compared(synced, facet):
    EDITS[facet](synced.london)
    synced.count_from_here()
    found = await synced.differences()
    assert list(found) == ["/a.txt"] and facet in found["/a.txt"]
    assert synced.counted("writes") == 0
    assert (await synced.sync()).health is Health.IN_STEP
    assert await synced.differences() == {}


async def test_it_needs_no_tables(world):
    for site, content in ((world.sydney, b"one"), (world.london, b"two")):
        site.save("same.txt")
        site.save("Deep/differs.txt", content)
    world.sydney.save("Only/here/x.txt")
    world.sydney.save("kind")
    world.london.mkdir("kind")
    found = await world.differences()
    assert {path: list(facets) for path, facets in found.items()} == {
        "/Deep/differs.txt": ["content"],
        "/Only": ["presence"],
        "/kind": ["kind"],
    }
    assert found["/Only"]["presence"] == ("a folder, with 2 below it", "missing")
    assert not (world.folder / "state").exists()


async def test_a_reference_out_of_the_route_is_no_difference(synced):
    associate(synced.sydney, "a.txt", synced.sydney.file("outside.txt"))
    await synced.sync()
    assert await synced.differences() == {}


async def test_a_node_that_cannot_be_read_is_reported_and_the_rest_compared(synced):
    synced.london.retitle("Other/d.txt", "changed")
    synced.london.sim.faults.broken_nodes = [synced.london.id("a.txt")]
    found = await synced.differences()
    assert {path: list(facets) for path, facets in found.items()} == {
        "/a.txt": ["unreadable"],
        "/Other/d.txt": ["aspect/cm:titled", "property/cm:title"],
    }


async def test_what_users_add_to_a_one_way_target_is_theirs(world):
    world.configure(ONE_WAY)
    world.sydney.save("a.txt")
    await world.sync()
    world.london.save("own.txt")
    assert await world.differences() == {}
    world.sydney.delete("a.txt")
    assert list(await world.differences()) == ["/a.txt"]
