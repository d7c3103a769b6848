"""The connector against a real Jackrabbit: nodes, and who may read them."""

import base64
import random
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from bothways.connectors.jcr import Jcr
from bothways.errors import Rejected, Stale, Unavailable
from bothways.merge.access import readers_of
from bothways.nodes import EVERYONE, Ref
from tests.connectors.conformance import read
from tests.jcr.server import login
from tests.migration.conftest import everything

REFERENCEABLE = {"jcr:mixinTypes": ["mix:referenceable"]}


async def test_typed_properties(cms, connect):
    plain = {"text": "é漢", "count": 3, "share": 1.5, "live": True, "tags": ["a", "b"]}
    cms.add("page", **plain, **REFERENCEABLE, **{"jcr:title": "Title", "empty": ""})
    system = connect()
    id = (await system.locate(cms.at("page"))).id
    cms.typed("page/when", "date", "2020-01-02T03:04:05.678+02:00")
    cms.typed("page/price", "decimal", "12345678901234567890.10")
    cms.typed("page/see", "weakreference", id, several=True)
    cms.add("page/text")  # a child may share a property's name
    node = await system.get(id)
    assert (node.type, node.aspects, node.path) == ("cm:folder", frozenset(), ("", cms.top[1:]))
    assert node.properties == plain | {
        "tags": ("a", "b"),
        "cm:title": "Title",
        "when": datetime(2020, 1, 2, 1, 4, 5, 678_000, UTC),
        "price": "12345678901234567890.10",
        "see": (Ref(id),),
    }
    assert [child.name async for child in system.children(node)] == ["text"]


@pytest.mark.parametrize("name", ["é & b.txt", "a%20b+c#d;e", "x.0.json", "jcr:content", "back\\slash?"])
async def test_odd_names(cms, connect, name):
    cms.add("x")
    cms.file("plain", b"bytes")
    cms.move("plain", name)
    system = connect()
    node = await system.child((await system.locate(cms.top)).id, name.upper())
    assert (node.name, await read(system.read(node))) == (name, b"bytes")
    assert await system.get(node.id) == node


async def test_locating_nothing(cms, connect):
    for path in (cms.at("nothing/here"), cms.at("unknown:prefix"), cms.at("a|b"), "/jcr:system"):
        assert await connect().locate(path) is None


async def test_new_bytes_of_the_same_size_are_noticed(cms, connect):
    cms.file("a.txt", b"text")
    system = connect()
    old = await system.locate(cms.at("a.txt"))
    cms.write("a.txt", b"next")
    new = await system.get(old.id, old.handle)
    assert (new.audit, new.content.mime) == (old.audit, "text/plain")
    assert new.content.token != old.content.token
    with pytest.raises(Stale):
        await read(system.read(old))


async def test_binary_properties_are_documents(cms, connect):
    cms.add("page")
    cms.binary("page/photo.png", b"\0\xff")
    parts = [(cms.at("page/scans"), ("data", data, "jcr-value/binary")) for data in (b"one", b"two!")]
    cms.save(f"^{cms.at('page/scans')} : []", parts=parts)
    system = connect()
    listed = [await system.get(node.id) async for node in system.children(await system.locate(cms.at("page")))]
    found = {node.name: await read(system.read(node)) for node in listed}
    assert found == {"photo.png": b"\0\xff", "scans": b"one", "scans[2]": b"two!"}


async def test_ids_outlast_the_move_of_a_referenceable_node(cms, connect):
    cms.add("site", **REFERENCEABLE, page={"jcr:primaryType": "nt:unstructured"})
    cms.file("a.txt")
    system = connect()
    page, file = await system.locate(cms.at("site/page")), await system.locate(cms.at("a.txt"))
    cms.move("site", "moved")
    cms.move("a.txt", "moved/b.txt")
    cms.add("site", page={"jcr:primaryType": "nt:unstructured"})
    assert [(await system.get(node.id, node.handle)).path[-1] for node in (page, file)] == ["moved", "moved"]
    cms.remove("moved")
    assert [await system.get(node.id, node.handle) for node in (page, file)] == [None, None]


async def test_a_folder_larger_than_one_request(cms, connect):
    cms.add("large", **{f"{'é' * 60}{number}": {"jcr:primaryType": "nt:unstructured"} for number in range(1100)})
    system = connect()
    assert len(await everything(system, await system.locate(cms.at("large")))) == 1100


async def admitted(system, path):
    readers = readers_of(await system.effective_permissions(await system.locate(path)))
    people = [await system.person(name) for name in ("ann", "bob", "cat")]
    return {
        each.name for each in people if each.authorities & readers.allowed and not each.authorities & readers.denied
    }


def really_admitted(cms, path):
    return {name for name in ("ann", "bob", "cat") if cms.get(path, name).is_success}


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ((), ("-everyone", "+staff"), {"ann", "bob"}),
        ((), ("+staff", "-everyone"), set()),
        ((), ("-interns",), {"ann", "cat"}),
        ((), ("+cat", "-everyone"), {"cat"}),
        (("-ann",), ("-everyone", "+staff"), {"bob"}),
        (("-staff",), ("+everyone",), {"ann", "bob", "cat"}),
        (("-everyone", "+cat"), ("+interns",), {"bob", "cat"}),
    ],
)
async def test_the_order_of_entries_decides(cms, connect, outer, inner, expected):
    cms.add("inner", page={"jcr:primaryType": "nt:unstructured"})
    cms.permit("", *outer)
    cms.permit("inner", *inner)
    assert await admitted(connect(), cms.at("inner/page")) == really_admitted(cms, "inner/page") == expected


async def test_nobody_is_let_in_whom_jackrabbit_shuts_out(cms, connect):
    draw, system, names = random.Random(1), connect(), ["everyone", "staff", "interns", "ann", "bob", "cat"]
    for number in range(12):
        cms.add(f"n{number}", inner={"jcr:primaryType": "nt:unstructured"})
        for path in (f"n{number}", f"n{number}/inner"):
            cms.permit(path, *(draw.choice("+-") + name for name in draw.sample(names, draw.randrange(4))))
        assert await admitted(system, cms.at(path)) <= really_admitted(cms, path)


async def test_a_pattern_narrows_a_grant_and_not_a_deny(cms, connect):
    cms.add("granted"), cms.add("denied")
    cms.permit("granted", "-everyone", ("+staff", {"rep:glob": "/public*"}))
    cms.permit("denied", ("-staff", {"rep:glob": "/private*"}))
    assert [await admitted(connect(), cms.at(path)) for path in ("granted", "denied")] == [set(), {"cat"}]


async def test_a_list_on_the_bytes_of_a_file_counts(cms, connect):
    cms.file("a.txt")
    cms.permit("a.txt/jcr:content", "-staff")
    assert await admitted(connect(), cms.at("a.txt")) == really_admitted(cms, "a.txt/jcr:content") == {"cat"}


async def test_permissions_that_cannot_be_read_are_not_public(cms, connect):
    cms.add("page")
    system = connect("ann")
    node = await system.locate(cms.at("page"))
    assert node.permissions is None
    with pytest.raises(Rejected, match="jcr:readAccessControl"):
        await system.effective_permissions(node)
    assert [each.subject for each in await system.check(False) if not each.ok] == ["permissions"]


async def test_people(connect):
    system = connect()
    assert (await system.person("BOB")).authorities == {"bob", "GROUP_interns", "GROUP_staff", EVERYONE}
    assert [(await system.person(name)).administrator for name in ("admin", "ann")] == [True, False]
    assert [await system.person(name) for name in ("nobody", "staff")] == [None, None]
    for text, user in (("ann:anné", "ann"), ("ann:wrong", None), ("ann:", None), ("ann:漢", None)):
        assert await system.sign_in(f"Basic {base64.b64encode(text.encode()).decode()}") == user


async def test_a_wrong_login_or_address_is_an_outage_and_no_delete(server, connect):
    wrong = {"password": "wrong"}, {"workspace": "nothing"}, {"url": server.url + "s"}
    for settings, advice in zip(wrong, ("refuses the login", "no JCR workspace", "remoting servlet"), strict=True):
        with pytest.raises(Unavailable, match=advice):
            await connect(**settings).get("/page")


@pytest.mark.parametrize("given", [3, "3", ["NODE_ADDED", "node-removed"], "noderemoved, nodeadded"])
def test_events_by_mask_or_by_name(given):
    assert Jcr.Settings(url="http://127.0.0.1", events=given, **login("ann")).events == ("nodeadded", "noderemoved")


@pytest.mark.parametrize("wrong", [{"events": 0}, {"events": 128}, {"events": []}, {"events": "added"}, {"user": "漢"}])
def test_settings_that_cannot_work(wrong):
    with pytest.raises(ValidationError):
        Jcr.Settings(url="http://127.0.0.1", **login("ann") | wrong)
