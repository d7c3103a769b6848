"""What some folders' listings say of their rows in the index."""

import secrets
from typing import NamedTuple

from bothways.connectors.files import names
from bothways.connectors.files.index import GONE, LIVE, RESERVED, Index, Row
from bothways.connectors.files.renames import pair_up
from bothways.connectors.files.stores.base import Item, Steps


class Listing(NamedTuple):
    items: dict[str, Item]
    # By the name of the file or folder that it describes: a sidecar's own name, and its marker.
    sidecars: dict[str, tuple[str, str]]
    parts: list[str]
    trouble: str = ""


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


class Changes:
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
            if row.sidecar and row.notes:  # only beside what we have written to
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
