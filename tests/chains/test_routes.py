"""Chains as a route's target, source and enrichment, with the real engine."""

import asyncio
import base64
import hashlib
import hmac
import json
import runpy
import shutil
from contextlib import aclosing

import httpx
import msgpack
import pytest
import yaml
from aiohttp import web

from bothways.chains import Message
from bothways.errors import ConfigError
from bothways.operations import backups, syncing
from bothways.operations.deployment import Host
from bothways.operations.status import Health
from bothways.settings import load
from tests.chains.conftest import CHECKOUT, configure, parked, serving
from tests.kafka import free_ports
from tests.operations.world import ROOT, until

SYDNEY = f"sydney:{ROOT}"
TOKEN = "a-long-enough-token"
TITLED = {"from": "other", "to": SYDNEY, "mapping": [{"rename": {"about.title": "cm:title"}}, {"keep": "cm:*"}]}


def properties(site, path):
    return site.node(site.id(path)).get("properties", {})


def to_service(world, service, **route):
    requests = {"Create": "POST /docs", "Update": "PUT /docs/{key}", "Remove": "DELETE /docs/{key}"}
    mapper = {
        "send": [{"keep": ["node.name", "node.content", "cm:title"]}],
        "receive": [{"rename": {"link": "cm:description"}}],
    }
    chain = [{"mapper": mapper}, "json", {"http": {"url": service.url, "request": requests}}]
    configure(
        world, {"type": "chain", "chain": "c", "key": "id"}, {"from": SYDNEY, "to": "other"} | route, {"c": chain}
    )
    service.answer = lambda *_: web.json_response({"id": 7, "link": "see 7"})


async def test_a_target_is_told_of_each_change_once_and_its_answer_is_written_back(world, service):
    to_service(world, service, write_back="cm:description")
    world.sydney.save("Plans/a.txt")
    await world.sync()
    assert json.loads(service.requests[0][1]) == {"node.name": "a.txt"}
    assert properties(world.sydney, "Plans/a.txt")["cm:description"] == "see 7"
    await world.sync()
    assert service.calls() == ["POST /docs"]
    world.sydney.retitle("Plans/a.txt", "New")
    await world.sync()
    world.sydney.delete("Plans/a.txt")
    await world.sync()
    assert service.calls() == ["PUT /docs/7", "DELETE /docs/7"]


async def test_a_repeat_has_the_same_id_and_a_refusal_parks_one_node(world, service):
    to_service(world, service)
    statuses = [500, 200]
    service.answer = lambda _, body: web.json_response("no", status=422 if b"bad" in body else statuses.pop(0))
    world.sydney.save("good.txt")
    world.sydney.save("bad.txt")
    await world.sync()
    ids = [request.headers["x-request-id"] for request, body in service.requests if b"good" in body]
    assert ids == [ids[0], ids[0]]
    assert await parked(world) == ['bad.txt: c: status 422: "no"']


async def test_a_node_that_becomes_restricted_is_taken_back(world, service):
    to_service(world, service)
    world.sydney.save("a.txt")
    await world.sync()
    world.sydney.change("a.txt", permissions={"isInheritanceEnabled": False, "locallySet": []})
    await world.sync()
    assert service.calls() == ["POST /docs", "DELETE /docs/7"]
    assert "export_restricted" in (await parked(world))[0]


async def test_the_weather_example(world):
    example = shutil.copytree(CHECKOUT / "config" / "weather", world.folder / "weather")
    world.file = example / "bothways.yaml"
    for name, address in {"a": "Bennelong Point, Sydney", "b": "Atlantis", "c": "Point Nemo"}.items():
        world.sydney.edit(world.sydney.save(name), coverage=address)
    world.sydney.save("plain")
    async with serving(runpy.run_path(str(example / "stand_ins.py"))["services"]()) as url:
        values = f"alfresco.url={world.sydney.url}\nservices.url={url}\nplaces.key=example-key"
        (example / "local.properties").write_text(values)
        await world.sync()
        world.count_from_here()
        await world.sync()
        assert world.counted("writes") == 0
        shown = await world.cli("chain", "test", "place", "weather/sample.json", "--send", "--json", "-c", world.file)
    assert properties(world.sydney, "a")["cm:description"] == "Sunny, 24 °C"
    assert "place: NoSuchPlace" in properties(world.sydney, "b")["bw:notice"]
    assert "weather: NoStation" in properties(world.sydney, "c")["bw:notice"]
    assert len(await parked(world)) == 2
    stages = shown.json["stages"]
    assert [f"{each['way']} {each['part']}" for each in stages] == [
        *(f"down {part}" for part in ("host", "mapper", "classifier", "json", "transport")),
        *(f"up {part}" for part in ("transport", "json", "classifier", "mapper")),
    ]
    assert stages[-1]["payload"] == {"cm:latitude": -33.857, "cm:longitude": 151.215}
    assert "example-key" not in shown.out


async def test_enrichment_between_repositories_asks_each_question_once_and_survives_a_failure(world, service):
    statuses = [500]
    service.answer = lambda _, body: web.json_response(
        {"cm:description": json.loads(body)["cm:title"].upper(), "node.name": "taken"},
        status=statuses.pop() if statuses else 200,
    )
    ask = {"chain": "c", "send": "cm:title", "take": "cm:description"}
    route = {"from": SYDNEY, "to": f"london:{ROOT}", "mapping": [{"ask": ask}]}
    world.configure(route, chains={"c": ["json", {"http": {"url": service.url, "request": "POST /"}}]})
    for name in "ab":
        world.sydney.edit(world.sydney.save(name), title="plan")
    assert (await world.sync()).health is Health.IN_STEP
    assert [properties(world.london, name)["cm:description"] for name in "ab"] == ["PLAN", "PLAN"]
    assert [body for _, body in service.requests] == [b'{"cm:title":"plan"}'] * 2


async def test_a_polled_source_follows_pages_and_takes_no_failure_for_deletes(world, service):
    pages = {
        "": {"rows": [{"id": 1, "about": {"title": "One"}, "text": "first"}], "more": "b"},
        "b": {"rows": [{"id": 2, "about": {"title": "Two"}}]},
    }
    service.answer = lambda request, _: web.json_response(pages[request.query.get("page", "")])
    paging = {"mapper": {"send": [{"rename": {"next": "metadata.query.page"}}]}}
    system = {"type": "chain", "chain": "c", "key": "id", "items": "rows", "next": "more", "content": "text"}
    chain = [paging, "json", {"http": {"url": service.url, "request": "GET /rows"}}]
    configure(world, system | {"name": "{id}.txt"}, TITLED, {"c": chain})
    await world.sync()
    assert world.sydney.tree() == {"/1.txt": b"first", "/2.txt": None}
    assert service.calls() == ["GET /rows", "GET /rows?page=b"]
    pages["b"] = {"error": "oops"}
    assert (await world.sync()).health is Health.HALTED
    assert world.sydney.title("2.txt") == "Two"
    pages["b"], pages[""]["rows"][0]["about"]["title"] = {"rows": []}, "Uno"
    await world.sync()
    assert (list(world.sydney.tree()), world.sydney.title("1.txt")) == (["/1.txt"], "Uno")


@pytest.mark.parametrize("signed", [False, True])
async def test_a_listener_keeps_what_it_has_accepted_and_nothing_else(world, signed):
    [port] = free_ports(1)
    listener = {"port": port, "token": TOKEN} | ({"signature": "X-Signature"} if signed else {})
    removes = {"classifier": {"rules": [{"type": "Remove", "when": {"event": "deleted"}}]}}
    chains = {"c": [removes, "json", {"listener": listener}]}
    configure(world, {"type": "chain", "chain": "c", "key": "id"}, TITLED, chains)

    async def post(value, token=TOKEN):
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        signature = hmac.new(token.encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-Signature": f"sha256={signature}"} if signed else {"Authorization": f"Bearer {token}"}
        async with httpx.AsyncClient(trust_env=False, timeout=60) as client, asyncio.timeout(60):
            while True:
                try:
                    return (await client.post(f"http://127.0.0.1:{port}/", content=body, headers=headers)).status_code
                except httpx.ConnectError:
                    await asyncio.sleep(0.1)

    async with aclosing(load(world.file)) as config, syncing.embedded_host(config, config.routes):
        assert await post([{"id": "a"}, {"id": "b"}]) == 202
        assert await post({"id": "stranger"}, "another-long-token") == 401
        for bad in (b"{", [{"id": "c"}, {"no": "key"}], b'{"id": "d", "text": "\\ud800"}'):
            assert await post(bad) == 400
        await until(lambda: len(world.sydney.tree()) == 2)
        assert await post({"id": "a", "event": "deleted"}) == await post({"id": "b", "about": {"title": "B"}}) == 202
    await world.sync()
    assert (list(world.sydney.tree()), world.sydney.title("b")) == (["/b"], "B")


async def test_content_goes_with_the_fields_and_again_when_it_changes(world, service):
    to_service(world, service, content=True)
    for data in (bytes(range(256)) * 2000, b"", b"new"):
        world.sydney.save("a.bin", data)
        await world.sync()
        assert base64.b64decode(json.loads(service.requests[-1][1])["node.content"]) == data
    assert service.calls() == ["POST /docs", "PUT /docs/7", "PUT /docs/7"]


async def test_a_node_that_comes_and_goes_in_an_outage_is_not_parked(world, service):
    to_service(world, service)
    service.answer = lambda *_: web.Response(status=503)
    world.sydney.save("a.txt")
    async with aclosing(load(world.file)) as config, syncing.embedded_host(config, config.routes):
        await until(lambda: service.requests)
    world.sydney.delete("a.txt")
    assert (await world.sync()).health is Health.IN_STEP


def pushed(world, codec="json"):
    chain = [codec, {"listener": {"port": free_ports(1)[0], "token": TOKEN}}]
    configure(world, {"type": "chain", "chain": "c", "key": "id"}, TITLED, {"c": chain})


async def push(world, *payloads):
    async with aclosing(load(world.file)) as config:
        messages = [Message(each, {"correlation": str(number)}) for number, each in enumerate(payloads)]
        await config.systems["other"].as_source().accept(messages)


@pytest.mark.parametrize(
    ("codec", "bad", "good"),
    [
        ({"xml": {"root": "r"}}, b"<r><id>x</id>%s</r>" % (b"<a>" * 5000 + b"</a>" * 5000), b"<r><id>good</id></r>"),
        ("msgpack", msgpack.packb({"id": "x", "a": [{b"k": 1, "j": 2}]}), msgpack.packb({"id": "good"})),
    ],
    ids=["deep", "mixed keys"],
)
async def test_no_message_holds_up_those_behind_it(world, codec, bad, good):
    pushed(world, codec)
    await push(world, bad, good)
    await world.sync()
    assert (list(world.sydney.tree()), len(await parked(world))) == (["/good"], 1)


async def test_a_backup_holds_what_was_pushed(world):
    pushed(world)
    await push(world, b'{"id": "a"}')
    await world.sync()
    await push(world, b'{"id": "b"}')
    async with aclosing(load(world.file)) as config:
        await backups.backup(config, Host.EMBEDDED, file := world.folder / "saved")
        shutil.rmtree(config.state)
        await backups.restore(config, Host.EMBEDDED, file)
        await push(world, b'{"id": "c"}')
        with pytest.raises(ConfigError, match="holds state"):
            await backups.restore(config, Host.EMBEDDED, file)
    assert (await world.sync()).health is Health.IN_STEP
    assert sorted(world.sydney.tree()) == ["/a", "/b", "/c"]


async def test_two_systems_cannot_share_a_listener(world):
    pushed(world)
    config = yaml.safe_load(world.file.read_text())
    config["systems"]["twin"] = dict(config["systems"]["other"])
    config["routes"]["twin"] = {"from": "twin", "to": "sydney:/Shared/Twin"}
    world.file.write_text(yaml.safe_dump(config))
    with pytest.raises(ConfigError, match="would take its messages"):
        load(world.file)
