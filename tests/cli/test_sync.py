import asyncio
import signal

from bothways.fingerprints import fields_of, fingerprints
from bothways.tables.codec import encode
from tests.operations.world import TWO_WAY, ended, until


def fill(site, count):
    for number in range(count):
        site.save(f"Folder {number % 7}/{number} é.txt", b"%d" % number * (number % 5))


async def test_from_plan_to_verify(world):
    fill(world.sydney, 30)
    assert "not started" in (await world.cli("status")).out
    plan = await world.cli("plan")
    assert "18 more steps" in plan.out and "Nothing was written" in plan.out
    assert (await world.cli("verify", "--json", status=1)).json["differences"][0]["path"] == "/"
    assert world.counted("writes") == 0

    assert "projects: in step" in (await world.cli("sync")).out
    assert world.london.tree() == world.sydney.tree()
    world.count_from_here()
    assert (await world.cli("sync", "--json")).json["routes"][0]["health"] == "in step"
    assert world.counted("writes") == 0
    report = (await world.cli("verify", "--json")).json
    assert report["equal"] and report["checked"]["nodes"] == 37


async def test_a_sync_killed_midway_is_finished_by_the_next(world):
    fill(world.sydney, 400)
    world.london.sim.faults.latency_ms = 20
    for commits in (3, 2):
        seen = []
        world.london.sim.after_commit[:] = [seen.append]
        process = await world.start("sync")
        await until(lambda: len(seen) >= commits and world.london.at("Folder 0"))  # noqa: B023
        process.kill()
        await ended(process, -signal.SIGKILL)
        assert len(world.london.tree()) < 407
    assert "Stopped" in (await world.cli("status")).out
    await world.cli("sync")
    assert world.london.tree() == world.sydney.tree() and len(world.sydney.tree()) == 407
    assert await world.differences() == {}


async def test_while_it_runs(synced):
    running = await synced.start("run")
    synced.london.save("new.txt", b"from london")
    await until(lambda: synced.sydney.at("new.txt"))

    assert "another bothways process is using" in (await synced.cli("sync", status=2)).err
    status, got, replay, _ = await asyncio.gather(
        synced.cli("status", "--json"),
        synced.cli("tables", "get", "new.txt"),
        synced.cli("replay", "--json"),
        synced.cli("backup", "live.gz"),
    )
    assert status.json["running"] and status.json["routes"][0]["lag"] < 60
    assert synced.sydney.id("new.txt") in got.out
    assert replay.json["replayed"][0]["events"] == 16
    running.terminate()
    assert "running projects" in (await ended(running)).err
    assert not (await synced.cli("status", "--json")).json["running"]


async def test_an_outage_has_its_own_exit_status(synced):
    synced.london.sim.faults.outage = "503"
    results = await asyncio.gather(*(synced.cli(name, status=3) for name in ("sync", "verify", "plan")))
    assert all("london" in result.out + result.err for result in results)
    assert "offline" in (await synced.cli("status", status=3)).out
    synced.london.sim.faults.outage = None
    await synced.cli("sync")


async def test_status_says_when_a_tree_is_walked(world):
    world.configure(TWO_WAY, feed=False)
    world.sydney.save("a.txt")
    assert "walked instead" in (await world.cli("sync")).out


async def test_another_root_stops_the_route(synced):
    synced.london.change("", name="Elsewhere")
    synced.london.mkdir()
    synced.count_from_here()
    for name in ("sync", "plan", "replay"):
        result = await synced.cli(name, status=1)
        assert "is not the folder that this route was syncing" in result.out + result.err
    assert synced.counted("writes") == 0


async def test_repair_mends_drift_that_no_sync_would(synced):
    synced.london.retitle("a.txt", "drift")
    async with synced.deployed() as (deployment, route):
        key, link = await deployment.link(route.name, 1, synced.london.id("a.txt"))
        link.sides[1].base = fingerprints(fields_of(await route.ends[1].system.get(link.sides[1].id)))
    await synced.store(key, encode(link))  # as if that title had been read back from our own write
    await synced.sync()
    assert "sydney: (none)  |  london: drift" in (await synced.cli("verify", status=1)).out
    assert "No differences" in (await synced.cli("verify", "--repair")).out
    assert synced.sydney.title("a.txt") == "drift"


async def test_the_demo_loads_odd_files(world):
    files = world.folder / "files"
    (files / "sub dir" / "empty").mkdir(parents=True)
    for name in (
        "a:b?.txt",
        "Case.txt",
        "case.txt",
        "ends.",
        "日本語 & <x>.txt",
        "line\nbreak",
        " lead",
        "-rf",
        "\udcff",
    ):
        (files / "sub dir" / name).write_text(ascii(name))
    (files / "nothing").touch()
    result = await world.cli("demo", "files", "--once")
    assert "No differences. Compared 12 nodes" in result.out
