"""Two Kafka workers on one machine share one index."""

import pytest

from tests.kafka import Kafka
from tests.operations.world import until


@pytest.fixture
def brokers(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster.brokers


async def test_two_workers_sync_a_folder(brokers, install, alf, place):
    install.configure(rescan=0.5)
    with install.file.open("a") as file:
        file.write(f"kafka: {{brokers: {brokers}, partitions: 4}}\n")
    for number in range(8):
        alf.file(f"out/{number}.txt", b"out %d" % number)
        place.save(f"in/{number}.txt", b"in %d" % number)
    wanted = alf.files() | place.files()
    for name in ("one", "two"):
        await install.start("worker", "--data", name)
    await until(lambda: place.files() == wanted == alf.files(), 180, pause=0.5)
    id = alf.id("out/3.txt")
    place.move("out", "renamed")
    await until(lambda: alf.node("renamed/3.txt"), pause=0.5)
    assert alf.id("renamed/3.txt") == id
    assert place.files() == alf.files()
