import pytest

from tests.operations.world import TWO_WAY
from tests.simulator.client import permissions


async def planned(world):
    world.count_from_here()
    steps = await world.steps()
    assert world.counted("writes") == 0
    return sorted((step.action, step.system or "", step.path) for step in steps)


async def test_a_first_sync(world):
    world.sydney.save("Plans/b.txt", b"12345")
    assert await planned(world) == [("create", "london", path) for path in ("/", "/Plans", "/Plans/b.txt")]
    assert sum(step.bytes for step in await world.steps()) == 5
    assert not (world.folder / "state").exists()


async def test_two_trees_that_share_files(world):
    for site, content in ((world.sydney, b"one"), (world.london, b"two")):
        site.save("Both/same.txt")
        site.save("clash.txt", content)
    assert await planned(world) == [
        ("conflict", "", "/clash.txt"),
        ("create", "london", "/clash.txt"),
        ("create", "sydney", "/clash.txt"),
        ("link", "", "/Both"),
        ("link", "", "/Both/same.txt"),
    ]


@pytest.mark.parametrize("feed", [True, False])
async def test_changes_on_both_sides(world, feed):
    world.configure(TWO_WAY, feed)
    sydney, london = world.sydney, world.london
    for path in ("a.txt", "both.txt", "gone.txt", "Moved/in.txt", "Dropped/x.txt", "Kept/edited.txt", "Kept/y.txt"):
        sydney.save(path)
    await world.sync()
    assert await planned(world) == []

    london.save("a.txt", b"edit")
    sydney.retitle("both.txt", "first")
    london.retitle("both.txt", "later")
    london.delete("gone.txt")
    london.mkdir("New")
    london.move("Moved", "New")
    sydney.change("Moved/in.txt", permissions=permissions())
    sydney.delete("Dropped")
    sydney.delete("Kept")
    london.retitle("Kept/edited.txt", "still wanted")
    assert await planned(world) == [
        ("conflict", "sydney", "/both.txt"),
        ("create", "sydney", "/New"),
        ("restore", "sydney", "/Kept"),
        ("restore", "sydney", "/Kept/edited.txt"),
        ("trash", "london", "/Dropped"),
        ("trash", "london", "/Dropped/x.txt"),
        ("trash", "london", "/Kept/y.txt"),
        ("trash", "sydney", "/gone.txt"),
        ("update", "london", "/Moved/in.txt"),
        ("update", "sydney", "/New/Moved"),
        ("update", "sydney", "/a.txt"),
        ("update", "sydney", "/both.txt"),
    ]
    await world.sync()
    assert sorted(sydney.tree()) == [
        "/Kept",
        "/Kept/edited.txt",
        "/New",
        "/New/Moved",
        "/New/Moved/in.txt",
        "/a.txt",
        "/both.txt",
    ]
    assert await planned(world) == []


async def test_who_would_gain_access(world):
    for site in (world.sydney, world.london):
        site.mkdir()
        site.person("ana")
    world.sydney.change("", permissions=permissions(("ana", "Consumer")))
    world.london.change("", permissions=permissions(("ana", "Editor"), ("GROUP_EVERYONE", "Consumer")))
    (step,) = await world.steps()
    assert (step.action, step.system) == ("expose", "london") and step.detail.startswith("GROUP_EVERYONE ")
