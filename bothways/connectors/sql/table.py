"""The queries on one table. Every method blocks, and is for the database's threads."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sql
from sqlalchemy.types import NullType

from bothways.connectors.rows.layout import Layout, Row, faulty, id_of, key_of
from bothways.connectors.rows.shelf import Shelf, View
from bothways.connectors.sql.database import Database
from bothways.connectors.sql.settings import SqlSettings
from bothways.errors import ConfigError, Flaky, Rejected
from bothways.mapping.records import as_text
from bothways.nodes import Node

Key = tuple[Any, ...]
Condition = sql.ColumnElement[bool]

PAGE = 1000
# Stands for all the rows that have no key, so that they are reported.
KEYLESS = "%none"
_SIZE, _SIGN = "bothways_size", "bothways_sign"
_HAS_MD5 = ("postgresql", "sqlite", "mysql", "mariadb")
_LENGTH = {"postgresql": "octet_length", "mssql": "datalength"}
# The types that a key or a watermark can have, and the way back from their text.
TYPES: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "UUID": UUID,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
}


class Slice(NamedTuple):
    nodes: list[Node]
    # Where the next starts. None after the last.
    after: Key | None


class Table:
    """Raises ConfigError if the table, the query or a column is not as the settings say."""

    def __init__(self, system: str, settings: SqlSettings, database: Database, root: Node, shelf: Shelf | None) -> None:
        self._system, self._db, self._root, self._shelf = system, database, root, shelf
        self._from = _source(settings)
        headings = self.probe()
        taken = [name for name in (settings.blob, settings.checksum, settings.watermark) if name]
        self._layout = layout = Layout(system, settings, headings, taken)
        self.key = [_column(name) for name in layout.key]
        self.stamp = _column(layout.column(settings.watermark)) if settings.watermark else None
        self._blob = _column(layout.column(settings.blob)) if settings.blob else None
        wanted = layout.needed | ({self.stamp.name} if self.stamp is not None else set())
        self._columns: list[Any] = [sql.column(name) for name in headings if name in wanted]
        if self._blob is not None:
            self._columns += [self._size().label(_SIZE), self._sign(settings).label(_SIGN)]
        self._names = [column.name for column in self._columns]
        self._keyed = sql.and_(*(column.is_not(None) for column in self.key))
        self._kinds: list[str] = []

    def probe(self) -> list[str]:
        try:
            return self._db.fetch(self.select(sql.text("*")).where(sql.text("1 = 0")))[0]
        except Flaky as error:
            raise ConfigError(f"{error}. Mend `table` or `query`, or the account's rights") from None

    def select(self, *columns: Any) -> sql.Select[Any]:
        return sql.select(*columns).select_from(self._from)

    def rows(self, query: sql.Select[Any]) -> Sequence[Any]:
        """For a query without which nothing can be listed."""
        try:
            return self._db.rows(query)
        except Flaky as error:
            raise ConfigError(str(error)) from None

    def bound(self, value: object) -> sql.BindParameter[Any]:
        # Oracle takes a datetime for a DATE, which has no fractions of a second. Other drivers know best by themselves.
        exact = self._db.dialect == "oracle" and isinstance(value, datetime)
        return sql.bindparam(None, value, type_=sql.TIMESTAMP() if exact else NullType())

    def _size(self) -> sql.ColumnElement[Any]:
        length = getattr(sql.func, _LENGTH.get(self._db.dialect, "length"))
        if self._db.dialect != "sqlite":
            return length(self._blob)  # type: ignore[no-any-return]
        # Of a blob SQLite reads only the header, but of text it counts characters.
        is_text = sql.func.typeof(self._blob) == "text"
        return sql.case((is_text, length(sql.cast(self._blob, sql.BLOB))), else_=length(self._blob))

    def _sign(self, settings: SqlSettings) -> sql.ColumnElement[Any]:
        """What changes when the blob does."""
        if name := settings.checksum or settings.watermark:
            return sql.column(self._layout.column(name))
        if self._db.dialect not in _HAS_MD5:
            raise ConfigError(f"{self._system}: nothing would show a changed blob. Add `watermark` or `checksum`")
        return sql.func.md5(self._blob)

    # Listing

    def following(self, order: Sequence[Any], after: Key | None, *where: Condition) -> sql.Select[Any]:
        """A page of these columns, in their order. Never by OFFSET, which skips rows when others are deleted."""
        query = self.select(*order).where(self._keyed, *where).order_by(*order).limit(PAGE)
        if after is None:
            return query
        later = order[-1] > self.bound(after[-1])
        for column, value in zip(order[-2::-1], after[-2::-1], strict=True):
            # The first half is for the database's index, which an OR alone would not use.
            later = (column >= self.bound(value)) & ((column > self.bound(value)) | later)
        return query.where(later)

    def slice(self, order: Sequence[Any], after: Key | None, *where: Condition) -> Slice:
        """`order` ends with the key."""
        query = self.following(order, after, *where)
        try:
            rows = self._dicts(query.with_only_columns(*self._columns).limit(PAGE + 1))
        except Flaky:
            # One value that the driver cannot read fails its whole page.
            places = [tuple(row) for row in self.rows(query)]
            nodes = self.find([id_of(place[-len(self.key) :]) for place in places])
        else:
            places = [tuple([row[column.name] for column in order]) for row in rows]
            # The next page starts after this one's last key, so a second row with that key must be seen here.
            nodes = self._nodes(rows if places[PAGE:] == places[PAGE - 1 : PAGE] else rows[:PAGE])
            places = places[:PAGE]
        return Slice(list(nodes.values()), places[-1] if len(places) == PAGE else None)

    def keyless(self) -> Node | None:
        if not (count := self.rows(self.select(sql.func.count()).where(~self._keyed))[0][0]):
            return None
        names = ", ".join(self._layout.key)
        return faulty(self._root, KEYLESS, "rows without a key", f"{count:,} have no {names}, so cannot be carried")

    # Reading by id

    def find(self, ids: list[str]) -> dict[str, Node]:
        try:
            found = self._nodes(self._dicts(self.select(*self._columns).where(self._among(ids))))
        except Flaky as error:
            self.probe()
            if len(ids) == 1:
                reason = Flaky(str(error).removeprefix(f"{self._system}: "))
                return {ids[0]: faulty(self._root, ids[0], ids[0], reason)}
            return self.find(ids[: len(ids) // 2]) | self.find(ids[len(ids) // 2 :])
        return {id: found[id] for id in ids if id in found}

    def pieces(self, ids: list[str], start: int | None = None, length: int = 0) -> dict[str, bytes | str]:
        """The rows' blobs, or with `start` a part of each. Text is counted in the database's own units."""
        blob: Any = sql.cast(self._blob, sql.BLOB) if self._db.dialect == "sqlite" else self._blob
        if start is not None:
            part = sql.func.substring if self._db.dialect == "mssql" else sql.func.substr
            blob = part(blob, start + 1, length)
        rows = self._db.rows(self.select(blob, *self.key).where(self._among(ids)))
        return {id_of(row[1:]): row[0] if isinstance(row[0], str) else bytes(row[0] or b"") for row in rows}

    def _among(self, ids: list[str]) -> Condition:
        if not self._kinds and (sample := self.rows(self.select(*self.key).where(self._keyed).limit(1))):
            self._kinds = [kind_of(self._system, value) for value in sample[0]]
        keys = [key for key in map(key_of, ids) if len(key) == len(self._kinds)]
        choices = [[self._forms(kind, text) for kind, text in zip(self._kinds, key, strict=True)] for key in keys]
        if len(self.key) == 1:
            return self._one_of(self.key[0], [form for choice in choices for form in choice[0]])
        return sql.or_(sql.false(), *(sql.and_(*map(self._one_of, self.key, choice)) for choice in choices))

    def _one_of(self, column: sql.ColumnClause[Any], values: list[Any]) -> Condition:
        if not values:
            return sql.false()
        return column.in_(sql.bindparam(None, values, type_=self.bound(values[0]).type, expanding=True))

    def _forms(self, kind: str, text: str) -> list[Any]:
        """The values that an id may stand for. In SQLite one column can hold any."""
        forms = []
        for each in ("str", "int", "float") if self._db.dialect == "sqlite" else (kind,):
            with suppress(ValueError, InvalidOperation):
                value = TYPES[each](text)
                if as_text(value) == text and not (self._db.dialect == "sqlite" and each == "int" and abs(value) >> 63):
                    forms.append(value)
                    if each == "int":
                        break
        return forms

    # From rows to nodes

    def _dicts(self, query: sql.Select[Any]) -> list[Row]:
        return [dict(zip(self._names, row, strict=True)) for row in self._db.rows(query)]

    def _nodes(self, rows: list[Row]) -> dict[str, Node]:
        view, key, nodes = self._shelf.view() if self._shelf else None, self._layout.key, dict[str, Node]()
        for row in rows:
            id = id_of([row[name] for name in key])
            try:
                if id in nodes:
                    raise Rejected(f"more than one row has this {', '.join(key)}. Mend `key`, or the query's joins")
                nodes[id] = self._node(id, row, view)
            except Rejected as reason:
                nodes[id] = faulty(self._root, id, id, reason)
        return nodes

    def _node(self, id: str, row: Row, view: View | None) -> Node:
        path, given = self._layout.path(row), dict[str, Any]()
        if self._blob is not None:
            given["content"] = row[_SIZE], f"{row[_SIZE]}:{row[_SIGN]}:{id}"
        if self.stamp is not None and isinstance(stamp := row[self.stamp.name], date | str):
            with suppress(ValueError):
                given["modified"] = self._layout.millis(stamp)
        return self._layout.node(self._root, id, row, path, view.find(path) if view and path else None, **given)


def _column(name: str) -> sql.ColumnClause[Any]:
    return sql.column(name)


def kind_of(system: str, value: object) -> str:
    if (kind := type(value).__name__) not in TYPES:
        raise ConfigError(f"{system}: a key or watermark cannot be of the type {kind}. Cast it to text in a `query`")
    return kind


def _source(settings: SqlSettings) -> Any:
    if settings.query:
        # No colon in it is a parameter, and its last line may be a comment.
        text = settings.query.strip().rstrip(";").replace(":", r"\:") + "\n"
        return sql.text(text).columns().subquery("source")
    schema, _, name = (settings.table or "").rpartition(".")
    return sql.table(name, schema=schema or None)
