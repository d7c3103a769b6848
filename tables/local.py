"""The embedded host's state on disk, and how any process reads it.

FOLDER/db/      one RocksDB, so that an event's whole outcome is one atomic write
    v                       the layout's version
    b                       present while a backup is being restored
    r KEY                   a record
    f KEY                   a flag
    q ROUTE / LANE NUMBER   a queued event
    n ROUTE                 how many events are queued, and the next one's number
    t ROUTE / LANE TIME ..  a timer
FOLDER/spool/   events from other processes, one file per call, until the host takes them in
"""

import asyncio
import os
import struct
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

import msgpack
from rocksdict import Rdict

from bothways.errors import ConfigError
from bothways.tables.rocks import PAGE, make_private, scan, sync_folder
from bothways.tables.state import Flag, Message, route_of
from bothways.tables.wire import pack, unpack_flag

DATABASE = "db"
VERSION, RESTORING, RECORD, FLAG, QUEUE, TALLY = b"v", b"b", b"r", b"f", b"q", b"n"
LAYOUT = b"1"
TALLY_FORMAT = struct.Struct(">QQ")


def check_layout(db: Rdict, folder: Path) -> None:
    if db.get(VERSION) not in (None, LAYOUT):
        raise ConfigError(f"the state in {folder} was written by a newer bothways; upgrade this one")


def refuse_if_restoring(db: Rdict, folder: Path) -> None:
    if db.get(RESTORING):
        raise ConfigError(f"a restore into {folder} has not finished; run it again")


def install_of(folder: Path) -> str:
    """RocksDB draws a name for each new database. The file's inode tells the database from a copy of it."""
    name = folder / DATABASE / "IDENTITY"
    return f"{name.read_text().strip()}/{name.stat().st_ino}"


def read_flag(db: Rdict, key: bytes) -> Flag | None:
    stored = db.get(FLAG + key)
    return unpack_flag(stored) if stored else None


def read_tally(db: Rdict, route: str) -> tuple[int, int]:
    stored = db.get(TALLY + route.encode())
    return TALLY_FORMAT.unpack(stored) if stored else (0, 0)


class Spool:
    """RocksDB takes one writer, so other processes leave their events in files."""

    def __init__(self, folder: Path) -> None:
        self._parent = folder
        self._folder = folder / "spool"

    def add(self, messages: Sequence[Message]) -> None:
        make_private(self._parent)
        make_private(self._folder)
        with tempfile.NamedTemporaryFile(dir=self._folder, prefix=f"{time.time_ns()}-", delete=False) as file:
            file.write(pack(list(messages)))
            file.flush()
            os.fsync(file.fileno())
        os.rename(file.name, f"{file.name}.events")
        sync_folder(self._folder)

    def files(self) -> Iterator[tuple[Path, list[Message]]]:
        for path in sorted(self._folder.glob("*.events")):
            try:
                data = path.read_bytes()
            except FileNotFoundError:  # the host has just taken it
                continue
            yield path, [Message(*fields) for fields in msgpack.unpackb(data)]

    def count(self, route: str) -> int:
        return sum(route_of(key) == route for _, messages in self.files() for key, _ in messages)


class LocalReader:
    """The reading half of `State`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._spool = Spool(folder)

    def _current(self) -> Rdict | None:
        """The database as it is now, or None if no host has made one yet."""
        raise NotImplementedError

    async def get(self, key: bytes) -> bytes | None:
        db = self._current()
        return None if db is None else db.get(RECORD + key)

    async def flag(self, key: bytes) -> Flag | None:
        db = self._current()
        return None if db is None else read_flag(db, key)

    def records(self, prefix: bytes = b"", start: bytes = b"") -> AsyncIterator[tuple[bytes, bytes]]:
        return self._scan(RECORD, prefix, start)

    async def flags(self, prefix: bytes = b"") -> AsyncIterator[tuple[bytes, Flag]]:
        async for key, value in self._scan(FLAG, prefix):
            yield key, unpack_flag(value)

    async def backlog(self, route: str) -> int:
        # The spool first: an event that moves in between is counted twice rather than missed.
        spooled = self._spool.count(route)
        db = self._current()
        return spooled + (0 if db is None else read_tally(db, route)[0])

    async def _scan(self, table: bytes, prefix: bytes, start: bytes = b"") -> AsyncIterator[tuple[bytes, bytes]]:
        if (db := self._current()) is None:
            return
        for count, (key, value) in enumerate(scan(db, table + prefix, table + start), 1):
            yield key[len(table) :], value
            if count % PAGE == 0:
                await asyncio.sleep(0)
