"""What is known of each file: a SQLite database in the state folder, shared by every process that uses the system."""

import fcntl
import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from bothways.connectors.files.names import folded, raw
from bothways.connectors.files.stores.base import Steps

# A row's states. A reserved one holds a name for a file that is being written. A hollow one is a large document
# that has no file until its bytes come.
GONE, RESERVED, HOLLOW, LIVE = range(4)


class Row(NamedTuple):
    id: str
    parent: str
    name: str
    disk: str
    folder: bool
    state: int = LIVE
    size: int = 0
    modified: int = 0
    marker: str = ""
    trace: str = ""
    # Changes with the bytes, but not when we rename the file.
    token: str = ""
    # The sidecar's name and marker as last listed, the marker at which it was last read, and what it said.
    sidecar: str = ""
    listed: str = ""
    read: str = ""
    metadata: str = ""
    # As JSON: what is not for users' eyes, such as stamps.
    notes: str = ""
    # Why the folder cannot be listed.
    trouble: str = ""
    # The number of its latest change.
    change: int = 0


_COLUMNS = ", ".join(Row._fields)
_DISK, _SIDECAR = Row._fields.index("disk"), Row._fields.index("sidecar")
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS facts (key PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS nodes ({_COLUMNS}, name_key, disk_key, PRIMARY KEY (id));
    CREATE INDEX IF NOT EXISTS by_name ON nodes (parent, name_key) WHERE state > {GONE};
    CREATE INDEX IF NOT EXISTS by_disk ON nodes (parent, disk_key) WHERE state > {GONE};
    CREATE INDEX IF NOT EXISTS by_change ON nodes (change);
    CREATE INDEX IF NOT EXISTS by_trace ON nodes (trace) WHERE state = {GONE};
    CREATE INDEX IF NOT EXISTS untidy ON nodes (id) WHERE state = {LIVE} AND metadata != '' AND listed = '';
    -- Moves, noted before they start so that a crash cannot leave one half done.
    CREATE TABLE IF NOT EXISTS moves (id PRIMARY KEY, plan) WITHOUT ROWID;
    -- Files of ours that nothing needs: unfinished ones, and sidecars that were left behind.
    CREATE TABLE IF NOT EXISTS strays (parent, disk, PRIMARY KEY (parent, disk)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS trash (id PRIMARY KEY, place, nodes) WITHOUT ROWID;
"""


def text(disk: bytes) -> str:
    return disk.decode(errors="surrogateescape")


def _row(values: tuple[Any, ...]) -> Row:
    row = list(values)
    row[_DISK], row[_SIDECAR] = text(row[_DISK]), text(row[_SIDECAR])
    return Row._make(row)


def digest(*parts: str) -> str:
    return blake2b(raw("/".join(parts)), digest_size=12).hexdigest()


class Index:
    def __init__(self, folder: Path, top: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.top = top
        self._stem = folder / top
        self._mutex = threading.RLock()
        self._db = sqlite3.connect(f"{self._stem}.db", timeout=600, isolation_level=None, check_same_thread=False)
        with self._flock("setup", fcntl.LOCK_EX):
            self._db.executescript(_SCHEMA)
            if self.fact("generation") is None:
                self.note("generation", secrets.token_hex(4))
        # Tells this index from one that was built before or elsewhere.
        self.generation: str = self.fact("generation")

    def close(self) -> None:
        with self._mutex:
            self._db.close()

    # Locks, which hold across threads and processes

    @contextmanager
    def _flock(self, name: str, mode: int) -> Iterator[None]:
        fd = os.open(f"{self._stem}.{name}", os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            fcntl.flock(fd, mode)
            yield
        finally:
            os.close(fd)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """For changing one file and its row. No path changes meanwhile, and no scan sees the change half made."""
        with self._flock("queue", fcntl.LOCK_EX):
            pass
        with self._flock("lock", fcntl.LOCK_SH):
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Holding the queue keeps a stream of shared holders from starving this one."""
        with self._flock("queue", fcntl.LOCK_EX), self._flock("lock", fcntl.LOCK_EX):
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._mutex:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    # Reading and writing

    def sql(self, query: str, *values: object) -> list[Any]:
        with self._mutex:
            return self._db.execute(query, values).fetchall()

    def fact(self, key: str) -> Any:
        return next((value for (value,) in self.sql("SELECT value FROM facts WHERE key = ?", key)), None)

    def note(self, key: str, value: object) -> None:
        self.sql("REPLACE INTO facts VALUES (?, ?)", key, value)

    def where(self, condition: str, *values: object) -> list[Row]:
        return [_row(found) for found in self.sql(f"SELECT {_COLUMNS} FROM nodes WHERE {condition}", *values)]

    def row(self, id: str) -> Row | None:
        return next(iter(self.where("id = ?", id)), None)

    def children(self, id: str) -> list[Row]:
        return self.where(f"parent = ? AND state > {GONE}", id)

    def below(self, id: str) -> list[Row]:
        """Each after its folder."""
        rows = self.children(id)
        for row in rows:
            if row.folder:
                rows.extend(self.children(row.id))
        return rows

    def named(self, parent: str, name: str) -> Row | None:
        return next(iter(self.where(f"parent = ? AND name_key = ? AND state > {GONE}", parent, name.lower())), None)

    def like(self, parent: str, disk: str) -> list[Row]:
        """Those whose files some file system would take for this one."""
        return self.where(f"parent = ? AND disk_key = ? AND state > {GONE}", parent, raw(folded(disk)))

    def line(self, row: Row) -> list[Row]:
        """From the top down to the row."""
        rows = [row]
        with self._mutex:
            while rows[-1].parent and (above := self.row(rows[-1].parent)):
                rows.append(above)
        return rows[::-1]

    def path(self, row: Row) -> Steps:
        return tuple(each.disk for each in self.line(row)[1:])

    def latest(self) -> int:
        return int(self.sql("SELECT coalesce(max(change), 0) FROM nodes")[0][0])

    def fresh_id(self, parent: str, disk: str) -> str:
        """Made from the place, so that a rebuilt index gives most files the ids that they had."""
        ids = (digest(parent, disk, str(attempt)) for attempt in count())
        return next(id for id in ids if not self.sql("SELECT 1 FROM nodes WHERE id = ?", id))

    def put(self, row: Row, news: bool = True) -> Row:
        """Without `news`, the feed does not report it."""
        with self.transaction():
            if news:
                row = row._replace(change=self.latest() + 1)
            values: list[object] = [*row, row.name.lower(), raw(folded(row.disk))]
            values[_DISK], values[_SIDECAR] = raw(row.disk), raw(row.sidecar)
            self._db.execute(f"REPLACE INTO nodes VALUES ({', '.join('?' * len(values))})", values)
        return row

    def bury(self, row: Row) -> list[Row]:
        """Mark it gone, with all below it. Returns them as they were."""
        with self.transaction():
            rows = [row, *self.below(row.id)] if row.folder else [row]
            for each in rows:
                self.put(each._replace(state=GONE, sidecar="", listed=""))
        return rows

    def rename(self, id: str, former: str) -> bool:
        """Change an id that the first scan made up."""
        with self.transaction():
            row, other = self.row(id), self.row(former)
            if row is None or row.change > self.fact("guessed") or not row.parent or (other and other.state != GONE):
                return False
            self.put(row._replace(id=former))
            self.sql("DELETE FROM nodes WHERE id = ?", id)
            self.sql(f"UPDATE nodes SET parent = ? WHERE parent = ? AND state > {GONE}", former, id)
        return True

    def stray(self, parent: str, disk: str) -> None:
        self.sql("REPLACE INTO strays VALUES (?, ?)", parent, raw(disk))
