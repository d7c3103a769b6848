"""What every sink gets from the engine, from a source with a feed and from one that is walked."""

import itertools

import pytest

from bothways.agents.events import Go, Look, Retry
from bothways.agents.offers import Offers
from bothways.agents.sink import delivering, rolls
from bothways.agents.sink.events import Enrol
from bothways.connectors.sink import Access, Reply
from bothways.nodes import Node
from bothways.operations.sinks import verify_sink
from bothways.operations.verifying import Checked
from bothways.tables.state import Status

TREE = ["Plans", "Plans/Old", "Plans/Old/c.txt", "Plans/b.txt", "a.txt"]


@pytest.fixture
def filled(world, a, shelf):
    for path in ("a.txt", "Plans/b.txt", "Plans/Old/c.txt"):
        a.file(path)
    a.folder("../")
    assert len(world.sync()) == len(TREE)
    assert shelf.paths() == TREE


def test_only_what_changed_is_put_again_with_its_memo(world, a, shelf, filled):
    a.set("a.txt", title="New")
    a.write("Plans/b.txt", b"other")
    assert world.sync() == [("put", "a.txt"), ("put", "b.txt")]
    assert shelf.at("a.txt").memo == 1
    world.stop()
    assert world.sync() == []


def test_a_rename_reaches_all_descendants(world, a, shelf, filled):
    a.update("Plans", name="Ideas")
    world.sync()
    assert shelf.paths() == sorted(path.replace("Plans", "Ideas") for path in TREE)


@pytest.mark.parametrize("rebuildable", [False, True])
def test_a_folder_takes_its_descendants_out_of_the_route_and_back(world, a, shelf, filled, rebuildable):
    shelf.rebuildable = rebuildable
    a.permit("Plans", "GROUP_EVERYONE Consumer", inherit=False)  # the feed then reports the folder alone
    world.sync()
    a.move("Plans", "../Plans")
    world.sync()
    assert shelf.paths() == ["a.txt"]
    a.move("../Plans", "Plans")
    world.sync()
    assert shelf.paths() == TREE


def test_deletes_and_restores(world, a, shelf, filled):
    a.delete("a.txt")
    folder = a.delete("Plans/Old")
    world.sync()
    assert shelf.paths() == ["Plans", "Plans/b.txt"]
    a.restore(folder)
    world.sync()
    assert shelf.paths() == TREE[:-1]


@pytest.mark.parametrize("undo", [False, True])
def test_a_mass_disappearance_waits_for_approval(world, a, shelf, undo):
    for number in range(30):
        a.file(f"Many/{number}.txt")
    world.sync()
    a.delete("Many")
    world.run(20)
    assert len(shelf.items) > 10
    assert any("takes more than half" in reason for reason in world.reasons(Status.HELD))
    held = len(shelf.items)
    world.send("r/deletes/1", Go(undo=undo))
    world.sync()
    assert len(shelf.items) == (held if undo else 0)


def test_an_outage_parks_nothing(world, a, shelf, filled):
    shelf.down = True
    a.file("new.txt")
    a.delete("a.txt")
    world.run(300)
    assert world.reasons(Status.OFFLINE) and not world.reasons(Status.PARKED)
    shelf.down = False
    assert world.sync() == [("put", "new.txt"), ("remove", "a.txt")]


def test_a_rejected_node_is_parked_alone_and_told_once(world, a, shelf):
    shelf.bad, shelf.refused = {"bad.txt"}, lambda reason: Reply(notice=reason)
    key = f"r/0/{a.file('bad.txt')}"
    a.file("good.txt")
    world.run(60)
    assert sorted(shelf.calls) == [("put", "bad.txt"), ("put", "good.txt")]
    assert world.reasons(Status.PARKED) == ["bad.txt: it does not fit"]
    assert "it does not fit" in a.node("bad.txt")["properties"].values()
    shelf.bad, shelf.reply = set(), lambda item: Reply()
    world.send(key, Retry())
    world.sync()
    assert "it does not fit" not in a.node("bad.txt").get("properties", {}).values()


def test_a_reply_makes_no_loop_even_if_it_differs_each_time(world, a, shelf):
    numbers = itertools.count(1)
    shelf.reply = lambda item: Reply({"cm:description": f"key {next(numbers)}"})
    a.file("a.txt")
    assert world.sync() == [("put", "a.txt")]
    a.set("a.txt", title="New")
    assert world.sync() == [("put", "a.txt")]
    assert a.get("a.txt", "description") == "key 2"


@pytest.mark.parametrize("access", [Access.ENTRIES, Access.READERS])
def test_inherited_permissions_are_followed_also_from_above_the_root(world, a, shelf, access):
    shelf.access = access
    a.as_user("ann")
    a.permit("", "GROUP_EVERYONE Consumer", inherit=False)
    a.file("Plans/Old/c.txt")
    world.sync()
    assert shelf.at("Plans/Old/c.txt").readers.public
    a.permit("", "ann Consumer", inherit=False)
    world.sync()
    assert shelf.at("Plans/Old/c.txt").readers.allowed == {"ann"}
    for entry in ("ann Read DENIED", "GROUP_EVERYONE Consumer"):  # a first local entry, and then an edit
        a.permit("Plans", entry)
        world.sync()
        assert shelf.at("Plans/Old/c.txt").readers.public == entry.endswith("Consumer")


def test_an_emptied_sink_is_filled_again(world, shelf, filled):
    shelf.items, shelf.made = {}, "second"
    world.sync()
    assert shelf.paths() == TREE


def test_verify_finds_and_mends_missing_stale_and_orphaned_nodes(world, a, shelf, filled):
    async def differences():
        return [each async for each in verify_sink(world.route, Checked(), True)]

    shelf.items["stranger"] = shelf.items.pop(a.id("a.txt"))
    shelf.at("Plans/b.txt").digest = b"old"
    found = world.do(differences())
    assert sorted(each.path for each in found) == ["/Plans/b.txt", "/a.txt", "/stranger"]
    for key, look in (repair for each in found for repair in each.repairs):
        assert isinstance(look, Look)
        world.send(key, look)
    world.sync()
    assert world.do(differences()) == []


def test_an_offer_is_void_once_the_node_is_known_to_be_gone_or_it_is_old():
    now = [0]
    offers = Offers(lambda: now[0])
    nodes = [Node(id=id, parent="", name=id, folder=False, type="t", partial=id == "d") for id in "abcd"]
    number = offers.make(nodes, 0)
    offers.withdraw("b")
    assert [offers.take(number, id) for id in "aabd"] == [(nodes[0], 0), None, None, None]
    now[0] = 601
    assert offers.take(number, "c") is None


def test_a_lost_child_has_few_others_read_again(world, a, shelf, monkeypatch):
    monkeypatch.setattr("bothways.agents.outbox.PAGE", 7)
    monkeypatch.setattr(rolls, "BUCKETS", 16)
    names = [f"{number}.txt" for number in range(48)]
    for name in names:
        a.file(name)
    world.sync()
    # As when a feed and a first listing both show them.
    world.send(f"r/roll/{a.id('')}", Enrol([f"r/0/{a.id(name)}" for name in names]))
    world.run(7)
    world.sync()
    reads, read = [], delivering._Courier.read
    monkeypatch.setattr(delivering._Courier, "read", lambda self: reads.append(self.id) or read(self))
    a.delete(names.pop())
    world.sync()
    assert len(set(reads)) < 16
    for _ in range(6):  # enough to have the pages written afresh
        for _ in range(3):
            a.delete(names.pop(0))
        world.sync()
        assert shelf.paths() == sorted(names)
