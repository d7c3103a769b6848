"""The backup file: a deployment's rows and queued events, with nothing in it of the host they came from.

It is gzip around a stream of msgpack arrays. Gzip's checksum and the closing entry show any damage or truncation.

    ["bothways-state", 1]   ["row", key, record, flag]...   ["event", key, event]...
    ["file", name, piece]...   ["end"]
"""

import gzip
import hashlib
import os
import tempfile
import zlib
from collections.abc import AsyncIterable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgpack

from bothways.agents.seam import Row
from bothways.errors import ConfigError
from bothways.tables.rocks import sync_folder
from bothways.tables.state import Message, route_of
from bothways.tables.wire import flag_from, pack

MAGIC, VERSION = "bothways-state", 1

Entry = tuple[bytes, Row] | Message


class Piece(NamedTuple):
    """Of a file that is kept beside the tables."""

    name: str
    data: bytes


@dataclass
class Summary:
    rows: int = 0
    events: int = 0
    routes: set[str] = field(default_factory=set)

    def count(self, entry: Entry) -> None:
        self.routes.add(route_of(entry[0]))
        if isinstance(entry, Message):
            self.events += 1
        else:
            self.rows += 1


async def write(path: Path, entries: AsyncIterable[Entry], pieces: Iterable[Piece] = ()) -> Summary:
    """The file is private to the user, and replaces an older one only once it is whole."""
    summary = Summary()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as folder:
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=3) as stream:
                    stream.write(pack((MAGIC, VERSION)))
                    async for entry in entries:
                        summary.count(entry)
                        fields = ("event", *entry) if isinstance(entry, Message) else ("row", entry[0], *entry[1])
                        stream.write(pack(fields))
                    for piece in pieces:
                        stream.write(pack(("file", *piece)))
                    stream.write(pack(("end",)))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise ConfigError(f"cannot write the backup {path}: {error.strerror}") from error
    return summary


def read(path: Path) -> Iterator[Entry]:
    return (each for each in _items(path) if not isinstance(each, Piece))


def read_pieces(path: Path) -> Iterator[Piece]:
    return (each for each in _items(path) if isinstance(each, Piece))


def _items(path: Path) -> Iterator[Entry | Piece]:
    try:
        with gzip.open(path) as stream:
            items = msgpack.Unpacker(stream)
            match next(items, None):
                case [magic, version] if magic == MAGIC:
                    if version != VERSION:
                        raise ConfigError(f"{path} is a backup of format {version}; upgrade bothways to read it")
                case _:
                    raise ValueError("it has no header")
            item = None
            for item in items:
                match item:
                    case ["row", bytes(key), bytes() | None as record, flag]:
                        yield key, Row(record, flag and flag_from(flag))
                    case ["event", bytes(key), bytes(event)]:
                        yield Message(key, event)
                    case ["file", str(name), bytes(data)]:
                        yield Piece(name, data)
                    case ["end"]:
                        pass
                    case _:
                        raise ValueError("it has an unknown entry")
            if item != ["end"]:
                raise ValueError("it is cut short")
    except (OSError, EOFError, ValueError, TypeError, zlib.error, msgpack.UnpackException) as error:
        raise ConfigError(f"cannot read {path} as a bothways backup: {error}") from error


def inspect(path: Path) -> tuple[Summary, str]:
    """Read the whole file, so that a damaged one is refused before anything is restored. Also returns its digest."""
    summary = Summary()
    for entry in read(path):
        summary.count(entry)
    with path.open("rb") as file:
        return summary, hashlib.file_digest(file, "sha256").hexdigest()[:16]
