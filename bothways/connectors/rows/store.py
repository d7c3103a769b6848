"""A flat source whose documents are kept in SQLite: a reading of a file or service, or all that was pushed to us."""

import asyncio
import sqlite3
import threading
import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgpack

from bothways.connectors.base import Body
from bothways.connectors.gather import Gatherer
from bothways.connectors.mime import mime_of
from bothways.connectors.rows.layout import below, faulty
from bothways.connectors.rows.source import Source
from bothways.errors import Rejected, Unavailable
from bothways.fingerprints import unpack_value
from bothways.nodes import DOCUMENT, Content, Node, Value

PAGE = 1000
INBOX = "inbox.db"
# The start of the id of a record that could not be read far enough to find its key. `id_of` makes none like it.
NAMELESS = "%unread "


def _packed(value: Value) -> bytes:
    # Not `pack_value`, whose one packer is not for threads.
    return bytes(msgpack.packb(value, datetime=True))


class Entry(NamedTuple):
    id: str
    # None when it has been removed.
    name: str | None
    properties: Mapping[str, Value] = {}
    content: bytes = b""
    fault: str | None = None

    def check(self) -> None:
        """Raises ValueError if it cannot be stored. JSON can hold half a character."""
        _packed((self.name, dict(self.properties)))


class Store:
    """It blocks, and is for use in threads. Without a file it is temporary."""

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._db, self._using = file, cast(sqlite3.Connection | None, None), threading.Lock()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._using:
            try:
                self._db = self._db or self._open()
                with self._db:
                    yield self._db
            except (sqlite3.Error, OSError) as error:
                raise Unavailable(f"{self._file or 'a temporary file'} cannot be used: {error}") from error

    def _open(self) -> sqlite3.Connection:
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch(0o600)
        db = sqlite3.connect(self._file or "", check_same_thread=False)
        db.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            CREATE TABLE IF NOT EXISTS entries (
                number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE,
                name TEXT, fields BLOB, content BLOB, fault TEXT
            );
            CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB);
            INSERT OR IGNORE INTO notes VALUES ('identity', hex(randomblob(8)));
        """)
        return db

    def close(self) -> None:
        with self._using:
            if self._db:
                self._db.close()
            self._db = None

    def copy_to(self, other: "Store") -> None:
        """In place of all that it holds, as of one moment."""
        with self._transaction() as db, other._transaction() as copy:
            db.backup(copy)

    def put(self, entries: Iterable[Entry], position: Value = None) -> None:
        """Each takes the place of an earlier one with its id."""
        with self._transaction() as db:
            db.executemany("REPLACE INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", map(_row, entries))
            if position is not None:
                db.execute("REPLACE INTO notes VALUES ('position', ?)", (_packed(position),))

    def add(self, entries: Iterable[Entry]) -> None:
        """Two that differ and have one id are a fault."""
        with self._transaction() as db:
            db.executemany(
                """INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
                SET fault = 'two different records have the key ' || id || '. Remove one, or give it another key'
                WHERE (name, fields, content) != (excluded.name, excluded.fields, excluded.content)""",
                map(_row, entries),
            )

    def note(self, name: str) -> Any:
        with self._transaction() as db:
            found = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return found and (unpack_value(found[0]) if isinstance(found[0], bytes) else found[0])

    def find(self, ids: list[str]) -> dict[str, Entry | None]:
        query = "SELECT id, name, fields, content, fault FROM entries WHERE id = ? AND name NOT NULL"
        with self._transaction() as db:
            return {id: (row := db.execute(query, (id,)).fetchone()) and _entry(*row) for id in ids}

    def page(self, after: int) -> list[tuple[int, Entry]]:
        """In the order of their last change, removed ones included."""
        with self._transaction() as db:
            rows = db.execute("SELECT * FROM entries WHERE number > ? ORDER BY number LIMIT ?", (after, PAGE))
            return [(number, _entry(*row)) for number, *row in rows]

    def last(self) -> int:
        with self._transaction() as db:
            return int(db.execute("SELECT max(number) FROM entries").fetchone()[0] or 0)

    def counts(self) -> tuple[int, int]:
        """Of all live entries, and of the nameless."""
        query = "SELECT count(name), count(nullif(instr(id, ?) = 1, 0)) FROM entries"
        with self._transaction() as db:
            return cast(tuple[int, int], db.execute(query, (NAMELESS,)).fetchone())


def _row(entry: Entry) -> tuple[object, ...]:
    return entry.id, entry.name, _packed(dict(sorted(entry.properties.items()))), entry.content, entry.fault


def _entry(id: str, name: str | None, fields: bytes, content: bytes, fault: str | None) -> Entry:
    return Entry(id, name, cast(dict[str, Value], unpack_value(fields)), content, fault)


class Stored(Source):
    """One folder of documents. Subclasses give `store` and `reach`."""

    def __init__(self, name: str, kind: str, rescan: float, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, kind, rescan, clock)
        self._find: Gatherer[str, Entry | None] = Gatherer(self._found, size=500, lanes=1, longest=0.005)

    @abstractmethod
    async def store(self) -> Store: ...

    async def close(self) -> None:
        await self._find.close()

    async def _found(self, ids: list[str]) -> dict[str, Entry | None]:
        return await asyncio.to_thread((await self.store()).find, ids)

    async def find(self, id: str) -> Node | None:
        entry = await self._find(id)
        return self._node(entry) if entry else None

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        store, after = await self.store(), 0
        while folder.id == self.root.id and (page := await asyncio.to_thread(store.page, after)):
            for _, entry in page:
                if entry.name is not None:
                    yield self._node(entry)
            after = page[-1][0]

    async def read(self, node: Node) -> Body:
        if isinstance(node.local, bytes) and node.local:
            yield node.local

    def _node(self, entry: Entry) -> Node:
        name, data = entry.name or "", entry.content
        if entry.fault:
            return faulty(self.root, entry.id, name, entry.fault)
        content = Content(len(data), mime_of(name), None, blake2b(data).hexdigest()[:32]) if data else Content()
        fields = {"properties": entry.properties, "content": content, "local": data}
        return below(self.root, entry.id, name, folder=False, type=DOCUMENT, **fields)


class Snapshots(Stored):
    """A source that is read whole. A reading that fails counts for nothing, as half of one would pass for deletes."""

    def __init__(self, name: str, kind: str, rescan: float, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, kind, rescan, clock)
        self._store: Store | None = None
        self._reading = asyncio.Lock()
        self._count = self._nameless = 0

    @abstractmethod
    async def fill(self, store: Store) -> None: ...

    @abstractmethod
    def is_stale(self) -> bool:
        """Whether the last reading will no longer do."""

    async def store(self) -> Store:
        async with self._reading:
            if self._store is None or self.is_stale():
                self._store, store = None, Store()  # the old one goes with the last listing that uses it
                await self.fill(store)
                self._count, self._nameless = await asyncio.to_thread(store.counts)
                self._store = store
            return self._store

    async def reach(self) -> str:
        await self.store()
        return f"{self._count:,} records"

    async def find(self, id: str) -> Node | None:
        node = await super().find(id)
        if node is None and self._nameless and not id.startswith((NAMELESS, "/")):
            raise Rejected(f"{self.name}: {id} is missing, but it may be a record that cannot be read. Mend those")
        return node

    async def close(self) -> None:
        await super().close()
        if self._store:
            await asyncio.to_thread(self._store.close)
