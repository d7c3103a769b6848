"""Nodes that break a server. Each syncs or is parked with the reason, with no drift and no stall."""

import asyncio
import ssl
from pathlib import Path

import httpx
import pytest

from bothways.agents.events import Poll
from bothways.connectors.http import network
from bothways.tables import keys
from bothways.tables.state import Status
from tests.sync.conftest import simulated_only

MODEL = Path(__file__).parents[1] / "connectors" / "bothways-test-model.xml"
# No Alfresco on PostgreSQL can hold a NUL, but one on another database can. `Link` makes one of this.
NUL = "~nul~"


class Link(httpx.AsyncBaseTransport):
    def __init__(self, side):
        self.inner = side.simulator.transport() if side.simulator else network(ssl.create_default_context)
        self.silent_on, self.nuls_sent = [], []

    async def handle_async_request(self, request):
        sent = request.url.raw_path + await request.aread()
        if b"%00" in sent or b"\\u0000" in sent:
            self.nuls_sent.append(sent)  # and no further: it would keep a real server busy for minutes
            await asyncio.Future()
        if any(word.encode() in sent for word in self.silent_on):
            await asyncio.Future()
        response = await self.inner.handle_async_request(request)
        if "json" not in response.headers.get("content-type", ""):
            return response
        content = (await response.aread()).replace(NUL.encode(), b"\\u0000")
        headers = {name: response.headers[name] for name in ("content-type", "date")}
        return httpx.Response(response.status_code, headers=headers, content=content)

    async def aclose(self):
        await self.inner.aclose()


@pytest.fixture
def links(world):
    world.transports = {side.name: Link(side) for side in (world.a, world.b)}
    return world.transports


@pytest.fixture
def model(a, b):
    fields = {"relativePath": "Data Dictionary/Models", "nodeType": "cm:dictionaryModel", "cm:modelActive": "true"}
    for side in (a, b):
        answer = side.send(
            "POST", "/nodes/-root-/children", data=fields, files={"filedata": (MODEL.name, MODEL.read_bytes())}
        )
        assert answer.status_code in (201, 409)


def look_again(world):
    world.send(keys.feed("r"), Poll(compare=True, force=True))
    world.sync()


@pytest.mark.parametrize("when", ["created", "edited"])
@pytest.mark.parametrize(("name", "value"), [("cm:title", f"a{NUL}b"), ("cm:addressees", ["a", NUL])])
def test_a_nul_in_a_text_is_parked_by_name_and_never_sent(world, a, b, links, name, value, when):
    a.file("bad.txt")
    if when == "edited":
        world.sync()
    a.update("bad.txt", properties={name: value})
    a.file("fine.txt")
    world.settle()
    (reason,) = world.reasons(Status.PARKED)
    assert name in reason and "NUL" in reason
    assert (b.read("fine.txt"), a.get("bad.txt", name)) == (b"text", value)

    a.update("bad.txt", properties={name: None}, name="mended.txt")
    world.settle()
    assert (world.outstanding(), b.paths()) == ({}, ["fine.txt", "mended.txt"])
    assert [link.nuls_sent for link in links.values()] == [[], []]


@pytest.mark.parametrize("where", ["version comment", "tag", "name"])
def test_a_nul_anywhere_else_is_never_sent_either(world, a, b, links, where):
    a.file("bad.txt", versioned=True)
    world.sync()
    if where == "version comment":
        a.write("bad.txt", b"second", comment=f"a{NUL}b")
    elif where == "name":
        a.update("bad.txt", name=f"a{NUL}b")
    elif world.real:
        pytest.skip("a tag would stay on the server")
    else:
        a.call("POST", f"/nodes/{a.id('bad.txt')}/tags", json={"tag": f"a{NUL}b"})
    a.file("fine.txt")
    world.run(10)
    assert [link.nuls_sent for link in links.values()] == [[], []]
    world.settle()
    assert b.read("fine.txt") == b"text"
    if where == "version comment":
        assert (b.read("bad.txt"), world.outstanding()) == (b"second", {})
    else:
        (reason,) = world.reasons(Status.PARKED)
        assert "NUL" in reason


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("bwt:datetime", "1500-02-28T12:00:00.000+0000", "1582-10-04T23:59:59.000+0000"),
        ("bwt:date", "0001-01-01T00:00:00.000+0000", "1066-10-14T00:00:00.000+0000"),
        ("bwt:datetimes", ["1215-06-15T00:00:00.000+0000"], ["1500-01-01T00:00:00.000+0000"] * 2),
        ("bwt:any", ['a"b', "c"], ["back\\slash", '"},{"id":1']),
    ],
    ids=["before 1582", "the first day", "a list of old dates", "breaks the feed's JSON"],
)
def test_a_value_that_the_feed_garbles_travels_both_ways_without_drift(world, a, b, model, name, first, second):
    a.file("odd.txt")
    a.update("odd.txt", properties={name: first})
    a.file("fine.txt")
    world.sync()
    assert (b.get("odd.txt", name), b.paths()) == (first, ["fine.txt", "odd.txt"])

    b.update("odd.txt", properties={name: second})
    b.set("fine.txt", title="Edited")
    world.sync()
    a.set("odd.txt", title="Edited")
    world.sync()
    modified = [side.node("odd.txt")["modifiedAt"] for side in (a, b)]
    world.stop()
    look_again(world)
    assert [side.node("odd.txt")["modifiedAt"] for side in (a, b)] == modified
    assert (a.get("odd.txt", name), b.get("odd.txt", "title"), world.conflicts()) == (second, "Edited", [])


@simulated_only
@pytest.mark.parametrize("where", ["a", "b"], ids=["source", "target"])
def test_a_node_that_gets_no_answer_while_others_do_is_parked_and_is_no_outage(world, a, b, links, where):
    a.file("bad.txt")
    a.file("fine.txt")
    world.sync()
    links[where].silent_on.append((a if where == "a" else b).id("bad.txt"))
    a.write("bad.txt", b"stuck")
    for number in range(60):
        a.write("fine.txt", b"%d" % number)
        world.run(15)
        assert (b.read("fine.txt"), world.reasons(Status.OFFLINE)) == (b"%d" % number, [])
    (reason,) = world.reasons(Status.PARKED)
    assert "no answer" in reason

    links[where].silent_on.clear()
    world.run(1000)
    world.sync()
    assert b.read("bad.txt") == b"stuck"


@simulated_only
def test_a_new_document_whose_download_hangs_keeps_no_other_out_of_its_package(world, a, b, links):
    world.sync()
    links["a"].silent_on.append(a.file("bad.txt"))
    for number in range(20):
        a.file(f"{number}.txt")
    world.run(5)
    assert len(b.paths()) == 20
    world.run(900)
    assert "no answer" in world.reasons(Status.PARKED)[0] and b.node("bad.txt") is None
