"""Moves that a crash cannot leave half done. A file and its sidecar take two steps, and a folder on S3 takes many."""

import json
import secrets
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from bothways.connectors.files.index import Index, Row
from bothways.connectors.files.names import OURS, SIDECAR
from bothways.connectors.files.stores.base import Steps, Store


class Move(NamedTuple):
    path: Steps
    to: Steps
    # The name of the sidecar beside `path`, if there is one.
    sidecar: str
    # The row as it is to be, and for a restore those below it.
    rows: list[Row]
    trash: bool = False


def shelf(store: Store, kind: Literal["trash", "replaced"]) -> Steps:
    """A new folder in ours, named after the time."""
    day, clock = time.strftime("%Y-%m-%d %H%M%S", time.gmtime()).split()
    path = (OURS, kind, day, f"{clock}-{secrets.token_hex(3)}")
    make_ours(store, path)
    return path


def make_ours(store: Store, path: Steps) -> None:
    if not (store.flat or store.stat(path)):
        if len(path) > 1:
            make_ours(store, path[:-1])
        with suppress(FileExistsError):
            store.mkdir(path)


def carry_out(store: Store, index: Index, move: Move) -> Row:
    id = move.rows[0].id
    store.hold_open(move.path[:-1])
    index.sql("REPLACE INTO moves VALUES (?, ?)", id, json.dumps(move))
    try:
        store.move(move.path, move.to, move.rows[0].folder)
    except OSError as error:
        if not (isinstance(error, ConnectionError | TimeoutError) or (store.flat and move.rows[0].folder)):
            index.sql("DELETE FROM moves WHERE id = ?", id)
        raise
    return _conclude(store, index, move, written=True)


def finish_moves(store: Store, index: Index, written: bool) -> None:
    """Call it alone. A move that had not begun is dropped, as whoever asked for it will again."""
    for id, plan in index.sql("SELECT id, plan FROM moves"):
        path, to, sidecar, rows, trash = json.loads(plan)
        move = Move(tuple(path), tuple(to), sidecar, [Row._make(row) for row in rows], trash)
        here, there = store.stat(move.path), store.stat(move.to)
        if here and there and store.flat and written and (here.folder or here.size == there.size):
            if here.folder:
                store.move(move.path, move.to, folder=True)
            else:
                store.replace(move.path, move.to)
            here = None
        if there and not here:
            _conclude(store, index, move, written)
        else:
            index.sql("DELETE FROM moves WHERE id = ?", id)


def _conclude(store: Store, index: Index, move: Move, written: bool) -> Row:
    row, beside = move.rows[0], (*move.to[:-1], move.to[-1] + SIDECAR)
    if move.sidecar and written:
        with suppress(FileNotFoundError):
            store.replace((*move.path[:-1], move.sidecar), beside)
    if move.trash:
        with index.transaction():
            rows = index.bury(row)
            place = json.dumps([move.to, bool(move.sidecar)])
            index.sql("REPLACE INTO trash VALUES (?, ?, ?)", row.id, place, json.dumps(rows))
            index.sql("DELETE FROM moves WHERE id = ?", row.id)
        return row
    # A rename may change the marker. If the trace has changed too, so may the bytes, and a scan will see to it.
    if (item := store.stat(move.to)) and item.trace == row.trace:
        row = row._replace(marker=item.marker)
    sidecar = store.stat(beside) if move.sidecar else None
    row = row._replace(sidecar=beside[-1] if sidecar else "", listed=sidecar.marker if sidecar else "")
    with index.transaction():
        row = index.put(row)
        for below in move.rows[1:]:
            index.put(below)
        index.sql("DELETE FROM trash WHERE id = ?", row.id)
        index.sql("DELETE FROM moves WHERE id = ?", row.id)
    return row
