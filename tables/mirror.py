"""A local copy of one partition of a changelog topic, as workers and the inspector keep it.

Kafka lets anyone write to a partition, including a worker that has lost it and does not know yet. So each new owner
first appends a FENCE, and marks all it writes with that fence's offset, its epoch. Every reader ignores a change whose
epoch is older than a fence before it. All readers therefore agree, and a late write never wins.
"""

import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgpack
from rocksdict import Rdict, WriteBatch

from bothways.tables.rocks import scan
from bothways.tables.state import Flag
from bothways.tables.wire import flag_from, pack

# No key of a route starts with a slash.
CONTROL = b"/"
FENCE = CONTROL + b"fence"
EPOCH_HEADER = "epoch"

_VALUE, _FLAG, _SHADOWED, _PLACE = b"v", b"f", b"x", b"p"
_PLACE_FORMAT = struct.Struct(">qqd")


class Change(NamedTuple):
    offset: int
    key: bytes
    value: bytes | None
    epoch: int

    @classmethod
    def read(cls, offset: int, key: bytes, value: bytes | None, headers: Iterable[tuple[str, bytes]]) -> "Change":
        return cls(offset, key, value, int(dict(headers).get(EPOCH_HEADER, -1)))


class StoredRow(NamedTuple):
    """A value of a rows topic. Record and flag travel as one, because two Kafka writes are never atomic."""

    record: bytes | None = None
    flag: Flag | None = None
    applied: Sequence[int] | None = None  # the offset and timestamp of the last event that changed it

    @classmethod
    def unpack(cls, value: bytes | None) -> "StoredRow":
        if value is None:
            return cls()
        record, flag, applied = msgpack.unpackb(value)
        return cls(record, flag and flag_from(flag), applied)

    def pack(self) -> bytes | None:
        return None if self.record is None and self.flag is None else pack(self)

    def includes(self, offset: int, timestamp: int) -> bool:
        """True if this event is a repeat. The timestamp tells it from a new one in a topic that was made afresh."""
        return self.applied is not None and offset <= self.applied[0] and timestamp <= self.applied[1]


class Mirror:
    offset: int  # of the last change applied, or -1
    epoch: int
    updated: float

    def __init__(self, db: Rdict, place: tuple[str, int], holds_rows: bool) -> None:
        self.topic, self.partition = place
        self._db = db
        self._holds_rows = holds_rows
        self._prefix = b"m%b/%d/" % (self.topic.encode(), self.partition)
        self._load_place()

    def get(self, key: bytes) -> bytes | None:
        return self._db.get(self._prefix + _VALUE + key)

    def items(self, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        return self._scan(_VALUE, prefix, start)

    def flags(self) -> Iterator[tuple[bytes, bytes]]:
        """The packed flags inside the rows, found without reading the rows that have none."""
        return self._scan(_FLAG)

    def shadowed(self) -> Iterator[bytes]:
        """Keys whose last change was ignored. Compaction would keep just that one, so the owner writes them again."""
        return (key for key, _ in self._scan(_SHADOWED))

    def apply(self, changes: Iterable[Change]) -> None:
        batch = WriteBatch(raw_mode=True)
        offset, epoch = self.offset, self.epoch
        for change in changes:
            if change.offset <= offset:
                continue
            offset = change.offset
            if change.key == FENCE:
                epoch = offset
            elif change.key.startswith(CONTROL):
                continue
            elif change.epoch < epoch:
                batch.put(self._prefix + _SHADOWED + change.key, b"")
            else:
                self._put(batch, change.key, change.value)
        place = offset, epoch, time.time()
        batch.put(self._prefix + _PLACE, _PLACE_FORMAT.pack(*place))
        self._db.write(batch)
        self.offset, self.epoch, self.updated = place

    @staticmethod
    def clear_topic(db: Rdict, topic: str) -> None:
        prefix = b"m%b/" % topic.encode()
        db.delete_range(prefix, prefix + b"\xff")

    def clear(self) -> None:
        self._db.delete_range(self._prefix, self._prefix + b"\xff")
        self._load_place()

    def _load_place(self) -> None:
        stored = self._db.get(self._prefix + _PLACE)
        place = _PLACE_FORMAT.unpack(stored) if stored else (-1, -1, time.time())
        self.offset, self.epoch, self.updated = place

    def _put(self, batch: WriteBatch, key: bytes, value: bytes | None) -> None:
        entries = {_VALUE: value, _SHADOWED: None}
        if self._holds_rows:
            flag = StoredRow.unpack(value).flag
            entries[_FLAG] = pack(flag) if flag else None
        for kind, entry in entries.items():
            if entry is None:
                batch.delete(self._prefix + kind + key)
            else:
                batch.put(self._prefix + kind + key, entry)

    def _scan(self, kind: bytes, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        head = self._prefix + kind
        return ((key[len(head) :], value) for key, value in scan(self._db, head + prefix, head + start))
