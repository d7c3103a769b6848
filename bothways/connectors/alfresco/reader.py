"""Reading nodes: in bulk from the feed where that is exact, otherwise one at a time from REST."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from bothways.connectors.alfresco import shapes, values
from bothways.connectors.alfresco.dictionary import Dictionary
from bothways.connectors.alfresco.facets import Facets
from bothways.connectors.alfresco.session import Json, Refusal, Session, node_path
from bothways.connectors.alfresco.tracking import BATCH, Recent, Row, Tracking
from bothways.connectors.base import Body
from bothways.connectors.gather import alongside, shared, together
from bothways.errors import BothwaysError, Flaky, Rejected, Stale
from bothways.nodes import INHERITED, Association, Node, Permissions

LISTED = f"properties,aspectNames,{shapes.INCLUDE}"
WHOLE = {"include": shapes.INCLUDE}
FOLDERS_AT_ONCE = 20
LONGEST_PATH = 500  # characters that surely fit in a URL
# A listing leaves out a forum's nodes. One that asks for topics alone shows every type.
FORUM_NODES = "(isPrimary=true AND nodeType='fm:topic')"
SHUT_OUT = (
    "it is closed to the sync account, so any copy of it keeps its old permissions; "
    "restrict that copy by hand, or let the account in"
)


class Reader:
    def __init__(self, session: Session, dictionary: Dictionary, tracking: Tracking, facets: Facets) -> None:
        self._session, self._dictionary, self._tracking, self._facets = session, dictionary, tracking, facets
        self.from_rest = shared(self._from_rest, lanes=session.settings.connections)
        # Folders that the feed alone has not sufficed for. Next time both requests leave at once.
        self._need_rest: Recent[str, None] = Recent()

    async def close(self) -> None:
        await self.from_rest.close()

    def gone(self, id: str) -> Stale:
        return Stale(f"{self._session.name}: node {id} is gone")

    async def decode(self, entry: Json, before: Node | None) -> Node:
        """The whole node in the answer to a write. `before` is the node as read, if its secondary parents still hold.

        A user who has changed those meanwhile shows in the feed, where such a node is never taken for an echo.
        """
        known = before and (not before.id or await self._tracking.works())
        parents = frozenset(each for each in before.associations if each.parent) if before and known else None
        return await self._complete(await self.sketch(entry), parents)

    async def _complete(self, node: Node, parents: frozenset[Association] | None) -> Node:
        try:
            return await self._facets.complete(node, parents)
        except Refusal as refusal:
            if refusal.status == 404:
                raise self.gone(node.id) from refusal
            raise

    async def sketch(self, entry: Json) -> Node:
        """The node as far as the entry shows it."""
        models = await self._dictionary.models(shapes.entry_names(entry))
        handle = self._tracking.handles.get(entry["id"])
        return shapes.from_entry(entry, models, self._session.now(), handle=handle and str(handle))

    async def _if_synced(self, entry: Json | None) -> Node | None:
        if entry and shapes.entry_syncs(entry, await self._dictionary.models(shapes.entry_names(entry))):
            return await self.sketch(entry)
        return None

    async def _from_rest(self, id: str) -> Node | None:
        try:
            entry = await self._session.find(node_path(id), include=shapes.INCLUDE)
        except Refusal as refusal:
            if refusal.status != 403:
                raise
            raise Refusal(f"{self._session.name}: {SHUT_OUT}", refusal.status) from refusal
        return await self._if_synced(entry)

    async def current(self, node: Node) -> Node:
        """As `decode`, from a request of its own. Raises Stale if the node is gone."""
        if entry := await self._session.find(node_path(node.id), **WHOLE):
            return await self.decode(entry, node)
        raise self.gone(node.id)

    def _hint(self, id: str, handle: str | None) -> int | None:
        return self._tracking.handles.get(id) or (int(handle) if handle and handle.isdecimal() else None)

    async def row(self, id: str, handle: str | None) -> Row | None:
        hint = self._hint(id, handle)
        if not hint or not await self._tracking.works():
            return None
        row = await self._tracking.row(hint)
        if row and row.id == id:
            return row
        if self._tracking.handles.get(id) == hint and not self._tracking.shuns(hint):
            del self._tracking.handles[id]
        return None

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        return await self._whole(id, *await self._read(id, handle, whole=True))

    async def _whole(self, id: str, node: Node | None, row: Row | None) -> Node | None:
        try:
            return await self._complete(node, row.parents if row else None) if node and node.partial else node
        except Stale as stale:
            if await self.from_rest(id):
                raise Flaky(f"{self._session.name}: node {id} changed while it was being read") from stale
            return None

    async def glance(self, id: str, handle: str | None = None) -> Node | None:
        return (await self._read(id, handle, whole=False))[0]

    async def _read(self, id: str, handle: str | None, whole: bool) -> tuple[Node | None, Row | None]:
        early = self.from_rest(id) if id in self._need_rest else None
        row = await (alongside(self.row(id, handle), early) if early else self.row(id, handle))
        if row and (not row.syncs or (row.node and row.node.permissions and not (whole and row.node.partial))):
            self._need_rest.pop(id, None)
            return row.node, row
        return await self._with_row(await (early or self.from_rest(id)), row, handle)

    async def _with_row(self, node: Node | None, row: Row | None, handle: str | None) -> tuple[Node | None, Row | None]:
        if node is None:
            return None, row
        if node.folder:  # folders are read again and again, as the ancestors of other nodes
            self._need_rest.put(node.id, None)
            if not row and await self._tracking.handle(node):
                row = await self.row(node.id, None)
        if row:
            return _completed(node, row), row
        return replace(node, watch=await self._tracking.watch(self._hint(node.id, handle))), None

    async def with_token(self, node: Node) -> Node:
        """The answer to a write, as `get` would have given it. It stays without a token if the node has moved on."""
        with contextlib.suppress(BothwaysError):
            if (row := await self.row(node.id, node.handle)) and row.syncs:
                return _completed(node, row)
        return node

    def expect(self, folder: Node) -> None:
        """A new folder is about to be read. Only REST shows permissions that it has of its own."""
        if folder.permissions != INHERITED:
            self._need_rest.put(folder.id, None)

    async def locate(self, path: str) -> Node | None:
        names = [name for name in path.split("/") if name]
        entry = await alongside(self._entry_at(names), self._dictionary.models(), self._tracking.works())
        if (node := await self._if_synced(entry)) is None:
            return None
        return await self._whole(node.id, *await self._with_row(node, await self.row(node.id, None), None))

    async def _entry_at(self, names: list[str]) -> Json | None:
        if not names:
            return await self._session.call("GET", node_path("-root-"), params=WHOLE)
        if len(path := "/".join(names)) <= LONGEST_PATH and all(map(_fits_a_path, names)):
            entry = await self._session.find(node_path("-root-"), relativePath=path, **WHOLE)
            if entry is None or entry["name"].lower() == names[-1].lower():
                return entry
        parent = await self._entry_at(names[:-1])
        return await self.child_entry(parent["id"], names[-1]) if parent and parent["isFolder"] else None

    async def child(self, parent: str, name: str) -> Node | None:
        entry = await self.child_entry(parent, name)
        try:
            return await self.decode(entry, None) if entry else None
        except Stale:
            return None

    async def child_entry(self, parent: str, name: str) -> Json | None:
        if not name or "/" in name or values.fault(name):
            return None
        if _fits_a_path(name):
            entry = await self._session.find(node_path(parent), relativePath=name, include=shapes.INCLUDE)
            if entry is None or entry["id"] != parent:
                return entry
        async for entry in self._listing(parent):
            if entry["name"].lower() == name.lower():
                return entry
        return None

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        handles = await self._tracking.child_handles(folder)
        whole = handles is not None
        shown: set[str] = set()
        for start in range(0, len(handles or ()), 5 * BATCH):
            for row in await together(map(self._tracking.row, (handles or [])[start : start + 5 * BATCH])):
                whole = whole and row is not None
                node = row.node or await self.glance(row.id) if row and row.syncs else None
                if node and node.parent == folder.id:
                    shown.add(node.id)
                    yield node
        if not whole:
            forum = folder.type.startswith("fm:") or folder.properties.get("st:componentId") == "discussions"
            async for entry in self._listing(folder.id, where=FORUM_NODES if forum else "(isPrimary=true)"):
                if entry["id"] not in shown and (node := await self._if_synced(entry)):
                    yield node

    async def descendants(self, folder: Node) -> AsyncIterator[Node]:
        async def listed(parent: Node) -> list[Node]:
            return [node async for node in self.children(parent)]

        folders = [folder]
        while folders:
            batch, folders = folders[-FOLDERS_AT_ONCE:], folders[:-FOLDERS_AT_ONCE]
            for nodes in await together(map(listed, batch)):
                folders += [node for node in nodes if node.folder]
                for node in nodes:
                    yield node

    async def _listing(self, parent: str, **params: str) -> AsyncIterator[Json]:
        try:
            async for entry in self._session.entries(node_path(parent, "children"), include=LISTED, **params):
                yield entry
        except Refusal as refusal:
            if refusal.status != 404:
                raise

    async def read(self, node: Node) -> Body:
        if not node.content.size:
            return
        # The ETag is cm:modified, which every change of content moves.
        etag = str(node.audit.modified) if node.audit.modified > 0 else None
        try:
            async for chunk in self._session.download(node_path(node.id, "content"), node.content.size, etag):
                yield chunk
        except Stale as stale:
            now = await self.from_rest(node.id)
            if now is None or (now.audit.modified, now.content.size) != (node.audit.modified, node.content.size):
                raise
            raise Flaky(f"{self._session.name}: the stored bytes of {node.name} are missing or damaged") from stale

    async def effective_permissions(self, node: Node) -> Permissions:
        entry = await self._session.find(node_path(node.id), include="permissions")
        if entry is None:
            raise self.gone(node.id)
        if "permissions" not in entry:
            raise Rejected(f"{self._session.name}: the sync account may not read the permissions of {node.name}")
        access = entry["permissions"]
        inherited = shapes.read_entries(access.get("inherited", ()) if access["isInheritanceEnabled"] else ())
        # A pair can be set only once. The node's own entry wins, and among inherited ones a deny does.
        ordered = [*sorted(inherited, reverse=True), *shapes.read_entries(access.get("locallySet", ()))]
        return Permissions(False, frozenset({entry[:2]: entry for entry in ordered}.values()))


def _fits_a_path(name: str) -> bool:
    """The server trims the steps of a path, and a long one would not fit in a URL."""
    return min(name[0], name[-1]) > " " and len(name) <= 255 and not values.fault(name)


def _completed(node: Node, row: Row) -> Node:
    """REST's node, with what only the feed shows."""
    node = replace(node, acl=row.node.acl if row.node else None)
    if row.node and shapes.same_revision(row.node, node):
        content = node.content._replace(token=row.node.content.token)
        return replace(node, watch=row.watch, content=content, translations=row.node.translations)
    return replace(node, watch=row.watch)
