"""The connector itself."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

from bothways.connectors.base import Body, Cursor, Page
from bothways.connectors.gather import Gatherer
from bothways.connectors.pace import Pace
from bothways.connectors.rows.shelf import Shelf
from bothways.connectors.rows.source import Source
from bothways.connectors.sql.database import Database
from bothways.connectors.sql.settings import SqlSettings
from bothways.connectors.sql.table import KEYLESS, Table
from bothways.connectors.sql.watermark import Watermark
from bothways.errors import Stale
from bothways.nodes import Node

# Oracle takes 1,000 values in a list, and SQLite nests 1,000 terms.
KEYS_AT_ONCE = 400
PIECE = 8 << 20


class Sql(Source):
    Settings = SqlSettings

    def __init__(self, name: str, settings: SqlSettings, clock: Callable[[], float] = time.time) -> None:
        # Neither the address nor a query's text: a database may move, and a query gain a column.
        kind = f"sql {settings.table or ''} {' '.join(settings.key)}".casefold()
        super().__init__(name, kind, settings.rescan, clock)
        self._settings, self._db = settings, Database(name, settings)
        self._shelf = Shelf(name, settings.files) if settings.files else None
        self._known: Table | None = None
        lanes = settings.connections
        self._find: Gatherer[str, Node | None] = Gatherer(self._rows, size=KEYS_AT_ONCE, lanes=lanes, longest=0.005)
        self._blobs: Gatherer[tuple[str, int], bytes | str] = Gatherer(
            self._small_blobs, size=KEYS_AT_ONCE, lanes=lanes, longest=0.005, weigh=lambda each: each[1], weight=PIECE
        )

    async def close(self) -> None:
        for part in (self._find, self._blobs, self._shelf, self._db):
            if part:
                await part.close()

    def keep_pace(self, pace: Pace) -> bool:
        """Each query is one request, however many rows it serves."""
        self._db.pace = pace
        return True

    async def reach(self) -> str:
        self._known = None
        await self._table()
        if self._shelf:
            await asyncio.to_thread(self._shelf.view)
        how = f"the watermark {self._settings.watermark}" if self._settings.watermark else "comparison"
        return f"{self._settings.table or 'a query'} on {self._db.dialect}, followed by {how}"

    async def _table(self) -> Table:
        if self._known is None:
            self._known = await self._db.run(Table, self.name, self._settings, self._db, self.root, self._shelf)
        return self._known

    async def find(self, id: str) -> Node | None:
        return await self._db.run((await self._table()).keyless) if id == KEYLESS else await self._find(id)

    async def _rows(self, ids: list[str]) -> dict[str, Node | None]:
        return {**dict.fromkeys(ids), **await self._db.run((await self._table()).find, ids)}

    async def locate(self, path: str) -> Node | None:
        return None if path.strip("/") else await super().locate(path)

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        if folder.id != self.root.id:
            return
        table = await self._table()
        page = await self._db.run(table.slice, table.key, None)
        while True:
            for node in page.nodes:
                yield node
            if page.after is None:
                break
            page = await self._db.run(table.slice, table.key, page.after)
        if keyless := await self.find(KEYLESS):
            yield keyless

    def read(self, node: Node) -> Body:
        body = self._shelf.read(node.local) if self._shelf else self._read_blob(node)
        return self._db.pace.flow(body) if self._db.pace else body

    async def _read_blob(self, node: Node) -> Body:
        size, start, sent = node.content.size, 0, 0
        while sent < size:
            # Oracle's SQL cuts no more than 2,000 bytes out of a LOB.
            if size <= PIECE or self._db.dialect == "oracle":
                piece = await self._blobs((node.id, size))
            else:
                piece = (await self._db.run((await self._table()).pieces, [node.id], start, PIECE)).get(node.id, b"")
            data = piece.encode() if isinstance(piece, str) else piece
            start, sent = start + len(piece), sent + len(data)
            if not data or sent >= size or size <= PIECE:
                now = await self.find(node.id)
                if sent != size or now is None or now.content.token != node.content.token:
                    raise Stale(f"{self.name}: the row {node.id} changed while its bytes were read")
            yield data

    async def _small_blobs(self, wanted: list[tuple[str, int]]) -> dict[tuple[str, int], bytes | str]:
        found = await self._db.run((await self._table()).pieces, [id for id, _ in wanted])
        return {(id, size): found.get(id, b"") for id, size in wanted}

    async def poll(self, cursor: Cursor | None) -> Page:
        if not self._settings.watermark:
            return await super().poll(cursor)
        feed = Watermark(self.name, self._settings, await self._table(), self.clock)
        if cursor is None or not feed.follows(cursor):
            return Page([], await self._db.run(feed.first), recheck=cursor is not None)
        scanning = self.is_due(cursor["scanned"], self._rescan)
        page = Page([], cursor)
        if cursor["round"] or scanning or self.is_due(cursor["read"], self._settings.poll):
            page = await self._db.run(feed.advance, cursor)
        if page.more or not scanning:
            return page
        scanned = await self._db.run(feed.look_for_deletes, page.cursor)
        return Page(page.changes, scanned.cursor, recheck=scanned.recheck)
