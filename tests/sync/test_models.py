"""Two systems that name things differently: content models, people and groups."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.agents.events import Retry
from bothways.agents.memberships import follow_memberships
from bothways.lenses.authorities import Authorities
from bothways.operations.previewing import model_findings
from tests.sync.conftest import simulated_only
from tests.sync.lensed import aspects, configure, entries, group, install, parked, person, quiet


def report(side, path, prefix):
    side.file(path)
    side.update(path, nodeType=f"{prefix}:report", properties={f"{prefix}:code": "X1", "cm:title": "Title"})


def findings(world):
    return {each.subject: each.detail for each in world.do(model_findings(world._launch().contexts["r"].route))}


def retry(world):
    for key in world.outstanding():
        world.send(key, Retry())


def test_one_namespace_under_two_prefixes(world, a, b):
    install(a, "same", "lensa")
    install(b, "same", "lensb")
    report(a, "f.txt", "lensa")
    b.folder()
    report(b, "g.txt", "lensb")
    quiet(world)
    assert b.node("f.txt")["nodeType"] == "lensb:report" and a.get("g.txt", "lensa:code") == "X1"
    b.update("f.txt", properties={"lensb:code": None, "lensb:count": 2})
    quiet(world)
    assert (a.get("f.txt", "lensa:code"), a.get("f.txt", "lensa:count")) == (None, 2)
    assert "lensa: on a and lensb: on b" in findings(world)["urn:bothways:test:same"]


def test_one_prefix_for_two_namespaces_is_no_match(world, a, b):
    install(a, "ours", "lensc")
    install(b, "theirs", "lensc")
    quiet(world)
    report(a, "f.txt", "lensc")
    report(b, "g.txt", "lensc")
    quiet(world, outstanding=2)
    assert "b lacks the type lensc@a:report" in parked(world) and "a lacks the type lensc@b:report" in parked(world)
    assert (a.paths(), b.paths()) == (["f.txt"], ["g.txt"])


@simulated_only
def test_what_is_missing_parks_the_node_until_it_is_installed(world, a, b):
    install(a, "late", "lensa")
    assert "b lacks the type report, aspect filed, property code" in findings(world)["urn:bothways:test:late"]
    report(a, "f.txt", "lensa")
    a.file("plain.txt")
    quiet(world, outstanding=1)
    assert "lensa:code" in parked(world) and b.paths() == ["plain.txt"]
    install(b, "late", "lensb")
    retry(world)
    quiet(world)
    assert b.get("f.txt", "lensb:code") == "X1"


def test_what_is_left_out_never_comes_back_as_a_removal(world, a, b):
    install(a, "lone", "lensd")
    configure(world, missing="leave-out")
    report(a, "f.txt", "lensd")
    quiet(world)
    assert b.node("f.txt")["nodeType"] == "cm:content" and b.get("f.txt", "title") == "Title"
    b.update("f.txt", aspectNames=sorted(aspects(b, "f.txt") - {"cm:titled"}))
    b.write("f.txt", b"edited")
    quiet(world)
    assert a.read("f.txt") == b"edited" and a.get("f.txt", "title") is None
    assert a.node("f.txt")["nodeType"] == "lensd:report" and a.get("f.txt", "lensd:code") == "X1"
    if not world.real:
        install(b, "lone", "lense")
        quiet(world)
        assert b.node("f.txt")["nodeType"] == "lense:report" and b.get("f.txt", "lense:code") == "X1"


def test_a_filter_may_test_what_is_left_out(world, a, b):
    install(a, "lone", "lensd")
    configure(world, missing="leave-out", include={"aspect": "lensd:filed"})
    report(a, "f.txt", "lensd")
    a.file("plain.txt")
    quiet(world)
    b.write("f.txt", b"edited")
    quiet(world)
    assert a.read("f.txt") == b"edited" and b.paths() == ["f.txt"]


def test_authorities_are_renamed_both_ways(world, a, b):
    configure(world, authorities={"lens-ann": "lens-anne", "GROUP_lens_sales": "GROUP_lens_ventes"})
    for name in ("lens-ann", "lens-anne"):
        person(a, name)
    group(a, "GROUP_lens_sales")
    a.send("POST", "/groups/GROUP_lens_sales/members", json={"id": "lens-ann", "memberType": "PERSON"})
    a.file("f.txt")
    a.permit("f.txt", "lens-ann Coordinator", "lens-anne Editor", "GROUP_lens_sales Consumer", inherit=False)
    a.set("f.txt", owner="lens-ann")
    quiet(world)
    # The first system's own anne is somebody else.
    assert entries(b, "f.txt") == ["GROUP_lens_ventes Consumer", "lens-anne Coordinator", "lens-anne-of-a Editor"]
    assert b.get("f.txt", "owner")["id"] == "lens-anne"
    ctx = world._launch().contexts["r"]
    world.do(follow_memberships(ctx))
    assert world.do(ctx.route.ends[1].system.members("GROUP_lens_ventes")) == {"lens-anne"}

    b.permit("f.txt", "lens-anne Coordinator", "GROUP_lens_ventes Editor", inherit=False)
    quiet(world)
    assert entries(a, "f.txt") == ["GROUP_lens_sales Editor", "lens-ann Coordinator"]
    a.as_user("lens-ann").lock("f.txt")
    quiet(world)
    assert world.do(ctx.route.ends[1].system.get(b.id("f.txt"))).lock.holder == "lens-anne"
    a.unlock("f.txt")
    quiet(world)


def test_a_new_map_rewrites_the_second_system_only(world, a, b):
    group(a, "GROUP_lens_old")
    a.folder("x")
    a.permit("x", "GROUP_lens_old Consumer", inherit=False)
    quiet(world)
    configure(world, authorities={"GROUP_lens_old": "GROUP_lens_new"})
    quiet(world)
    assert (entries(a, "x"), entries(b, "x")) == (["GROUP_lens_old Consumer"], ["GROUP_lens_new Consumer"])


NAMES = st.sampled_from("abcde")


@settings(derandomize=True)
@given(st.lists(st.tuples(NAMES, NAMES), unique_by=(lambda pair: pair[0], lambda pair: pair[1])))
def test_no_two_names_ever_meet(pairs):
    names = Authorities(dict(pairs), "first", "second")
    assert all(names.back(names.there(name)) == name == names.there(names.back(name)) for name in "abcde")
