"""The promises of `agents/seam.py`, held by both hosts. Each runs as a process of its own."""

import asyncio

import pytest

from bothways.agents.hosts.runner import MAX_ACTIVE_KEYS
from bothways.agents.seam import MAX_BYTES, WAKE
from bothways.errors import Rejected
from bothways.tables.state import Flag, Message, Status
from bothways.tables.wire import unpack_message
from tests.hosts.script import event
from tests.hosts.sites import until


async def test_each_key_gets_its_events_in_order_and_emitted_events_arrive(site):
    site.switch("opening")
    await site.send(*(event(f"a/k{n % 20}", "slow", n, n % 3 / 500) for n in range(400)))
    await site.send(event("a/parent", "list", "b/child", 1000), event("a/gone", "add", 1), event("a/gone", "remove"))
    assert await site.state.backlog("a") == 403
    site.start()
    await site.drained()
    assert await site.records("a/k") == {f"a/k{n}": list(range(n, 400, 20)) for n in range(20)}
    assert await site.records("b/child") == {f"b/child{n}": [n] for n in range(1000)}
    assert await site.get("b/opened") == ["open"]
    assert await site.get("a/gone") is None
    everything = list(await site.records())
    assert everything == sorted(everything)


async def test_a_stuck_event_holds_up_only_its_key_and_survives_a_crash(site):
    await site.send(event("a/stuck", "stick", "go"), *(event("a/stuck", "echo") for _ in range(99)))
    await site.send(event("a/stuck", "add", "after"), *(event(f"a/k{n}", "add", n) for n in range(2000)))
    process = site.start()
    await until(lambda: site.backlog_is(101))
    assert await site.flags() == {"a/stuck": Flag(Status.BUSY, "go")}
    process.crash()
    site.switch("go")
    site.start()
    await site.drained()
    assert await site.records() == {"a/stuck": ["go", "after"]} | {f"a/k{n}": [n] for n in range(2000)}
    assert await site.flags() == {}


async def test_a_pile_on_one_key_starves_no_other_and_a_full_route_neither_a_route_nor_its_tracker(site):
    await site.send(event("a/tracker", "timer", 0), event("a/parent", "wait", "go"))
    await site.send(*(event("a/parent", "tell", f"b/child{n}", n) for n in range(3 * MAX_ACTIVE_KEYS)))
    await site.send(*(event(f"a/k{n}", "add", n) for n in range(50)))
    site.start()

    async def others_done():
        return len(await site.records("a/k")) == 50

    await until(others_done)
    await site.send(*(event(f"a/slow{n}", "wait", "go") for n in range(3 * MAX_ACTIVE_KEYS)))
    polls = len(await site.get("a/tracker"))

    async def still_polling():
        return len(await site.get("a/tracker")) > polls + 10

    await until(still_polling)
    await site.send(event("b/free", "add", 1))
    await until(lambda: site.holds("b/free", [1]))
    site.switch("go")
    await site.drained()
    assert len(await site.records("b/child")) == 3 * MAX_ACTIVE_KEYS


async def test_a_bad_event_is_parked_with_its_reason_and_can_be_retried(site):
    reasons = {
        event("a/raises", "raise"): "ValueError: no luck",
        event("a/cancels", "cancel"): "CancelledError: by a library",
        event("a/record", "big record"): "a record of 900,001 bytes is over the limit",
        event("a/event", "big event"): "an event of 900,001 bytes is over the limit",
        event("a/key", "bad key"): "not UTF-8 text of the form route/rest",
        Message(b"a/bytes", b"\xc1" * MAX_BYTES): "FormatError",
    }
    await site.send(*reasons, *(event(key.decode(), "add", "next") for key, _ in reasons))
    site.start()
    await site.drained()
    assert await site.records() == {key.decode(): ["next"] for key, _ in reasons}
    flags = await site.flags()
    parked = {unpack_message(await site.state.get(key.encode())): flag for key, flag in flags.items()}
    assert parked.keys() == reasons.keys()
    for message, flag in parked.items():
        assert flag.status is Status.PARKED
        assert reasons[message] in flag.reason
        assert message.key.decode() in flag.reason

    site.switch("mended")
    await site.send(*(Message(key.encode(), WAKE) for key in flags))
    await site.drained()
    assert await site.records() == {key.decode(): ["next", "mended"] for key, _ in reasons} | {"a/bytes": ["next"]}
    assert ["a/bytes" in flag.reason for flag in (await site.flags()).values()] == [True]


async def test_the_largest_record_is_stored_and_a_larger_event_refused(site):
    with pytest.raises(Rejected, match="900,001 bytes"):
        await site.send(event("a/small", "add", 1), Message(b"a/big", bytes(MAX_BYTES + 1)))
    await site.send(event("a/big", "largest"))
    site.start()
    await site.drained()
    assert [item async for item in site.state.records()] == [(b"a/big", bytes(MAX_BYTES))]
    assert (await site.flags())["a/big"].status is Status.HELD


async def test_an_event_sent_twice_meets_the_record_that_the_first_left(site):
    await site.send(*[event("a/twice", "slow", 1, 0.05)] * 2, *[event("a/bad", "raise")] * 2)
    site.start()
    await site.drained()
    assert await site.get("a/twice") == [1, 1]
    assert len(await site.flags()) == 1


async def test_kill_9_neither_loses_an_event_nor_applies_one_twice(site):
    await site.send(*(event(f"a/k{n % 100}", "slow", n, 0.05) for n in range(6000)))
    for done in (5, 25):
        process = site.start()

        async def far_enough(done=done):
            return len(await site.get("a/k0") or []) >= done

        await until(far_enough)
        process.crash()
    site.start()
    await site.drained()
    assert await site.records() == {f"a/k{n}": list(range(n, 6000, 100)) for n in range(100)}


async def test_timers_wait_while_their_route_rests_and_fire_after_a_restart(site):
    site.switch("rest-a")
    await site.send(*(event(f"a/k{n}", "timer", 0) for n in range(2500)), event("a/later", "timer", 3600))
    await site.send(event("a/off", "timer", 0), event("a/off", "add", "cleared"), event("b/k", "timer", 0.2))
    process = site.start()
    await site.drained()
    await until(lambda: site.holds("b/k", ["set", "woke"]))
    assert await site.get("a/k0") == ["set"]
    process.crash()
    (site.folder / "rest-a").unlink()
    site.start()

    async def all_fired():
        return list(await site.flags()) == ["a/later"]

    await until(all_fired)
    await asyncio.sleep(0.3)
    woken = {f"a/k{n}": ["set", "woke"] for n in range(2500)}
    assert await site.records("a/") == woken | {"a/later": ["set"], "a/off": ["set", "cleared"]}


async def test_a_restart_is_the_same_install(site):
    for _ in range(2):
        await site.send(event("a/k", "install"))
        process = site.start()
        await site.drained()
        process.terminate()
        await process.status()
    first, second = await site.get("a/k")
    assert first == second != ""


async def test_a_folder_is_private_and_takes_one_process(site):
    await site.send(event("a/k", "add", 1))
    site.start()
    await site.drained()
    second = site.start()
    assert await second.status() != 0
    assert "ConfigError: another bothways process is using" in second.output
    assert (site.folder / "data").stat().st_mode & 0o777 == 0o700
