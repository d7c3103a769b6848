"""A folder in the importer's layout as a source. A node's id is its path on disk."""

import asyncio
from collections.abc import AsyncIterator, Callable
from itertools import islice
from pathlib import Path

from bothways.connectors.base import Body, Historic
from bothways.connectors.bulk_import.tree import Step, Tree
from bothways.connectors.gather import Gatherer
from bothways.connectors.rows.shelf import Shelf
from bothways.connectors.rows.source import Source
from bothways.errors import BothwaysError, Flaky
from bothways.nodes import Node, Version

PAGE = 2000


class TreeSource(Source, Historic):
    def __init__(self, name: str, folder: Path, rescan: float, clock: Callable[[], float]) -> None:
        super().__init__(name, "bulk-import", rescan, clock)
        self._shelf, self._tree = Shelf(name, folder), Tree(self.root)
        self._find: Gatherer[str, Node | None] = Gatherer(
            lambda ids: asyncio.to_thread(self._found, ids), size=500, lanes=1, longest=0.005
        )

    async def close(self) -> None:
        await self._find.close()
        await self._shelf.close()

    async def reach(self) -> str:
        await asyncio.to_thread(self._shelf.view)
        return f"the folder {self._shelf.root}"

    async def find(self, id: str) -> Node | None:
        return await self._find(id)

    def _found(self, ids: list[str]) -> dict[str, Node | BothwaysError | None]:
        view, folders, found = self._shelf.view(), dict[str, Node | None](), dict[str, Node | BothwaysError | None]()
        for id in ids:
            try:
                found[id] = self._tree.find(view, id, folders)
            except BothwaysError as error:
                found[id] = error
            except OSError as error:
                found[id] = Flaky(f"{self.name}: {id} cannot be read: {error.strerror}")
        return found

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        if isinstance(folder.local, BothwaysError):
            return
        view = await asyncio.to_thread(self._shelf.view)

        def page() -> list[Node] | None:
            some = list(islice(names, PAGE))
            return self._tree.children(view, folder, some) if some else None

        names = self._tree.names(view, folder)
        try:
            while (nodes := await asyncio.to_thread(page)) is not None:
                for node in nodes:
                    yield node
        except FileNotFoundError:
            return
        except OSError as error:
            raise Flaky(f"{self.name}: {folder.id} cannot be listed: {error.strerror}") from None

    def read(self, node: Node) -> Body:
        return self._shelf.read(steps[-1].file if (steps := _steps(node)) else None)

    async def history(self, node: Node) -> list[Version]:
        return [step.version for step in _steps(node)] if node.label else []

    def read_version(self, node: Node, version: Version) -> Body:
        return self._shelf.read(next(step.file for step in _steps(node) if step.version.label == version.label))


def _steps(node: Node) -> tuple[Step, ...]:
    return node.local if isinstance(node.local, tuple) else ()
