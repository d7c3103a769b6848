"""Finding a node whose creation we never heard the answer to."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

from bothways.connectors.alfresco import shapes, stamps, values
from bothways.connectors.alfresco.feed import Feed
from bothways.connectors.alfresco.reader import Reader
from bothways.connectors.alfresco.session import Json, Session, node_path
from bothways.connectors.alfresco.tracking import BARE, BATCH, Tracking
from bothways.connectors.gather import Gatherer, together
from bothways.errors import NoFeed
from bothways.nodes import Node

# A transaction may be stamped a little before one that became visible ahead of it.
MARGIN_MS = 5000
LONG_NAME = f"{{{stamps.URI}}}{stamps.STAMPS.partition(':')[2]}"

Marked = tuple[str, Mapping[str, stamps.Mark]]


class Wanted(NamedTuple):
    route: str
    origin: str
    parent: str
    since: int


class Recovery:
    """A crash leaves hundreds of creates in doubt at once, so one search serves all who ask."""

    def __init__(self, session: Session, tracking: Tracking, feed: Feed, reader: Reader) -> None:
        self._session, self._tracking, self._feed, self._reader = session, tracking, feed, reader
        self.find: Gatherer[Wanted, str | None] = Gatherer(self._search, size=10_000, lanes=1, linger=0.02)

    async def _search(self, wanted: list[Wanted]) -> dict[Wanted, str | None]:
        found = await self._stamped(wanted)
        if self._session.settings.importer:
            found = dict(zip(found, await together(map(self._unless_staged, found.values())), strict=True))
        return found

    async def _unless_staged(self, id: str | None) -> str | None:
        """A node that the importer made, and that never reached its folder, would pass for one that a user removed."""
        if id is None:
            return None
        find = self._session.find
        entry = await find(node_path(id), include="path") or await find(f"/deleted-nodes/{id}", include="path")
        return id if entry and not shapes.is_staged(entry) else None

    async def _stamped(self, wanted: list[Wanted]) -> dict[Wanted, str | None]:
        if await self._tracking.works():
            with contextlib.suppress(NoFeed):
                found = await _match(wanted, self._in_feed(min(each.since for each in wanted) - MARGIN_MS))
                # A node that is touched during the search moves to a transaction that the search has not listed.
                missing = [each for each in wanted if found[each] is None]
                return found | await _match(missing, self._in_folders(missing))
        found = await _match(wanted, self._in_folders(wanted))
        if missing := [each for each in wanted if found[each] is None]:
            found |= await _match(missing, self._elsewhere(missing))
        return found

    async def _in_feed(self, since: int) -> AsyncIterator[Marked]:
        flags = BARE | {"includeProperties": True, "includeAspects": True}
        async for rows in self._feed.touched_since(max(0, since)):
            parts = [[row["id"] for row in rows[start : start + BATCH]] for start in range(0, len(rows), BATCH)]
            answers = await together(self._tracking.metadata(part, **flags) for part in parts)
            found = {handle: row for answer in answers for handle, row in answer.items()}
            for row in rows:
                id = shapes.row_id(row)
                if full := found.get(row["id"]):
                    raw, copied = full["properties"].get(LONG_NAME), "cm:copiedfrom" in full["aspects"]
                    yield id, stamps.read_marks(raw, id, shapes.row_audit(full).created, copied)
                elif entry := await self._session.find(node_path(id)) or await self._in_trashcan(id):
                    yield _marked(entry)

    async def _in_trashcan(self, id: str) -> Json | None:
        return await self._session.find(f"/deleted-nodes/{quote(id, safe='')}")

    async def _in_folders(self, wanted: list[Wanted]) -> AsyncIterator[Marked]:
        for id in dict.fromkeys(each.parent for each in wanted):
            if parent := await self._reader.glance(id):
                async for node in self._reader.children(parent):
                    yield node.id, shapes.marks_of(node)

    async def _elsewhere(self, wanted: list[Wanted]) -> AsyncIterator[Marked]:
        """With no feed: the route's whole tree, and what was deleted since."""
        roots: dict[str, Node] = {}
        for route, parent in dict.fromkeys((each.route, each.parent) for each in wanted):
            node = await self._reader.glance(parent)
            while node and node.parent and route in node.stamps:
                node = await self._reader.glance(node.parent)
            if node:
                roots[node.id] = node
        for root in roots.values():
            async for node in self._reader.descendants(root):
                yield node.id, shapes.marks_of(node)
        oldest = min(each.since for each in wanted) - MARGIN_MS
        async for entry in self._session.entries("/deleted-nodes", include="properties,aspectNames"):
            if values.millis(values.read_time(entry["archivedAt"])) < oldest:
                break  # the latest come first
            yield _marked(entry)


def _marked(entry: Json) -> Marked:
    raw, copied = entry.get("properties", {}).get(stamps.STAMPS), "cm:copiedfrom" in entry.get("aspectNames", ())
    return entry["id"], stamps.read_marks(raw, entry["id"], shapes.entry_audit(entry).created, copied)


async def _match(wanted: list[Wanted], nodes: AsyncIterator[Marked]) -> dict[Wanted, str | None]:
    latest: dict[tuple[str, str | None], tuple[int, str | None]] = {each[:2]: (-1, None) for each in wanted}
    async for id, marks in nodes:
        for mark in marks.values():
            if (key := (mark.route, mark.origin)) in latest and mark.born > latest[key][0]:
                latest[key] = mark.born, id
    return {each: latest[each[:2]][1] if latest[each[:2]][0] >= each.since else None for each in wanted}
