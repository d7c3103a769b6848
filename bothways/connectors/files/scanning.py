"""Bringing the index up to date with the files.

A scan first walks the tree without any lock, only to find the folders that differ. It then takes the index for
itself and lists those again, so that none of our own writes is caught half made. Nothing is taken for deleted
unless its folder was listed whole and without it.
"""

import threading
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bothways.connectors.files import ledger, names
from bothways.connectors.files.changes import Changes, Listing, seen
from bothways.connectors.files.index import GONE, HOLLOW, LIVE, Index, Row, text
from bothways.connectors.files.moving import finish_moves
from bothways.connectors.files.stores.base import MOUNTED, PART, Item, Steps, Store, is_abandoned

_AT_ONCE = 64
CONSENT = f"{names.OURS}-emptied"
BARE = (
    "has suddenly lost all its files, as when a disk is not mounted, so nothing is deleted. "
    f"If that is intended, put a file named {CONSENT} in it"
)


class Verdict(NamedTuple):
    differs: bool
    # Something has come or gone, which may be one end of a move.
    lost: bool
    gained: bool
    folders: list[tuple[str, Steps]]


class Scanner:
    def __init__(self, store: Store, index: Index, written: bool) -> None:
        self._store, self._index, self._written = store, index, written
        # One thread is the fastest on a local disk.
        self._pool = ThreadPoolExecutor(store.settings.connections if store.settings.scheme else 1)
        self._turn = threading.Lock()
        self._started = self.finished = float("-inf")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def scan(self, since: float | None = None) -> None:
        """Unless a whole scan has begun after `since`, which is now if left out."""
        since = time.monotonic() if since is None else since
        with self._turn:
            if self._started > since:
                return
            started = time.monotonic()
            self._open()
            suspects, lost = self._walk()
            if lost:
                # It may have moved behind the walk, or be in the middle of a save that first removes it.
                time.sleep(min(self._store.settings.settle, 1))
                suspects |= self._walk()[0]
            if suspects or self._top_differs():
                self._apply(suspects)
            if self._index.fact("guessed") is None:
                self._index.note("guessed", self._index.latest())
            self._started, self.finished = started, time.monotonic()

    def refresh(self, folder: str) -> None:
        """Make one folder's rows true, with a whole scan only if that is needed to tell a move."""
        if (row := self._index.row(folder)) and row.state == LIVE:
            verdict = self._examine((folder, self._index.path(row)))
            if verdict.lost or verdict.gained or (verdict.differs and not self._apply({folder}, edits_only=True)):
                self.scan()

    def check_top(self) -> Item:
        url, item = self._store.settings.url, self._store.stat(())
        if item is None or not item.folder:
            raise ConnectionError(f"there is no folder at {url}. Create or mount it, or mend the url")
        if top := self._index.row(self._index.top):
            self.check_mounted(top)
        return item

    def check_mounted(self, folder: Row) -> None:
        """Before a write, which must not land in the bare folder that an absent disk leaves."""
        if not self._store.settings.scheme and self._is_bare(folder):
            raise ConnectionError(f"{'/'.join((self._store.settings.url, *self._index.path(folder)))} {BARE}")

    def _is_bare(self, folder: Row, found: Collection[str] | None = None) -> bool:
        """Whether the top or a mount point has turned into another folder, with none of its files."""
        if folder.parent and folder.marker != MOUNTED:
            return False
        path = self._index.path(folder)
        if self._store.settings.scheme:
            if found:
                return False
        elif (item := self._store.stat(path)) and item.marker == folder.marker and (path or item.trace == folder.trace):
            return False
        known = {row.disk for row in self._index.children(folder.id) if row.state == LIVE}
        return bool(known) and (known | {CONSENT}).isdisjoint(self._store.list(path) if found is None else found)

    def _open(self) -> None:
        index, item = self._index, self.check_top()
        if index.row(index.top) is None or index.sql("SELECT 1 FROM moves"):
            with index.alone():
                if index.row(index.top) is None:
                    self._list(())  # so that a refused login is not taken for a place without a ledger
                    rows = ledger.recall(self._store, index)
                    with index.transaction():
                        for row in (*rows, seen(Row(index.top, "", "top", "", True), item)):
                            index.put(row)
                finish_moves(self._store, index, self._written)

    # Listing

    def _list(self, path: Steps, folder: Row | None = None) -> Listing | None:
        """None if the folder is not there, which only its parent's listing may act on."""
        try:
            found = self._store.list(path)
        except OSError as error:
            if not path:
                raise ConnectionError(f"{self._store.settings.url} cannot be listed: {reason(error)}") from error
            if isinstance(error, ConnectionError | TimeoutError):
                raise
            return None if isinstance(error, FileNotFoundError) else Listing({}, {}, [], reason(error))
        if folder and self._is_bare(folder, found):
            if not path:
                raise ConnectionError(f"{self._store.settings.url} {BARE}")
            return Listing({}, {}, [], f"it {BARE}")
        listing, beside, temporary = Listing({}, {}, []), {}, self._store.settings.temporary
        for name, item in found.items():
            if names.is_sidecar(name) and not item.folder:
                beside[name] = item.marker
            elif name.startswith(PART):
                listing.parts.append(name)
            elif names.is_plain(name) and not names.is_litter(name, () if item.folder else temporary):
                listing.items[name] = item
        if beside and self._store.settings.sidecars:
            loosely = {names.folded(name): name for name in sorted(listing.items)}
            for name in sorted(beside):
                owner = name[: -len(names.SIDECAR)]
                if owner in listing.items:
                    listing.sidecars[owner] = (name, beside[name])
                elif alike := loosely.get(names.folded(owner)):
                    listing.sidecars.setdefault(alike, (name, beside[name]))
        return listing

    def _examine(self, folder: tuple[str, Steps]) -> Verdict:
        id, path = folder
        own = self._index.row(id)
        listing = self._list(path, own)
        if listing is None or own is None:
            return Verdict(False, listing is None, False, [])
        if listing.trouble:
            return Verdict(listing.trouble != own.trouble, False, False, [])
        query = f"SELECT disk, id, folder, state, marker, listed FROM nodes WHERE parent = ? AND state > {GONE}"
        differs, lost, matched, folders = bool(own.trouble), False, 0, []
        for disk, child, is_folder, state, marker, listed in self._index.sql(query, id):
            item = listing.items.get(name := text(disk))
            if item is None or item.folder != is_folder:
                lost = lost or state == LIVE
                differs = differs or state != HOLLOW
                continue
            matched += 1
            sidecar = listing.sidecars.get(name)
            if (
                state != LIVE
                or listed != (sidecar[1] if sidecar else "")
                or (marker != item.marker and not (is_folder and marker))
            ):
                differs = True
            if is_folder:
                folders.append((child, (*path, name)))
        for part in listing.parts:
            if is_abandoned(part, self._index.generation):
                self._index.stray(id, part)
        gained = matched < len(listing.items)
        return Verdict(differs or gained, lost, gained, folders)

    def _walk(self) -> tuple[set[str], bool]:
        """The folders that differ, and whether any has lost something."""
        suspects, lost = set(), False
        folders: list[tuple[str, Steps]] = [(self._index.top, ())]
        while folders:
            batch, folders = folders[-_AT_ONCE:], folders[:-_AT_ONCE]
            for (id, _), verdict in zip(batch, self._pool.map(self._examine, batch), strict=True):
                folders += verdict.folders
                lost = lost or verdict.lost
                if verdict.differs:
                    suspects.add(id)
        return suspects, lost

    # Changing the index

    def _apply(self, suspects: Iterable[str], edits_only: bool = False) -> bool:
        index = self._index
        with index.alone():
            if index.sql("SELECT 1 FROM moves"):
                finish_moves(self._store, index, self._written)
            known = {index.path(row): row for id in suspects if (row := index.row(id)) and row.state == LIVE}
            changes, todo = Changes(index), list(known)
            while todo:
                batch, todo = todo, []
                for path, listing in zip(batch, self._pool.map(self._list, batch, map(known.get, batch)), strict=True):
                    if listing is not None:
                        todo += changes.compare(path, known.get(path), listing)
            if edits_only and (changes.missing or changes.found):
                return False
            top = self._top_differs()
            with index.transaction():
                changes.store()
                if top:
                    index.put(top, news=False)
        return True

    def _top_differs(self) -> Row | None:
        """The top's row as it should be, if another folder has taken its place."""
        item, row = self.check_top(), self._index.row(self._index.top)
        return seen(row, item) if row and (row.marker, row.trace) != (item.marker, item.trace) else None


def reason(error: OSError) -> str:
    return error.strerror or str(error) or type(error).__name__
