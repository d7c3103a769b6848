"""A whole site, as the root of a route or inside one."""

from contextlib import ExitStack

import pytest

from tests.kafka import Kafka
from tests.operations.world import ended, open_world, until
from tests.sync.conftest import simulated_only
from tests.sync.repository import Repository
from tests.sync.test_facets import add, comments, ends, listed, refer, rules

WRITER = "bothways-test-writer"
# Named by no node, so that no sync has created it, disabled, on a real server.
OUTSIDER = "bothways-test-outsider"
ROLES = ("SiteManager", "SiteCollaborator", "SiteContributor", "SiteConsumer")


@pytest.fixture
def name(world):
    """The route leads from /Sites/NAME to /Sites/NAME, and neither side has that yet."""
    name, top = world.top.rpartition("/")[2], world.top
    world.routes = {"r": ((world.a, f"/Sites/{name}"), (world.b, f"/Sites/{name}"), True)}
    for side in (world.a, world.b):
        side.top = f"/Sites/{name}"
        side.as_user(WRITER)
    yield name
    world.stop()
    for side in (world.a, world.b):
        side.send("DELETE", f"/sites/{name}", params={"permanent": True})
        side.top = top


def new_site(side, name, visibility):
    body = {"id": name, "title": "Plans", "visibility": visibility}
    side.call("POST", "/sites", params={"skipAddToFavorites": True}, json=body)


def container(side, name, **fields):
    side.folder(name, aspectNames=["cm:tagscope"], properties={"st:componentId": name}, **fields)


def page(side):
    return f"surf-config/pages/site/{side.top.rpartition('/')[2]}/dashboard.xml"


def settings(side):
    path = side.top.replace("/Sites", "/sites")
    site, permissions = side.call("GET", path), side.node()["permissions"]
    components = side.call("GET", f"/nodes/{side.id()}/children", params={"relativePath": "surf-config/components"})
    return {
        "title": site["title"],
        "visibility": site["visibility"],
        "members": {entry["id"]: entry["role"] for entry in side.call("GET", f"{path}/members")},
        "entries": sorted((entry["authorityId"], entry["name"]) for entry in permissions["locallySet"]),
        "page": side.read(page(side)),
        "components": {entry["name"]: side.read(f"surf-config/components/{entry['name']}") for entry in components},
    }


def sync(world):
    world.sync()
    assert settings(world.a) == settings(world.b)
    assert world.conflicts() == []
    return settings(world.b)


def test_a_whole_site_arrives_and_is_edited_on_both_sides(world, a, b, name):
    new_site(a, name, "MODERATED")
    a.call("POST", f"/sites/{name}/members", json={"id": WRITER, "role": "SiteManager"})
    a.call("DELETE", f"/sites/{name}/members/{a.login['user']}")
    a.write(page(a), b"<page>Ours</page>")
    a.file("documentLibrary/plans/a.txt")
    roles = [{"authorityId": f"GROUP_site_{name}_{role}", "name": role} for role in ROLES]
    for each in ("dataLists", "wiki", "discussions", "links", "calendar", "blog"):
        container(a, each, permissions={"isInheritanceEnabled": False, "locallySet": roles})
    a.folder("dataLists/list", nodeType="dl:dataList", properties={"dl:dataListItemType": "dl:todoList"})
    a.folder("dataLists/list/item", nodeType="dl:todoList", properties={"dl:todoTitle": "Buy milk"})
    query = {"query": {"query": f'TYPE:"cm:person" AND =cm:userName:"{WRITER}"'}}
    [person] = a.call("POST", "/alfresco/api/-default-/public/search/versions/1/search", json=query)
    add(a, "dataLists/list/item", "targets", targetId=person["id"], assocType="dl:assignee")
    a.file("wiki/Main_Page", b"<p>Welcome</p>")
    a.folder("discussions/post-1", nodeType="fm:topic", properties={"cm:title": "Hello"})
    for post in ("post-1", "post-2"):
        a.file(f"discussions/post-1/{post}", post.encode(), nodeType="fm:post")
    first = a.id("discussions/post-1/post-1")
    add(a, "discussions/post-1/post-2", "targets", targetId=first, assocType="cm:references")
    a.file("links/link-1", b"", nodeType="lnk:link", **{"lnk:title": "Home", "lnk:url": "https://example.org"})
    when = dict.fromkeys(("ia:fromDate", "ia:toDate"), "2030-01-01T09:00:00.000Z")
    a.file("calendar/1.ics", b"", nodeType="ia:calendarEvent", **when, **{"ia:whatEvent": "Launch"})
    a.file("blog/post-1", b"<p>News</p>", **{"cm:published": "2030-01-01T09:00:00.000Z"})
    before = settings(a)
    assert sync(world) == before
    assert len(b.call("GET", f"/sites/{name}/containers")) == 7
    [assignee] = listed(b, "dataLists/list/item", "targets", include="properties")
    [answered] = listed(b, "discussions/post-1/post-2", "targets")
    assert (assignee["properties"]["cm:userName"], answered["id"]) == (WRITER, b.id("discussions/post-1/post-1"))

    a.call("PUT", f"/sites/{name}", json={"title": "Our plans"})
    a.call("POST", f"/sites/{name}/members", json={"id": a.login["user"], "role": "SiteManager"})
    b.call("POST", f"/sites/{name}/members", json={"id": "guest", "role": "SiteConsumer"})
    b.write(page(b), b"<page>Theirs</page>")
    b.file("discussions/post-1/post-3", b"Reply", nodeType="fm:post")
    after = sync(world)
    assert (after["title"], len(after["members"]), after["page"]) == ("Our plans", 3, b"<page>Theirs</page>")
    assert a.read("discussions/post-1/post-3") == b"Reply"
    b.call("DELETE", f"/sites/{name}/members/{WRITER}")
    assert WRITER not in sync(world)["members"]


def test_visibility_travels_both_ways_with_its_permissions(world, a, b, name):
    new_site(a, name, "PUBLIC")
    a.file("documentLibrary/a.txt")
    sync(world)
    for side, visibility in [(b, "PRIVATE"), (a, "MODERATED"), (b, "PUBLIC"), (a, "PRIVATE")]:
        side.call("PUT", f"/sites/{name}", json={"visibility": visibility})
        assert sync(world)["visibility"] == visibility
        for each in (a, b):
            outsider = each.as_user(OUTSIDER)
            statuses = [outsider.send("GET", f"/nodes/{each.id(path)}") for path in ("", "documentLibrary/a.txt")]
            assert [answer.is_success for answer in statuses] == [visibility != "PRIVATE", visibility == "PUBLIC"]


def test_a_private_site_closes_a_public_one_that_it_meets(world, a, b, name):
    new_site(a, name, "PRIVATE")
    new_site(b, name, "PUBLIC")
    a.file("documentLibrary/a.txt")
    world.sync()
    for side in (a, b):
        for path in ("", "documentLibrary/a.txt"):
            assert side.as_user(OUTSIDER).send("GET", f"/nodes/{side.id(path)}").status_code == 403


@simulated_only
@pytest.mark.parametrize("visibility", ["PRIVATE", "MODERATED"])
@pytest.mark.parametrize("crash_after", [None, 1, 3, 5, 6, 8])
def test_a_restricted_site_is_never_open_even_across_a_crash(world, a, b, name, visibility, crash_after):
    new_site(a, name, visibility)
    a.write(page(a), b"<page>Ours</page>")
    a.file("documentLibrary/a.txt")
    before, open_to_all, commits = settings(a), set(), []

    def poll(commit):
        if site := b.simulator.view.at(b.top):
            nodes = [node for node in site.walk() if node.readable_by(WRITER)]
            open_to_all.update(node.name for node in nodes)
            commits.append(commit)
            if len(commits) == crash_after:
                b.faults.lost_answers, b.faults.outage = 1, "refuse"

    b.simulator.after_commit.append(poll)
    world.run(3)
    world.stop()
    b.faults.outage, b.faults.lost_answers = None, 0
    assert sync(world) == before
    assert open_to_all.isdisjoint({"documentLibrary", "a.txt"} | ({name} if visibility == "PRIVATE" else set()))


@simulated_only
def test_sites_come_and_go_inside_a_route(world, a, b, name):
    world.routes = {"r": ((a, "/Sites"), (b, "/Sites"), True)}
    world.settle()
    new_site(b, name, "PRIVATE")
    b.file("documentLibrary/a.txt")
    before = settings(b)
    assert sync(world) == before
    id = a.id()
    a.call("DELETE", f"/sites/{name}")
    world.settle()
    assert (b.node(), world.outstanding()) == (None, {})
    a.restore(id)
    assert sync(world) == before


@simulated_only
@pytest.mark.parametrize("host", ["embedded", "kafka"])
async def test_the_commands_sync_and_verify_a_site_on_either_host(tmp_path, host):
    async with open_world(tmp_path) as world:
        a, b = [Repository("", each.url, "/Sites/plans", each.sim) for each in (world.sydney, world.london)]
        new_site(a, "plans", "PRIVATE")
        source, target = "documentLibrary/source.txt", "documentLibrary/filed/target.txt"
        for path in (source, target):
            a.file(path, versioned=True)
        refer(a, source, target)
        add(a, source, "tags", tag="draft")
        add(a, source, "comments", content="Hello")
        move = {"actionDefinitionId": "move", "params": {"destination-folder": a.id("documentLibrary/filed")}}
        a.folder("documentLibrary/inbox")
        a.call("POST", rules(a, "documentLibrary/inbox"), json={"name": "file", "isEnabled": True, "actions": [move]})
        route = {"between": ["sydney:/Sites/plans", "london:/Sites/plans"]}
        with ExitStack() as stack:
            kafka = stack.enter_context(Kafka(tmp_path)) if host == "kafka" else None
            world.configure(route, **{"kafka": {"brokers": kafka.brokers, "partitions": 4}} if kafka else {})
            process = await world.start("worker" if kafka else "run")
            await until(lambda: process.returncode or (b.node(source) and ends(b, source) and comments(b, source)))
            assert not process.returncode, await process.stderr.read()
            add(b, source, "comments", content="Reply")
            b.call("POST", "/sites/plans/members", json={"id": "guest", "role": "SiteConsumer"})
            a.write(page(a), b"<page>Ours</page>")
            await until(
                lambda: (
                    len(comments(a, source)) == 2
                    and b.read(page(b)) == b"<page>Ours</page>"
                    and settings(a) == settings(b)
                    and b.send("GET", rules(b, "documentLibrary/inbox")).is_success
                )
            )
            process.terminate()
            await ended(process)
        assert await world.differences() == {}
        add(b, target, "tags", tag="late")
        assert await world.differences() == {f"/{target}": {"extra/tag/late": (None, True)}}
        b.call("DELETE", "/sites/plans/members/guest")
        assert "extra/member/guest" in (await world.differences())["/"]
