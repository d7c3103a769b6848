import asyncio
from contextlib import aclosing

from bothways.agents import context
from bothways.operations import syncing
from bothways.operations.deployment import Deployment
from bothways.operations.holds import pause
from bothways.operations.kinds import replay
from bothways.operations.replaying import Replayed, Scope
from bothways.settings import load
from tests.operations.world import until


async def switch(world, on):
    async with world.deployed() as (deployment, route):
        await pause(deployment, [route], on)


async def test_a_pause_outlasts_restarts_and_loses_nothing(synced):
    await synced.cli("pause")
    synced.sydney.save("new.txt")
    synced.london.delete("Other")
    await synced.cli("replay", "--no-wait")
    synced.count_from_here()
    assert "projects: paused" in (await synced.cli("sync", status=1)).out
    assert synced.counted("writes") == 0
    await synced.cli("resume")
    assert (await synced.sync()).health == "in step"
    assert synced.london.at("new.txt") and not synced.sydney.at("Other")


async def test_a_route_can_be_paused_before_it_has_ever_run(world):
    world.sydney.save("a.txt")
    await switch(world, True)
    assert (await world.sync()).health == "paused"
    assert (await world.sync()).health == "paused"
    assert world.london.at() is None
    await switch(world, False)
    assert (await world.sync()).health == "in step"
    assert await world.differences() == {}


async def test_a_process_that_asks_again_is_still_held_up(synced, monkeypatch):
    monkeypatch.setattr(context, "_PAUSE_SECONDS", 0.2)
    await switch(synced, True)
    synced.sydney.retitle("a.txt", "later")
    async with aclosing(load(synced.file)) as config, syncing.embedded_host(config, config.routes) as host:
        await replay(deployment := Deployment.of(config, host), config.routes[0], Scope(), Replayed("projects"))
        await asyncio.sleep(4)
        assert host.handled.total() > 10 and synced.london.title("a.txt") is None
        await pause(deployment, config.routes, False)
        await until(lambda: synced.london.title("a.txt") == "later")


async def test_a_backlog_stops_too(synced, console):
    await stops_half_way(synced, console)


async def stops_half_way(world, console):
    """Each folder is listed only once its parent has a copy, so this deep a tree takes many round trips."""
    await console.route(health="in step")
    world.london.sim.faults.latency_ms = 150
    world.sydney.save("Deep/" * 25 + "end.txt")
    await until(lambda: world.london.at("Deep"))
    await console.post("pause", paused=True)
    await console.route(health="paused", queued=0)
    await asyncio.sleep(2)  # for writes that were under way
    world.count_from_here()
    await asyncio.sleep(3)
    assert world.counted("writes") == 0 and world.london.tree() != world.sydney.tree()
    world.london.sim.faults.latency_ms = 0
    await console.post("pause", paused=False)
    await until(lambda: world.london.tree() == world.sydney.tree())
