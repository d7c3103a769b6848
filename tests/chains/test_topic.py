import json
from contextlib import aclosing, suppress

import httpx
import yaml
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from bothways.chains import Message, build
from bothways.operations.status import Health
from tests.chains.conftest import configure, parked
from tests.kafka import Kafka, free_ports
from tests.operations.world import ROOT, ended, until


async def test_from_one_repository_to_another_through_a_topic(world):
    with Kafka(world.folder / "kafka") as kafka:
        topic = {"kafka": {"brokers": kafka.brokers, "topic": "docs"}}
        admin = AIOKafkaAdminClient(bootstrap_servers=kafka.brokers)
        await admin.start()
        await admin.create_topics([NewTopic("docs", 2, 1)])
        await admin.close()

        async def relay():
            """Out of one folder, and into another."""
            system, chains = {"type": "chain", "chain": "c", "key": "metadata.id"}, {"c": ["json", topic]}
            out = {"from": f"sydney:{ROOT}/Out", "to": "other"}
            back = {"from": "other", "to": f"sydney:{ROOT}/In", "mapping": [{"keep": "cm:title"}]}
            for route, state in ((out, "out"), (back, "in")):
                configure(world, system | {"name": "node.name"}, route, chains)
                world.file.write_text(f"state: {state}\n{world.file.read_text()}")
                status = await world.sync()
            return status.health

        for name in "ab":
            world.sydney.edit(world.sydney.save(f"Out/{name}"), title=name.upper())
        assert await relay() is Health.IN_STEP
        assert [world.sydney.title(f"In/{name}") for name in "ab"] == ["A", "B"]

        async with aclosing(build([topic])) as raw:
            sent = (await raw.send(Message(b"not JSON"))).metadata
            world.sydney.delete("Out/a")
            world.sydney.retitle("Out/b", "New")
            await relay()
            assert (list(world.sydney.tree("In")), world.sydney.title("In/b")) == (["In/b"], "New")
            assert ["not JSON" in reason for reason in await parked(world)] == [True]
            await raw.send(Message(None, {"type": "Remove", "id": f"unread-docs-{sent['partition']}-{sent['offset']}"}))
        assert await relay() is Health.IN_STEP


async def test_a_worker_takes_from_a_listener_and_gives_to_a_service(world, service):
    [port], token = free_ports(1), "a-long-enough-token"
    chains = {
        "in": ["json", {"listener": {"port": port, "token": token}}],
        "out": ["json", {"http": {"url": service.url, "request": "POST /"}}],
    }
    route = {"from": "other", "to": f"sydney:{ROOT}", "mapping": [{"keep": "cm:*"}]}
    configure(world, {"type": "chain", "chain": "in", "key": "id"}, route, chains)
    config = yaml.safe_load(world.file.read_text())
    config["systems"]["crm"] = {"type": "chain", "chain": "out"}
    config["routes"]["onward"] = {"from": f"sydney:{ROOT}", "to": "crm"}

    def accepted():
        with suppress(httpx.ConnectError), httpx.Client(trust_env=False, timeout=60) as client:
            record, login = {"id": "a", "cm:title": "Plan"}, {"Authorization": f"Bearer {token}"}
            return client.post(f"http://127.0.0.1:{port}/", json=record, headers=login).status_code == 202

    with Kafka(world.folder / "kafka") as kafka:
        world.file.write_text(yaml.safe_dump(config | {"kafka": {"brokers": kafka.brokers, "partitions": 2}}))
        worker = await world.start("worker", "--data", "one")
        await until(accepted, seconds=150, pause=0.5)
        await until(lambda: service.requests)
        worker.terminate()
        await ended(worker)
    assert json.loads(service.requests[0][1])["cm:title"] == "Plan"
