"""Which column of a table or manifest is what, and the document that a row describes. It does no I/O of its own."""

import json
import math
import posixpath
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, time, timedelta, tzinfo
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from typing import Any
from uuid import UUID

from bothways.connectors.mime import mime_of
from bothways.connectors.rows.settings import RowSettings
from bothways.connectors.rows.shelf import File
from bothways.errors import ConfigError, Flaky, Rejected, Stale
from bothways.mapping.dates import to_date
from bothways.mapping.records import NOTHING, as_text
from bothways.mapping.templates import Template
from bothways.nodes import DOCUMENT, Audit, Content, Node, Value

Row = Mapping[str, Any]
Cell = Callable[[Any], Value]

LONGEST_ID = 1000
_AUDIT = ("creator", "created", "modifier", "modified")


def below(folder: Node, id: str, name: str, /, **fields: Any) -> Node:
    ancestors, path = (*folder.ancestors, folder.id), (*folder.path, folder.name)
    return Node(id=id, parent=folder.id, name=name, ancestors=ancestors, path=path, **fields)


def faulty(folder: Node, id: str, name: str, reason: object) -> Node:
    """How a listing shows a document that `get` will refuse. Were it left out, it would pass for deleted."""
    fault = (Flaky if isinstance(reason, Flaky | Stale) else Rejected)(str(reason))
    return below(folder, id, name, folder=False, type=DOCUMENT, partial=True, local=fault)


def id_of(key: Sequence[object]) -> str:
    """The parts with slashes between them. No id starts with one: those are for folders."""
    return "/".join([_escaped(as_text(part)) for part in key])


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("/", "%2F") or "%"


def key_of(id: str) -> list[str]:
    return ["" if part == "%" else part.replace("%2F", "/").replace("%25", "%") for part in id.split("/")]


def to_value(raw: object, zone: tzinfo) -> Value:
    """Raises ValueError for what no property can hold."""
    match raw:
        case None | str() | bool():
            return None if raw == "" else raw
        case int():
            return raw if -(1 << 63) <= raw < 1 << 63 else str(raw)
        case float():
            return raw if math.isfinite(raw) else str(raw)
        case Decimal():
            if raw.is_finite() and raw == raw.to_integral_value():
                return to_value(int(raw), zone)
            return float(raw) if raw.is_finite() and Decimal(repr(float(raw))) == raw else str(raw)
        case date():
            return to_date(raw, zone)
        case list() | tuple():
            return tuple(to_value(item, zone) for item in raw) or None
        case dict():
            return json.dumps(raw, ensure_ascii=False, sort_keys=True, default=str)
        case UUID() | time() | timedelta():
            return str(raw)
        case ValueError():  # what a spreadsheet shows in place of a value
            raise raw
    kind = "binary data" if isinstance(raw, bytes | memoryview) else f"a {type(raw).__name__}"
    raise ValueError(f"holds {kind}. Name it under `blob` or `geometry`, or list the others under `columns`")


class Layout:
    """Settings name columns in any letter case. Raises ConfigError for one that is not there."""

    def __init__(self, system: str, settings: RowSettings, headings: Sequence[str], taken: Sequence[str] = ()) -> None:
        """`taken` are columns that the source uses by itself."""
        self._system, self._headings, self._zone = system, headings, settings.zone or UTC
        self._order = settings.order
        self.key = [self.column(name) for name in settings.key]
        # The columns that stand for something else than a property, and all those that a row must have.
        self._spent = {self.column(name) for name in taken}
        self.needed = set(self.key)
        self._file, self._name = self._filler(settings.file), self._filler(settings.name or self._stock("cm:name"))
        self._insists = settings.without_content == "park" and bool(settings.file or getattr(settings, "blob", None))
        self._mime = self._filler(settings.mime)
        self._audit = [self._spend(getattr(settings, name) or self._stock(f"cm:{name}")) for name in _AUDIT]
        shapes = [self.column(name) for name in settings.geometry]
        carried = [*map(self.column, settings.columns)] or [name for name in headings if name not in self._spent]
        self._cells: dict[str, Cell] = dict.fromkeys(carried, partial(to_value, zone=self._zone))
        if shapes:
            self._cells |= dict.fromkeys(shapes, _shape_reader(system, settings.crs))
        self.needed |= self._cells.keys()

    def column(self, name: str) -> str:
        found = [each for each in self._headings if each == name]
        found = found or [each for each in self._headings if each.casefold() == name.strip().casefold()]
        if len(found) == 1:
            return found[0]
        if found:
            raise ConfigError(f"{self._system}: there are {len(found)} columns named {name!r}. Rename all but one")
        close = get_close_matches(name, self._headings, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(self._headings[:50])}."
        raise ConfigError(f"{self._system}: there is no column {name!r}. {hint}")

    def _stock(self, name: str) -> str | None:
        return name if name in map(str.casefold, self._headings) else None

    def _spend(self, name: str | None) -> str | None:
        if name is None:
            return None
        self._spent.add(column := self.column(name))
        self.needed.add(column)
        return column

    def _filler(self, text: str | None) -> Callable[[Row], str | None] | None:
        if text is None:
            return None
        if "{" not in text:
            column = self._spend(text) or ""
            return lambda row: None if row[column] in NOTHING else as_text(to_value(row[column], UTC)).strip() or None
        template = Template(text)
        columns = {field: self.column(field) for field in template.fields}
        self.needed.update(columns.values())
        # A date in a path is meant as it is written, so it is not moved between zones.
        return lambda row: template({field: to_value(row[column], UTC) for field, column in columns.items()})

    def path(self, row: Row) -> str | None:
        """Of the row's file, if it names one. Raises Rejected."""
        try:
            path = self._file(row) if self._file else None
        except ValueError as error:
            raise Rejected(f"its file has no path: {error}") from None
        return path and _tidy(path)

    def node(self, folder: Node, id: str, row: Row, path: str | None, file: File | None, **given: Any) -> Node:
        """`given` may hold the `content` and the time `modified`, for a row that has no file. Raises Rejected."""
        if len(id) > LONGEST_ID:
            raise Rejected(f"its key is longer than the limit of {LONGEST_ID} characters")
        if self._insists and file is None and given.get("content", (None,))[0] is None:
            raise Rejected(
                "it has no file or blob. To carry such rows as empty documents, set `without_content: create`"
            )
        properties = {}
        for name, cell in self._cells.items():
            try:
                if (value := row[name]) is not None and value != "" and (value := cell(value)) is not None:
                    properties[name] = value
            except ValueError as error:
                raise Rejected(f"{name} {error}") from None
        try:
            own = path and path.rpartition("/")[2]
            name = (self._name and self._name(row)) or own or "-".join(key_of(id))
            mime = (self._mime and self._mime(row)) or mime_of(own or name)
            audit = self._authors(row, given.get("modified") or (file.modified if file else 0))
        except ValueError as error:
            raise Rejected(str(error)) from None
        size, token = (file.size, file.token) if file else given.get("content", (0, None))
        content = Content(size, mime, None, token) if size else Content()
        return below(
            folder,
            id,
            name,
            folder=False,
            type=DOCUMENT,
            properties=properties,
            content=content,
            audit=audit,
            local=file,
        )

    def _authors(self, row: Row, fallback: int) -> Audit:
        creator, created, modifier, modified = self._audit
        made, edited = self._time(row, created), self._time(row, modified) or fallback
        author, editor = [self._user(row, name) for name in (creator, modifier)]
        return Audit(author, made or edited, editor or author, max(edited, made))

    def _user(self, row: Row, column: str | None) -> str:
        if isinstance(value := column and row[column], ValueError):
            raise ValueError(f"{column} {value}")
        return as_text(value or "").strip()

    def _time(self, row: Row, column: str | None) -> int:
        if column is None or row[column] in NOTHING:
            return 0
        try:
            return self.millis(row[column])
        except ValueError as error:
            cause = str(error).partition(". Add ")[0]
            raise ValueError(f"{column}: {cause}. Write it as 2020-12-31T14:30:00+01:00, or set `order`") from None

    def millis(self, value: object) -> int:
        return round(to_date(value, self._zone, self._order).timestamp() * 1000)


def _tidy(path: str) -> str:
    path = path.replace("\\", "/")
    return posixpath.normpath(path) if "./" in path or "//" in path else path


def _shape_reader(system: str, crs: str | None) -> Cell:
    try:
        from bothways.connectors.rows import geometry

        if crs:
            geometry.transformer(crs)
    except ImportError as error:
        raise ConfigError(f"{system}: `geometry` needs {error.name}. Install bothways[geometry]") from None
    except ValueError as error:
        raise ConfigError(f"{system}: {error}") from None
    return lambda value: geometry.to_wkt(value, crs)
