"""The stored records, sorted into tables by what their keys name."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import NamedTuple, cast

from bothways.agents.hosts.parking import is_parked_event
from bothways.errors import ConfigError
from bothways.merge.fields import OURS, UNSENT
from bothways.operations.deployment import Deployment
from bothways.operations.showing import plain
from bothways.operations.streams import page_of
from bothways.routes import Route
from bothways.settings.mistakes import suggest
from bothways.tables.codec import Unreadable, decode
from bothways.tables.records import Forward, Link
from bothways.tables.state import Flag
from bothways.tables.wire import pack, unpack_message

MARKS = {UNSENT: "(yet to travel)", OURS: "(as we wrote it)"}
# For one page of a table whose records are few among many.
MOST_READ = 1000


class Table(NamedTuple):
    name: str
    # What its keys start with, after the route's name and a slash.
    prefixes: tuple[str, ...]
    holds: str


LINKS = Table("links", ("0/", "1/"), "each node and its copy, under the origin's id")
FORWARDS = Table("forwards", ("0/", "1/", "watch/"), "from a copy's id, or a node's permissions, to its link")
OTHER = Table("other", ("",), "whatever else a route keeps, such as lists of nodes that wait")
FLAGS = Table("flags", ("",), "each key that needs a timer or a person")
NAMED = (
    Table("feeds", ("feed",), "the roots, and how far each side's changes have been read"),
    Table("deletes", ("deletes/",), "deletes being counted, or held for approval"),
    Table("conflicts", ("conflict/",), "both values of each settled conflict"),
    Table("parked-events", ("!parked/",), "events that could not be handled"),
)
TABLES = {table.name: table for table in (LINKS, FORWARDS, *NAMED, OTHER, FLAGS)}


@dataclass
class Entry:
    key: str
    table: str
    # The record's class, or "Unreadable" with the reason as its record.
    kind: str
    record: object

    @property
    def unreadable(self) -> bool:
        return self.kind == Unreadable.__name__


@dataclass
class ParkedEvent:
    key: str
    kind: str
    event: object


@dataclass
class Size:
    route: str
    table: str
    records: int
    bytes: int
    unreadable: int


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise ConfigError(f"There is no table named '{name}'. {suggest(name, TABLES)}")
    return TABLES[name]


def read_entry(key: bytes, data: bytes) -> Entry:
    """A record in an unknown format is reported as such, and the rest can still be read."""
    if is_parked_event(key):
        message = unpack_message(data)
        kind, event = _decoded(message.event) if message.event else ("Wake", None)
        kind, record = (
            ParkedEvent.__name__,
            cast(object, ParkedEvent(message.key.decode(errors="replace"), kind, event)),
        )
    else:
        kind, record = _decoded(data)
    rest = key.decode().partition("/")[2]
    table = next((table for table in (*NAMED, FORWARDS) if rest.startswith(table.prefixes)), OTHER)
    if rest.startswith(LINKS.prefixes) and kind != Forward.__name__:
        table = LINKS if kind in (Link.__name__, Unreadable.__name__) else OTHER
    return Entry(key.decode(), table.name, kind, record)


def _decoded(data: bytes) -> tuple[str, object]:
    try:
        record = decode(data)
    except Unreadable as error:
        return Unreadable.__name__, str(error)
    return type(record).__name__, record


async def dump(deployment: Deployment, routes: Iterable[Route], table: Table | None = None) -> AsyncIterator[Entry]:
    """One table, or every record."""
    for route in routes:
        if table is FLAGS:
            async for name, flag in deployment.flags(f"{route.name}/"):
                yield Entry(name, FLAGS.name, Flag.__name__, flag)
            continue
        for prefix in table.prefixes if table else ("",):
            async for key, data in deployment.state.records(f"{route.name}/{prefix}".encode()):
                entry = read_entry(key, data)
                if table is None or entry.table == table.name:
                    yield entry


async def browse(
    deployment: Deployment, route: Route, table: Table, after: str, limit: int
) -> tuple[list[Entry], str | None]:
    """The entries that follow the key `after`, and the key to go on from. Its time is bounded, so it may be short."""
    if table is FLAGS:
        page = await page_of(deployment.flags(f"{route.name}/"), after, limit)
        return [Entry(name, FLAGS.name, Flag.__name__, flag) for name, flag in page.items], page.next
    found, read, start = list[Entry](), 0, after.encode(errors="replace") + b"\0"
    for prefix in table.prefixes:
        async for key, data in deployment.state.records(f"{route.name}/{prefix}".encode(), start):
            if len(found) == limit or read == MOST_READ:
                return found, after
            entry, read = read_entry(key, data), read + 1
            found += [entry] if entry.table == table.name else []
            after = entry.key
    return found, None


async def sizes(deployment: Deployment, route: Route, seen: Counter[str]) -> list[Size]:
    """Reads every record of the route, counting them in `seen` on the way."""
    found = {name: Size(route.name, name, 0, 0, 0) for name in TABLES}
    async for key, data in deployment.state.records(f"{route.name}/".encode()):
        entry = read_entry(key, data)
        size = found[entry.table]
        size.records, size.bytes = size.records + 1, size.bytes + len(key) + len(data)
        size.unreadable += entry.unreadable
        seen[route.name] += 1
    async for name, flag in deployment.flags(f"{route.name}/"):
        size = found[FLAGS.name]
        size.records, size.bytes = size.records + 1, size.bytes + len(name.encode()) + len(pack(flag))
    return list(found.values())


def gist(record: object) -> str:
    match record:
        case Link():
            return f"/{record.path}  {record.status or record.last}"
        case Forward():
            return record.to
        case Flag():
            return f"{record.status}  {record.reason}"
    return json.dumps(plain(record), ensure_ascii=False)


def sides_of(link: Link) -> list[list[object]]:
    """Rows of a name and each side's value, as last read."""
    sides = link.sides
    rows: list[list[object]] = [["id", *(f"{side.id} (gone)" if side.absent else side.id for side in sides)]]
    if not link.folder:
        rows += [
            ["size", *(side.size for side in sides)],
            ["SHA-256", *(side.sha and side.sha.hex() for side in sides)],
            ["version", *(side.label for side in sides)],
        ]
    for name in sorted(sides[0].base.keys() | sides[1].base.keys()):
        marks = (side.base.get(name, b"") for side in sides)
        rows.append([name, *(MARKS.get(mark, mark.hex()) for mark in marks)])
    return rows
