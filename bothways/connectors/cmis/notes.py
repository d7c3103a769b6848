"""What a CMIS object has no place for, kept in the state folder: stamps, and the permissions as they were meant."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bothways.errors import Unavailable
from bothways.nodes import Audit, Entry, Permissions, Stamp

_SCHEMA = (
    "PRAGMA journal_mode = WAL",
    "CREATE TABLE IF NOT EXISTS notes (repository, key, value, PRIMARY KEY (repository, key)) WITHOUT ROWID",
)


class Note(NamedTuple):
    stamps: Mapping[str, Stamp] = {}
    notice: str | None = None
    permissions: Permissions | None = None
    # Servers keep none for a document without bytes.
    mime: str | None = None
    # True from a create until its access list is seen to be complete.
    partly: bool = False


def plain(permissions: Permissions | None) -> Any:
    return permissions and [permissions.inherit, sorted(permissions.entries)]


def permissions_in(stored: Any) -> Permissions | None:
    return Permissions(stored[0], frozenset(map(Entry._make, stored[1]))) if stored else None


class Notes:
    """A small store by key, which every process that uses the system shares."""

    def __init__(self, folder: Path, repository: str) -> None:
        self._file, self._repository = folder / "notes.db", repository
        self._db: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _run(self, statement: str, *values: str) -> Any:
        try:
            if self._db is None:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                db = sqlite3.connect(self._file, timeout=60, isolation_level=None)
                for each in _SCHEMA:
                    db.execute(each)
                self._db = db
            return self._db.execute(statement, (self._repository, *values)).fetchone()
        except (sqlite3.Error, OSError) as error:
            raise Unavailable(f"{self._file} cannot be used: {error}") from error

    def get(self, *key: str) -> Any:
        row = self._run("SELECT value FROM notes WHERE repository = ? AND key = ?", json.dumps(key))
        return row and json.loads(row[0])

    def put(self, value: Any, *key: str) -> None:
        """None removes it."""
        if value is None:
            self._run("DELETE FROM notes WHERE repository = ? AND key = ?", json.dumps(key))
        else:
            self._run("REPLACE INTO notes VALUES (?, ?, ?)", json.dumps(key), json.dumps(value))

    def _note(self, *key: str) -> Note | None:
        if (stored := self.get(*key)) is None:
            return None
        stamps = {route: Stamp(origin, Audit(*audit)) for route, (origin, audit) in stored[0].items()}
        return Note(stamps, stored[1], permissions_in(stored[2]), *stored[3:])

    def _keep(self, note: Note | None, *key: str) -> None:
        self.put(note and [dict(note.stamps), note.notice, plain(note.permissions), *note[3:]], *key)

    def of(self, id: str) -> Note | None:
        return self._note("node", id)

    def amend(self, id: str, **fields: Any) -> None:
        self._keep((self.of(id) or Note())._replace(**fields), "node", id)

    # A create is noted before it is sent, so that its object is known whoever sees it first, even after a crash.

    def expect(self, parent: str, name: str, note: Note | None) -> None:
        self._keep(note, "expected", parent, name)

    def adopt(self, id: str, parent: str, name: str) -> Note | None:
        if note := self._note("expected", parent, name):
            for route, stamp in note.stamps.items():
                self.put(id, "copy", route, stamp.origin or "")
            self._keep(note, "node", id)
            self.expect(parent, name, None)
        return note
