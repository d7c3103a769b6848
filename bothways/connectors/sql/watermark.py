"""Following a table by a column that rises with every edit.

A row is stamped when it is written, but seen only once it is committed. So a round does not start from the highest
stamp seen, but from the highest seen `overlap` seconds before the last round: any row that was still hidden then was
stamped later. That needs no arithmetic on stamps and no agreement between clocks. Rows read twice cost the engine a
look-up each. Deletes leave no stamp, and are found by a digest of the keys.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from hashlib import blake2b
from typing import Any

import sqlalchemy as sql

from bothways.connectors.base import Change, Cursor, Page
from bothways.connectors.rows.layout import id_of
from bothways.connectors.sql.settings import SqlSettings
from bothways.connectors.sql.table import PAGE, TYPES, Key, Table, kind_of

MOST_MARKS = 50


class Watermark:
    """Its methods block. The cursor holds:

    marks    [our time, the highest stamp then], oldest first. A round reads from the first
    round    the one under way: its start, its mark, and the last row read
    ties     how many rows had the highest stamp
    keys     the highest key, and a digest of the keys up to it
    """

    def __init__(self, system: str, settings: SqlSettings, table: Table, clock: Callable[[], float]) -> None:
        assert table.stamp is not None
        self._system, self._overlap, self._table, self._clock = system, settings.overlap, table, clock
        self._stamp = table.stamp

    def first(self) -> Cursor:
        """Nothing is known of the past, so the first rounds read the newest page of rows again."""
        table, stamp = self._table, self._stamp
        newest = table.rows(table.select(stamp).where(*self._plausible()).order_by(stamp.desc()).limit(PAGE))
        floor = self._dump(newest[-1]) if len(newest) == PAGE else None
        high = self._highest()
        marks = [[0, floor], [self._clock(), high]]
        cursor = {"column": stamp.name, "marks": marks, "round": None, "ties": self._ties(floor, high), "read": 0}
        return cursor | {"keys": self._keys(None)[1], "scanned": self._clock()}

    def follows(self, cursor: Cursor) -> bool:
        return bool(cursor.get("column") == self._stamp.name)

    def advance(self, cursor: Cursor) -> Page:
        """A page of the round under way, or of a new one."""
        table, marks, floor = self._table, cursor["marks"], cursor["marks"][0][1]
        if cursor["round"]:
            (started, mark, after), ties = cursor["round"], cursor["ties"]
        else:
            started, high, after = self._clock(), self._highest(), None
            mark, ties = [self._clock(), high], self._ties(floor, high)
            if ties > PAGE and ties == cursor["ties"]:
                # A load that gave all its rows one stamp would otherwise be read again in every round.
                return Page([], {**cursor, "read": self._clock()})
        since = self._stamp >= table.bound(_load(floor)[0]) if floor else self._stamp.is_not(None)
        nodes, last = table.slice([self._stamp, *table.key], after and _load(after), since)
        changes = [Change(node.id, node) for node in nodes]
        if last:
            return Page(changes, {**cursor, "ties": ties, "round": [started, mark, self._dump(last)]}, more=True)
        if mark[1] != marks[-1][1] and mark[0] - marks[-1][0] >= self._overlap / MOST_MARKS:
            marks = [*marks, mark]
        while len(marks) > 1 and marks[1][0] <= started - self._overlap:
            marks = marks[1:]
        return Page(changes, {**cursor, "ties": ties, "round": None, "marks": marks, "read": self._clock()})

    def look_for_deletes(self, cursor: Cursor) -> Page:
        """New rows mostly have the highest keys, so they alone call for no comparison."""
        top, digest = cursor["keys"]
        old, keys = self._keys(top)
        return Page([], {**cursor, "keys": keys, "scanned": self._clock()}, recheck=old != digest)

    def _keys(self, top: str | None) -> tuple[bytes | None, list[Any]]:
        """The digest as far as the row `top`, None if that is gone; and the highest key with the digest of all."""
        table, digest, after, id = self._table, blake2b(digest_size=16), None, None
        old = digest.digest() if top is None else None
        while rows := table.rows(table.following(table.key, after)):
            for row in rows:
                digest.update(ascii(id := id_of(row)).encode())
                old = digest.digest() if id == top else old
            after = tuple(rows[-1])
        return old, [id, digest.digest()]

    def _plausible(self) -> list[sql.ColumnElement[bool]]:
        """One row dated far ahead must not lift the watermark past all edits to come."""
        table, stamp = self._table, self._stamp
        highest, limit = table.rows(table.select(sql.func.max(stamp)))[0][0], datetime.now(UTC) + timedelta(days=1)
        if isinstance(highest, date):
            return [stamp <= table.bound(limit if getattr(highest, "tzinfo", None) else limit.replace(tzinfo=None))]
        if isinstance(highest, str) and highest[4:5] == "-":
            return [stamp <= table.bound(f"{limit:%Y-%m-%d}~")]
        return [stamp.is_not(None)]

    def _highest(self) -> list[list[str]] | None:
        row = self._table.rows(self._table.select(sql.func.max(self._stamp)).where(*self._plausible()))[0]
        return None if row[0] is None else self._dump(row)

    def _ties(self, floor: Any, high: Any) -> int:
        """How many rows a round would read, if they all have one stamp."""
        if floor is None or [list(each) for each in floor] != high:
            return 0
        tied = self._stamp == self._table.bound(_load(floor)[0])
        return int(self._table.rows(self._table.select(sql.func.count()).where(tied))[0][0])

    def _dump(self, values: Key) -> list[list[str]]:
        """As text, never through a float."""
        return [[kind_of(self._system, value), str(value)] for value in values]


def _load(dumped: Any) -> Key:
    return tuple(TYPES[kind](text) for kind, text in dumped)
