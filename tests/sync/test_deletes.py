"""Mass deletes wait for a person. Nothing else does."""

import pytest

from bothways.agents.events import Go
from bothways.tables import keys
from bothways.tables.state import Status

FILES = [f"big/{number}.txt" for number in range(30)]
GATE = keys.deletes("r", 1)


@pytest.fixture(autouse=True)
def filled(world, a):
    for path in [*FILES, "note.txt"]:
        a.file(path)
    world.sync()


def held(world):
    flag = world.outstanding().get(GATE)
    return flag is not None and flag.status == Status.HELD


@pytest.fixture(params=["as a folder", "one by one"])
def deleted(request, world, a):
    ids = [a.delete(path) for path in (["big"] if request.param == "as a folder" else FILES)]
    world.settle()
    return ids


def test_a_mass_delete_is_held_until_approved_while_other_changes_flow(world, a, b, deleted):
    a.write("note.txt", b"edited")
    world.stop()
    world.settle()
    assert held(world)
    assert b.files() == dict.fromkeys(FILES, b"text") | {"note.txt": b"edited"}
    world.send(GATE, Go())
    world.sync()
    assert list(b.files()) == ["note.txt"]
    assert len(b.trashcan()) == len(deleted)


def test_a_mass_delete_can_be_undone_from_the_healthy_side(world, a, deleted):
    world.send(GATE, Go(undo=True))
    world.sync()
    assert len(a.files()) == len(FILES) + 1


def test_a_hold_ends_when_users_restore_what_they_deleted(world, a, deleted):
    for id in deleted:
        a.restore(id)
    world.sync()
    assert len(a.files()) == len(FILES) + 1


def test_deleting_in_instalments_is_held_too(world, a, b):
    for start in (0, 10, 20):
        for path in FILES[start : start + 10]:
            a.delete(path)
        world.settle()
    assert held(world) and "with the 20 just before them" in "".join(world.reasons(Status.HELD))
    assert len(b.files()) == 11


def test_a_large_delete_passes_if_it_is_under_half(world, a, b):
    for number in range(32):
        a.file(f"more/{number}.txt")
    world.sync()
    a.delete("big")
    world.sync()
    assert b.trashcan() == ["big"]


def test_moves_and_renames_never_count(world, a, b):
    a.folder("new")
    for path in FILES[:25]:
        a.move(path, path.replace("big", "new"))
    a.delete("big")
    a.move("new", "renamed")
    world.sync()
    assert (len(b.files()), b.trashcan()) == (26, ["big"])


def test_one_file_is_rescued_from_a_trashed_folder(world, a, b):
    a.file("small/wanted.txt", b"wanted")
    a.file("small/unwanted.txt")
    world.sync()
    id = a.delete("small")
    world.sync()
    # Alfresco restores only whole trees.
    a.restore(id)
    a.move("small/wanted.txt", "wanted.txt")
    a.delete("small")
    world.sync()
    assert b.read("wanted.txt") == b"wanted"
    assert b.node("small") is None


def test_a_restore_is_no_content_edit(world, a, b):
    a.file("plan.txt", versioned=True)
    world.sync()
    id = b.delete("plan.txt")
    world.sync()
    b.restore(id)
    world.sync()
    assert (a.labels("plan.txt"), world.conflicts()) == (["1.0"], [])


def test_a_checked_out_file_outlives_a_delete_on_the_other_side(world, a, b):
    a.write("note.txt", b"versioned", majorVersion=True)
    world.sync()
    draft = b.share_action("checkout", b.id("note.txt"))
    b.call("PUT", f"/nodes/{draft}/content", content=b"draft")
    a.delete("note.txt")
    world.settle()
    (reason,) = world.reasons(Status.WAITING)
    assert "checked out" in reason
    b.share_action("checkin", draft)
    world.sync()
    assert a.read("note.txt") == b"draft"


def test_a_check_out_that_starts_a_history_is_an_edit_and_undoes_the_delete(world, a, b):
    b.share_action("checkout", b.id("note.txt"))
    a.delete("note.txt")
    world.sync()
    assert a.node("note.txt")["isLocked"]
    assert [conflict.field for conflict in world.conflicts()] == ["delete"]
