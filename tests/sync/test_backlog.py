"""An edit passes the backlog of a first sync. On the embedded host, as the tests' own has no queue to pass."""

import asyncio

from bothways.agents.hosts import runner
from bothways.agents.hosts.embedded import Embedded
from tests.sync.conftest import simulated_only

pytestmark = simulated_only


def test_an_edit_arrives_before_the_documents_that_were_queued_ahead_of_it(world, a, b, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "MAX_ACTIVE_KEYS", 10)
    a.file("plan.txt")
    for number in range(400):
        a.file(f"../large/{number}.txt")

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.1)

    async def main():
        async with Embedded(tmp_path, world._launch(), world.now):
            await until(lambda: b.node("plan.txt"))
            await asyncio.sleep(2)
            b.faults.latency_ms = 150
            a.move("../large", "large")
            await until(lambda: len(b.paths()) > 2)
            a.set("plan.txt", title="new")
            await until(lambda: b.get("plan.txt", "title") == "new")
            return len(b.paths())

    assert world.runner.run(main()) < 300
