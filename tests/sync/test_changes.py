"""Every kind of change travels, in either direction, and then the route goes quiet."""

import pytest

from bothways.tables.state import Status
from tests.sync.conftest import simulated_only

ODD_NAMES = ["résumé ü.txt", "日本語.txt", "a & b 'c' #1 100%.txt", ".hidden", "😀.txt", "x" * 200]


def test_a_full_side_fills_an_empty_one(world, a, b):
    for number, name in enumerate(ODD_NAMES):
        a.file(f"one/two/{name}", b"%d" % number)
    a.file("empty.txt", b"")
    a.file("large.bin", bytes(range(256)) * 8192)
    a.folder("bare")
    world.sync()
    assert len(b.paths()) == len(ODD_NAMES) + 5


def test_a_copy_shows_its_real_author_and_dates(world, a, b):
    a.permit("", "GROUP_EVERYONE Contributor")
    a.as_user("bothways-test-writer").file("minutes.txt")
    world.run(1)
    world.sync()
    for name in ("createdAt", "modifiedAt"):
        assert b.node("minutes.txt")[name] == a.node("minutes.txt")[name]
    assert b.node("minutes.txt")["createdByUser"]["id"] == "bothways-test-writer"


@pytest.mark.parametrize("made_by", [0, 1])
def test_edits_travel_whichever_side_made_the_node(world, sides, made_by):
    here, there = sides
    sides[made_by].file("docs/plan.txt", b"first")
    sides[made_by].folder("archive")
    world.sync()
    id = there.id("docs/plan.txt")

    here.write("docs/plan.txt", b"again")
    here.set("docs/plan.txt", title="Plan", addressees=["red, dark", "blue"], sentdate="2016-03-01T10:00:00.000+1100")
    here.set("docs", description="Papers")
    world.sync()
    assert there.read("docs/plan.txt") == b"again"
    assert there.get("docs/plan.txt", "addressees") == ["red, dark", "blue"]

    here.set("docs/plan.txt", title=None)
    here.update("docs/plan.txt", nodeType="dl:dataListItem")
    here.move("docs/plan.txt", "archive/Plan 2.txt")
    world.sync()
    assert there.id("archive/Plan 2.txt") == id
    assert there.get("archive/Plan 2.txt", "title") is None
    assert world.conflicts() == []


def test_removing_an_aspect_removes_its_properties(world, sides):
    here, there = sides
    here.file("plan.txt", **{"cm:title": "Plan"})
    world.sync()
    here.update("plan.txt", aspectNames=[name for name in here.node("plan.txt")["aspectNames"] if name != "cm:titled"])
    world.sync()
    assert "cm:titled" not in there.node("plan.txt")["aspectNames"]


def test_a_deleted_folder_is_one_trashcan_entry_and_can_be_restored(world, sides):
    here, there = sides
    for path in ("old/a.txt", "old/deep/b.txt", "kept.txt"):
        here.file(path)
    world.sync()
    id = there.id("old/deep/b.txt")
    deleted = here.delete("old")
    world.sync()
    assert (there.paths(), there.trashcan()) == (["kept.txt"], ["old"])

    here.restore(deleted)
    world.sync()
    assert there.id("old/deep/b.txt") == id
    assert world.conflicts() == []


def test_a_subtree_moves_out_of_scope_and_back(world, sides):
    here, there = sides
    here.folder("../")
    here.file("tree/deep/a.txt")
    here.file("../new/deep/b.txt")
    world.sync()
    here.move("tree", "../tree")
    here.move("../new", "new")
    world.sync()
    assert there.paths() == ["new", "new/deep", "new/deep/b.txt"]

    here.write("../tree/deep/a.txt", b"edited outside")
    here.move("../tree", "tree")
    world.sync()
    assert there.read("tree/deep/a.txt") == b"edited outside"


def test_two_names_swap(world, sides):
    here, there = sides
    here.file("one.txt", b"1")
    here.file("two.txt", b"2")
    world.sync()
    ids = there.id("one.txt"), there.id("two.txt")
    for old, new in (("one.txt", "spare"), ("two.txt", "one.txt"), ("spare", "two.txt")):
        here.move(old, new)
    world.sync()
    assert (there.id("two.txt"), there.id("one.txt")) == ids
    assert world.conflicts() == []


def test_a_users_copy_of_a_copy_is_a_new_node(world, sides):
    here, there = sides
    here.file("plan.txt")
    world.sync()
    there.call("POST", f"/nodes/{there.id('plan.txt')}/copy", json={"targetParentId": there.id(), "name": "copy.txt"})
    there.write("copy.txt", b"other")
    world.sync()
    assert here.files() == {"plan.txt": b"text", "copy.txt": b"other"}


def test_permissions_travel_alone(world, sides):
    here, there = sides
    here.file("folder/plan.txt")
    world.sync()
    for entries, inherit in (
        (["GROUP_EVERYONE Consumer"], False),
        (["GROUP_EVERYONE Editor DENIED"], False),
        ([], True),
    ):
        for path in ("folder", "folder/plan.txt"):
            here.permit(path, *entries, inherit=inherit)
        world.sync()
        assert len(there.node("folder")["permissions"].get("locallySet", ())) == len(entries)


def test_a_root_that_we_make_has_and_follows_the_originals_readers(world, a, b):
    reader = "bothways-test-reader"
    a.as_user(reader)
    seen = b.as_user(reader)
    a.permit("", inherit=False)
    a.file("secret.txt")
    world.sync()
    path = f"/nodes/{b.id('secret.txt')}"
    assert seen.send("GET", path).status_code == 403
    for entries, status in (([f"{reader} Consumer"], 200), ([], 403)):
        a.permit("", *entries, inherit=False)
        world.sync()
        assert seen.send("GET", path).status_code == status


@simulated_only
@pytest.mark.parametrize("how", ["restricted", "deleted"])
def test_a_root_that_we_made_opens_only_after_its_secrets_are_put_away(world, a, b, how):
    reader = "bothways-test-reader"
    for side in (a, b):
        side.as_user(reader)
    a.permit("", inherit=False)
    a.file("deep/secret.txt")
    a.file("public.txt")
    world.sync()
    secret, exposed = b.simulator.view.node(b.id("deep/secret.txt")), []
    b.simulator.after_commit.append(lambda _: exposed.append(not secret.trashed and secret.readable_by(reader)))
    a.permit("deep/secret.txt", inherit=False) if how == "restricted" else a.delete("deep/secret.txt")
    a.permit("", f"{reader} Consumer", inherit=False)
    world.sync()
    assert exposed and not any(exposed)
    assert b.simulator.view.node(b.id("public.txt")).readable_by(reader)


def test_versions_arrive_in_order_with_their_labels(world, sides):
    here, there = sides
    here.file("plan.txt", b"1.0", versioned=True)
    for content in (b"1.1", b"1.2", b"1.3", b"2.0", b"3.0", b"4.0"):
        here.write("plan.txt", content, majorVersion=content.endswith(b".0"), comment=f"now {content.decode()}")
    for label in ("1.1", "1.2", "2.0", "3.0"):
        here.call("DELETE", f"/nodes/{here.id('plan.txt')}/versions/{label}")
    world.sync()
    assert there.labels("plan.txt") == ["1.0", "1.3", "4.0"]
    assert there.history("plan.txt") == [b"1.0", b"1.3", b"4.0"]

    there.write("plan.txt", b"4.1", comment="reviewed")
    world.stop()
    world.sync()
    assert here.labels("plan.txt") == there.labels("plan.txt") == ["1.0", "1.3", "4.0", "4.1"]
    assert here.call("GET", f"/nodes/{here.id('plan.txt')}/versions/4.1")["versionComment"].startswith("reviewed [")


def test_a_lock_is_mirrored_and_its_holders_saves_travel(world, sides):
    here, there = sides
    here.file("plan.txt")
    here.permit("plan.txt", "GROUP_EVERYONE Coordinator")
    holder, other = here.as_user("bothways-test-holder"), there.as_user("bothways-test-other")
    world.sync()
    holder.lock("plan.txt")
    world.sync()
    assert there.get("plan.txt", "lockOwner")["id"] == "bothways-test-holder"
    assert other.send("PUT", f"/nodes/{there.id('plan.txt')}/content", content=b"no").status_code == 409

    holder.write("plan.txt", b"while locked")
    world.sync()
    assert there.node("plan.txt")["isLocked"]
    holder.unlock("plan.txt")
    world.sync()
    assert not there.node("plan.txt")["isLocked"]


def test_a_working_copy_stays_local_and_its_check_in_travels(world, sides):
    here, there = sides
    here.file("plan.txt", b"first", versioned=True)
    world.sync()
    draft = here.share_action("checkout", here.id("plan.txt"))
    here.call("PUT", f"/nodes/{draft}/content", content=b"draft")
    world.sync()
    assert len(there.call("GET", f"/nodes/{there.id()}/children")) == 1
    here.share_action("checkin", draft)
    world.sync()
    assert there.history("plan.txt") == [b"first", b"draft"]


def test_trees_that_share_files_are_linked_and_nothing_is_sent_twice(world, a, b):
    b.folder()
    for side in (a, b):
        side.file("shared/same.txt", b"same")
        side.file(f"shared/only {side.name}.txt")
    ids = a.id("shared/same.txt"), b.id("shared/same.txt")
    world.sync()
    assert a.paths() == ["shared", "shared/only a.txt", "shared/only b.txt", "shared/same.txt"]
    assert (a.id("shared/same.txt"), b.id("shared/same.txt")) == ids
    assert world.conflicts() == []
    if not world.real:
        assert world.count("downloads") == [2, 2]
    b.write("shared/same.txt", b"edited")
    world.sync()
    assert a.read("shared/same.txt") == b"edited"


def test_a_one_way_route_never_writes_to_its_source(world, a, b):
    world.routes["r"] = (*world.routes["r"][:2], False)
    a.file("kept.txt")
    a.file("gone.txt")
    world.sync()
    b.file("local.txt")
    b.delete("kept.txt")
    a.delete("gone.txt")
    world.settle()
    assert (a.paths(), b.paths(), world.outstanding()) == (["kept.txt"], ["kept.txt", "local.txt"], {})
    assert world.real or world.count("writes")[0] == 0


@simulated_only
def test_rest_alone_does_the_job_where_packages_are_refused(world, a, b):
    b.faults.refuse_packages = True
    a.file("folder/plan.txt", versioned=True, **{"cm:title": "Plan"})
    a.write("folder/plan.txt", b"second")
    world.sync()
    assert b.history("folder/plan.txt") == [b"text", b"second"]


@simulated_only
@pytest.mark.parametrize("versioned", [False, True])
def test_what_servers_do_by_themselves_makes_no_loop_and_no_conflict(world, sides, versioned):
    here, there = sides
    for side in sides:
        side.faults.extraction_ms = side.faults.thumbnails_ms = 300
    here.file("page.html", b"<html><head><title>First</title></head></html>", versioned)
    world.sync()
    here.write("page.html", b"<html><head><title>Second</title></head></html>")
    world.sync()
    assert world.conflicts() == []
    assert there.labels("page.html") == (["1.0", "1.1"] if versioned else [])


@simulated_only
def test_one_upload_is_one_transfer_however_often_the_sync_restarts(world, a, b):
    a.file("plan.txt", versioned=True)
    world.sync()
    writes = world.count("writes")
    for _ in range(3):
        world.stop()
        world.sync()
    assert (world.count("downloads"), world.count("writes"), b.labels("plan.txt")) == ([1, 0], writes, ["1.0"])


@simulated_only
def test_renaming_a_large_folder_is_one_write(world, a, b):
    for number in range(40):
        a.file(f"big/{number}.txt")
    world.sync()
    world.reset_counts()
    a.move("big", "renamed")
    world.sync()
    assert world.count("downloads") == [0, 0]
    assert world.count("writes") == [0, 1]


@simulated_only
def test_a_restriction_that_shuts_the_account_out_is_parked_with_a_warning(world, a, b):
    a.file("plan.txt")
    for side in (a, b):
        side.as_user("syncer")
    a.permit("", "syncer Coordinator")
    world.sync()
    world.stop()
    world.settings = {"user": "syncer", "password": "test-password"}
    a.permit("plan.txt", inherit=False)
    world.run(60)
    assert "keeps its old permissions" in " ".join(world.reasons(Status.PARKED))
    assert b.read("plan.txt") == b"text"
