"""The host end of a chain that a route reads: each record that comes up it is a document."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

from bothways.chains import Message
from bothways.chains.paths import METADATA, flattened, getter
from bothways.connectors.base import Change, Cursor, Page
from bothways.connectors.chain.settings import ChainSettings
from bothways.connectors.gather import Gatherer
from bothways.connectors.rows.layout import LONGEST_ID, id_of, to_value
from bothways.connectors.rows.store import INBOX, NAMELESS, PAGE, Entry, Snapshots, Store, Stored
from bothways.errors import Flaky, Halted, Rejected, Unavailable
from bothways.mapping import Template
from bothways.mapping.records import NOTHING, as_text
from bothways.mapping.templates import safe_name

MOST_PAGES = 100_000


def _storable(text: str) -> str:
    """JSON can hold half a character, and SQLite cannot."""
    return text.encode(errors="backslashreplace").decode()


class Records:
    """Reads decoded messages."""

    def __init__(self, settings: ChainSettings) -> None:
        self._settings, name = settings, settings.name
        self._items = getter(settings.items) if settings.items else lambda message: message.payload
        self._name = name and Template(name if "{" in name else f"{{{name}}}")

    def entries(self, message: Message, where: str, listing: bool = False) -> Iterator[Entry]:
        """`where` names a record that has no key. Raises Rejected for a message that holds no records at all."""
        items, removed = self._items(message), message.metadata.get("type") == "Remove"
        if removed and items is None:
            items = {}
        # An error in the place of a list must not pass for the list of what is left.
        if not isinstance(items, list | tuple) and (listing or not isinstance(items, dict)):
            what = self._settings.items or "the payload"
            raise Rejected(f"{what} is no list of records. Check the codecs, and name the list under items:")
        for number, item in enumerate([items] if isinstance(items, dict) else items, 1):
            place = f"{where}record {number}"
            try:
                yield self._entry(item, message, removed, place)
            except (ValueError, TypeError, RecursionError) as error:  # it must not hold up the records behind it
                yield Entry(NAMELESS + place, place, fault=_storable(str(error)))

    def _entry(self, item: object, message: Message, removed: bool, where: str) -> Entry:
        fields = dict(flattened(item)) if isinstance(item, dict) else {}
        known = fields | {METADATA + name: value for name, value in message.metadata.items()}
        key: list[Any] = [known.get(name) for name in self._settings.key]
        if removed and not fields and len(key) == 1 and key[0] is None:
            key = [message.metadata.get("id")]
        if any(part in NOTHING or isinstance(part, list | bytes) for part in key) or len(id_of(key)) > LONGEST_ID:
            return Entry(NAMELESS + where, where, fault=f"it has no usable {', '.join(self._settings.key)}")
        id = _storable(id_of(key))
        if removed:
            return Entry(id, None)
        try:
            content = fields.pop(self._settings.content or "", None) or b""
            name = safe_name(self._name(known) if self._name else "-".join(map(as_text, key)))
            values = {field: to_value(value, UTC) for field, value in fields.items()}
            properties = {field: value for field, value in values.items() if value is not None}
            entry = Entry(id, name, properties, content if isinstance(content, bytes) else as_text(content).encode())
            entry.check()
        except ValueError as error:
            return Entry(id, id, fault=_storable(str(error)))
        return entry


class Polled(Snapshots):
    """The service lists all its records, page by page. One that it no longer lists is deleted."""

    def __init__(self, name: str, settings: ChainSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, f"chain {' '.join(settings.key)}", settings.rescan, clock)
        self._chain, self._records = settings.chain, Records(settings)
        self._next = getter(settings.next) if settings.next else lambda _: None
        self._read, self._due = 0.0, False

    def is_stale(self) -> bool:
        return self._due or not 0 <= self.clock() - self._read < 2 * self._rescan

    async def poll(self, cursor: Cursor | None) -> Page:
        """The service is read again when a comparison is due, so that both see the same."""
        self._due = self._due or self.clock() - self._read >= self._rescan
        return await super().poll(cursor and {**cursor, "scanned": 0} if self._due else cursor)

    async def fill(self, store: Store) -> None:
        following, seen = None, set[str]()
        try:
            while len(seen) < MOST_PAGES:
                reply = await self._chain.send(
                    Message(None if following is None else {"next": following}, {"type": "List"})
                )
                entries = list(self._records.entries(reply, f"page {len(seen) + 1}, ", listing=True))
                await asyncio.to_thread(store.add, entries)
                if (following := self._next(reply)) in NOTHING or following is False:
                    self._due, self._read = False, self.clock()
                    return
                if as_text(following) in seen:
                    raise Halted(f"{self.name}: the same page came again. Map the field `next` into the request")
                seen.add(as_text(following))
        except (Flaky, Rejected) as error:
            # It is no fault of the node that happened to be asked for.
            raise (Unavailable if isinstance(error, Flaky) else Halted)(f"{self.name}: {error}") from error
        raise Halted(f"{self.name}: the list has more pages than the limit of {MOST_PAGES:,}")


class Pushed(Stored):
    """The latest record for each key is kept on disk, so that the engine can read it at its own pace, and again."""

    def __init__(self, name: str, settings: ChainSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, f"pushed {' '.join(settings.key)}", settings.rescan, clock)
        self._chain, self._records = settings.chain, Records(settings)
        self._store = Store()
        self.position: Any = None
        self._collecting = asyncio.Lock()
        # Messages that come at once share one wait for the disk.
        self._keep: Gatherer[_Parcel, None] = Gatherer(self._kept, size=500, lanes=1, linger=0, longest=0.005)

    def attach(self, folder: Path, written: bool) -> None:
        self._store = Store(folder / INBOX)

    async def store(self) -> Store:
        return self._store

    async def close(self) -> None:
        await super().close()
        await self._keep.close()
        await asyncio.to_thread(self._store.close)

    async def reach(self) -> str:
        return f"{(await asyncio.to_thread(self._store.counts))[0]:,} records received"

    async def identity(self) -> str:
        """An empty inbox in the place of ours is another system, and not one whose records were all deleted."""
        return f"{self.root.id}/{await asyncio.to_thread(self._store.note, 'identity')}"

    async def poll(self, cursor: Cursor | None) -> Page:
        async with self._collecting:
            self.position = await asyncio.to_thread(self._store.note, "position")
            more = await self._chain.transport.collect(self)
        if cursor is None:
            return Page([], {"after": await asyncio.to_thread(self._store.last)}, more)
        page = await asyncio.to_thread(self._store.page, cursor["after"])
        changes = [Change(entry.id, gone=entry.name is None) for _, entry in page]
        return Page(changes, {"after": page[-1][0]} if page else cursor, more or len(page) == PAGE)

    async def accept(self, messages: Sequence[Message], position: Any = None, refusable: bool = False) -> None:
        entries = [entry for message in messages for entry in self._read(message)]
        if refusable and (faults := [f"{entry.name}: {entry.fault}" for entry in entries if entry.fault]):
            raise Rejected(faults[0])
        await self._keep(_Parcel(entries, position))

    def _read(self, message: Message) -> list[Entry]:
        """What cannot be read is kept, bytes and all, under a key by which a Remove can clear it."""
        where = f"unread-{message.metadata.get('correlation', '')}"
        try:
            if (decoded := self._chain.decode(message)).verdict:
                raise Rejected(decoded.verdict.reason)  # no wait would change it, and it would hold up all others
            entries = list(self._records.entries(decoded, ""))
        except Rejected as error:
            entries = [Entry(NAMELESS, where, fault=_storable(str(error)))]
        raw = message.payload if isinstance(message.payload, bytes) else b""
        if nameless := [entry.fault for entry in entries if entry.id.startswith(NAMELESS)]:
            entries = [entry for entry in entries if not entry.id.startswith(NAMELESS)]
            entries.append(Entry(id_of([where]), where, content=raw, fault=nameless[0]))
        return entries

    async def _kept(self, parcels: list["_Parcel"]) -> dict["_Parcel", None]:
        entries = [entry for parcel in parcels for entry in parcel.entries]
        await asyncio.to_thread(self._store.put, entries, parcels[-1].position)
        return dict.fromkeys(parcels)


class _Parcel:
    def __init__(self, entries: list[Entry], position: Any) -> None:
        self.entries, self.position = entries, position
