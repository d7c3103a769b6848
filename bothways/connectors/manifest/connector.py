"""The connector itself."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Callable

from bothways.connectors.base import Body
from bothways.connectors.gather import Gatherer
from bothways.connectors.manifest.index import Index
from bothways.connectors.manifest.settings import ManifestSettings
from bothways.connectors.rows.shelf import Shelf
from bothways.connectors.rows.source import Source
from bothways.errors import Unavailable
from bothways.nodes import Node

# A manifest is read only once it has been left alone for this long: half of one would pass for a mass delete.
SETTLE = 1.0


class Manifest(Source):
    Settings = ManifestSettings

    def __init__(self, name: str, settings: ManifestSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, f"manifest {' '.join(settings.key)}".casefold(), settings.rescan, clock)
        self._settings = settings
        self.shelf = Shelf(name, settings.files or settings.url.parent)
        self._index: Index | None = None
        self._state: tuple[int, ...] = ()
        self._using = threading.Lock()
        self._find: Gatherer[str, Node | None] = Gatherer(
            lambda ids: asyncio.to_thread(self._found, ids), size=500, lanes=1, longest=0.005
        )

    async def close(self) -> None:
        await self._find.close()
        await self.shelf.close()
        await asyncio.to_thread(self._drop)

    def _drop(self) -> None:
        with self._using:
            if self._index:
                self._index.close()
            self._index = None

    async def reach(self) -> str:
        await asyncio.to_thread(self._found, [])
        return f"{self._index.rows if self._index else 0:,} rows in {self._settings.url.name}"

    async def find(self, id: str) -> Node | None:
        return await self._find(id)

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        index, after = None, 0
        while True:
            index, nodes, following = await asyncio.to_thread(self._page, folder.id, index, after)
            for node in nodes:
                yield node
            if following is None:
                return
            after = following

    def read(self, node: Node) -> Body:
        return self.shelf.read(node.local)

    def _found(self, ids: list[str]) -> dict[str, Node | None]:
        with self._using:
            index, view = self._current(), self.shelf.view()
            return {id: index.find(view, id) for id in ids}

    def _page(self, folder: str, begun: Index | None, after: int) -> tuple[Index, list[Node], int | None]:
        with self._using:
            index = self._current()
            return index, *index.children(self.shelf.view(), folder, after if index is begun else 0)

    def _current(self) -> Index:
        """Of the manifest as it is now."""
        try:
            if (state := self._look()) != self._state or self._index is None:
                time.sleep(min(max(SETTLE - (time.time() - state[0] / 1e9), 0), SETTLE))
                index = Index(self.name, self._settings, self.root, self.shelf.root)
                if self._look() != state:
                    index.close()
                    raise Unavailable(f"{self.name}: {self._settings.url} is being saved")
                if self._index:
                    self._index.close()
                self._index, self._state = index, state
        except OSError as error:
            raise Unavailable(f"{self.name}: {self._settings.url} cannot be read: {error.strerror}") from None
        return self._index

    def _look(self) -> tuple[int, ...]:
        status = os.stat(self._settings.url)
        return status.st_mtime_ns, status.st_size, status.st_ino
