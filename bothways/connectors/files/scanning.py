"""Bringing the index up to date with the files.

A scan first walks the tree without any lock, only to find the folders that differ. It then takes the index for
itself and lists those again, so that none of our own writes is caught half made. Nothing is taken for deleted
unless its folder was listed whole and without it.
"""

import secrets
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bothways.connectors.files import ledger, names
from bothways.connectors.files.index import GONE, HOLLOW, LIVE, RESERVED, Index, Row, text
from bothways.connectors.files.moving import finish_moves
from bothways.connectors.files.renames import pair_up
from bothways.connectors.files.stores.base import MOUNTED, PART, Item, Steps, Store, is_abandoned

_AT_ONCE = 64


class Listing(NamedTuple):
    items: dict[str, Item]
    # By the name of the file or folder that it describes: a sidecar's own name, and its marker.
    sidecars: dict[str, tuple[str, str]]
    parts: list[str]
    trouble: str = ""


class Verdict(NamedTuple):
    differs: bool
    # Something has come or gone, which may be one end of a move.
    lost: bool
    gained: bool
    folders: list[tuple[str, Steps]]


def seen(row: Row, item: Item, token: str | None = None) -> Row:
    """The row of a file that is now like this. Without a token, its bytes count as new."""
    return row._replace(
        state=LIVE,
        size=item.size,
        modified=item.modified,
        marker=item.marker,
        trace=item.trace,
        token=token or secrets.token_hex(8),
    )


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
            if suspects:
                self._apply(suspects)
            self._started, self.finished = started, time.monotonic()

    def refresh(self, folder: str) -> None:
        """Make one folder's rows true, with a whole scan only if that is needed to tell a move."""
        if (row := self._index.row(folder)) and row.state == LIVE:
            verdict = self._examine((folder, self._index.path(row)))
            if verdict.lost or verdict.gained or (verdict.differs and not self._apply({folder}, edits_only=True)):
                self.scan()

    def check_top(self) -> Item:
        """Raises unless the top is there, and is not the bare mount point that an absent disk leaves."""
        url, index = self._store.settings.url, self._index
        item, row = self._store.stat(()), index.row(index.top)
        if item is None or not item.folder:
            raise ConnectionError(f"there is no folder at {url}. Create or mount it, or mend the url")
        if row and row.marker == MOUNTED and item.marker != MOUNTED and not self._store.list(()):
            raise ConnectionError(f"nothing is mounted at {url} any more. Mount it again")
        return item

    def _open(self) -> None:
        index, item = self._index, self.check_top()
        if index.row(index.top) is None or index.sql("SELECT 1 FROM moves"):
            with index.alone():
                if index.row(index.top) is None:
                    rows = ledger.recall(self._store, index)
                    with index.transaction():
                        for row in (*rows, seen(Row(index.top, "", "top", "", True), item)):
                            index.put(row)
                finish_moves(self._store, index, self._written)

    # Listing

    def _list(self, path: Steps) -> Listing | None:
        """None if the folder is not there, which only its parent's listing may act on."""
        try:
            found = self._store.list(path)
        except OSError as error:
            if not path:
                raise ConnectionError(f"{self._store.settings.url} cannot be listed: {reason(error)}") from error
            if isinstance(error, ConnectionError | TimeoutError):
                raise
            return None if isinstance(error, FileNotFoundError) else Listing({}, {}, [], reason(error))
        if not (path or found):
            self._doubt_emptiness()
        listing, beside = Listing({}, {}, []), {}
        for name, item in found.items():
            if names.is_sidecar(name) and not item.folder:
                beside[name] = item.marker
            elif name.startswith(PART):
                listing.parts.append(name)
            elif name not in ("", ".", "..") and "/" not in name and not names.is_litter(name):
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

    def _doubt_emptiness(self) -> None:
        index, item = self._index, self.check_top()
        top = index.row(index.top)
        filled = index.sql(f"SELECT 1 FROM nodes WHERE parent = ? AND state > {GONE} AND state = {LIVE}", index.top)
        if top and filled and not (item.trace and item.trace == top.trace):
            raise ConnectionError(
                f"{self._store.settings.url} is suddenly empty, as when a disk is not mounted, so nothing is deleted. "
                "If it is meant to be empty, put a file named .bothways-empty in it"
            )

    def _examine(self, folder: tuple[str, Steps]) -> Verdict:
        id, path = folder
        listing, own = self._list(path), self._index.row(id)
        if listing is None or own is None:
            return Verdict(False, listing is None, False, [])
        if trouble := listing.trouble or self._unmounted(own, listing):
            return Verdict(trouble != own.trouble, False, False, [])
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

    def _unmounted(self, folder: Row, listing: Listing) -> str:
        if folder.marker == MOUNTED and folder.parent and not listing.items:
            item = self._store.stat(self._index.path(folder))
            return "" if item and item.marker == MOUNTED else "nothing is mounted there any more"
        return ""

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
            changes, todo = _Changes(index), list(known)
            while todo:
                batch, todo = todo, []
                for path, listing in zip(batch, self._pool.map(self._list, batch), strict=True):
                    if listing is not None:
                        if path in known:
                            listing = listing._replace(trouble=listing.trouble or self._unmounted(known[path], listing))
                        todo += changes.compare(path, known.get(path), listing)
            if edits_only and (changes.missing or changes.found):
                return False
            top = self.check_top()
            with index.transaction():
                changes.store()
                if (row := index.row(index.top)) and (row.marker, row.trace) != (top.marker, top.trace):
                    index.put(seen(row, top), news=False)
        return True


class _Changes:
    """What some listings show, to be stored in one transaction."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.missing: list[Row] = []
        self.found: dict[Steps, Item] = {}
        self._edited: dict[str, Row] = {}
        self._unmade: list[Row] = []
        self._listings: dict[Steps, Listing] = {}
        self._ids: dict[Steps, str] = {}

    def compare(self, path: Steps, folder: Row | None, listing: Listing) -> list[Steps]:
        """Returns the new folders in it."""
        self._listings[path], new = listing, dict(listing.items)
        if folder:
            self._ids[path] = folder.id
        for row in self.index.children(folder.id) if folder and not listing.trouble else ():
            item = new.get(row.disk)
            if row.state == RESERVED and not (item and (item.folder, item.size) == (row.folder, row.size)):
                self._unmade.append(row)
            elif item is None or item.folder != row.folder:
                if row.state == LIVE:
                    self.missing += [row, *self.index.below(row.id)]
            else:
                del new[row.disk]
                now = _with_sidecar(row, listing)
                if row.state != LIVE or (row.marker != item.marker and not (row.folder and row.marker)):
                    now = seen(now, item)
                if now != row:
                    self._edited[row.id] = now
        self.found |= {(*path, name): item for name, item in new.items()}
        return [(*path, name) for name, item in new.items() if item.folder]

    def store(self) -> None:
        index = self.index
        for row in self._unmade:
            index.sql("DELETE FROM nodes WHERE id = ?", row.id)
        for row in self._edited.values():
            index.put(row)
        pairs = pair_up([row for row in self.missing if row.state == LIVE], self.found)
        for row in self.missing:
            index.put(row._replace(state=GONE, sidecar="", listed=""))
            if row.sidecar:
                index.stray(row.parent, row.sidecar)
        # Those that were known go first, so that a new twin cannot take their names.
        for path in sorted(self.found, key=lambda path: (len(path), path not in pairs, path)):
            item, parent, disk = self.found[path], self._ids[path[:-1]], path[-1]
            was = pairs.get(path) or self._returned(parent, disk, item)
            kept = [was.name] if was and was.disk == disk else []
            name = next(
                name for each in (kept, names.node_names(disk)) for name in each if not index.named(parent, name)
            )
            row = was or Row(index.fresh_id(parent, disk), parent, name, disk, item.folder)
            if was and was.sidecar and was.parent != parent:
                index.stray(was.parent, was.sidecar)
            row = seen(row._replace(parent=parent, name=name, disk=disk), item, None if was else item.marker)
            index.put(_with_sidecar(row, self._listings[path[:-1]]))
            if item.folder:
                self._ids[path] = row.id
        for path, listing in self._listings.items():
            if (folder := index.row(self._ids[path])) and folder.trouble != listing.trouble:
                index.put(folder._replace(trouble=listing.trouble))

    def _returned(self, parent: str, disk: str, item: Item) -> Row | None:
        """One that an earlier scan missed, or that was put back where it was."""
        rows = self.index.where(f"state = {GONE} AND trace = ? AND parent = ?", item.trace, parent)
        return next((row for row in rows if (row.disk, row.folder) == (disk, item.folder)), None)


def _with_sidecar(row: Row, listing: Listing) -> Row:
    """Without a sidecar the metadata stays as last read: a file that moves without it has lost nothing."""
    name, marker = listing.sidecars.get(row.disk, ("", ""))
    return row._replace(sidecar=name, listed=marker)


def reason(error: OSError) -> str:
    return error.strerror or str(error) or type(error).__name__
