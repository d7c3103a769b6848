"""Reading nodes. Each answer comes from the index, once the file itself has been seen to agree with it."""

import time
from collections.abc import Generator
from contextlib import closing

from bothways.connectors.files import sidecars
from bothways.connectors.files.index import GONE, HOLLOW, LIVE, RESERVED, Index, Row
from bothways.connectors.files.scanning import Scanner
from bothways.connectors.files.shapes import node_of
from bothways.connectors.files.stores.base import Item, Steps, Store
from bothways.errors import Locked, Rejected, Stale
from bothways.nodes import Node

# Our own writes are whole from their first instant. Their tokens start with this.
OWN = "="
_LOOKS = 3


class TooSoon(Exception):
    """The file may still be growing. Ask again after so many seconds."""

    def __init__(self, seconds: float, row: Row) -> None:
        self.seconds, self.token = seconds, row.token


class Reader:
    def __init__(self, store: Store, index: Index, scanner: Scanner) -> None:
        self.store, self.index, self.scanner = store, index, scanner

    def shown(self, path: Steps) -> str:
        return "/".join((self.store.settings.url, *path)).encode(errors="replace").decode()

    def node(self, row: Row) -> Node:
        return node_of(row, self.index.line(row)[:-1])

    def glance(self, id: str) -> Node | None:
        row = self.index.row(id)
        return self.node(row) if row and row.state >= HOLLOW else self.get(id)

    def get(self, id: str, settled: str | None = None) -> Node | None:
        """`settled` is the file's token as it was when TooSoon was raised."""
        row, item = self.current(id)
        if row is None:
            return None
        path = self.index.path(row)
        if row.trouble:
            raise Rejected(f"{self.shown(path)} cannot be listed ({row.trouble}), so it is left as it was")
        if item and not (row.folder or self.store.flat or row.token.startswith(OWN)):
            settle = self.store.settings.settle
            wait = min(item.touched + settle - time.time(), settle)
            if wait > 0 and settled is None:
                raise TooSoon(wait, row)
            if (wait > 0 and settled != row.token) or self.store.is_open(path):
                raise Locked(f"{self.shown(path)} is still being written")
        return self.node(self.described(row, path))

    def current(self, id: str) -> tuple[Row | None, Item | None]:
        """The row and its file, in agreement. Only a scan can say that a node is gone."""
        for _ in range(_LOOKS):
            if (row := self.index.row(id)) is None:
                self.scanner.scan()
                row = self.index.row(id)
            if row is None and not self.index.fact("followed"):
                raise ConnectionError(
                    "its index is not the one that the route follows. If it was lost, a sync rebuilds it. "
                    "Workers must all use one state folder"
                )
            if row is None or row.state == GONE:
                return None, None
            if not row.parent:
                return row, self.scanner.check_top()
            *above, _ = line = self.index.line(row)
            path = tuple(each.disk for each in line[1:])
            if blind := next((each for each in above if each.trouble), None):
                self.scanner.refresh(blind.id)
                if (blind := self.index.row(blind.id)) and blind.trouble:
                    raise Rejected(f"{self.shown(path)} is in a folder that cannot be listed ({blind.trouble})")
                continue
            item = self.store.stat(path)
            if agrees(row, item) and (row.folder or not row.sidecar or self._listed(row, path)):
                return row, item
            self.scanner.refresh(row.parent)
        raise Stale(f"{self.shown(path)} keeps changing")

    def _listed(self, row: Row, path: Steps) -> bool:
        item = self.store.stat((*path[:-1], row.sidecar))
        return item is not None and item.marker == row.listed

    def described(self, row: Row, path: Steps) -> Row:
        if row.listed in ("", row.read):
            return row
        beside, data = (*path[:-1], row.sidecar), b""
        try:
            with closing(self.store.read(beside, sidecars.LARGEST)) as chunks:
                for chunk in chunks:
                    if len(data := data + chunk) > sidecars.LARGEST:
                        raise ValueError(f"it is over {sidecars.LARGEST >> 20} MiB")
            metadata = sidecars.dumps(sidecars.described(self.node(row), data))
            metadata.encode()  # JSON can spell half a character
        except (ValueError, OverflowError, RecursionError) as error:
            raise Rejected(f"{self.shown(beside)} is not a valid sidecar: {error}") from None
        with self.index.transaction():
            if self.index.row(row.id) != row:
                raise Stale(f"{self.shown(path)} has just changed")
            return self.index.put(row._replace(read=row.listed, metadata=metadata), news=False)

    def children(self, id: str) -> list[Node]:
        self.scanner.refresh(id)
        folder = self.index.row(id)
        if folder is None or folder.state != LIVE:
            raise Stale("the folder is gone")
        line = self.index.line(folder)
        return [node_of(row, line) for row in self.index.children(id) if row.state == LIVE]

    def child(self, parent: str, name: str) -> str | None:
        if self.index.named(parent, name) is None:
            self.scanner.refresh(parent)
        row = self.index.named(parent, name)
        return row.id if row else None

    def read(self, node: Node) -> Generator[bytes, None, None]:
        """Looks at the file once more before the last chunk, so that bytes which changed meanwhile are never whole."""
        row, count, held = self.index.row(node.id), 0, b""
        if row is None or row.state < HOLLOW or row.token != node.content.token:
            raise Stale(f"{node.name} has changed since it was read")
        if not row.size:
            return
        path = self.index.path(row)
        with closing(self.store.read(path, row.size)) as chunks:
            for chunk in chunks:
                if (count := count + len(chunk)) > row.size:
                    break
                if held:
                    yield held
                held = chunk
        if count != row.size or not agrees(row, self.store.stat(path)):
            raise Stale(f"{self.shown(path)} changed while it was being read")
        yield held


def agrees(row: Row, item: Item | None) -> bool:
    if item is None or row.state in (HOLLOW, RESERVED):
        return item is None and row.state == HOLLOW
    return item.folder == row.folder and (item.folder or item.marker == row.marker)
