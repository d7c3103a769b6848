"""Disasters that only the real command can meet."""

import asyncio
import resource
import sys

import pytest
import yaml

from tests.operations.world import ROOT, ended, until


async def start_with_room(world, size, command):
    """As on a disk that is full once any file has that size."""
    program = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({size}, {size})); import bothways.__main__"
    pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(sys.executable, "-Bc", program, command, cwd=world.folder, **pipes)
    world.processes.append(process)
    return process


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit another process's files")
async def test_a_full_disk_stops_the_sync_until_there_is_room_and_loses_nothing(world):
    for number in range(150):
        world.sydney.save(f"Folder {number % 3}/{number}.txt", b"%d" % number)
    running = await world.start("run")

    def fill_the_disk(_):
        if world.london.at("Folder 0/0.txt"):
            world.london.sim.after_commit.clear()
            resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (1, 1))

    world.london.sim.after_commit.append(fill_the_disk)
    assert "cannot update the state" in (await ended(running, 1)).err
    # Status 2 would make a supervisor give up.
    assert "no room for the state" in (await ended(await start_with_room(world, 1, "run"), 1)).err

    world.london.save("Folder 0/0.txt", b"edited meanwhile")
    await world.start("run")
    await until(lambda: world.sydney.tree() == world.london.tree(), pause=0.5)
    assert (len(world.sydney.tree()), world.sydney.at("Folder 0/0.txt").content) == (153, b"edited meanwhile")


async def test_one_way_routes_that_loop_are_refused_before_any_request(world):
    world.sydney.save("a.txt")
    config = yaml.safe_load(world.file.read_text())
    config["routes"] = {
        "out": {"from": f"sydney:{ROOT}", "to": f"london:{ROOT}"},
        "back": {"from": f"london:{ROOT}/In", "to": f"sydney:{ROOT}/Back"},
    }
    world.file.write_text(yaml.safe_dump(config))
    world.count_from_here()
    commands = ["run"], ["sync"], ["sync", "-r", "out"], ["check"]
    for result in await asyncio.gather(*(world.cli(*words, status=2) for words in commands)):
        assert "form a loop" in " ".join(result.err.split())
    assert world.counted("requests") == 0
