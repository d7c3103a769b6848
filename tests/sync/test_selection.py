"""Routes that sync only part of a tree."""

import os
import random

import pytest

from bothways.tables.state import Status
from tests.sync.conftest import simulated_only
from tests.sync.lensed import MARKER, aspects, configure, differences, entries, group, install, mark, quiet

WAYS = pytest.mark.parametrize("one_way", [False, True], ids=["both ways", "one way"])
DRAFTS = {"exclude": {"property": {"cm:title": "draft*"}}}


def marked_tree(world, one_way=False):
    """Only top/in is marked."""
    a = world.a
    configure(world, one_way, select="aspect")
    group(a, "GROUP_lens_staff")
    a.folder("top", properties={"cm:title": "Secret plans"})
    for path in ("top/in/one.txt", "top/in/deep/two.txt", "top/out.txt", "other/three.txt"):
        a.file(path, path.encode())
    a.permit("other/three.txt", "GROUP_lens_staff Consumer")
    quiet(world)
    assert world.b.paths() == []
    mark(a, "top/in")
    quiet(world)
    assert world.b.paths() == ["top", "top/in", "top/in/deep", "top/in/deep/two.txt", "top/in/one.txt"]


@WAYS
def test_a_marked_folder_brings_its_subtree_in_bare_containers(world, a, b, one_way):
    marked_tree(world, one_way)
    assert b.get("top", "title") is None and "cm:titled" not in aspects(b, "top")
    assert not aspects(a, "top/in/deep/two.txt") & {MARKER, "bw:stamped"}
    assert (MARKER in aspects(b, "top/in")) != one_way
    a.set("top", description="More secrets")
    a.permit("top", "GROUP_lens_staff Consumer", inherit=False)
    a.move("top", "renamed")
    a.file("renamed/in/new.txt")
    quiet(world)
    assert b.get("renamed", "description") is None and entries(b, "renamed") == ["GROUP_lens_staff Consumer"]
    assert b.read("renamed/in/new.txt") == b"text"

    mark(a, "renamed")
    quiet(world)
    assert b.get("renamed", "title") == "Secret plans" and b.read("renamed/out.txt") == b"top/out.txt"
    assert world.conflicts() == []


@pytest.mark.parametrize("remover", ["a", "b"])
def test_removing_the_marker_deletes_nothing_and_marking_again_resumes(world, a, b, remover):
    marked_tree(world)
    here, there = (a, b) if remover == "a" else (b, a)
    ids = {path: entry["id"] for path, entry in b.entries()}
    # All at once, so that the sync sees the edits no later than the marker.
    mark(here, "top/in", False)
    here.write("top/in/one.txt", b"private for now")
    here.file("top/in/deep/new.txt")
    here.delete("top/in/deep/two.txt")
    quiet(world)
    there.set("top/in/one.txt", title="Meanwhile")
    quiet(world)
    assert there.read("top/in/one.txt") == b"top/in/one.txt" and here.get("top/in/one.txt", "title") is None
    assert there.node("top/in/deep/two.txt") and not there.node("top/in/deep/new.txt")

    mark(there, "top/in")
    quiet(world)
    assert there.read("top/in/one.txt") == b"private for now" and here.get("top/in/one.txt", "title") == "Meanwhile"
    assert b.id("top/in/one.txt") == ids["top/in/one.txt"] and world.conflicts() == []
    inside = ["top/in", "top/in/deep", "top/in/deep/new.txt", "top/in/deep/two.txt", "top/in/one.txt"]
    assert [path for path in a.paths() if path.startswith("top/in")] == b.paths()[1:] == inside


@WAYS
@pytest.mark.parametrize("seen", [False, True], ids=["at once", "later"])
def test_what_is_deleted_after_the_marker_went_stays_on_the_other_side(world, a, b, one_way, seen):
    marked_tree(world, one_way)
    before = b.files()
    mark(a, "top/in", False)
    if seen:
        quiet(world)
    a.delete("top" if seen else "top/in/deep")
    quiet(world)
    assert b.files() == before


@WAYS
def test_deletes_travel_inside_the_selection_and_spare_the_containers(world, a, b, one_way):
    marked_tree(world, one_way)
    b.file("top/local.txt")
    a.delete("top/in/one.txt")
    quiet(world)
    assert not b.node("top/in/one.txt")
    a.delete("top")
    quiet(world)
    assert b.paths() == ["top", "top/local.txt"] and not a.node("top")


@WAYS
def test_a_move_out_of_the_selection_is_no_delete(world, a, b, one_way):
    marked_tree(world, one_way)
    a.move("top/in/deep", "other/deep")
    a.write("other/deep/two.txt", b"private")
    quiet(world)
    assert b.read("top/in/deep/two.txt") == b"top/in/deep/two.txt" and not b.node("other")
    a.move("other/deep", "top/in/back")
    quiet(world)
    assert b.files() == {"top/in/one.txt": b"top/in/one.txt", "top/in/back/two.txt": b"private"}


def test_a_folder_is_not_opened_over_the_copy_of_what_was_taken_out(world, a, b):
    marked_tree(world)
    a.move("top/in/one.txt", "other/one.txt")
    a.permit("top/in", "GROUP_lens_staff Consumer")
    quiet(world, outstanding=1)
    assert entries(b, "top/in") == []
    b.delete("top/in/one.txt")
    quiet(world)
    assert entries(b, "top/in") == ["GROUP_lens_staff Consumer"] and a.node("other/one.txt")


def test_containers_that_both_sides_have_are_joined(world, a, b):
    configure(world, select="aspect")
    for side in (a, b):
        side.file(f"top/{side.name}/in.txt")
        side.file("top/same.txt", side.name.encode())
        side.set("top", title=side.name)
    quiet(world)
    mark(a, "top/a")
    mark(b, "top/b")
    quiet(world)
    for side in (a, b):
        assert side.files() == {"top/a/in.txt": b"text", "top/b/in.txt": b"text", "top/same.txt": side.name.encode()}
        assert side.get("top", "title") == side.name


def test_the_marker_works_on_a_document_and_on_the_root(world, a, b):
    marked_tree(world)
    mark(a, "other/three.txt")
    quiet(world)
    assert b.node("other/three.txt") and not b.node("top/out.txt")
    mark(a, "")
    quiet(world)
    assert a.files() == b.files()


def test_without_a_feed_marks_are_found_by_walking(world, a, b):
    world.settings = {"tracking_secret": None}
    configure(world, select="aspect", walk=1)
    a.file("x/y/z/in.txt")
    world.settle()
    mark(a, "x/y/z")
    world.run(5)
    world.settle()
    assert list(b.files()) == ["x/y/z/in.txt"] and differences(world) == {}


@simulated_only
def test_lost_tables_make_no_duplicates(world, a, b):
    marked_tree(world)
    mark(a, "top/in", False)
    quiet(world)
    a.move("top/in/one.txt", "top/in/deep/moved.txt")
    world.stop()
    world.host.rows.clear()
    quiet(world)
    mark(a, "top/in")
    quiet(world)
    assert len(b.files()) == 2 and len(a.files()) == 4


@WAYS
@pytest.mark.parametrize(
    ("rules", "wanted"),
    [
        ({"include": {"path": "*.PDF"}}, "x x/a.pdf x/y x/y/c.pdf"),
        ({"include": {"path": "/x/y"}}, "x x/y x/y/c.pdf"),
        ({"exclude": {"path": ["y/", "*.txt"]}}, "x x/a.pdf z"),
        ({"include": {"aspect": "cm:effectivity"}}, "x x/a.pdf x/y z"),
        ({"include": {"range": {"cm:from": {"from": "2020-01-01", "before": "2021-01-01"}}}}, "x x/a.pdf x/y z"),
        ({"include": {"property": {"cm:title": ["none", "b [1]"]}, "path": "x/"}}, "x x/b.txt x/y"),
        ({"exclude": {"property": {"cm:title": "Closed"}}}, "x x/a.pdf x/b.txt z z/d.txt"),
        ({"exclude": {"type": "cm:content"}}, "x x/y z"),
    ],
)
def test_filters(world, a, b, one_way, rules, wanted):
    configure(world, one_way, **rules)
    for path in ("x/a.pdf", "x/b.txt", "x/y/c.pdf", "z/d.txt"):
        a.file(path)
    a.update("x/a.pdf", properties={"cm:from": "2020-06-01T00:00:00Z"})
    a.set("x/b.txt", title="B [1]")
    a.set("x/y", title="closed")
    quiet(world)
    assert b.paths() == wanted.split()


@simulated_only
def test_a_filter_by_site(world, a, b):
    for name in ("sales", "legal"):
        a.call("POST", "/sites", json={"id": name, "title": name, "visibility": "PRIVATE"})
    a.top = b.top = "/Sites"
    world.routes["r"] = ((a, "/Sites"), (b, "/Sites"), True)
    configure(world, include={"site": "sales"})
    for name in ("sales", "legal"):
        a.file(f"{name}/documentLibrary/f.txt")
    quiet(world)
    assert list(b.files()) == ["sales/documentLibrary/f.txt"] and not b.node("legal")


@WAYS
def test_a_node_that_stops_matching_is_not_taken_for_deleted(world, a, b, one_way):
    configure(world, one_way, **DRAFTS)
    a.file("f.txt", b"public")
    quiet(world)
    a.set("f.txt", title="Draft 2")
    a.write("f.txt", b"private")
    quiet(world)
    assert b.files() == {"f.txt": b"public"} and a.files() == {"f.txt": b"private"}
    a.set("f.txt", title="Final")
    quiet(world)
    assert b.files() == {"f.txt": b"private"}
    a.delete("f.txt")
    quiet(world)
    assert b.files() == {}


def test_an_edit_that_selects_one_of_two_unselected_reaches_the_other(world, a, b):
    a.file("f.txt")
    a.set("f.txt", title="draft")
    quiet(world)
    configure(world, **DRAFTS)
    quiet(world)
    b.set("f.txt", title="Final")
    quiet(world)
    assert a.get("f.txt", "title") == "Final"
    a.delete("f.txt")
    quiet(world)
    assert b.files() == {}


def test_nothing_crosses_a_folder_that_one_side_has_excluded(world, a, b):
    configure(world, exclude={"path": "private/"})
    a.file("public/one.txt")
    a.file("public/two.txt")
    quiet(world)
    a.move("public", "private")
    b.delete("public/one.txt")
    b.file("public/three.txt")
    quiet(world)
    assert list(a.files()) == ["private/one.txt", "private/two.txt"]
    assert sorted(b.files()) == ["public/three.txt", "public/two.txt"]


def test_an_unselected_node_keeps_its_name(world, a, b):
    configure(world, **DRAFTS)
    b.file("f.txt", b"local")
    b.set("f.txt", title="draft")
    a.file("f.txt", b"shared")
    quiet(world, outstanding=1)
    assert "does not sync" in world.reasons(Status.WAITING)[0]
    assert (a.files(), b.files()) == ({"f.txt": b"shared"}, {"f.txt": b"local"})
    if not world.real:
        b.move("f.txt", "g.txt")
        world.run(301)
        assert b.files() == {"f.txt": b"shared", "g.txt": b"local"} and a.files() == {"f.txt": b"shared"}


@WAYS
def test_a_folder_that_holds_an_unselected_node_outlives_a_delete(world, a, b, one_way):
    configure(world, one_way, **DRAFTS)
    a.file("x/y/shared.txt")
    a.file("x/z/shared.txt")
    quiet(world)
    b.file("x/y/local.txt", b"local")
    b.set("x/y/local.txt", title="draft")
    a.delete("x")
    quiet(world)
    assert b.paths() == ["x", "x/y", "x/y/local.txt"] and a.files() == {}


def test_changing_the_filter_brings_the_next_batch_and_keeps_the_last(world, a, b):
    for year in ("2020", "2021"):
        a.file(f"all/{year}/f.txt")
    for year in ("2020", "2021"):
        configure(world, True, include={"path": f"{year}/"})
        quiet(world)
        assert b.node(f"all/{year}/f.txt")
    a.delete("all")
    quiet(world)
    assert list(b.files()) == ["all/2020/f.txt"]


@simulated_only
def test_verify_still_sees_what_is_missing(world, a):
    marked_tree(world)
    world.stop()
    world.host.start = lambda: None
    a.file("top/in/late.txt")
    a.file("other/far/late.txt")
    mark(a, "other/far")
    a.set("top/in/one.txt", title="Late")
    a.permit("top", "GROUP_lens_staff Consumer")
    assert sorted(differences(world)) == ["/other", "/top", "/top/in/late.txt", "/top/in/one.txt"]


@simulated_only
@pytest.mark.parametrize("seed", range(int(os.environ.get("BOTHWAYS_TEST_SELECTION_SEEDS", 4))))
def test_marks_and_edits_in_any_order_lose_and_leak_nothing(world, a, b, seed):
    chance = random.Random(seed)
    marked_tree(world)
    a.file("never/secret.txt")
    saved = set()
    for number in range(30):
        side = chance.choice((a, b))
        listed = {path: entry for path, entry in side.entries() if not path.startswith("never")}
        path, folder = (
            chance.choice(sorted(listed)),
            chance.choice([p for p in sorted(listed) if listed[p]["isFolder"]]),
        )
        match chance.choice(["mark", "mark", "save", "move", "folder", "wait"]):
            case "mark":
                mark(side, path, MARKER not in aspects(side, path))
            case "save":
                side.file(f"{folder}/{number}.txt", b"%d" % number)
                saved.add(b"%d" % number)
            case "move" if not f"{folder}/".startswith(f"{path}/"):
                side.move(path, f"{folder}/moved {number}")
            case "folder":
                side.folder(f"{folder}/{number}")
            case _:
                world.run(chance.choice((0.6, 3)))
    world.settle()
    assert world.outstanding() == {} and not b.node("never")
    mark(a, "")
    quiet(world)
    assert a.files() == b.files() and len(a.files()) == len(saved) + 5 and saved <= set(a.files().values())


@WAYS
def test_a_route_that_does_not_select_leaves_markers_where_they_are(world, a, b, one_way):
    configure(world, one_way)
    world.do(world.connect(a).prepare())  # as another route would, which selects
    a.folder("new", aspectNames=[MARKER])
    a.file("old.txt")
    a.file("theirs.txt")
    quiet(world)
    mark(a, "old.txt")
    mark(b, "theirs.txt")
    a.set("theirs.txt", title="edited")
    quiet(world)
    marked = [[path for path in side.paths() if MARKER in aspects(side, path)] for side in (a, b)]
    assert marked == [["new", "old.txt"], ["theirs.txt"]]


@WAYS
@pytest.mark.parametrize(
    ("rules", "wanted"),
    [
        ({"include": {"type": "cm:content"}}, ["plain.txt", "report.txt"]),
        ({"include": {"type": "lenssub:report"}}, ["report.txt"]),
        ({"exclude": {"type": "cm:content"}}, []),
        ({"exclude": {"aspect": "cm:titled"}}, ["report.txt"]),
    ],
)
def test_a_filter_covers_what_derives_from_a_type_or_aspect(world, a, b, one_way, rules, wanted):
    for side in (a, b):
        install(side, "derived", "lenssub", '<aspect name="lenssub:headed"><parent>cm:titled</parent></aspect>')
    configure(world, one_way, **rules)
    a.folder("plain.txt", nodeType="cm:content", aspectNames=["lenssub:headed"])
    a.folder("report.txt", nodeType="lenssub:report")
    quiet(world)
    assert b.paths() == wanted
