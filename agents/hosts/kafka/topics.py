"""Each route has three topics, all partitioned alike by key.

    NAME.ROUTE.events   what is still to do, and a week of what was done
    NAME.ROUTE.rows     the changelog of its records, each with its flag
    NAME.ROUTE.flags    a copy of the flags alone, so that listing them reads no record

One more, NAME.express, is read by every worker, and carries the few events that must not wait behind a backlog,
and the lookups of tools.

Tables belong to a route so that workers with different routes, as during a change of config, still get each route's
events and rows together.
"""

import asyncio
import re
import zlib
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from bothways.agents.hosts.settings import NAME_PATTERN, KafkaSettings
from bothways.errors import ConfigError, Unavailable

HOUR, DAY = 3600, 86400
HISTORY_SECONDS = 7 * DAY
# Compaction must leave a good write alone until a late one after it has been noticed and covered.
COMPACTION_LAG_SECONDS = HOUR
# A worker's disk that is older than this may have missed a delete.
TOMBSTONE_SECONDS = 7 * DAY
MAX_MESSAGE_BYTES = 2_000_000
APPEAR_ATTEMPTS = 100


class Kind(StrEnum):
    EVENTS = "events"
    ROWS = "rows"
    FLAGS = "flags"


def topic_name(settings: KafkaSettings, route: str, kind: Kind) -> str:
    if not re.fullmatch(NAME_PATTERN, route):
        raise ConfigError(f"the route name {route!r} cannot name a Kafka topic: use letters, digits, - and _")
    return f"{settings.name}.{route}.{kind}"


def express_topic(settings: KafkaSettings) -> str:
    return f"{settings.name}.express"


def partition_of(key: bytes, partitions: int) -> int:
    return zlib.crc32(key) % partitions


def _required(kind: Kind, replication: int) -> dict[str, str | int]:
    """Text must be as given; a number is the least that is safe."""
    common: dict[str, str | int] = {
        "min.insync.replicas": 2 if replication >= 3 else 1,
        "unclean.leader.election.enable": "false",
        "max.message.bytes": MAX_MESSAGE_BYTES,
    }
    if kind is Kind.EVENTS:
        # Kafka's own expiry would drop unfinished events too. Workers trim what is finished.
        return common | {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return common | {
        "cleanup.policy": "compact",
        "min.compaction.lag.ms": COMPACTION_LAG_SECONDS * 1000,
        "delete.retention.ms": TOMBSTONE_SECONDS * 1000,
    }


async def create(admin: AIOKafkaAdminClient, topics: Sequence[NewTopic]) -> None:
    for name, code, reason in (await admin.create_topics(topics)).topic_errors:
        if code and code != TopicAlreadyExistsError.errno:
            raise ConfigError(f"Kafka refuses to create the topic {name}: {reason or for_code(code).__name__}")


async def ensure_topics(admin: AIOKafkaAdminClient, settings: KafkaSettings, routes: Sequence[str]) -> None:
    """Create the routes' topics where they are missing, and refuse any that could lose data."""
    brokers = max(len(settings.brokers), len((await admin.describe_cluster())["brokers"]))
    replication = settings.replication or min(3, brokers)
    wanted = {topic_name(settings, route, kind): _required(kind, replication) for route in routes for kind in Kind}
    existing = set(await admin.list_topics())
    # First, so that a wrong partition count in the config is not built into new topics.
    await _check(admin, settings, replication, {name: wanted[name] for name in wanted if name in existing})
    if missing := {name: wanted[name] for name in wanted if name not in existing}:
        # Kafka compacts and trims only closed segments.
        segments = {"segment.ms": str(6 * HOUR * 1000), "segment.bytes": str(64 << 20)}
        configs = {name: segments | {key: str(value) for key, value in missing[name].items()} for name in missing}
        await create(admin, [NewTopic(n, settings.partitions, replication, topic_configs=configs[n]) for n in missing])
        await _check(admin, settings, replication, missing)
    if (express := express_topic(settings)) not in existing:
        brief = dict.fromkeys(("retention.ms", "segment.ms"), str(HOUR * 1000))
        await create(admin, [NewTopic(express, 1, replication, topic_configs=brief)])
        await _describe(admin, [express])


async def _check(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, replication: int, wanted: Mapping[str, Mapping[str, str | int]]
) -> None:
    faults = []
    for name, (partitions, config) in (await _describe(admin, list(wanted)) if wanted else {}).items():
        if len(partitions) != settings.partitions:
            faults.append(f"{name} has {len(partitions)} partitions, but kafka.partitions is {settings.partitions}")
        if (copies := min(len(partition["replicas"]) for partition in partitions)) < replication:
            faults.append(f"{name} has replication {copies}, not {replication}: add copies or set kafka.replication")
        for key, value in wanted[name].items():
            if isinstance(value, str) and config[key] != value:
                faults.append(f"{name} has {key}={config[key]}, and needs {value}")
            elif isinstance(value, int) and int(config[key]) < value:
                faults.append(f"{name} has {key}={config[key]}, and needs at least {value}")
    if faults:
        raise ConfigError("these Kafka topics are not safe to use:\n  " + "\n  ".join(faults))


async def _describe(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, tuple[list[Any], dict[str, str]]]:
    # A new topic takes a moment to reach every broker.
    for _ in range(APPEAR_ATTEMPTS):
        layouts = await admin.describe_topics(names)
        (answer,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name) for name in names])
        codes = {layout["error_code"] for layout in layouts} | {code for code, *_ in answer.resources}
        errors = [for_code(code) for code in codes if code]
        if not errors:
            configs = {name: {key: value for key, value, *_ in entries} for *_, name, entries in answer.resources}
            return {layout["topic"]: (layout["partitions"], configs[layout["topic"]]) for layout in layouts}
        if lasting := [error.__name__ for error in errors if not error.retriable and not error.invalid_metadata]:
            raise ConfigError(f"Kafka refuses to describe {', '.join(names)}: {lasting[0]}")
        await asyncio.sleep(0.1)
    raise Unavailable(f"Kafka has not made these topics ready: {', '.join(names)}")
