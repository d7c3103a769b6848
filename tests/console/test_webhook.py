import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from bothways.errors import ConfigError
from bothways.settings import load
from tests.console.conftest import SETTINGS, serving
from tests.operations.world import until


async def test_each_piece_of_news_arrives_once_though_the_receiver_fails(synced):
    heard, refusals = [], [500, 302]

    async def receive(request):
        if refusals:
            return web.Response(status=refusals.pop(), headers={"Location": "/elsewhere"})
        heard.append(await request.json())
        return web.Response(status=204)

    sydney, london = synced.sydney, synced.london
    for number in range(30):
        sydney.save(f"Many/{number}.txt")
    await synced.sync()
    sydney.retitle("a.txt", "confidential")
    london.retitle("a.txt", "two")
    london.sim.faults.error_rate, london.sim.faults.error_status = 1, 400
    london.sim.faults.only_paths = london.id("Other/d.txt")
    sydney.retitle("Other/d.txt", "refused")
    sydney.delete("Many")
    await synced.sync()

    app = web.Application()
    app.router.add_post("/hook/secret-path", receive)
    async with Server(app, host="127.0.0.1") as server:
        synced.configure(console=SETTINGS | {"webhook": str(server.make_url("/hook/secret-path")), "outage_seconds": 1})
        async with serving(synced, "run") as console:
            await until(lambda: len(heard) == 3)
            london.sim.faults.outage = "503"
            await until(lambda: len(heard) == 4)
            london.sim.faults.outage = None
            await until(lambda: len(heard) == 5)
    news = [(each["event"], each["count"]) for each in heard]
    assert news == [("conflicts", 1), ("parked", 1), ("held", 31), ("outage", 1), ("recovered", 0)]
    assert heard[2]["text"] == "Bothways: projects: deletes held for approval: 31"
    assert ".txt" not in str(heard) and "confidential" not in str(heard)
    assert "the webhook failed" in console.output and "secret-path" not in console.output


@pytest.mark.parametrize("key", ["webhook", "token"])
def test_a_bad_secret_is_refused_without_being_shown(world, key):
    world.configure(console={key: "not this one"})
    with pytest.raises(ConfigError, match=f"console.{key}") as refused:
        load(world.file)
    assert "not this one" not in str(refused.value)
