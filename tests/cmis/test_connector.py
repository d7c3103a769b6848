"""The connector against a real OpenCMIS InMemory."""

from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.connectors.cmis import changes
from bothways.connectors.cmis.access import Lists
from bothways.connectors.cmis.dictionary import Dictionary
from bothways.errors import BothwaysError, NoFeed, Rejected, Stale, Unavailable
from bothways.nodes import EVERYONE, INHERITED, Entry, Permissions
from tests.cmis.log import Logging
from tests.connectors.conformance import RESTRICTED, body, document, drain, folder, make, read


def only(*names):
    return Permissions(False, frozenset(Entry(name, "Consumer", True) for name in names))


def readers(ecm, path):
    return {name for name in ("ann", "bob") if ecm.get(path, auth=(name, "any")).is_success}


def cut(*actions):
    def hook(action):
        if action in actions:
            raise httpx.ReadError("cut")

    return hook


async def test_typed_properties(system, root):
    properties = {
        "cm:description": "é漢",
        "StringProp": "a & b",
        "IntProp": 3,
        "DecimalProp": 1.5,
        "BooleanProp": False,
        "DateTimeProp": datetime(2020, 1, 2, 3, 4, 5, 678_000, UTC),
        "IntPropMV": (1, 2),
    }
    made = await make(system, document(root, "é漢.txt", type="ComplexType", properties=properties))
    assert (made.name, made.type) == ("é漢.txt", "ComplexType")
    assert properties.items() <= made.properties.items()
    edited = await system.update(made, replace(made, properties=made.properties | {"IntPropMV": (3,)}))
    assert edited.properties == made.properties | {"IntPropMV": (3,)}


async def test_secondary_types_come_and_go(system, root):
    made = await make(system, document(root, "a", properties={"cm:description": "kept"}))
    marked = replace(made, aspects=frozenset({"MySecondaryType"}), properties={"SecondaryStringProp": "x"})
    now = await system.update(made, marked)
    assert (now.aspects, now.properties) == (marked.aspects, marked.properties)
    now = await system.update(now, replace(now, aspects=frozenset(), properties={}))
    assert (now.aspects, now.properties) == (frozenset(), {})


def test_a_property_that_every_object_has_needs_no_secondary_type():
    description = {"cmis:description": {"propertyType": "string", "cardinality": "single"}}
    trees = [
        {"type": {"id": id, "baseId": id, "propertyDefinitions": description}}
        for id in ("cmis:secondary", "cmis:folder")
    ]
    node = folder(SimpleNamespace(id=""), "a", properties={"cm:description": "why"})
    assert Dictionary("ecm", trees).changes(None, node, {}) == {"cmis:description": "why"}


async def test_what_the_repository_lacks_is_named(system, root):
    with pytest.raises(Rejected, match="no property cm:title"):
        await system.create(document(root, "a", properties={"cm:title": "x"}), b"text")


async def test_an_edit_at_the_last_instant_is_not_overwritten(system, root, ecm, log):
    made = await make(system, document(root, "a"))
    log.before = lambda action: ecm.write("a", b"theirs")
    with pytest.raises(Stale, match="updateConflict"):
        await system.write(made, body(b"ours"), 4)
    made = await system.get(made.id)
    with pytest.raises(Stale, match="updateConflict"):
        await system.update(made, replace(made, properties={"cm:description": "ours"}))
    assert ecm.files() == {"a": b"theirs"}


async def test_replaced_bytes_are_kept(system, root, tmp_path):
    emptied = await system.write(await make(system, document(root, "a.txt")), body(), 0)
    assert await read(system.read(emptied)) == b""
    assert [each.read_bytes() for each in (tmp_path / "ecm" / "replaced").iterdir()] == [b"text"]


async def test_a_versioned_document_keeps_its_id(system, root, ecm):
    ecm.file("a", properties={"cmis:objectTypeId": "VersionableType"})
    before = await system.child(root.id, "a")
    ecm.post(ecm.address("a"), "checkOut")
    assert (await system.get(before.id)).lock.holder == "Admin"
    copy = ecm.properties("a")["cmis:versionSeriesCheckedOutId"]
    ecm.post(f"{ecm.root}?objectId={copy}", "checkIn", data=b"next", major="true")
    after = await system.get(before.id, before.handle)
    assert (after.id, after.lock, await read(system.read(after))) == (before.id, None, b"next")
    assert after.handle != before.handle


async def test_a_create_whose_answer_was_lost_is_found(system, root, log, connect):
    log.after = cut("createDocument")
    with pytest.raises(BothwaysError):
        await system.create(document(root, "a"), b"text")
    restarted = connect()
    id = await restarted.find_copy("route", "origin of a", root.id, 0)
    assert (await restarted.get(id)).stamps == document(root, "a").stamps


async def test_what_inherits_follows_its_folder(system, root, ecm):
    top, other = (
        await make(system, folder(root, "top")),
        await make(system, folder(root, "other", permissions=only("bob"))),
    )
    inner = await make(system, folder(top, "inner"))
    file = await make(system, document(inner, "file"))
    await make(system, document(inner, "own", permissions=only("bob")))
    await system.update(top, replace(top, permissions=only("ann")))
    assert [readers(ecm, f"top/inner/{name}") for name in ("file", "own")] == [{"ann"}, {"bob"}]
    await system.move(inner, other.id, "inner")
    assert readers(ecm, "other/inner/file") == {"bob"}
    assert (await system.get(file.id)).permissions == INHERITED


async def test_a_crash_leaves_no_list_unwritten(system, root, ecm, log, connect):
    top = await make(system, folder(root, "top"))
    file = await make(system, document(top, "file"))
    log.after = cut("applyACL")
    with pytest.raises(BothwaysError):
        await system.update(top, replace(top, permissions=only("ann")))
    assert (await connect().get(file.id)).permissions == INHERITED
    assert readers(ecm, "top/file") == {"ann"}


async def test_a_crash_between_the_two_steps_of_a_create_is_no_edit(system, root, ecm, log, connect):
    log.before = cut("applyACL")
    with pytest.raises(BothwaysError):
        await system.create(document(root, "a", permissions=only(EVERYONE)), b"text")
    assert readers(ecm, "a") == set()
    [listed] = [node async for node in connect().children(root)]
    assert listed.permissions == (await connect().get(listed.id)).permissions == only(EVERYONE)
    assert readers(ecm, "a") == {"ann", "bob"}


async def test_a_folder_opened_by_itself_does_not_open_what_is_in_it(system, root, ecm):
    top = await make(system, folder(root, "top", permissions=only("ann")))
    file = await make(system, document(top, "file"))
    ecm.restrict("top", "bob")
    assert (await system.get(top.id)).permissions == only("ann", "bob")
    assert (await system.get(file.id)).permissions == only("ann")


async def test_a_deny_shuts_out_everyone_who_might_be_meant(system, root, ecm):
    denying = Permissions(True, frozenset({Entry("ann", "Consumer", True), Entry("bob", "Read", False)}))
    await make(system, document(root, "a", permissions=denying))
    await make(system, document(root, "b", permissions=RESTRICTED))
    assert [readers(ecm, name) for name in "ab"] == [{"ann"}, set()]


entries = st.builds(
    Entry,
    st.sampled_from(["ann", "bob", "anyone", "GROUP_a", EVERYONE]),
    st.sampled_from(["Consumer", "Editor", "All", "Write"]),
    st.booleans(),
)


@settings(derandomize=True, deadline=None)
@given(st.frozensets(entries), st.frozensets(entries))
def test_what_a_list_is_shown_as_gives_that_list(own, above):
    lists = Lists("anyone", "sync")
    levels = lists.levels(Permissions(False, own))
    assert lists.levels(lists.access(levels, Permissions(False, above), INHERITED).effective) == levels
    assert levels.keys() <= {each.authority for each in own if each.allowed} - {
        each.authority for each in own if not each.allowed
    }


async def test_the_trash_is_closed_to_others(system, root, ecm):
    await system.trash(await make(system, document(root, "a")))
    answer = ecm.client.get(f"{ecm.root}/Bothways trash", params={"cmisselector": "children"}, auth=("ann", "any"))
    assert answer.status_code == 403


class Listless(Logging):
    async def handle_async_request(self, request):
        answer = await super().handle_async_request(request)
        return httpx.Response(answer.status_code, content=answer.content.replace(b'ACL":"manage"', b'ACL":"none"'))


async def test_without_access_lists_nothing_is_public(connect, ecm):
    system = connect(Listless())
    assert (await system.locate(ecm.top)).permissions is None
    assert [each.subject for each in await system.check(False) if not each.ok] == ["permissions"]
    assert (await connect(permissions=False).locate(ecm.top)).permissions == INHERITED


class AsAlfresco(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request):
        answer = await super().handle_async_request(request)
        if request.url.params:
            return answer
        await answer.aread()
        return httpx.Response(200, json={id: info | {"vendorName": "Alfresco"} for id, info in answer.json().items()})


async def test_an_alfresco_is_refused_as_it_hides_its_denies(connect, ecm):
    system = connect(AsAlfresco())
    for _ in range(2):
        with pytest.raises(Unavailable, match="shows no denies"):
            await system.locate(ecm.top)
    assert [each.ok for each in await system.check(False)] == [False]
    assert await connect(AsAlfresco(), ignore_denies=True).locate(ecm.top)


async def test_a_wrong_address_says_what_to_mend(connect, server):
    for wrong, advice in (({"url": server.url + "s"}, "browser binding"), ({"repository": "B2"}, "has: A1")):
        with pytest.raises(Unavailable, match=advice):
            await connect(**wrong).get("100")


async def test_the_dummy_log_is_not_believed(connect):
    with pytest.raises(NoFeed, match="dummy"):
        await connect().poll(None)


@pytest.mark.parametrize("ahead", [False, True])
async def test_paging_the_log_repeats_and_skips_nothing(system, log, monkeypatch, ahead):
    monkeypatch.setattr(changes, "PAGE", 3)
    log.ahead, cursor, told = ahead, (await system.poll(None)).cursor, []
    for count in (1, 0, 7, 2, 3, 0):
        for _ in range(count):
            log.note(f"gone{len(log.events)};1.0", "deleted")
        more = True
        while more:
            page = await system.poll(cursor)
            assert page.gap is None
            cursor, more, told = page.cursor, page.more, told + [change.id for change in page.changes]
    assert told == [f"gone{number}" for number in range(13)]


async def test_a_trimmed_log_is_a_gap(system, root, log):
    await make(system, document(root, "a"))
    cursor = (await system.poll(None)).cursor
    await make(system, document(root, "b"))
    log.oldest = 1
    assert (page := await system.poll(cursor)).gap
    made = await make(system, document(root, "c"))
    assert list((await drain(system, page.cursor))[0]) == [made.id]
