"""The embedded host's writes: records, flags, timers and inboxes, changed together or not at all."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from rocksdict import Rdict, WriteBatch

from bothways.agents.hosts.timers import TIMER, Timers
from bothways.agents.seam import Row
from bothways.tables import local
from bothways.tables.rocks import open_exclusive, page
from bothways.tables.state import Message, route_of
from bothways.tables.wire import pack, unpack_message

# Callers that want a sync within this long share one.
SYNC_WINDOW_SECONDS = 0.001


class Lane:
    """One route's queued events and timers, for either its urgent keys or the rest."""

    def __init__(self, db: Rdict, name: bytes) -> None:
        self.timers = Timers(db, name)
        self._db = db
        self._prefix = local.QUEUE + name
        self._cursor = self._prefix
        self._exhausted = False

    def entry(self, number: int) -> bytes:
        self._exhausted = False
        return self.position(number)

    def position(self, number: int) -> bytes:
        return self._prefix + number.to_bytes(8)

    def read(self) -> list[tuple[bytes, Message]]:
        """The next few events that this process has not read yet. Few, because each may be large."""
        entries = [] if self._exhausted else page(self._db, self._prefix, self._cursor, 64)
        if entries:
            self._cursor = entries[-1][0] + b"\0"
        else:
            self._exhausted = True
        return [(entry, unpack_message(value)) for entry, value in entries]

    def has_passed(self, position: bytes) -> bool:
        return self._exhausted or self._cursor >= position


class Inbox:
    def __init__(self, db: Rdict, route: str) -> None:
        self.tally_key = local.TALLY + route.encode()
        self.queued, self.next_number = local.read_tally(db, route)
        self.urgent = Lane(db, route.encode() + b"/u")
        self.normal = Lane(db, route.encode() + b"/n")


class Ledger:
    def __init__(
        self,
        folder: Path,
        urgent: Callable[[bytes], bool],
        clock: Callable[[], float],
        express: Callable[[bytes], bool] = lambda event: False,
    ) -> None:
        self.db = open_exclusive(folder, local.DATABASE)
        self._urgent, self._express = urgent, express
        self._clock = clock
        self._inboxes: dict[str, Inbox] = {}
        self._dropped: list[tuple[Inbox, bytes]] = []
        self._syncing: asyncio.Task[None] | None = None
        try:
            local.check_layout(self.db, folder)
            self.db.put(local.VERSION, local.LAYOUT)
        except Exception:
            self.db.close()
            raise

    def inbox(self, route: str) -> Inbox:
        if route not in self._inboxes:
            self._inboxes[route] = Inbox(self.db, route)
        return self._inboxes[route]

    def rewind(self, route: str) -> None:
        """Forget what has been read of a stopped route's inbox, so that its unfinished events come again."""
        self.flush()
        del self._inboxes[route]

    def commit(
        self,
        rows: Sequence[tuple[bytes, Row]] = (),
        emit: Sequence[Message] = (),
        done: tuple[Inbox, bytes] | None = None,
    ) -> list[bytes]:
        """Store rows, queue events and drop the event that caused them. Returns the new events' entries.

        This survives kill -9 at once, and a power cut after `sync`. Before that, a power cut undoes the latest commits
        whole, so their events run again.
        """
        batch = WriteBatch(raw_mode=True)
        touched = set()
        entries = []
        for key, row in rows:
            self._put_row(batch, key, row)
        for message in emit:
            inbox = self.inbox(route_of(message.key))
            lane = inbox.urgent if self._express(message.event) else self._lane(inbox, message.key)
            entries.append(lane.entry(inbox.next_number))
            batch.put(entries[-1], pack(message))
            inbox.next_number += 1
            inbox.queued += 1
            touched.add(inbox)
        finished, self._dropped = [*self._dropped, *filter(None, [done])], []
        for inbox, entry in finished:
            batch.delete(entry)
            inbox.queued -= 1
            touched.add(inbox)
        for inbox in touched:
            batch.put(inbox.tally_key, local.TALLY_FORMAT.pack(inbox.queued, inbox.next_number))
        self.db.write(batch)
        return entries

    def drop(self, inbox: Inbox, entry: bytes) -> None:
        """Finish an event that had no effect, as most have. It leaves the inbox with the next commit, or `flush`."""
        self._dropped.append((inbox, entry))

    def flush(self) -> None:
        if self._dropped:
            self.commit()

    def clear(self) -> None:
        for table in (local.RECORD, local.FLAG, local.QUEUE, local.TALLY, TIMER):
            self.db.delete_range(table, table + b"\xff")

    async def sync(self) -> None:
        if self._syncing is None:
            self._syncing = asyncio.create_task(self._sync_soon())
        await asyncio.shield(self._syncing)

    async def close(self) -> None:
        if self._syncing:
            await asyncio.wait([self._syncing])
        try:
            self.flush()
        finally:
            self.db.close()

    async def _sync_soon(self) -> None:
        await asyncio.sleep(SYNC_WINDOW_SECONDS)
        self._syncing = None
        self.db.flush_wal(True)

    def _lane(self, inbox: Inbox, key: bytes) -> Lane:
        return inbox.urgent if self._urgent(key) else inbox.normal

    def _put_row(self, batch: WriteBatch, key: bytes, row: Row) -> None:
        for table, value in ((local.RECORD, row.record), (local.FLAG, row.flag and pack(row.flag))):
            if value is None:
                batch.delete(table + key)
            else:
                batch.put(table + key, value)
        if row.flag and row.flag.due is not None:
            timers = self._lane(self.inbox(route_of(key)), key).timers
            batch.put(timers.entry(row.flag.due, self._clock()), key)
