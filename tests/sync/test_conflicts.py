"""The conflict table of docs/conflicts.md, row by row. `late` always makes the later edit."""

import pytest

from bothways.fingerprints import unpack_value
from bothways.tables.state import Status


@pytest.fixture
def early(sides):
    return sides[0]


@pytest.fixture
def late(sides):
    return sides[1]


@pytest.fixture
def pause(world):
    """Time passes with the sync stopped."""
    return lambda: world.pause(0.05)


@pytest.fixture
def plan(world, early, pause):
    early.file("docs/plan.txt", b"base", **{"cm:title": "base"})
    early.file("docs/other.txt")
    world.sync()
    pause()
    return "docs/plan.txt"


def values(conflict):
    return {unpack_value(value) for value in conflict.values}


def test_edits_to_different_fields_both_stay(world, early, late, plan):
    early.set(plan, title="early")
    early.write(plan, b"early")
    late.set(plan, description="late")
    late.move(plan, "plan 2.txt")
    world.sync()
    assert (early.get("plan 2.txt", "title"), early.get("plan 2.txt", "description")) == ("early", "late")
    assert (late.read("plan 2.txt"), world.conflicts()) == (b"early", [])


def test_the_same_new_value_is_no_conflict(world, sides, plan):
    for side in sides:
        side.set(plan, title="agreed")
        side.write(plan, b"agreed")
    world.sync()
    assert (sides[0].labels(plan), world.conflicts()) == ([], [])


def test_the_later_edit_of_a_field_wins_and_the_other_is_recorded(world, early, late, plan, pause):
    early.set(plan, title="early")
    pause()
    late.set(plan, title="late")
    world.sync()
    (conflict,) = world.conflicts()
    assert (early.get(plan, "title"), values(conflict)) == ("late", {"early", "late"})


def test_a_preferred_side_wins_even_with_the_earlier_edit(world, early, late, plan, pause):
    world.stop()
    world.rules["prefer"] = early.name
    early.set(plan, title="early")
    pause()
    late.set(plan, title="late")
    world.sync()
    assert late.get(plan, "title") == "early"


@pytest.mark.parametrize("versioned", [False, True])
def test_the_losing_content_is_a_version_on_both_sides(world, early, late, pause, versioned):
    early.file("plan.txt", b"base", versioned)
    world.sync()
    early.write("plan.txt", b"early")
    pause()
    late.write("plan.txt", b"later")
    world.sync()
    for side in (early, late):
        assert side.read("plan.txt") == b"later"
        assert b"early" in side.history("plan.txt")
    assert [conflict.field for conflict in world.conflicts()] == ["content"]


@pytest.mark.parametrize("permanent", [False, True])
@pytest.mark.parametrize("deleted", ["docs", "docs/plan.txt"])
def test_an_edit_outlives_a_delete(world, early, late, plan, deleted, permanent):
    early.write(plan, b"edited")
    late.delete(deleted, permanent)
    world.sync()
    assert late.files() == {plan: b"edited"} | ({} if deleted == "docs" else {"docs/other.txt": b"text"})
    assert early.trashcan() == (["other.txt"] if deleted == "docs" else [])


def test_a_node_added_to_a_deleted_folder_stays_with_its_parents(world, early, late, plan):
    early.file("docs/deep/new.txt")
    late.delete("docs")
    world.sync()
    assert late.paths() == ["docs", "docs/deep", "docs/deep/new.txt"]
    assert early.trashcan() == ["other.txt", "plan.txt"]


def test_same_name_creates_merge_link_or_both_stay(world, early, late):
    for side, spell in ((early, str.lower), (late, str.upper)):
        side.file(spell("docs/same.txt"), b"same")
        side.file(spell("docs/report.doc"), side.name.encode())
    world.sync()
    assert sorted(early.files().values()) == [b"a", b"b", b"same"]
    assert len(early.paths()) == 4
    assert [conflict.field for conflict in world.conflicts()].count("name clash") == 1


def test_two_moves_that_would_make_a_loop(world, early, late, pause):
    early.file("x/in x.txt")
    early.file("y/in y.txt")
    world.sync()
    early.move("x", "y/x")
    pause()
    late.move("y", "x/y")
    world.sync()
    assert early.paths() == ["x", "x/in x.txt", "x/y", "x/y/in y.txt"]
    assert [conflict.field for conflict in world.conflicts()] == ["parent"]


def test_the_stricter_permission_wins(world, early, late, plan, pause):
    early.permit(plan, "GROUP_EVERYONE Consumer")
    pause()
    late.permit(plan, "GROUP_EVERYONE Coordinator")
    world.sync()
    assert [entry["name"] for entry in late.node(plan)["permissions"]["locallySet"]] == ["Consumer"]
    assert len(world.conflicts()) == 1


def test_each_holder_keeps_a_lock_and_a_write_waits_visibly(world, early, late, plan):
    first, second = early.as_user("bothways-test-first", True), late.as_user("bothways-test-second", True)
    first.lock(plan)
    second.lock(plan)
    first.write(plan, b"locked edit")
    world.settle()
    holders = [side.get(plan, "lockOwner")["id"] for side in (early, late)]
    assert holders == ["bothways-test-first", "bothways-test-second"]
    assert [conflict.field for conflict in world.conflicts()] == ["lock"]
    (reason,) = world.reasons(Status.WAITING)
    assert "bothways-test-second" in reason

    second.unlock(plan)
    world.sync()
    assert late.read(plan) == b"locked edit"
