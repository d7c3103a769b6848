"""A source that is only read, has no permissions, and tells of changes by comparing a digest of itself."""

import time
from abc import abstractmethod
from collections.abc import Callable
from hashlib import blake2b

from bothways.connectors.base import Connector, Cursor, Finding, Page
from bothways.errors import BothwaysError
from bothways.fingerprints import ASPECT, MIME, NAME, PARENT, PROPERTY, TYPE, summary
from bothways.nodes import FOLDER, INHERITED, Node, Permissions

# How many documents `check` reads.
SAMPLE = 100


def folder_id(root: Node, path: str) -> str:
    return f"{root.id}/{path}" if path else root.id


def folder_at(root: Node, path: str) -> Node:
    """A plain folder, by its path below the root."""
    if not path:
        return root
    *above, name = path.split("/")
    ancestors = tuple(folder_id(root, "/".join(above[:depth])) for depth in range(len(above) + 1))
    place = {"parent": ancestors[-1], "ancestors": ancestors, "path": (root.name, *above)}
    return Node(id=folder_id(root, path), name=name, folder=True, type=FOLDER, **place)  # type: ignore[arg-type]


class Source(Connector):
    """Subclasses give `find`, `children` and `read`. A node that cannot be carried has the error as its `local`."""

    sparse = True

    def __init__(self, name: str, kind: str, rescan: float, clock: Callable[[], float] = time.time) -> None:
        """`kind` tells this source from one whose ids would mean other documents."""
        super().__init__(name, clock)
        self._rescan, self._started = rescan, clock()
        mark = blake2b(kind.encode(), digest_size=6).hexdigest()
        self.root = Node(id=f"/{mark}", parent="", name="", folder=True, type=FOLDER)

    @abstractmethod
    async def reach(self) -> str:
        """Raises unless the source can be read. Returns what it is, for `check`."""

    @abstractmethod
    async def find(self, id: str) -> Node | None:
        """As `get`, for any node but the root."""

    def holds(self, field: str) -> bool:
        return field in (NAME, PARENT, TYPE, MIME) or field.startswith((PROPERTY, ASPECT))

    async def identity(self) -> str:
        await self.reach()
        return self.root.id

    async def check(self, writing: bool) -> list[Finding]:
        try:
            found = [Finding(True, "source", await self.reach())]
            folders, nodes = [self.root], list[Node]()
            while folders and len(nodes) < SAMPLE:
                async for node in self.children(folders.pop()):
                    (folders if node.folder else nodes).append(node)
                    if len(nodes) == SAMPLE:
                        break
        except BothwaysError as error:
            return [Finding(False, "source", str(error))]
        faults = [f"{node.name}: {node.local}" for node in nodes if isinstance(node.local, BothwaysError)]
        detail = f"{len(nodes) - len(faults)} of the first {len(nodes)} can be read"
        return [*found, Finding(not faults, "documents", ". ".join([detail, *faults[:3]]))]

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        node = self.root if id == self.root.id else await self.find(id)
        if node and isinstance(node.local, BothwaysError):
            raise type(node.local)(f"{self.name}: {node.name}: {node.local}")
        return node

    async def locate(self, path: str) -> Node | None:
        await self.reach()
        node: Node | None = self.root
        for name in filter(None, path.split("/")):
            node = node and await self.child(node.id, name)
        return node

    async def child(self, parent: str, name: str) -> Node | None:
        if (folder := await self.get(parent)) and folder.folder:
            async for node in self.children(folder):
                if node.name.lower() == name.lower():
                    return await self.get(node.id)
        return None

    async def effective_permissions(self, node: Node) -> Permissions:
        return INHERITED

    def is_due(self, last: float, pause: float) -> bool:
        """A process that has just started always looks, so that `bothways sync` leaves nothing for later."""
        return last < self._started or not 0 <= self.clock() - last < pause

    async def poll(self, cursor: Cursor | None) -> Page:
        """A source that has not changed costs one read of itself, and no request to the target."""
        if cursor and not self.is_due(cursor.get("scanned", 0), self._rescan):
            return Page([], cursor)
        digest = await self._digest()
        changed = cursor is not None and cursor.get("digest") != digest
        return Page([], {"scanned": self.clock(), "digest": digest}, recheck=changed)

    async def _digest(self) -> bytes:
        total, folders = 0, [self.root]
        while folders:
            async for node in self.children(folders.pop()):
                folders += [node] if node.folder else []
                state = node.id, node.content.token, node.audit, node.partial and str(node.local)
                marks = ascii(state).encode() + (b"" if node.partial else summary(node, ""))
                total += int.from_bytes(blake2b(marks, digest_size=16).digest())
        return (total % (1 << 128)).to_bytes(16)
