"""A mapping for listings of any size: in memory while it is small, and then in a temporary file."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

IN_MEMORY = 2_000


class Spill(Generic[Item]):
    """By text, in the order of insertion. Items may be removed while it is being iterated over."""

    def __init__(self) -> None:
        self._items: dict[str, Item] = {}
        self._db: sqlite3.Connection | None = None

    def __bool__(self) -> bool:
        return bool(self._items or (self._db and self._db.execute("SELECT 1 FROM items LIMIT 1").fetchone()))

    def __setitem__(self, key: str, item: Item) -> None:
        if self._db:
            self._db.execute("REPLACE INTO items VALUES (?, ?)", (_raw(key), pickle.dumps(item)))
            return
        self._items[key] = item
        if len(self._items) > IN_MEMORY:
            # With no name, SQLite makes a file that only this process can reach, and that no crash leaves behind.
            self._db = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._db.execute("CREATE TABLE items (key BLOB PRIMARY KEY, item BLOB)")
            for earlier in list(self._items):
                self[earlier] = self._items.pop(earlier)

    def pop(self, key: str) -> Item | None:
        if self._db is None:
            return self._items.pop(key, None)
        found = self._db.execute("SELECT rowid, item FROM items WHERE key = ?", (_raw(key),)).fetchone()
        if found is None:
            return None
        self._db.execute("DELETE FROM items WHERE rowid = ?", found[:1])
        item: Item = pickle.loads(found[1])
        return item

    def discard(self, key: str) -> None:
        if self._db is None:
            self._items.pop(key, None)
        else:
            self._db.execute("DELETE FROM items WHERE key = ?", (_raw(key),))

    def values(self) -> Iterator[Item]:
        """Those removed meanwhile may or may not come."""
        if self._db is None:
            yield from list(self._items.values())
            return
        after, query = 0, "SELECT rowid, item FROM items WHERE rowid > ? ORDER BY rowid LIMIT 500"
        while page := self._db.execute(query, (after,)).fetchall():
            after = page[-1][0]
            yield from (pickle.loads(item) for _, item in page)


def _raw(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
