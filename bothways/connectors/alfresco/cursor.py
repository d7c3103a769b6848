"""Our place in one of the feed's two lists, transactions or ACL change sets. No I/O.

A commit is stamped before it becomes visible, so entries can turn up behind our place. Every poll therefore starts
a few seconds back, and now and then a sweep lists the past hour. One bit per id says what was seen already, which
keeps the cursor small however busy that hour was.
"""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

OVERLAP = 5.0  # seconds
LONGEST_OVERLAP = 2000  # entries
MOST_MARKS = 10
LATEST_COMMIT = 3600.0  # seconds
SWEEP_EVERY = 300.0  # seconds
WINDOW = 1 << 17  # ids; at most 16 KiB of bits


class Commit(NamedTuple):
    time: int
    id: int
    updates: int = 0
    deletes: int = 0


class Seen:
    """Which of the latest WINDOW ids were seen. Bit n stands for the id `top - n`."""

    def __init__(self, top: int, packed: str) -> None:
        self.top = top
        self._bits = int.from_bytes(zlib.decompress(base64.b64decode(packed))) if packed else 0

    def __contains__(self, id: int) -> bool:
        return id <= self.top and bool(self._bits >> self.top - id & 1)

    def covers(self, id: int) -> bool:
        return id > self.top - WINDOW

    def add(self, id: int) -> None:
        if id > self.top:
            self._bits, self.top = self._bits << min(id - self.top, WINDOW), id
        if self.covers(id):
            self._bits |= 1 << self.top - id

    def pack(self) -> str:
        bits = self._bits & (1 << WINDOW) - 1
        return base64.b64encode(zlib.compress(bits.to_bytes(-(-bits.bit_length() // 8)), 1)).decode()


@dataclass
class Place:
    # Commit times, by the server's clock: the latest seen; where polls start; and where sweeps do.
    time: int
    start: int
    floor: int
    # By our clock: when `time` last moved, and when the last sweep ended.
    heard: float
    swept: float
    # How many seen entries a poll will list again.
    repeats: int = 0
    # (our clock, `time` as it was then), for moving `start` up once that is OVERLAP ago.
    marks: list[list[float]] = field(default_factory=list)
    # Where an unfinished sweep goes on.
    sweep: int | None = None
    top: int = 0
    bits: str = ""
    # Seen ids too low for `bits`: transactions that ran very long.
    stragglers: list[int] = field(default_factory=list)

    def dump(self) -> Mapping[str, object]:
        return dict(vars(self))

    def reuses_an_id(self, listed: list[Commit]) -> bool:
        """An id that we saw, now with a later time, was given out twice: the database was restored."""
        later = [commit.id for commit in listed if commit.time > self.time and commit.id <= self.top]
        return bool(later) and any(map(Seen(self.top, self.bits).__contains__, later))

    def advance(self, listed: list[Commit], latest: int, now: float, most: int) -> tuple[list[Commit], bool]:
        """Take a listing from `start`. Gives up to `most` new commits, and whether it held more."""
        seen = Seen(self.top, self.bits)
        new = [commit for commit in listed if commit.id not in seen and commit.id not in self.stragglers]
        more = len(new) > most
        if more:
            listed, new = listed[: listed.index(new[most])], new[:most]
        self._add(seen, new)
        if new and new[-1].time > self.time:
            self.time, self.heard = new[-1].time, now
            self.marks = [*self.marks[:MOST_MARKS], [now, self.time]]
        settled = [int(time) for when, time in self.marks if abs(now - when) >= OVERLAP]
        self.marks = [mark for mark in self.marks if abs(now - mark[0]) < OVERLAP]
        crowded = [commit.time for commit in listed[-LONGEST_OVERLAP - 1 : -LONGEST_OVERLAP]]
        self.start = min(self.time, max(self.start, latest - int(OVERLAP * 1000), *settled, *crowded))
        self.repeats = sum(commit.time >= self.start for commit in listed)
        return new, more

    def sweep_from(self, now: float, started: float) -> int | None:
        """Where to sweep from, if it is time to. A process sweeps when it starts, since it may not run for long."""
        if self.sweep is not None:
            return self.sweep
        due = abs(now - self.swept) >= SWEEP_EVERY or self.swept < started <= now
        return self.floor if due and self.floor < self.start else None

    def take_sweep(self, listed: list[Commit], full: bool, now: float, most: int) -> list[Commit]:
        """Take a listing from `sweep_from` up to `start`, and give the commits that came too late for a poll."""
        seen = Seen(self.top, self.bits)
        late = [commit for commit in listed if seen.covers(commit.id) and commit.id not in seen]
        self._add(seen, late[:most])
        if len(late) > most:
            self.sweep = late[most].time
        elif full:
            self.sweep = max(listed[-1].time, listed[0].time + 1)
        else:
            self.sweep, self.swept = None, now
            self.floor = max(self.floor, min(self.start, self.time + int((now - self.heard - LATEST_COMMIT) * 1000)))
        return late[:most]

    def _add(self, seen: Seen, commits: list[Commit]) -> None:
        for commit in commits:
            seen.add(commit.id)
        if commits:
            self.top, self.bits = seen.top, seen.pack()
            low = [commit.id for commit in commits if not seen.covers(commit.id)]
            self.stragglers = [*self.stragglers, *low][-100:]
