"""An index of flags by due time, on disk, as an outage can leave millions of them.

An entry is a hint. Changing a flag adds an entry and removes none; the flag itself is checked when the entry comes up.
An entry is deleted only once its wake has been handled, so a crash repeats a wake and never loses one.
"""

import math
import os
import struct

from rocksdict import Rdict

from bothways.tables.rocks import page

TIMER = b"t"
_TIME = struct.Struct(">d")  # positive doubles sort as their bytes do


class Timers:
    def __init__(self, db: Rdict, name: bytes) -> None:
        self._db = db
        self._prefix = TIMER + name
        self._taken: set[bytes] = set()
        # All below the floor is taken or deleted. Starting there spares RocksDB a walk over the deleted entries.
        self._floor = self._prefix
        self.earliest = 0.0

    def entry(self, due: float, now: float) -> bytes:
        """A new entry, which the caller stores with the flag's key as its value."""
        when = max(due, now, 0.0)
        entry = self._prefix + _TIME.pack(when) + os.urandom(8)
        self._floor = min(self._floor, entry)
        self.earliest = min(self.earliest, when)
        return entry

    def take(self, now: float, most: int) -> list[tuple[bytes, bytes]]:
        """Entries that are due, with their keys, until `most` are out at once."""
        found: list[tuple[bytes, bytes]] = []
        while self.earliest <= now and len(self._taken) < most:
            entries = page(self._db, self._prefix, self._floor, min(most - len(self._taken), 32))
            if not entries:
                self.earliest = math.inf
            for entry, key in entries:
                self.earliest = self.time_of(entry)
                if self.earliest > now:
                    break
                self._floor = entry + b"\0"
                if entry not in self._taken:
                    self._taken.add(entry)
                    found.append((entry, key))
        return found

    def remove(self, entry: bytes) -> None:
        self._db.delete(entry)
        self._taken.remove(entry)

    def time_of(self, entry: bytes) -> float:
        when: float = _TIME.unpack_from(entry, len(self._prefix))[0]
        return when

    def overdue(self, now: float) -> bool:
        return self.earliest <= now
