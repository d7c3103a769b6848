"""One state of a manifest, in a temporary database, so that a row is found by its key in flat memory. It blocks."""

import os
import pickle
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

from bothways.connectors.manifest import sheets
from bothways.connectors.manifest.settings import ManifestSettings
from bothways.connectors.rows.layout import Layout, Row, faulty, id_of
from bothways.connectors.rows.shelf import View
from bothways.connectors.rows.source import folder_at, folder_id
from bothways.errors import ConfigError, Rejected
from bothways.mapping.records import NOTHING
from bothways.mapping.templates import Template
from bothways.nodes import Node

PAGE = 1000
USUAL_HEADINGS = ("file", "filename", "file name", "file_name", "path", "filepath", "file path", "file_path")


class Index:
    def __init__(self, system: str, settings: ManifestSettings, root: Node, files: Path) -> None:
        self._system, self._root, self._files = system, root, files
        self._db = sqlite3.connect("", check_same_thread=False)
        # A folder has no row. A row with a fault has the reason in its place.
        self._db.execute("CREATE TABLE nodes (id TEXT PRIMARY KEY, parent TEXT, line INTEGER, path TEXT, row BLOB)")
        self._db.execute("CREATE INDEX children ON nodes (parent)")
        self.rows = 0
        try:
            self._load(settings)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def _load(self, settings: ManifestSettings) -> None:
        file = settings.file
        needed = [*settings.key, *([] if not file else Template(file).fields if "{" in file else [file])]

        def is_heading(names: set[str]) -> bool:
            return names >= {name.casefold() for name in needed} and bool(file or names.intersection(USUAL_HEADINGS))

        wanted = ", ".join([*map(repr, needed), *([] if file else ["'file' (or name that column under `file`)"])])
        with closing(sheets.read(settings, is_heading, f"the headings {wanted}")) as lines:
            names = next(lines)[1]
            headings = [name or f"column {number}" for number, name in enumerate(names, 1)]
            if twice := [name for name, count in Counter(headings).items() if count > 1]:
                raise ConfigError(f"{settings.url}: two columns are headed {twice[0]!r}. Rename one")
            usual = [name for name in names if name.casefold() in USUAL_HEADINGS]
            if not file and len(usual) > 1:
                raise ConfigError(f"{settings.url}: the file may be in {' or '.join(usual)}. Say which under `file`")
            self._layout = Layout(self._system, settings.model_copy(update={"file": file or usual[0]}), headings)
            for number, cells in lines:
                self.rows += 1
                row = dict(zip_longest(headings, cells[: len(headings)], fillvalue=""))
                self._add(number, row, any(cell != "" for cell in cells[len(headings) :]))

    def _add(self, line: int, row: Row, too_long: bool) -> None:
        key, path = [row[name] for name in self._layout.key], None
        held: Row | str = row
        try:
            path = self._relative(self._layout.path(row))
            if too_long:
                raise Rejected("has more cells than there are headings. Put quotes round a text with a separator in it")
            if any(part in NOTHING or isinstance(part, ValueError) for part in key or [path]):
                raise Rejected(f"has no {', '.join(self._layout.key) or 'file'}")
        except Rejected as reason:
            held = f"line {line}: {reason}"
        parts = key or (path.split("/") if path else [None])
        id = f"%line {line}" if any(part in NOTHING or isinstance(part, ValueError) for part in parts) else id_of(parts)
        folder = (path or "").rpartition("/")[0]
        if not self._insert(id, folder, line, path, held):
            (first,) = self._db.execute("SELECT line FROM nodes WHERE id = ?", (id,)).fetchone()
            what = ", ".join(self._layout.key) or "file"
            clash = pickle.dumps(f"lines {first} and {line} have the same {what}. Remove one, or mend `key`")
            self._db.execute("UPDATE nodes SET row = ? WHERE id = ?", (clash, id))
            return
        while folder and self._insert(folder_id(self._root, folder), folder.rpartition("/")[0], line, folder, None):
            folder = folder.rpartition("/")[0]

    def _relative(self, path: str | None) -> str | None:
        if path and path.startswith("/"):
            path = os.path.relpath(path, self._files)
        if path and (path == ".." or path.startswith("../")):
            raise Rejected(f"{path!r} leads out of the folder {self._files}")
        return path

    def _insert(self, id: str, folder: str, line: int, path: str | None, row: object) -> bool:
        values = id, folder_id(self._root, folder), line, path, row and pickle.dumps(row)
        return self._db.execute("INSERT OR IGNORE INTO nodes VALUES (?, ?, ?, ?, ?)", values).rowcount > 0

    def find(self, view: View, id: str) -> Node | None:
        found = self._db.execute("SELECT id, line, path, row FROM nodes WHERE id = ?", (id,)).fetchone()
        return self._node(view, *found) if found else None

    def children(self, view: View, folder: str, after: int) -> tuple[list[Node], int | None]:
        """A page, and where the next starts."""
        query = "SELECT rowid, id, line, path, row FROM nodes WHERE parent = ? AND rowid > ? ORDER BY rowid LIMIT ?"
        page = self._db.execute(query, (folder, after, PAGE)).fetchall()
        return [self._node(view, *each[1:]) for each in page], page[-1][0] if len(page) == PAGE else None

    def _node(self, view: View, id: str, line: int, path: str | None, stored: bytes | None) -> Node:
        if stored is None:
            return folder_at(self._root, path or "")
        above, _, name = (path or "").rpartition("/")
        folder, name = folder_at(self._root, above), name or id.removeprefix("%")
        row: Any = pickle.loads(stored)
        if isinstance(row, str):
            return faulty(folder, id, name, row)
        try:
            return self._layout.node(folder, id, row, path, view.find(path) if path else None)
        except Rejected as reason:
            return faulty(folder, id, name, f"line {line}: {reason}")
