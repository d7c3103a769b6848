"""The same route on the Faust host."""

import yaml

from tests.kafka import Kafka


async def test_two_workers_keep_the_index_and_its_permissions(plain, tmp_path):
    a, plain.route["text"] = plain.a, "background"
    a.as_user("ann")
    for number in range(30):
        a.file(f"Plans/{number % 3}/{number}.txt", b"lighthouse")
    a.permit("Plans", "ann Consumer", inherit=False)
    await plain.sync()  # only to have the collections
    plain.solr.post("docs/update", {"delete": {"query": f"route:{plain.name}"}}, commit=True)

    def readers():
        acl = plain.stored()["Ideas/1"]["acl"]
        return plain.solr.get("acls/get", id=acl)["doc"]["readers"]

    with Kafka(tmp_path / "kafka") as kafka:
        config = yaml.safe_load(plain.file.read_text()) | {"kafka": {"brokers": kafka.brokers, "partitions": 4}}
        plain.file.write_text(yaml.safe_dump(config))
        for name in ("one", "two"):
            await plain.start("worker", "--data", name)
        await plain.eventually(lambda: sum("text" in each for each in plain.stored().values()) == 30)
        a.update("Plans", name="Ideas")
        a.delete("Ideas/0")
        await plain.eventually(lambda: sorted(plain.stored()) == a.paths())
        a.permit("Ideas", inherit=False)
        await plain.eventually(lambda: f"{plain.name}:ann" not in readers())
        await plain.eventually(lambda: sum("text" in each for each in plain.stored().values()) == 20)
