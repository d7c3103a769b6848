"""Route files are added, spoilt, edited and removed under a running deployment, on each host."""

import asyncio

import yaml

from tests.cli.test_workers import brokers
from tests.console.conftest import SETTINGS, serving
from tests.console.test_pausing import stops_half_way
from tests.operations.world import ended, until

__all__ = ["brokers"]


def names(state):
    return [route["route"] for route in state["routes"]]


async def edit_routes(world, console):
    sydney, london, file = world.sydney, world.london, world.folder / "routes" / "extra.yaml"

    def write(**rules):
        route = {"from": "sydney:/Shared/Extra", "to": "london:/Shared/Extra", **rules}
        file.write_text(yaml.safe_dump({"routes": {"extra": route}}))

    def arrived(name):
        return london.sim.view.at(f"/Shared/Extra/{name}")

    async def the_first_route_works(title):
        sydney.retitle("a.txt", title)
        await until(lambda: london.title("a.txt") == title, 150)

    folder = sydney.folder("Extra")
    sydney.file("one.txt", folder)
    sydney.file("one.tmp", folder)
    write(exclude={"path": "*.tmp"})
    await until(lambda: arrived("one.txt"), 150)
    await console.overview(lambda state: names(state) == ["projects", "extra"])

    write(exclude={"path": "*.tmp"}, pol=1)
    (fault,) = (await console.overview(lambda state: state["faults"]))["faults"]
    assert "extra.yaml:" in fault and "Did you mean 'poll'" in fault
    assert "bothways_config_valid 0" in (await console.http.get("/metrics")).text
    sydney.file("two.txt", folder)
    await until(lambda: arrived("two.txt"), 150)
    assert not arrived("one.tmp")

    write()
    await until(lambda: arrived("one.tmp"), 150)
    await console.overview(lambda state: not state["faults"])

    file.unlink()
    await console.overview(
        lambda state: names(state) == ["projects"] and not any("extra" in w["partitions"] for w in state["workers"])
    )
    await the_first_route_works("after the removal")
    sydney.file("three.txt", folder)
    await the_first_route_works("and later")
    await asyncio.sleep(1)
    assert arrived("one.txt") and not arrived("three.txt")


async def test_on_the_embedded_host(synced):
    (synced.folder / "routes").mkdir()
    synced.configure(console=SETTINGS, include="routes/*.yaml")
    async with serving(synced, "run") as console:
        await edit_routes(synced, console)
        assert "extra: changed" in console.output and "projects: changed" not in console.output

        synced.configure(console=SETTINGS, include="routes/*.yaml", state="elsewhere")
        assert "cannot change while running" in (await console.overview(lambda state: state["faults"]))["faults"][0]


async def test_a_system_changed_in_mid_sync_loses_nothing(synced, console):
    synced.london.sim.faults.latency_ms = 100
    synced.sydney.save("Deep/" * 15 + "end.txt")
    await until(lambda: synced.london.at("Deep"))
    synced.configure(console=SETTINGS, feed=False)
    await until(lambda: "projects: changed" in console.output)
    synced.london.sim.faults.latency_ms = 0
    await until(lambda: synced.london.tree() == synced.sydney.tree())
    assert "walked" in (await console.route(health="in step"))["reason"]


async def test_on_kafka(brokers, world):
    (world.folder / "routes").mkdir()
    kafka = {"brokers": brokers, "partitions": 4}
    world.configure(console=SETTINGS, include="routes/*.yaml", kafka=kafka)
    world.sydney.save("a.txt")
    async with serving(world, "console") as console:
        workers = [await world.start("worker", "--data", name) for name in ("one", "two")]

        def shared(state):
            shares = [each["partitions"].get("projects", []) for each in state["workers"]]
            return len(shares) == 2 and all(shares) and sorted(shares[0] + shares[1]) == [0, 1, 2, 3]

        before = (await console.overview(shared))["workers"]
        await stops_half_way(world, console)
        await console.route(lambda route: route["directions"][0]["changed"] >= 26)
        await edit_routes(world, console)
        assert [each["name"] for each in (await console.overview(shared))["workers"]] == [w["name"] for w in before]
        for worker in workers:
            worker.terminate()
        await asyncio.gather(*map(ended, workers))
