"""What the embedded host offers the process that holds it."""

import asyncio
import resource
import shutil

import msgpack
import pytest

from bothways.agents.hosts.embedded import Embedded, open_embedded_state
from bothways.agents.hosts.runner import MAX_ACTIVE_KEYS, REWAKE_SECONDS
from bothways.errors import ConfigError
from bothways.tables import local
from bothways.tables.state import Status
from tests.hosts.script import Script, event
from tests.hosts.sites import open_site, until


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
async def host(tmp_path):
    clock = Clock()
    async with Embedded(tmp_path / "data", Script(tmp_path, clock=clock), clock) as running:
        yield running


async def items(host, key):
    return msgpack.unpackb(await host.get(key.encode()))


async def test_idle_waits_for_emitted_events_and_overdue_timers_only(host):
    await host.submit([event("a/p", "list", "b/k", 500), event("a/t", "timer", 60), event("a/tracker", "timer", 0)])
    await host.idle()
    assert host.handled["b"] == 500
    assert await items(host, "a/t") == ["set"]
    host.clock.now += 60
    await host.idle()
    assert await items(host, "a/t") == ["set", "woke"]


async def test_ask_and_idle_wait_only_for_their_own_work(host, tmp_path):
    await host.submit([event("a/stuck", "wait", "go")])
    await host.ask(*event("a/k", "slow", 1, 0.05))
    assert await items(host, "a/k") == [1]
    await host.idle("b")
    assert await host.backlog("a") == 1
    with pytest.raises(ConfigError, match="'c' is not running"):
        await host.ask(*event("c/k", "echo"))
    (tmp_path / "go").touch()


async def test_urgent_events_pass_a_backlog_and_other_wakes_follow_it(host, tmp_path):
    await host.ask(*event("a/k", "timer", 1))
    await host.submit([event(f"a/slow{n}", "wait", "go") for n in range(2 * MAX_ACTIVE_KEYS)])
    await host.submit([event("a/k", "add", "queued first")])
    host.clock.now += 1
    await host.ask(*event("a/tracker", "add", 1))
    assert await items(host, "a/k") == ["set"]
    (tmp_path / "go").touch()
    await host.idle()
    assert await items(host, "a/k") == ["set", "queued first"]  # which cleared the flag, so no wake


async def test_a_busy_key_gets_one_wake_however_many_come_due(host, tmp_path):
    await host.submit([*[event("a/k", "timer", 1)] * 50, event("a/k", "wait", "go")])
    await until(lambda: host.handled["a"] == 50)
    host.clock.now += 1
    await asyncio.sleep(0.1)
    (tmp_path / "go").touch()
    await host.idle()
    assert host.handled["a"] == 52


async def test_a_wake_that_raises_is_parked_and_comes_again(host, tmp_path):
    (tmp_path / "bad-wakes").touch()
    await host.ask(*event("a/k", "timer", 0))
    await host.idle()
    assert [flag.status async for _, flag in host.flags()] == [Status.PARKED, Status.IDLE]
    (tmp_path / "bad-wakes").unlink()
    host.clock.now += REWAKE_SECONDS
    await host.idle()
    assert await items(host, "a/k") == ["set", "woke"]


async def test_a_newer_layout_is_refused(tmp_path):
    async with Embedded(tmp_path / "data", Script(tmp_path)) as host:
        host.ledger.db.put(local.VERSION, b"2")
    with pytest.raises(ConfigError, match="newer bothways"):
        await Embedded(tmp_path / "data", Script(tmp_path)).__aenter__()
    async with open_embedded_state(tmp_path / "data") as state:
        with pytest.raises(ConfigError, match="newer bothways"):
            await state.get(b"a/k")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit another process's files")
async def test_a_full_disk_stops_the_host_and_loses_nothing(tmp_path):
    async with open_site(tmp_path) as site:
        await site.send(event("a/k", "stick", "go"), *(event("a/k", "add", n) for n in range(1000)))
        process = site.start()
        await until(site.flags)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (300_000, 300_000))
        site.switch("go")
        assert await process.status() == 1
        assert "Halted: cannot update the state" in process.output
        site.start()
        await site.drained()
        assert await site.records() == {"a/k": ["go", *range(1000)]}
        assert await site.flags() == {}


async def test_a_copy_of_the_state_is_another_install(tmp_path):
    names = []
    for folder in ("state", "copy"):
        async with Embedded(tmp_path / folder, script := Script(tmp_path)):
            names.append(script.install)
        if folder == "state":
            shutil.copytree(tmp_path / "state", tmp_path / "copy")
    assert names[0] != names[1]
