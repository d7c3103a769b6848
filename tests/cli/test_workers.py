import asyncio

import pytest

from tests.kafka import Kafka
from tests.operations.world import ended, until


@pytest.fixture
def brokers(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster.brokers


async def test_a_deployment_moves_to_kafka_and_back(brokers, synced):
    sydney, london = synced.sydney, synced.london
    synced.configure(kafka={"brokers": brokers, "partitions": 4, "session_seconds": 6})
    assert "moved to the kafka host" in (await synced.cli("move", "--to", "kafka")).out

    workers = [await synced.start("worker", "--data", name) for name in ("one", "two")]
    london.delete("a.txt")  # only the moved links can tell that this is a delete
    await until(lambda: sydney.at("a.txt") is None)
    london.sim.faults.latency_ms = 20
    for number in range(200):
        sydney.save(f"Many/{number % 5}/{number}.txt", b"%d" % number)
    await until(lambda: london.at("Many"))
    workers[0].kill()
    await ended(workers[0], status=None)
    await until(lambda: london.tree() == sydney.tree())

    await synced.cli("replay", "Plans")  # and so wait until all is quiet
    written = set()
    for site in (sydney, london):
        site.sim.after_commit.append(lambda commit: written.update(commit.nodes))
    status, got, replay, refused = await asyncio.gather(
        synced.cli("status", "--json"),
        synced.cli("tables", "get", london.id("Many/0/0.txt"), "--json"),
        synced.cli("replay", "--offset", "0", "--json"),
        synced.cli("move", "--to", "embedded", status=2),
    )
    assert (status.json["host"], status.json["running"]) == ("kafka", True)
    assert got.json["record"]["path"] == "Many/0/0.txt"
    assert replay.json["replayed"][0]["events"] > 400
    # Running workers renew their lease, so it is the route's nodes that must see no write.
    assert not written & {node.id for site in (sydney, london) for node in site.at().walk()}
    assert "Stop them first" in refused.err
    workers[1].terminate()
    await ended(workers[1])

    await synced.cli("move", "--to", "embedded")
    sydney.delete("Other")
    await synced.sync()
    assert london.at("Other") is None and len(london.tree()) == 210
    assert await synced.differences() == {}
