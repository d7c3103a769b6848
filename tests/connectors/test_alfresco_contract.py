"""What the connector relies on Alfresco to do. These run on a real server too."""

import asyncio
import uuid
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import pytest

from bothways.errors import Locked, Rejected, Unavailable
from bothways.nodes import INHERITED, Content, Entry, Lock, Permissions, Ref, Stamp
from tests.connectors.conformance import AUDIT, RESTRICTED, body, compared, document, drain, folder, make, read
from tests.connectors.conftest import COLLEAGUE

AWKWARD = ' a "b" \\ </c> ]]> ${d} &amp; \n\r\t é 中 😀 '
SHARED = Permissions(True, frozenset({Entry(COLLEAGUE, "Coordinator", True)}))
VALUES = {
    "text": {"text": AWKWARD, "texts": ("red, dark", AWKWARD, "red, dark"), "mltext": AWKWARD},
    "long text": {"text": "é" * 5000, "mltexts": ("one", "two")},
    "not for XML": {"text": "bell \x07", "texts": ("a", None, "b")},
    "numbers": {
        "int": -(2**31),
        "long": 2**53 + 1,
        "float": 0.1,
        "double": 1e-5,
        "doubles": (1.0, 1e300),
        "ints": (0,),
    },
    "false and zero": {"boolean": False, "int": 0, "double": 0.0},
    "no numbers": {"double": "NaN", "float": "-Infinity"},
    "dates": {"date": datetime(2001, 2, 3, 4, 5, 6, 789_000, UTC), "datetimes": (datetime(1850, 1, 1, tzinfo=UTC),)},
    "old dates": {"date": datetime(1500, 3, 10, tzinfo=UTC), "datetime": datetime(1582, 10, 10, 12, tzinfo=UTC)},
    "the first day": {"date": "0001-01-01T00:00:00.000+0000"},
    "names": {"locale": "en_AU", "period": "day|3", "qname": "{http://www.alfresco.org/model/content/1.0}name"},
    "short names": {"locale": "de", "period": "none"},
    "breaks the feed": {"any": ('a"b', "c")},
}


@pytest.fixture(params=["package", "REST"])
def writer(request, server):
    return server.connect(packages=request.param == "package")


async def assert_reads_alike(system, server, cursor, sent, id):
    """By the feed, by `get`, by a listing and by REST alone."""
    alone = server.connect(tracking_secret=None)
    fed = (await drain(system, cursor))[0][id].node
    whole = await system.get(id, fed and fed.handle)
    [listed] = [node async for node in alone.children(await alone.get(sent.parent)) if node.id == id]
    for node in (whole, listed, await alone.get(id)):
        assert compared(node) == compared(sent)
        assert (node.ancestors, node.path, node.audit) == (whole.ancestors, whole.path, whole.audit)
        assert node is listed or not node.partial
    if fed:
        assert fed.revision == listed.revision
        assert fed.partial or compared(replace(fed, permissions=sent.permissions)) == compared(sent)


@pytest.mark.parametrize("case", VALUES)
async def test_values_read_alike_however_written_and_read(server, model, system, writer, root, case):
    properties = {f"bwt:{name}": value for name, value in VALUES[case].items()}
    cursor = (await system.poll(None)).cursor
    sent = folder(root, "a", properties=properties, aspects=frozenset({"bwt:values"}), owner=server.settings["user"])
    made = await make(writer, sent)
    await assert_reads_alike(system, server, cursor, sent, made.id)
    cleared = await writer.update(made, replace(made, properties={}))
    await assert_reads_alike(system, server, cursor, replace(sent, properties={}), made.id)
    assert compared(await writer.update(cleared, made)) == compared(sent)


async def test_references(server, model, system, writer, root):
    one, two = [Ref((await make(writer, folder(root, name))).id) for name in ("one", "two")]
    properties, cursor = {"bwt:noderef": one, "bwt:noderefs": (one, two)}, (await system.poll(None)).cursor
    sent = folder(root, "a", properties=properties, aspects=frozenset({"bwt:values"}), owner=server.settings["user"])
    made = await make(writer, sent)
    await assert_reads_alike(system, server, cursor, sent, made.id)
    assert made.audit.modified == AUDIT.modified or not writer.inline_limit
    for properties in ({"bwt:noderefs": (two,)}, {"bwt:noderefs": (two, one)}, {}):
        made = await writer.update(made, replace(made, properties=properties))
        assert made.properties == properties


async def test_defaults_bare_aspects_and_unindexed_properties(server, model, system, writer, root):
    cursor, aspects = (await system.poll(None)).cursor, frozenset({"bwt:graded", "bwt:bare", "bwt:secretive"})
    sent = document(root, "a.txt", type="bwt:report", aspects=aspects, properties={"bwt:unindexed": "x"})
    made = await make(writer, sent := replace(sent, owner=server.settings["user"], label="4.2"))
    await assert_reads_alike(system, server, cursor, sent, made.id)

    plain = await make(writer, document(root, "b.txt", label="1.0"))
    server.call("POST", f"/nodes/{plain.id}/tags", json={"tag": "bothways-test"})
    server.call("POST", f"/nodes/{plain.id}/comments", json={"content": "Hello"})
    new = replace(plain, type=sent.type, aspects=aspects, properties=sent.properties)
    async with writer.guard(plain):
        assert compared(richer := await writer.update(plain, new)) == compared(new)
        new = replace(new, aspects=frozenset(), properties={})
        assert compared(await writer.update(richer, new)) == compared(new)
    await assert_reads_alike(system, server, cursor, new, plain.id)
    kept = set(server.call("GET", f"/nodes/{plain.id}")["aspectNames"]) - {"cm:auditable"}
    assert kept == {"cm:versionable", "cm:taggable", "fm:discussable", "fm:commentsRollup", "bw:stamped"}


async def test_what_the_target_lacks_is_named(model, writer, root):
    node = folder(root, "a", type="no:type", aspects=frozenset({"cm:nothing"}), properties={"cm:unheard": 1})
    with pytest.raises(Rejected, match="type no:type, aspect cm:nothing, property cm:unheard"):
        await writer.create(node, None)
    for name, value in [("bwt:int", 2**31), ("bwt:text", ("a", "b")), ("bwt:texts", ("a\0",)), ("cm:lockOwner", "x")]:
        with pytest.raises(Rejected, match=name):
            await writer.create(folder(root, "a", properties={name: value}), None)
    with pytest.raises(Rejected, match="422"):
        await writer.create(folder(root, "a|b"), None)


async def test_a_package_keeps_authors_and_leaves_nothing(server, system, root):
    cursor = (await system.poll(None)).cursor
    nodes = [document(root, f"{n}.txt", content=Content(4, "text/html", "ISO-8859-1"), label="4.2") for n in range(5)]
    made = await asyncio.gather(system.create(folder(root, "f"), None), *(system.create(n, b"text") for n in nodes))
    assert (made[0].audit, made[1:]) == (AUDIT, [None] * 5)
    changes = (await drain(system, cursor))[0].values()
    assert not [change for change in changes if change.node and "bothways.staging" in change.node.path]
    fed = [change.node for change in changes if change.node and change.node.parent == root.id and change.node.label]
    facts = [(node.audit, node.owner, node.content[:3], node.label, node.permissions, node.watch) for node in fed]
    assert facts == [(AUDIT, "ann", (4, "text/html", "ISO-8859-1"), "4.2", INHERITED, None)] * 5
    assert [(each.author, each.time) for each in await system.history(fed[0])] == [("bob", AUDIT.modified)]
    assert server.staged() == []
    path = {"relativePath": "bothways.staging"}
    staging = server.call("GET", "/nodes/-my-", params=path)["id"]
    assert server.request("GET", f"/nodes/{staging}", user=server.colleague()).status_code == 403
    assert await system.get(staging) is None


async def test_a_dot_folder_stays_visible_when_filled(server, system, root):
    git = await make(system, folder(root, ".git"))
    await make(system, document(await make(system, folder(git, "objects")), "a"))
    names = [node.name async for node in server.connect(tracking_secret=None).children(root)]
    assert names == [".git"]


async def test_languages(server, system, writer, root):
    cursor, titled = (await system.poll(None)).cursor, {"aspects": frozenset({"cm:titled"})}
    translations = {"cm:title": {"de": "Entwurf", "fr": "Projet"}}
    made = await make(writer, folder(root, "a", properties={"cm:title": "Draft"}, translations=translations, **titled))
    foreign = {"name": "b", "nodeType": "cm:folder", "properties": {"cm:title": "Entwurf"}}
    foreign = server.call("POST", f"/nodes/{root.id}/children", json=foreign, headers={"Accept-Language": "de"})["id"]
    changes, _ = await drain(system, cursor)
    assert (changes[made.id].node.properties, changes[made.id].node.translations) == (made.properties, translations)
    assert (await server.connect(language="de").get(made.id)).properties == {"cm:title": "Entwurf"}
    assert changes[foreign].node.properties == {"cm:title": "Entwurf"}
    copy = await make(writer, replace(changes[foreign].node, name="c", permissions=INHERITED))
    assert copy.properties == {"cm:title": "Entwurf"}
    server.call("PUT", f"/nodes/{foreign}", json={"properties": {"cm:title": "Un"}}, headers={"Accept-Language": "fr"})
    assert (await drain(system, cursor))[0][foreign].node.partial
    assert (await system.get(foreign)).properties["cm:title"] in ("Entwurf", "Un")


async def test_missing_people_and_groups_are_created(server, writer, root):
    group, person = f"GROUP_bothways test {uuid.uuid4().hex}", "bothways-test-stranger"
    access = Permissions(False, frozenset({Entry(group, "Consumer", True), Entry(person, "Editor", False)}))
    made = await make(writer, document(root, "a", permissions=access, owner=person))
    assert (made.permissions, made.owner) == (access, person)
    assert server.call("GET", f"/people/{person}")["enabled"] is False
    shouted = Permissions(True, frozenset({Entry(person.upper(), "Read", False)}))
    made = await writer.update(made, replace(made, permissions=shouted, owner="System"))
    assert (made.permissions.entries, made.owner) == ({Entry(person, "Read", False)}, "System")
    server.call("DELETE", f"/groups/{group}")


async def test_an_entry_that_rest_cannot_write_is_not_reported(server, system):
    home = server.call("GET", "/nodes/-my-", user=server.colleague(), params={"include": "permissions"})
    assert "ROLE_OWNER" in str(home["permissions"]["locallySet"])
    assert {entry.authority for entry in (await system.get(home["id"])).permissions.entries} == {COLLEAGUE}


async def test_a_users_copy_has_no_stamp_until_given_one(server, system, writer, root):
    made, cursor = await make(writer, document(root, "a.txt")), (await system.poll(None)).cursor

    def copy(node, name):
        return server.call("POST", f"/nodes/{node.id}/copy", json={"targetParentId": root.id, "name": name})["id"]

    first = await system.get(copy(made, "b.txt"))
    assert first.stamps == {}
    stamped = await writer.update(first, replace(first, stamps={"route": Stamp(None, AUDIT)}))
    await assert_reads_alike(system, server, cursor, replace(first, stamps={"route": Stamp(None, AUDIT)}), first.id)
    second = copy(stamped, "c.txt")
    await assert_reads_alike(system, server, cursor, replace(first, name="c.txt"), second)


async def test_the_guard_shuts_users_out(server, system, root):
    colleague = server.colleague()
    made = await make(system, document(root, "a.txt", permissions=SHARED, label="1.0"))
    async with system.guard(made) as node:
        assert server.request("PUT", f"/nodes/{made.id}/content", user=colleague, content=b"late").status_code == 409
        assert (await server.connect().get(made.id)).lock is None
        await system.write(node, body(b"ours"), 4, "1.2")
    assert (
        "cm:lockable"
        not in server.call("PUT", f"/nodes/{made.id}/content", user=colleague, content=b"x")["aspectNames"]
    )
    server.call("POST", f"/nodes/{made.id}/lock", user=colleague, json={"lifetime": "EPHEMERAL"})
    with pytest.raises(Locked):
        async with system.guard(made):
            pass
    server.call("POST", f"/nodes/{made.id}/unlock")


async def test_a_node_trashed_under_guard_can_soon_be_edited_again(server, system, root):
    colleague = server.colleague()
    made = await make(system, document(root, "a.txt", permissions=SHARED))
    async with system.guard(made) as node:
        await system.trash(node)
    assert compared(await system.restore(made.id, root.id)) == compared(made)
    await asyncio.sleep(1.1)
    server.call("PUT", f"/nodes/{made.id}/content", user=colleague, content=b"x")


@pytest.mark.parametrize("own_account", [True, False])
async def test_a_stored_lock_is_never_replaced_or_taken_for_a_mirror(server, system, root, own_account):
    user, holder = (server.admin, server.settings["user"]) if own_account else (server.colleague(), COLLEAGUE)
    cursor, made = (await system.poll(None)).cursor, await make(system, document(root, "a.txt"))
    made = await system.update(made, replace(made, permissions=INHERITED if own_account else SHARED))
    await system.mirror(made, Lock(holder, None, "route"))
    await assert_reads_alike(system, server, cursor, replace(made, lock=Lock(holder, None, "route")), made.id)
    server.call("POST", f"/nodes/{made.id}/lock", user=user, json={})
    with pytest.raises(Locked, match=holder):
        async with system.guard(made):
            pass
    for attempt in (system.mirror(made, None), system.mirror(made, Lock("ann", None, "route")), system.trash(made)):
        with pytest.raises(Locked):
            await attempt
    if not own_account:
        for attempt in (system.update(made, replace(made, name="b")), system.write(made, body(b"x"), 1)):
            with pytest.raises(Locked):
                await attempt
    await assert_reads_alike(system, server, cursor, replace(made, lock=Lock(holder)), made.id)
    server.call("POST", f"/nodes/{made.id}/unlock")


async def test_a_check_out(server, system, writer, root):
    top = await make(writer, folder(root, "top"))
    made, cursor = await make(writer, document(top, "a.txt", label="1.0")), (await system.poll(None)).cursor
    share = "/service/slingshot/doclib/action/{}/node/workspace/SpacesStore/{}".format
    copy = server.call("POST", share("checkout", made.id), json={})["results"][0]["nodeRef"][-36:]
    await assert_reads_alike(system, server, cursor, replace(made, lock=Lock(server.settings["user"])), made.id)
    assert copy not in (await drain(system, cursor))[0]
    assert (await system.get(copy), [node.id async for node in system.children(top)]) == (None, [made.id])
    with pytest.raises(Locked):
        await system.trash(top)
    server.call("PUT", f"/nodes/{copy}/content", content=b"next")
    server.call("POST", share("checkin", copy), json={})
    await assert_reads_alike(system, server, cursor, replace(made, label="1.1"), made.id)
    assert await read(system.read(await system.get(made.id))) == b"next"


async def test_only_the_primary_parent_counts(server, system, root):
    home, other = await make(system, folder(root, "home")), await make(system, folder(root, "other"))
    inner = await make(system, folder(home, "inner"))
    made, cursor = await make(system, document(inner, "a.txt")), (await system.poll(None)).cursor
    server.call("POST", f"/nodes/{other.id}/secondary-children", json={"childId": inner.id, "assocType": "cm:contains"})
    made = await system.update(made, replace(made, notice="touched"))
    await assert_reads_alike(system, server, cursor, made, made.id)
    assert [node async for node in system.children(other)] == []
    assert [node.path[-2:] async for node in system.children(inner)] == [("home", "inner")]


async def test_a_new_process_lists_through_the_feed(server, system, root):
    await asyncio.gather(*(system.create(document(root, name), b"text") for name in "ab"))
    await make(system, document(root, "c", permissions=RESTRICTED))
    fresh = server.connect()
    nodes = {node.name: node async for node in fresh.children(await fresh.locate("/Shared/" + root.name))}
    assert all(node.handle and node.content.token for node in nodes.values())
    assert [(nodes[name].permissions, bool(nodes[name].watch)) for name in "ac"] == [(INHERITED, False), (None, True)]
    assert (await server.connect().get(nodes["a"].id, nodes["b"].handle)).name == "a"


async def test_checks(server, system):
    assert [(finding.subject, finding.ok) for finding in await server.connect(auth="basic").check(True)] == [
        (subject, True) for subject in ("login", "rights", "change feed", "model", "packages")
    ]
    [fault] = [finding for finding in await server.connect(tracking_secret="wrong").check(False) if not finding.ok]
    assert "tracking_secret" in fault.detail
    stranger = server.connect(user="bothways-test-nobody", password="hunter2")
    [fault] = await stranger.check(True)
    assert (fault.ok, "`password`" in fault.detail, "hunter2" in fault.detail) == (False, True, False)
    with pytest.raises(Unavailable):
        await stranger.identity()


async def test_check_says_what_an_ordinary_account_misses(server, system):
    password = uuid.uuid4().hex
    server.colleague()
    server.call("PUT", f"/people/{COLLEAGUE}", json={"password": password})
    findings = await server.connect(user=COLLEAGUE, password=password).check(True)
    [fault] = [finding for finding in findings if not finding.ok]
    assert (fault.subject, "misses folders closed to it" in fault.detail) == ("rights", True)


async def test_labels_are_reached_where_a_proxy_blocks_the_action_queue(server, root):
    link = server.simulator.transport() if server.simulator else httpx.AsyncHTTPTransport()

    async def proxy(request):
        return httpx.Response(403) if "actionQueue" in request.url.path else await link.handle_async_request(request)

    system = server.connect(httpx.MockTransport(proxy))
    node = await system.step(await make(system, document(root, "a.txt", label="1.0")), "2.1", "é & more")
    assert [(each.label, each.comment) for each in await system.history(node)] == [("1.0", ""), ("2.1", "é & more")]
    await link.aclose()
