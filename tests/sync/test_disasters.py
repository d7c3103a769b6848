"""What goes wrong with whole servers, links and state folders. The settings are the defaults throughout."""

import os

import pytest

from bothways.agents.events import Poll, Retry
from bothways.tables import keys
from bothways.tables.state import Status
from tests.sync.conftest import simulated_only

pytestmark = simulated_only
FEED = keys.feed("r")
DAY = 86_400


@pytest.fixture
def files(world, a):
    for number in range(25):
        a.file(f"folder {number % 3}/{number}.txt", b"%d" % number)
    a.file("plan.txt", b"base", versioned=True, **{"cm:title": "base"})
    world.sync()
    world.pause(1)
    return a.files()


@pytest.mark.parametrize("outage", ["refuse", "503", "login_page"])
def test_an_outage_deletes_nothing_parks_nothing_and_ends_by_itself(world, sides, files, outage):
    down, up = sides
    up.write("plan.txt", b"meanwhile")
    down.file("new.txt")
    world.run(0.55)
    down.faults.outage = outage
    up.file("later.txt")
    world.run(600)
    assert world.outstanding()[FEED].status == Status.OFFLINE
    assert world.reasons(Status.PARKED) == []
    down.faults.outage = None
    world.sync()
    assert up.files() == files | {"plan.txt": b"meanwhile", "new.txt": b"text", "later.txt": b"text"}


@pytest.mark.parametrize("tracking", ["open", "closed"])
@pytest.mark.parametrize("listings", ["empty", "partial"])
def test_a_short_listing_deletes_nothing(world, a, b, files, listings, tracking):
    a.faults.listings, a.faults.tracking = listings, tracking
    world.reset_counts()
    world.send(FEED, Poll(compare=True))
    world.run(100)
    a.faults.listings = None
    world.sync()
    assert (b.files(), world.count("writes")) == (files, [0, 0])


@pytest.mark.parametrize("noticed_at_once", [True, False])
def test_a_side_restored_from_backup_regains_the_newer_work(world, sides, files, noticed_at_once):
    restored, healthy = sides
    backup = restored.simulator.backup()
    world.pause(1)
    restored.file("from restored/new.txt")
    healthy.file("from healthy/new.txt")
    restored.write("plan.txt", b"newer")
    restored.set("plan.txt", title="newer")
    healthy.write("folder 0/0.txt", b"X")
    healthy.move("folder 1", "folder 0/moved")
    healthy.write("folder 0/moved/1.txt", b"Y")
    healthy.permit("folder 2", inherit=False)
    world.sync()
    wanted = healthy.snapshot()

    if not noticed_at_once:
        world.stop()
    restored.simulator.restore(backup)
    world.pause(1)
    restored.file("after the restore.txt")
    world.sync()
    assert healthy.read("after the restore.txt") == b"text"
    assert {path: each for path, each in healthy.snapshot().items() if path != "after the restore.txt"} == wanted
    assert restored.history("plan.txt") == healthy.history("plan.txt") == [b"base", b"newer"]
    assert (healthy.trashcan(), world.conflicts()) == ([], [])


def test_an_edit_made_on_a_restored_side_and_the_work_it_missed_both_survive(world, a, b, files):
    backup = a.simulator.backup()
    b.write("folder 0/0.txt", b"missed")
    world.sync()
    world.stop()
    a.simulator.restore(backup)
    world.pause(1)
    a.write("folder 0/0.txt", b"since")
    world.sync()
    assert {b"missed", b"since"} <= set(b.history("folder 0/0.txt"))


@pytest.mark.parametrize("running", [True, False])
def test_another_repository_at_the_same_address_stops_the_route_before_any_write(world, a, b, files, running):
    if not running:
        world.stop()
    genuine, impostor = b.simulator.backup(), world.repository("b", seed=1)
    impostor.folder()
    b.simulator.restore(impostor.simulator.backup())
    world.reset_counts()
    a.file("new.txt")
    world.run(120)
    flag = world.outstanding()[FEED]
    assert flag.status == Status.HALTED
    assert "another repository" in flag.reason and "give the route a new name" in flag.reason
    assert world.count("writes") == [0, 0]

    b.simulator.restore(genuine)
    world.run(60)
    world.sync()
    assert b.read("new.txt") == b"text"


@pytest.mark.parametrize("how", ["deleted", "replaced"])
def test_a_lost_root_stops_the_route_and_deletes_nothing(world, a, b, files, how):
    a.delete("")
    if how == "replaced":
        a.folder()
    world.run(60)
    assert world.outstanding()[FEED].status == Status.HALTED
    assert b.files() == files


def test_lost_state_is_rebuilt_from_stamps(world, a, b, files):
    b.file("from b.txt")
    world.sync()
    world.stop()
    world.host.lose_state()
    b.move("folder 0/0.txt", "folder 1/moved.txt")
    a.write("folder 1/1.txt", b"on a")
    a.set("plan.txt", title="changed")
    for side in (a, b):
        side.write("from b.txt", b"from " + side.name.encode())
        side.set("from b.txt", title=side.name)
    a.delete("folder 2/2.txt")
    ids = {entry["id"] for _, entry in b.entries()}
    world.sync()
    assert {entry["id"] for _, entry in b.entries()} == ids
    assert (b.read("folder 1/1.txt"), b.get("plan.txt", "title")) == (b"on a", "changed")
    assert "folder 1/moved.txt" in a.paths()
    assert {b"from a", b"from b"} <= set(b.history("from b.txt"))
    conflicts = {(conflict.path, conflict.field) for conflict in world.conflicts()}
    assert conflicts == {("from b.txt", "content"), ("from b.txt", "property/cm:title")}


def test_lost_state_does_not_undo_a_revoked_permission(world, a, b, files):
    a.permit("plan.txt", "GROUP_EVERYONE Consumer", inherit=False)
    world.sync()
    world.stop()
    world.host.lose_state()
    a.permit("plan.txt", inherit=False)
    world.sync()
    assert "locallySet" not in b.node("plan.txt")["permissions"]


def test_lost_state_costs_no_write_where_the_sides_are_equal(world, files):
    world.stop()
    world.host.lose_state()
    world.reset_counts()
    world.sync()
    assert (world.count("writes"), world.conflicts()) == ([0, 0], [])


def test_deletes_are_found_after_an_outage_longer_than_the_feeds_memory(world, a, b, files):
    world.stop()
    a.delete("folder 0/0.txt", permanent=True)
    b.delete("plan.txt", permanent=True)
    world.pause(31 * DAY)
    for side in (a, b):
        side.file(f"{side.name}.txt")
        side.simulator.purge_feed()
    world.sync()
    assert a.files().keys() == files.keys() - {"folder 0/0.txt", "plan.txt"} | {"a.txt", "b.txt"}


def test_a_purge_on_a_server_that_has_been_idle_is_no_restore_from_backup(world, a, b, files):
    a.file("last.txt")
    world.sync()
    world.stop()
    a.delete("last.txt", permanent=True)
    world.pause(10)
    a.file("later.txt")
    world.pause(31 * DAY)
    a.simulator.purge_feed()
    world.sync()
    assert (a.node("last.txt"), b.trashcan()) == (None, ["last.txt"])


@pytest.mark.parametrize("tracking", ["closed", "off"])
def test_a_tree_walk_takes_over_from_the_feed_and_hands_back(world, a, b, files, tracking):
    a.faults.tracking = tracking
    world.run(5)
    assert "walked" in world.host.rows[FEED.encode()].flag.reason
    a.write("folder 0/0.txt", b"X")
    a.delete("folder 1")
    a.file("new/deep/file.txt")
    a.permit("folder 2", inherit=False)
    world.run(35)
    world.sync()
    assert b.trashcan() == ["folder 1"]

    a.faults.tracking = "open"
    world.run(120)
    assert world.host.rows[FEED.encode()].flag.reason == ""


def test_the_periodic_comparison_catches_what_the_feed_misses(world, a, b, files):
    world.stop()
    a.delete("plan.txt", permanent=True)
    a.file("unrelated.txt")
    a.simulator.purge_feed()
    world.settle()
    assert b.node("plan.txt")
    world.pause(DAY)
    world.sync()
    assert b.trashcan() == ["plan.txt"]


def test_a_truncated_download_is_never_stored(world, a, b):
    a.file("small.bin", b"s" * 50_000)
    a.file("large.bin", b"l" * 3_000_000, versioned=True)
    a.faults.truncated_downloads = 4
    world.sync()
    assert (a.faults.truncated_downloads, b.labels("large.bin")) == (0, ["1.0"])


def test_a_late_commit_is_not_missed(world, a, b, files):
    a.faults.late_commit_ms = 3000
    a.file("late.txt")
    a.faults.late_commit_ms = 0
    world.pause(0.5)
    a.file("prompt.txt")
    world.run(5)
    world.sync()
    assert b.node("late.txt")


def test_a_failed_listing_does_not_move_the_cursor_past_history(world, a, b):
    world.sync()
    for number in range(1100):
        a.file(f"{number}.txt")
    a.faults.only_paths, a.faults.error_rate = "/solr/", 0.3
    world.run(10)
    a.faults.error_rate = 0
    world.settle()
    assert (len(b.paths()), world.outstanding()) == (1100, {})


@pytest.mark.parametrize("fault", ["a failed listing", "a late commit"])
def test_no_change_of_permissions_falls_behind_the_cursor(world, a, b, files, fault):
    for path in files:
        a.permit(path, "GROUP_EVERYONE Consumer", inherit=False)
    world.sync()
    # Entries that exist already change with no transaction, so only the feed of change sets tells.
    for number, path in enumerate(files):
        a.faults.late_commit_ms = 3000 * (fault == "a late commit" and number == 10)
        a.permit(path, inherit=False)
        world.pause(0.05)
    if fault == "a failed listing":
        a.faults.only_paths, a.faults.errors = "/solr/acls", 3
    world.run(30)
    world.sync()
    assert a.faults.errors == 0
    assert not any("locallySet" in b.node(path)["permissions"] for path in files)


def test_a_side_that_returns_takes_nothing_that_it_has_not_seen_for_deleted(world, sides, files):
    away, present = sides
    away.faults.outage = "refuse"
    present.file("folder 0/new/inner/file.txt")
    world.run(120)
    world.stop()
    away.faults.outage = None
    world.send(FEED, Poll(compare=True))
    world.sync()
    assert present.files() == files | {"folder 0/new/inner/file.txt": b"text"}


@pytest.mark.timeout(3600)
def test_one_large_transaction_survives_a_kill_halfway(world, a, b):
    folders = 100 if os.environ.get("BOTHWAYS_TEST_LARGE") else 3
    for number in range(999):
        a.file(f"../tree/0/{number}.txt", b"")
    for number in range(1, folders):
        copy = {"targetParentId": a.id("../tree"), "name": str(number)}
        a.call("POST", f"/nodes/{a.id('../tree/0')}/copy", json=copy)
    world.sync()
    a.call("POST", f"/nodes/{a.id('../tree')}/copy", json={"targetParentId": a.id()})
    a.file("later.txt")
    made = set()

    def kill_halfway(commit):
        made.update(commit.nodes)
        if len(made) > 500 * folders and not world.host.crashes:
            world.host.mischief.crash_after = 0

    b.simulator.after_commit.append(kill_halfway)
    world.settle()
    assert (world.host.crashes, world.outstanding()) == (1, {})
    assert len(b.simulator.view.at(b.top).walk()) == 1000 * folders + 3


def test_a_writer_that_never_pauses_is_followed_and_holds_up_nothing(world, a, b, files):
    a.faults.latency_ms = b.faults.latency_ms = 30
    a.file("other.txt")
    seen = set()
    for number in range(200):
        a.write("folder 0/0.txt", b"save %d" % number)
        world.run(0.1)
        seen.add(b.read("folder 0/0.txt"))
    assert b.node("other.txt") and len(seen) > 3
    world.sync()
    assert world.conflicts() == []


def test_a_node_with_a_lasting_500_is_parked_and_stops_nothing_else(world, a, b, files):
    b.faults.broken_nodes.append(b.id("plan.txt"))
    a.write("plan.txt", b"stuck")
    a.write("folder 0/0.txt", b"flows")
    world.settle()
    ((key, flag),) = world.outstanding().items()
    assert flag.status == Status.PARKED and "500" in flag.reason
    assert b.read("folder 0/0.txt") == b"flows"
    assert "500" in a.get("plan.txt", "bw:notice")

    b.faults.broken_nodes.clear()
    world.send(key, Retry())
    world.sync()
    assert (b.history("plan.txt"), a.get("plan.txt", "bw:notice")) == ([b"base", b"stuck"], None)


def test_a_revert_that_removes_the_stamp_makes_no_duplicate(world, a, b):
    b.folder()
    for side in (a, b):
        side.file("plan.txt", b"base", versioned=True)
    world.sync()
    a.write("plan.txt", b"second")
    world.sync()
    b.call("POST", f"/nodes/{b.id('plan.txt')}/versions/1.0/revert", json={"majorVersion": False})
    assert b.get("plan.txt", "bw:stamps") is None
    world.sync()
    assert a.files() == {"plan.txt": b"base"}


@pytest.mark.parametrize("action", ["move", "copy"])
def test_a_rule_that_moves_or_copies_our_new_node(world, a, b, action):
    a.folder("inbox")
    a.folder("filed")
    world.sync()
    step = {"actionDefinitionId": action, "params": {"destination-folder": b.id("filed")}}
    rule = {"name": "file it", "isEnabled": True, "triggers": ["inbound"], "actions": [step]}
    private = "/alfresco/api/-default-/private/alfresco/versions/1"
    b.call("POST", f"{private}/nodes/{b.id('inbox')}/rule-sets/-default-/rules", json=rule)
    a.file("inbox/letter.txt")
    world.run(30)
    world.sync()
    assert sorted(a.files()) == ["filed/letter.txt", "inbox/letter.txt"][: 1 if action == "move" else 2]


def test_three_repositories_converge_through_the_middle_one_and_go_quiet(world, a, b):
    c = world.repository("c")
    world.routes["onward"] = ((b, world.top), (c, world.top), True)
    b.folder()
    a.file("docs/from a.txt", versioned=True)
    world.sync()
    c.file("docs/from c.txt")
    c.write("docs/from a.txt", b"on c")
    a.set("docs/from a.txt", title="on a")
    world.sync()
    for side in (a, c):
        side.write("docs/from c.txt", b"rival on " + side.name.encode())
        world.pause(1)
    a.lock("docs/from a.txt")
    world.sync()
    assert c.snapshot() == a.snapshot()
    assert c.read("docs/from c.txt") == b"rival on c" and b"rival on a" in c.history("docs/from c.txt")
    assert c.node("docs/from a.txt")["isLocked"]
    a.unlock("docs/from a.txt")
    c.delete("docs")
    world.sync()
    writes = c.simulator.stats["writes"]
    world.run(60)
    assert (a.paths(), c.simulator.stats["writes"]) == ([], writes)
