"""What only the Kafka host has to get right: handover, recovery, fencing and its topics."""

import msgpack
import pytest
from aiokafka.admin import NewTopic

from bothways.agents.hosts.kafka import cluster as cluster_module
from bothways.agents.hosts.kafka import lookups, open_kafka_state
from bothways.agents.hosts.kafka import state as state_module
from bothways.agents.hosts.kafka.topics import Kind, create, partition_of
from bothways.agents.hosts.kafka.watchdog import FAILED
from bothways.agents.hosts.runner import MAX_ACTIVE_KEYS
from bothways.agents.hosts.settings import KafkaSettings
from bothways.errors import ConfigError, Rejected, Unavailable
from bothways.tables.mirror import EPOCH_HEADER, StoredRow
from bothways.tables.state import Flag, Status
from bothways.tables.wire import pack
from tests.hosts.script import ROUTES, event
from tests.hosts.sites import open_site, until
from tests.kafka import free_ports


async def forge(site, kind, key, value, epoch, shift=0):
    """Write straight to a topic, as another program or a worker from the past would."""
    cluster = site.state.cluster
    partitions = cluster.partitions("a", kind)
    topic, number = partitions[(partition_of(key or b"", len(partitions)) + shift) % len(partitions)]
    await cluster.producer.send_and_wait(topic, value, key, number, headers=[(EPOCH_HEADER, b"%d" % epoch)])


async def test_workers_join_and_leave_while_a_new_group_has_a_backlog(workers):
    await workers.send(*(event(f"a/k{n % 200}", "slow", n, 0.1) for n in range(20_000)))
    first = workers.start("one")
    await first.working()
    second, third = workers.start("two"), workers.start("three")
    await second.working()
    await third.working()
    assert await workers.state.backlog("a")
    first.terminate()
    assert await first.status() == 0
    await workers.drained()
    assert await workers.records() == {f"a/k{n}": list(range(n, 20_000, 200)) for n in range(200)}
    assert (second.poll(), third.poll()) == (None, None)


async def test_a_long_transfer_blocks_neither_a_rebalance_nor_sigterm(workers):
    await workers.send(event("a/huge", "stick", "go"))
    first = workers.start("one")
    await until(workers.flags)
    second = workers.start("two")
    await second.working()
    await workers.send(*(event(f"a/k{n}", "add", n) for n in range(50)))
    await until(lambda: workers.backlog_is(1))
    for process in (first, second):
        process.terminate()
    assert [await first.status(), await second.status()] == [0, 0]
    assert await workers.backlog_is(1)
    workers.switch("go")
    workers.start("one")
    await until(lambda: workers.holds("a/huge", ["go"]))


async def test_an_express_event_passes_a_backlog_that_fills_its_worker(workers):
    await workers.send(
        event("a/k", "add", "first"), event("b/k", "wait", "send"), event("b/k", "tell", "a/k", "express")
    )
    workers.start()
    await until(lambda: workers.holds("a/k", ["first"]))
    await workers.send(*(event(f"a/slow{n}", "wait", "go") for n in range(3 * MAX_ACTIVE_KEYS)))
    await workers.send(event("a/k", "add", "queued"))
    workers.switch("send")
    await until(lambda: workers.holds("a/k", ["first", "express"]))
    workers.switch("go")
    await until(lambda: workers.holds("a/k", ["first", "express", "queued"]))


async def test_only_the_last_worker_to_stop_leaves(workers):
    first, second = workers.start("one"), workers.start("two")
    for process in (first, second):
        await process.working()
    for process, left in ((first, 0), (second, 1)):
        process.terminate()
        assert await process.status() == 0
        assert len(list(workers.folder.glob("left-*"))) == left


async def test_an_empty_or_outdated_disk_is_recovered_from_the_changelog(workers):
    keys = [f"a/k{n}" for n in range(500)]
    for number, data in enumerate(["one", "empty", "one"]):
        await workers.send(*(event(key, "add", number) for key in keys))
        await workers.send(event("a/back", "remove") if number == 1 else event("a/back", "add", number))
        process = workers.start(data)
        await workers.drained()
        process.terminate()
        assert await process.status() == 0
    assert await workers.records() == {key: [0, 1, 2] for key in keys} | {"a/back": [2]}


async def test_a_disk_from_deleted_topics_is_not_trusted(workers, kafka):
    await workers.send(event("a/k", "add", "old"))
    process = workers.start()
    await workers.drained()
    process.terminate()
    await process.status()
    admin = workers.state.cluster.admin
    await admin.delete_topics([name for name in await admin.list_topics() if name.startswith(workers.settings.name)])

    async def deleted():
        return not any(name.startswith(workers.settings.name) for name in await admin.list_topics())

    await until(deleted)
    async with open_site(workers.folder, kafka.brokers, name=workers.settings.name) as fresh:
        await fresh.send(event("a/k", "add", "new"))
        fresh.start()
        await until(lambda: fresh.holds("a/k", ["new"]))


async def test_a_late_write_never_wins_and_is_covered_before_compaction(workers):
    await workers.send(event("a/k", "add", "good"))
    first = workers.start("one")
    await workers.drained()
    stale = StoredRow(msgpack.packb(["stale"])).pack()
    await forge(workers, Kind.ROWS, b"a/k", stale, epoch=-1)
    await forge(workers, Kind.ROWS, b"a/ghost", stale, epoch=-1)
    assert await workers.records() == {"a/k": ["good"]}

    await workers.send(event("a/k", "echo"), event("a/k", "add", "more"))
    await workers.drained()
    assert "another process has written" in first.output
    assert (await workers.records(), first.poll()) == ({"a/k": ["good", "more"]}, None)
    cluster = workers.state.cluster
    ends = await cluster.ends(cluster.partitions("a", Kind.ROWS))
    batches = cluster.read({partition: range(end) for partition, end in ends.items()})
    compacted = {record.key: record.value async for batch in batches for record in batch}
    assert msgpack.unpackb(StoredRow.unpack(compacted[b"a/k"]).record) == ["good", "more"]
    assert compacted[b"a/ghost"] is None


async def test_flags_that_a_crash_left_unlike_their_rows_are_mended(workers):
    held = Flag(Status.HELD, "kept")
    await forge(workers, Kind.ROWS, b"a/real", StoredRow(None, held).pack(), epoch=0)
    await forge(workers, Kind.FLAGS, b"a/ghost", pack(held), epoch=0)
    assert await workers.flags() == {"a/ghost": held}
    await workers.start().working()
    assert await workers.flags() == {"a/real": held}


async def test_another_programs_events_are_forwarded_or_parked(workers):
    await forge(workers, Kind.EVENTS, *event("a/astray", "add", 1), epoch=0, shift=1)
    for key, value in [(None, b"no key"), (b"\xff/", None), (b"b/other", b"route")]:
        await forge(workers, Kind.EVENTS, key, value, epoch=0)
    await workers.send(event("a/k", "tell", "nowhere/k", 1))
    workers.start()
    await workers.drained()
    assert await workers.records() == {"a/astray": [1]}
    assert [flag.status for flag in (await workers.flags()).values()] == [Status.PARKED] * 4
    with pytest.raises(Rejected, match="no route named 'nowhere'"):
        await workers.send(event("nowhere/k", "echo"))


async def test_a_worker_whose_loop_is_stuck_exits(workers):
    await workers.send(event("a/k", "block"))
    process = workers.start()
    assert await process.status() == FAILED
    assert "frozen or stuck" in process.output
    assert await workers.backlog_is(1)


async def test_only_finished_events_are_trimmed(workers, monkeypatch):
    await workers.send(event("a/k", "add", 1), event("a/k", "stick", "go"), event("a/k", "add", 2))
    workers.start()
    await until(lambda: workers.backlog_is(2))
    cluster = workers.state.cluster
    partitions = cluster.partitions("a", Kind.EVENTS)

    async def kept_after_trim():
        await cluster.trim(partitions)
        spans = {partition: range(end) for partition, end in (await cluster.ends(partitions)).items()}
        return [record.offset async for batch in cluster.read(spans) for record in batch]

    assert await kept_after_trim() == [0, 1, 2]
    monkeypatch.setattr(cluster_module, "HISTORY_SECONDS", -60)
    assert await kept_after_trim() == [1, 2]


@pytest.mark.parametrize(
    ("topic", "partitions", "config", "reason"),
    [
        ("events", 3, {}, "has 3 partitions, but kafka.partitions is 4"),
        ("events", 4, {"cleanup.policy": "compact"}, "cleanup.policy=compact, and needs delete"),
        ("events", 4, {"retention.ms": "1000"}, "retention.ms=1000, and needs -1"),
        ("rows", 4, {"cleanup.policy": "compact,delete"}, "cleanup.policy=compact,delete, and needs compact"),
        ("flags", 4, {"cleanup.policy": "compact"}, "min.compaction.lag.ms=0, and needs at least 3600000"),
    ],
)
async def test_a_wrong_topic_is_refused_with_the_reason(workers, topic, partitions, config, reason):
    admin = workers.state.cluster.admin
    name = f"{workers.settings.name}.c.{topic}"
    await create(admin, [NewTopic(name, partitions, 1, topic_configs=config)])

    async def listed():
        return name in await admin.list_topics()

    await until(listed)
    with pytest.raises(ConfigError, match=reason):
        async with open_kafka_state(workers.settings, ["c"]):
            pass


async def test_too_few_copies_an_odd_route_name_and_no_broker_are_refused(workers):
    tripled = workers.settings.model_copy(update={"replication": 3})
    nowhere = KafkaSettings(brokers=[f"127.0.0.1:{free_ports(1)[0]}"])
    for settings, routes, error, reason in [
        (tripled, ROUTES, ConfigError, "has replication 1, not 3"),
        (tripled, ["new"], ConfigError, "refuses to create the topic"),
        (workers.settings, ["a b"], ConfigError, "cannot name a Kafka topic"),
        (nowhere, ROUTES, Unavailable, "cannot use Kafka at 127.0.0.1"),
    ]:
        with pytest.raises(error, match=reason):
            async with open_kafka_state(settings, routes):
                pass


async def test_a_lookup_in_a_large_table_asks_its_worker_and_copies_nothing(workers, monkeypatch):
    monkeypatch.setattr(state_module, "FEW_ROWS", 0)
    monkeypatch.setattr(lookups, "ANSWER_SECONDS", 60)
    await workers.send(*(event(f"a/k{n}", "add", n) for n in range(8)), event("a/stuck", "stick", "go"))
    processes = [workers.start("one"), workers.start("two")]
    await until(lambda: all(process.output.endswith("working on 4 partitions\n") for process in processes))
    await until(lambda: workers.backlog_is(1))
    flags = await until(workers.flags)

    async def look():
        return [await workers.get(f"a/k{n}") for n in range(9)], await workers.state.flag(b"a/stuck")

    expected = [*([n] for n in range(8)), None], flags["a/stuck"]
    assert await look() == expected
    assert not any(partition.topic.endswith(Kind.ROWS) for partition in workers.state._mirrors)

    monkeypatch.setattr(lookups, "ANSWER_SECONDS", 0.2)
    for process in processes:
        process.crash()
    assert await look() == expected


async def test_a_route_is_added_by_restarting_one_worker_at_a_time(workers):
    workers.switch("one-route")
    await (old := workers.start("old")).working()  # the first to join leads the group, and knows nothing of the route
    (workers.folder / "one-route").unlink()
    new = [workers.start("one"), workers.start("two")]
    for process in new:
        await process.working()
    for number in range(2):
        await workers.send(*(event(f"{route}/k{n}", "add", number) for route in ROUTES for n in range(20)))
        await workers.drained()
        old.terminate()
        assert await old.status() == 0
    assert await workers.records() == {f"{route}/k{n}": [0, 1] for route in ROUTES for n in range(20)}
    assert [process.poll() for process in new] == [None, None]
