"""Associations, tags, categories, comments, rules, links and memberships travel both ways, and then go quiet."""

import uuid

import pytest

from bothways.agents.events import Poll
from bothways.tables import keys
from bothways.tables.state import Status
from tests.sync.conftest import simulated_only

PRIVATE = "/alfresco/api/-default-/private/alfresco/versions/1"
TITLED = {"actionDefinitionId": "add-features", "params": {"aspect-name": "cm:titled"}}
REFERENCE = ("cm:references", "target.txt")


def listed(side, path, what, **params):
    return side.call("GET", f"/nodes/{side.id(path)}/{what}", params=params)


def add(side, path, what, **body):
    return side.call("POST", f"/nodes/{side.id(path)}/{what}", json=body)


def refer(side, path, to):
    add(side, path, "targets", targetId=side.id(to), assocType="cm:references")


def ends(side, path):
    found = listed(side, path, "targets") + listed(side, path, "parents", where="(isPrimary=false)")
    return sorted((entry["association"]["assocType"], entry["name"]) for entry in found)


def comments(side, path):
    return [entry["content"] for entry in listed(side, path, "comments")][::-1]


def rules(side, path):
    return f"{PRIVATE}/nodes/{side.id(path)}/rule-sets/-default-/rules"


def memberships(world):
    """Let the route's next look at the groups pass. Gives its problems."""
    if world.real:
        world.send(keys.groups("r"), Poll())
    else:
        world.pause(60)
    world.settle()
    return world.reasons(Status.PARKED)


def members(side, group):
    answer = side.send("GET", f"/alfresco/service/api/groups/{group}/children").json()
    return sorted(item["shortName"] for item in answer["data"])


@pytest.fixture
def name(world):
    """For a category or a group, which lie outside the folder under test."""
    name = f"bothways-test-{uuid.uuid4().hex[:8]}"
    yield name
    for side in (world.a, world.b):
        for suffix in ("", "-inner", "-native"):
            side.send("DELETE", f"/groups/GROUP_{name}{suffix}")
        for entry in side.call("GET", "/categories/-root-/subcategories", params={"maxItems": 1000}):
            if entry["name"] == name:
                side.call("DELETE", f"/categories/{entry['id']}")


def test_associations_whichever_end_arrives_first(world, sides):
    here, there = sides
    here.file("source.txt")
    here.file("deep/er/target.txt")
    refer(here, "source.txt", "deep/er/target.txt")
    refer(here, "deep/er/target.txt", "source.txt")
    add(here, "deep", "secondary-children", childId=here.id("source.txt"), assocType="cm:contains")
    world.sync()
    assert ends(there, "source.txt") == [("cm:contains", "deep"), REFERENCE]
    assert ends(there, "deep/er/target.txt") == [("cm:references", "source.txt")]

    there.call("DELETE", f"/nodes/{there.id('source.txt')}/targets/{there.id('deep/er/target.txt')}")
    there.call("DELETE", f"/nodes/{there.id('deep')}/secondary-children/{there.id('source.txt')}")
    add(here, "deep/er", "secondary-children", childId=here.id("source.txt"), assocType="cm:contains")
    world.sync()
    assert ends(here, "source.txt") == ends(there, "source.txt") == [("cm:contains", "er")]


@pytest.mark.parametrize("trip", ["seen", "between two polls", "while stopped"])
@pytest.mark.parametrize("trashed", ["box/source.txt", "box/target.txt", "box", "also"])
def test_links_that_a_trip_to_the_trashcan_cuts_are_put_back(world, sides, trashed, trip):
    here, there = sides
    source = here.file("box/source.txt")
    here.file("box/target.txt")
    refer(here, "box/source.txt", "box/target.txt")
    here.folder("also")
    add(here, "also", "secondary-children", childId=source, assocType="cm:contains")
    world.sync()
    if trip == "while stopped":
        world.stop()
    id = there.delete(trashed)
    if trip == "seen":
        world.sync()
    there.restore(id)
    world.sync()
    if trip == "between two polls":
        here.restore(here.delete(trashed))
        world.sync()
    assert ends(here, "box/source.txt") == ends(there, "box/source.txt") == [("cm:contains", "also"), REFERENCE]

    there.call("DELETE", f"/nodes/{there.id('box/source.txt')}/targets/{there.id('box/target.txt')}")
    there.call("DELETE", f"/nodes/{there.id('also')}/secondary-children/{there.id('box/source.txt')}")
    there.set("box/source.txt", title="alone")
    world.sync()
    assert ends(here, "box/source.txt") == ends(there, "box/source.txt") == []


def test_an_end_outside_the_route_is_left_alone(world, a, b):
    for path in ("source.txt", "target.txt", "../private.txt"):
        a.file(path)
    refer(a, "source.txt", "target.txt")
    refer(a, "source.txt", "../private.txt")
    a.update("source.txt", properties={"cm:template": a.id("target.txt")})
    world.settle()
    assert (ends(b, "source.txt"), b.get("source.txt", "template")) == ([REFERENCE], b.id("target.txt"))
    a.move("target.txt", "../target.txt")
    world.settle()
    b.set("source.txt", title="Edited")
    world.settle()
    assert (ends(b, "source.txt"), world.outstanding(), a.get("source.txt", "title")) == ([], {}, "Edited")
    assert ends(a, "source.txt") == [("cm:references", "private.txt"), REFERENCE]
    assert a.get("source.txt", "template") == a.id("../target.txt")
    a.move("../target.txt", "target.txt")
    world.settle()
    assert (ends(b, "source.txt"), b.get("source.txt", "template")) == ([REFERENCE], b.id("target.txt"))


def test_a_link_points_to_the_copy(world, sides):
    here, there = sides
    target = here.file("docs/target.txt")
    here.folder("Link.url", nodeType="app:filelink", properties={"cm:destination": target})
    world.settle()
    assert (there.get("Link.url", "destination"), world.outstanding()) == (there.id("docs/target.txt"), {})
    there.delete("Link.url")
    world.sync()
    assert here.paths() == ["docs", "docs/target.txt"]


def test_tags_and_categories_merge_one_by_one(world, sides, name):
    here, there = sides
    here.file("a.txt", versioned=True)
    category = here.call("POST", "/categories/-root-/subcategories", json={"name": name})["id"]
    category = here.call("POST", f"/categories/{category}/subcategories", json={"name": "Maps"})["id"]
    add(here, "a.txt", "category-links", categoryId=category)
    add(here, "a.txt", "tags", tag="bothways-old")
    world.sync()
    [linked], [old] = listed(there, "a.txt", "category-links", include="path"), listed(there, "a.txt", "tags")
    assert (linked["path"], linked["name"]) == (f"/categories/General/{name}", "Maps")

    there.call("DELETE", f"/nodes/{there.id('a.txt')}/tags/{old['id']}")
    there.call("DELETE", f"/nodes/{there.id('a.txt')}/category-links/{linked['id']}")
    for side in sides:
        add(side, "a.txt", "tags", tag=f"bothways-{side.name}")
    world.sync()
    for side in sides:
        assert sorted(entry["tag"] for entry in listed(side, "a.txt", "tags")) == ["bothways-a", "bothways-b"]
        assert (listed(side, "a.txt", "category-links"), side.labels("a.txt")) == ([], ["1.0"])
    assert world.conflicts() == []


@pytest.mark.parametrize("settings", [{}, {"tracking_secret": None}], ids=["feed", "walk"])
def test_comments(world, a, b, settings):
    def sync():
        world.run(7 if settings else 0)
        world.sync()

    world.settings, world.rules = settings, {"walk": 6}
    a.file("a.txt")
    a.permit("a.txt", "GROUP_EVERYONE Collaborator")
    writer = a.as_user("bothways-test-writer")
    first = add(writer, "a.txt", "comments", content="First")["id"]
    world.pause(0.01)
    add(a, "a.txt", "comments", content="Second")
    sync()
    assert [text.rpartition(">")[2] for text in comments(b, "a.txt")] == ["First", "Second"]
    assert "bothways-test-writer wrote on" in comments(b, "a.txt")[0].replace("(", "").replace(")", "")

    writer.call("PUT", f"/nodes/{a.id('a.txt')}/comments/{first}", json={"content": "Edited"})
    sync()
    assert comments(b, "a.txt")[0].endswith(">Edited")
    b.call("DELETE", f"/nodes/{b.id('a.txt')}/comments/{listed(b, 'a.txt', 'comments')[0]['id']}")
    add(b, "a.txt", "comments", content="Reply")
    sync()
    for side in (a, b):
        assert [text.rpartition(">")[2] for text in comments(side, "a.txt")] == ["Edited", "Reply"]


@simulated_only
@pytest.mark.parametrize("fault", ["lost_answers", "errors"])
def test_a_comment_arrives_once_whatever_became_of_the_request(world, a, b, fault):
    a.file("a.txt")
    world.sync()
    add(a, "a.txt", "comments", content="Only")
    a.set("a.txt", title="Too")
    b.faults.only_paths = "/comments"
    setattr(b.faults, fault, 2)
    world.sync()
    assert (comments(a, "a.txt"), len(comments(b, "a.txt"))) == (["Only"], 1)


def test_a_rule_runs_on_both_sides_with_its_folders_mapped(world, sides):
    here, there = sides
    here.folder("inbox")
    move = {"actionDefinitionId": "move", "params": {"destination-folder": here.folder("deep/filed")}}
    for name, action in (("title", TITLED), ("file", move)):
        here.call("POST", rules(here, "inbox"), json={"name": name, "isEnabled": True, "actions": [action]})
    world.sync()
    first, second = there.call("GET", rules(there, "inbox"))
    assert (first["name"], second["actions"][0]["params"]) == ("title", {"destination-folder": there.id("deep/filed")})
    for side in sides:
        side.file(f"inbox/{side.name}.txt")
    world.sync()
    assert sorted(here.files()) == ["deep/filed/a.txt", "deep/filed/b.txt"]

    there.call("DELETE", f"{rules(there, 'inbox')}/{first['id']}")
    there.call("PUT", f"{rules(there, 'inbox')}/{second['id']}", json=second | {"isEnabled": False})
    world.sync()
    assert [(rule["name"], rule["isEnabled"]) for rule in here.call("GET", rules(here, "inbox"))] == [("file", False)]


def test_a_rule_that_copies_makes_one_copy_of_each_file(world, a, b):
    a.folder("inbox")
    copy = {"actionDefinitionId": "copy", "params": {"destination-folder": a.folder("kept")}}
    a.call("POST", rules(a, "inbox"), json={"name": "keep", "isEnabled": True, "actions": [copy]})
    world.sync()
    for side in (a, b):
        side.file(f"inbox/{side.name}.txt", side.name.encode())
    world.sync()
    assert b.files() == {f"{folder}/{name}.txt": name.encode() for folder in ("inbox", "kept") for name in "ab"}


def test_a_rule_that_counts_edits_causes_no_loop(world, a, b):
    a.file("docs/a.txt")
    rule = {"name": "count", "isEnabled": True, "triggers": ["update"]}
    a.call("POST", rules(a, "docs"), json=rule | {"actions": [{"actionDefinitionId": "counter"}]})
    world.sync()
    for side in (a, b):
        side.set("docs/a.txt", title=side.name)
        world.sync()
    assert b.get("docs/a.txt", "counter") == 2


def test_a_rule_that_names_a_folder_outside_the_route_stays_behind(world, a, b):
    a.folder("inbox")
    move = {"actionDefinitionId": "move", "params": {"destination-folder": a.folder("../filed")}}
    a.call("POST", rules(a, "inbox"), json={"name": "file", "actions": [TITLED, move]})
    world.sync()
    assert (b.send("GET", rules(b, "inbox")).status_code, len(a.call("GET", rules(a, "inbox")))) == (404, 1)


def test_groups_that_we_created_follow_their_source(world, sides, name):
    here, there = sides
    here.as_user("bothways-test-writer")
    for group in (name, f"{name}-inner", f"{name}-native"):
        here.call("POST", "/groups", json={"id": group})
        here.call("POST", f"/groups/GROUP_{group}/members", json={"id": "bothways-test-writer", "memberType": "PERSON"})
    here.call("POST", f"/groups/GROUP_{name}/members", json={"id": f"GROUP_{name}-inner", "memberType": "GROUP"})
    there.call("POST", "/groups", json={"id": f"{name}-native"})
    here.file("a.txt")
    here.permit("a.txt", f"GROUP_{name} Consumer", f"GROUP_{name}-native Consumer", inherit=False)
    world.sync()
    assert memberships(world) == []
    assert members(there, name) == members(here, name) == sorted([f"{name}-inner", "bothways-test-writer"])
    assert (members(there, f"{name}-inner"), members(there, f"{name}-native")) == (["bothways-test-writer"], [])

    here.call("DELETE", f"/groups/GROUP_{name}/members/bothways-test-writer")
    here.call("DELETE", f"/groups/GROUP_{name}-inner")
    there.call("POST", f"/groups/GROUP_{name}/members", json={"id": "guest", "memberType": "PERSON"})
    assert memberships(world) == []
    assert members(there, name) == members(here, name) == members(there, f"{name}-inner") == []


@simulated_only
def test_a_reader_never_sees_a_restricted_node_or_its_comments(world, a, b):
    for side in (a, b):
        side.as_user("reader")
    seen = []

    def poll(commit):
        if top := b.simulator.view.at(f"{world.top}"):
            seen.extend(
                node.name for node in top.walk() if b"secret" in (node.content or b"") and node.readable_by("reader")
            )

    b.simulator.after_commit.append(poll)
    a.folder("closed", permissions={"isInheritanceEnabled": False})
    a.file("open.txt")
    for path, size in [("closed/small.txt", 1), ("closed/large.bin", 300_000), ("own.txt", 1)]:
        a.file(path, b"secret" * size, versioned=True)
        a.write(path, b"secret too")
        add(a, path, "comments", content="secret")
    a.permit("own.txt", inherit=False)
    world.sync()
    a.permit("open.txt", inherit=False)
    add(a, "open.txt", "comments", content="secret")
    world.sync()
    assert (seen, len(comments(b, "open.txt"))) == ([], 1)


@simulated_only
def test_plain_nodes_cost_no_request_for_facets(world, a, b):
    for number in range(20):
        a.file(f"docs/{number}.txt")
    world.sync()
    a.write("docs/0.txt", b"edited")
    b.set("docs/1.txt", title="Edited")
    b.move("docs/2.txt", "moved.txt")
    world.sync()
    facets = ("parents", "targets", "tags", "category", "comments", "rule", "versions", "sites")
    calls = [call for side in (a, b) for call in side.simulator.stats["by_call"]]
    assert [call for call in calls if any(facet in call for facet in facets)] == []


@simulated_only
@pytest.mark.parametrize("versions", [1, 5])
def test_a_history_costs_its_source_one_request_besides_the_contents(world, a, b, versions):
    world.sync()
    a.file("a.txt", b"0", versioned=True)
    for number in range(1, versions):
        a.write("a.txt", b"%d" % number)
    world.reset_counts()
    world.sync()
    listings = [side.simulator.stats["by_call"].get("GET /nodes/{id}/versions", 0) for side in (a, b)]
    assert (listings, world.count("downloads")) == ([1, 0], [versions, 0])
    assert b.history("a.txt") == a.history("a.txt")


@simulated_only
def test_nodes_that_break_the_server_sync_or_are_parked_and_stall_nothing(world, a, b):
    a.file("old.txt")
    a.set("old.txt", sentdate="1500-01-01T00:00:00.000+0000")
    broken = a.file("broken.txt")
    a.file("fine.txt")
    world.sync()
    a.set("broken.txt", title="Edited")
    a.set("fine.txt", title="Edited")
    a.faults.broken_nodes = [broken]
    world.run(120)
    [reason] = world.reasons(Status.PARKED)
    assert ("broken.txt" in reason, "500" in reason, b.get("fine.txt", "title")) == (True, True, "Edited")
    a.faults.broken_nodes = []
    world.run(1000)
    world.sync()
    assert a.get("old.txt", "sentdate") == "1500-01-01T00:00:00.000+0000"


@simulated_only
def test_deleting_a_copy_whose_create_got_no_answer_is_a_delete(world, a, b):
    world.sync()
    b.faults.only_paths, b.faults.lost_answers = "actionQueue", 1
    a.file("a.txt")
    world.sync()
    b.delete("a.txt")
    world.sync()
    assert a.paths() == []
