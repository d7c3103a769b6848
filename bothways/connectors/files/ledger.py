"""A copy of the index in a place that we write to, under `.bothways/ledger`. It is read only to rebuild a lost index.

Each page holds the rows that changed since the one before, as gzipped lines of JSON.
"""

import gzip
import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import count

from bothways.connectors.files.index import GONE, HOLLOW, LIVE, Index, Row
from bothways.connectors.files.moving import make_ours
from bothways.connectors.files.names import OURS, is_plain
from bothways.connectors.files.stores.base import Store

_FOLDER = (OURS, "ledger")
_ROWS = 20_000
# Once this many pages have been added, all are written afresh.
_PAGES = 200


def _pages(store: Store) -> dict[str, int]:
    """Their sizes, in order."""
    try:
        found = store.list(_FOLDER)
    except FileNotFoundError:
        return {}
    return {name: found[name].size for name in sorted(found) if name.endswith(".gz") and name[:-3].isdecimal()}


def record(store: Store, index: Index) -> None:
    done, added = index.fact("recorded") or 0, index.fact("pages") or 0
    if not index.fact("written") or index.latest() <= done:
        return
    make_ours(store, _FOLDER)
    pages = _pages(store)
    afresh = not (done and pages) or added >= _PAGES
    done = 0 if afresh else done
    for number in count(max((int(name[:-3]) for name in pages), default=0) + 1):
        if not (rows := index.where("change > ? ORDER BY change LIMIT ?", done, _ROWS)):
            break
        # Those that are gone are kept too, so that their ids are not given out again.
        data = gzip.compress("\n".join(json.dumps(row) for row in rows if row.state in (GONE, LIVE)).encode(), 1)
        part, done = store.part(_FOLDER, index.generation), rows[-1].change
        store.put(part, [data], len(data))
        store.move(part, (*_FOLDER, f"{number:09}.gz"))
    with index.transaction():
        index.note("recorded", done)
        index.note("pages", 0 if afresh else added + 1)
    for name in pages if afresh else ():
        with suppress(FileNotFoundError):
            store.remove((*_FOLDER, name))


def recall(store: Store, index: Index) -> Iterable[Row]:
    rows: dict[str, Row] = {}
    with suppress(PermissionError):  # another account's, in a folder that we only read
        for name, size in _pages(store).items():
            data = b"".join(store.read((*_FOLDER, name), size))
            with suppress(gzip.BadGzipFile, EOFError, zlib.error, ValueError, TypeError):  # the files still tell most
                found = (Row._make(json.loads(line)) for line in gzip.decompress(data).splitlines())
                rows |= {row.id: row for row in found if is_plain(row.disk) and is_plain(row.sidecar or "-")}
    # Only what hangs from this top: a ledger may have been copied along with its folder.
    below: dict[str, list[Row]] = {}
    for row in rows.values():
        below.setdefault(row.parent, []).append(row)
    kept = below.pop(index.top, [])
    for row in kept:
        kept.extend(each if row.state > HOLLOW else each._replace(state=GONE) for each in below.pop(row.id, []))
    if kept:
        index.note("written", True)
    return [row for row in kept if row.id != index.top]
