"""A config together with its tables, whichever host keeps them."""

import os
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from rocksdict import Rdict

from bothways.agents.context import Context
from bothways.agents.hosts.embedded import Embedded, open_embedded_state
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.roots import check_place
from bothways.errors import ConfigError, Halted
from bothways.nodes import Node
from bothways.operations.streams import batched
from bothways.routes import Route
from bothways.settings import Config
from bothways.tables import keys, local
from bothways.tables.codec import decode, encode
from bothways.tables.records import Forward, Link, Tracking
from bothways.tables.rocks import open_exclusive
from bothways.tables.state import Flag, Message, State

Record = TypeVar("Record")


class Host(StrEnum):
    EMBEDDED = "embedded"
    KAFKA = "kafka"


@dataclass(frozen=True)
class Deployment:
    config: Config
    host: Host
    state: State
    # Whether some process is working on the queued events.
    running: Callable[[], Awaitable[bool]]
    _copy: Rdict | None = None

    @classmethod
    def of(cls, config: Config, host: Embedded) -> "Deployment":
        """For the process that runs the routes. It must not open its own state folder a second time."""

        async def always() -> bool:
            return True

        return cls(config, Host.EMBEDDED, host, always)

    @asynccontextmanager
    async def in_bulk(self, route: Route) -> AsyncIterator["Deployment"]:
        """For looking up most of a route's records, from a copy. A live lookup takes a millisecond or more."""
        with TemporaryDirectory() as folder, closing(open_exclusive(Path(folder), "db")) as copy:
            async for key, data in self.state.records(f"{route.name}/".encode()):
                copy.put(key, data)
            yield replace(self, _copy=copy)

    async def record(self, key: str, kind: type[Record]) -> Record | None:
        data = await self.state.get(key.encode()) if self._copy is None else self._copy.get(key.encode())
        record = data and decode(data)
        return record if isinstance(record, kind) else None

    async def flags(self, *prefixes: str) -> AsyncIterator[tuple[str, Flag]]:
        """In the order of their keys."""
        for prefix in sorted(prefixes):
            async for key, flag in self.state.flags(prefix.encode(errors="replace")):
                yield key.decode(), flag

    async def flag(self, key: str) -> Flag | None:
        return await self.state.flag(key.encode(errors="replace"))

    async def send(self, events: Iterable[tuple[str, object]]) -> None:
        if messages := [Message(key.encode(), encode(event)) for key, event in events]:
            await self.state.submit(messages)

    async def send_each(self, addressees: AsyncIterable[str], event: object) -> int:
        count = 0
        async for batch in batched(addressees):
            await self.send((key, event) for key in batch)
            count += len(batch)
        return count

    async def link(self, route: str, side: int, id: str) -> tuple[str, Link] | None:
        """The key and the link of a node, be it the origin or the copy."""
        key = keys.node(route, side, id)
        record = await self.record(key, object)
        if isinstance(record, Forward):
            key, record = record.to, await self.record(record.to, Link)
        return (key, record) if isinstance(record, Link) and record.sides[side].id == id else None

    async def survey(self, route: Route) -> tuple[Context, list[Node | None]]:
        """As `find_roots`, but raises Halted unless they are the folders that the tables describe."""
        ctx, roots = await find_roots(route)
        if tracking := await self.record(keys.feed(route.name), Tracking):
            for side, (feed, root) in enumerate(zip(tracking.feeds, roots, strict=True)):
                if feed.root and feed.root != (root and root.id):
                    raise ctx.root_gone(side)
            ctx.epochs = (tracking.feeds[0].epoch, tracking.feeds[1].epoch)
        return ctx, roots

    async def context(self, route: Route) -> tuple[Context, tuple[Node, Node]]:
        """As `survey`, for work that needs both roots."""
        ctx, (first, second) = await self.survey(route)
        if first is None or second is None:
            raise Halted(f"{route.ends[first is not None]} does not exist yet. The first sync creates it.")
        return ctx, (first, second)


async def find_roots(route: Route) -> tuple[Context, list[Node | None]]:
    """The route's two folders, one of which may not exist yet, and a context for reading below them."""
    roots = [await end.system.locate(end.path) for end in route.ends]
    for end, root, other in zip(route.ends, roots, reversed(roots), strict=True):
        if root and not root.folder:
            raise ConfigError(f"{end} is a document. Name a folder in the route {route.name}.")
        if root is None and (other is None or not end.writable):
            raise ConfigError(f"{end}: no such folder. Create it, or mend the route {route.name}.")
        if root is None and other:
            await check_place(end, other)
    ctx = Context(route, time.time)
    first, second = (root.id if root else "" for root in roots)
    ctx.bind((first, second))
    return ctx, roots


def has_embedded_state(config: Config) -> bool:
    return (config.state / local.DATABASE).exists()


def usual_host(config: Config) -> Host:
    return Host.KAFKA if config.kafka and not has_embedded_state(config) else Host.EMBEDDED


def kafka_of(config: Config) -> KafkaSettings:
    if config.kafka is None:
        raise ConfigError(f'{config.file} names no Kafka. Add a line such as: kafka: {{brokers: ["127.0.0.1:9092"]}}')
    return config.kafka


async def in_use(folder: Path) -> bool:
    """Whether another process holds the state folder. It tests the lock without taking it."""
    try:
        with (folder / local.DATABASE / "LOCK").open("rb") as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False


@asynccontextmanager
async def open_deployment(config: Config, host: Host) -> AsyncIterator[Deployment]:
    """From outside, whether or not it is running, and without disturbing it."""
    if host is Host.EMBEDDED:
        async with open_embedded_state(config.state) as embedded:
            yield Deployment(config, host, embedded, partial(in_use, config.state))
    else:
        from bothways.agents.hosts.kafka import open_kafka_state  # the client is slow to import

        async with open_kafka_state(kafka_of(config), [route.name for route in config.routes]) as kafka:
            yield Deployment(config, host, kafka, kafka.cluster.has_workers)
