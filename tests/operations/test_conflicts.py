import pytest

from bothways.errors import ConfigError, Stale
from bothways.operations.conflicts import list_conflicts
from bothways.operations.resolving import resolve, side_named
from tests.simulator.client import permissions


async def conflicts(world, **paging):
    async with world.deployed() as (deployment, route):
        return await list_conflicts(deployment, [route], **paging)


async def keep(world, system):
    await world.sync()
    (conflict,) = (await conflicts(world)).items
    async with world.deployed() as (deployment, _):
        await resolve(deployment, conflict, side_named(conflict, system))
    await world.sync()
    assert (await conflicts(world)).total == 0
    assert await world.differences() == {}
    return conflict


@pytest.mark.parametrize("system", ["sydney", "london"])
async def test_a_property(synced, system):
    synced.sydney.retitle("a.txt", "sydney")
    synced.london.retitle("a.txt", "london")
    conflict = await keep(synced, system)
    assert [(edit.value, edit.author, edit.won) for edit in conflict.edits] == [
        ("sydney", "admin", False),
        ("london", "admin", True),
    ]
    assert synced.sydney.title("a.txt") == synced.london.title("a.txt") == system


async def test_content_comes_back_as_a_new_version(synced):
    synced.sydney.save("a.txt", b"loses")
    synced.london.save("a.txt", b"wins at first")
    await keep(synced, "loser")
    for site in (synced.sydney, synced.london):
        assert site.at("a.txt").content == b"loses"
        assert b"wins at first" in [version.content for version in site.at("a.txt").versions.values()]


async def test_a_delete(synced):
    synced.sydney.delete("a.txt")
    synced.london.retitle("a.txt", "edited")
    await keep(synced, "sydney")
    for site in (synced.sydney, synced.london):
        assert site.at("a.txt") is None and "a.txt" in [node.name for node in site.sim.view.trashcan()]


async def test_a_move(synced):
    synced.sydney.move("a.txt", "Plans")
    synced.london.move("a.txt", "Other")
    await keep(synced, "sydney")
    assert synced.london.at("Plans/a.txt")


async def test_a_permission(synced):
    for site, role in ((synced.sydney, "Consumer"), (synced.london, "Editor")):
        site.change("a.txt", permissions=permissions(("GROUP_EVERYONE", role), inherit=True))
    await keep(synced, "london")
    assert [entry[1] for entry in synced.sydney.at("a.txt").permissions[0]] == ["Editor"]


@pytest.mark.parametrize("later", ["sydney", "london"])
@pytest.mark.parametrize(
    "edit", [lambda site, text: site.retitle("a.txt", text), lambda site, text: site.save("a.txt", text.encode())]
)
async def test_work_saved_since_is_never_overwritten(synced, edit, later):
    edit(synced.sydney, "first")
    edit(synced.london, "second")
    await synced.sync()
    edit(getattr(synced, later), "newest")
    (conflict,) = (await conflicts(synced)).items
    synced.count_from_here()
    async with synced.deployed() as (deployment, _):
        with pytest.raises(Stale, match="edited since"):
            await resolve(deployment, conflict, 1 - conflict.winner)
    assert synced.counted("writes") == 0


async def test_a_clash_of_names_leaves_nothing_to_choose(synced):
    synced.sydney.save("new.txt", b"one")
    synced.london.save("new.txt", b"two")
    with pytest.raises(ConfigError, match="nothing to choose"):
        await keep(synced, "loser")


async def test_pages_cover_each_conflict_once(synced):
    paths = ["/a.txt", "/Plans", "/Plans/b.txt", "/Other", "/Other/d.txt"]
    for path in paths:
        synced.sydney.retitle(path, "one")
        synced.london.retitle(path, "two")
    await synced.sync()
    seen, after = [], ""
    while after is not None:
        page = await conflicts(synced, after=after, limit=2)
        assert page.total == 5 and len(page.items) <= 2
        seen, after = seen + [each.path for each in page.items], page.next
    assert sorted(seen) == sorted(paths)
