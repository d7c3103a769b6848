"""Fills a deployment's topics from a backup."""

import asyncio
import contextlib
from collections.abc import Iterable
from itertools import islice

from aiokafka.admin import NewTopic

from bothways.agents.hosts.archive import Entry
from bothways.agents.hosts.kafka.cluster import Cluster
from bothways.agents.hosts.kafka.state import KafkaState
from bothways.agents.hosts.kafka.topics import Kind, create, partition_of, topic_name
from bothways.errors import ConfigError
from bothways.tables.mirror import EPOCH_HEADER, FENCE, StoredRow
from bothways.tables.state import Message, route_of
from bothways.tables.wire import pack

BATCH = 5_000


async def _unfinished_restores(cluster: Cluster) -> list[str]:
    # An empty topic marks a restore in progress, as every worker sees the list of topics.
    return [name for name in await cluster.admin.list_topics() if name.startswith(_marker(cluster, ""))]


def _marker(cluster: Cluster, digest: str) -> str:
    return f"{cluster.settings.name}.restoring-{digest}"


async def refuse_if_restoring(cluster: Cluster) -> None:
    if await _unfinished_restores(cluster):
        raise ConfigError(f"a restore into {cluster.settings.name!r} has not finished; run it again with the same file")


async def fill(state: KafkaState, entries: Iterable[Entry], digest: str) -> None:
    cluster = state.cluster
    marker = _marker(cluster, digest)
    if await _unfinished_restores(cluster) != [marker]:
        await refuse_if_restoring(cluster)
        await _refuse_if_used(state)
        await create(cluster.admin, [NewTopic(marker, 1, 1)])
    changelogs = [
        p for route in cluster.routes for kind in (Kind.ROWS, Kind.FLAGS) for p in cluster.partitions(route, kind)
    ]
    fences = [await cluster.producer.send(topic, b"", FENCE, number) for topic, number in changelogs]
    epochs = {partition: b"%d" % (await fence).offset for partition, fence in zip(changelogs, fences, strict=True)}
    entries = iter(entries)
    while batch := list(islice(entries, BATCH)):
        sent = await cluster.send([entry for entry in batch if isinstance(entry, Message)])
        for key, row in (entry for entry in batch if not isinstance(entry, Message)):
            number = partition_of(key, cluster.settings.partitions)
            for kind, value in ((Kind.ROWS, StoredRow(*row).pack()), (Kind.FLAGS, row.flag and pack(row.flag))):
                if value is not None:
                    topic = topic_name(cluster.settings, route_of(key), kind)
                    headers = [(EPOCH_HEADER, epochs[topic, number])]
                    sent.append(await cluster.producer.send(topic, value, key, number, headers=headers))
        await asyncio.gather(*sent)
    await cluster.admin.delete_topics([marker])


async def _refuse_if_used(state: KafkaState) -> None:
    name = state.cluster.settings.name
    if await state.cluster.has_workers():
        raise ConfigError(f"workers are running as {name!r}; stop them, or restore under another kafka.name")
    async with contextlib.aclosing(state.export()) as contents:
        async for _ in contents:
            raise ConfigError(f"the topics of {name!r} hold state; delete them, or restore under another kafka.name")
