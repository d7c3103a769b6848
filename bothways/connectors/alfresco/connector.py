"""The connector itself: it joins the parts, each of which has a module of its own."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager

import httpx

from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.checks import findings
from bothways.connectors.alfresco.content import Contents
from bothways.connectors.alfresco.creator import Creator
from bothways.connectors.alfresco.dictionary import CATALOGUE_KEY, Dictionary
from bothways.connectors.alfresco.editor import Editor
from bothways.connectors.alfresco.facets import Facets
from bothways.connectors.alfresco.feed import Feed
from bothways.connectors.alfresco.groups import Groups
from bothways.connectors.alfresco.guard import Guards
from bothways.connectors.alfresco.importer import LARGEST
from bothways.connectors.alfresco.leases import Leases
from bothways.connectors.alfresco.reader import Reader
from bothways.connectors.alfresco.recovery import Recovery, Wanted
from bothways.connectors.alfresco.security import Security
from bothways.connectors.alfresco.session import Session, node_path
from bothways.connectors.alfresco.settings import AlfrescoSettings
from bothways.connectors.alfresco.tracking import Tracking
from bothways.connectors.base import (
    Arbiter,
    Body,
    Cursor,
    Directory,
    Finding,
    Lockable,
    Model,
    Page,
    Person,
    Secured,
    Term,
    Versioned,
)
from bothways.connectors.gather import alongside
from bothways.connectors.pace import Pace
from bothways.fingerprints import ASPECT
from bothways.nodes import Lock, Node, Permissions, Readers, Version


class Alfresco(Versioned, Lockable, Arbiter, Secured, Directory):
    Settings = AlfrescoSettings
    key_property = CATALOGUE_KEY
    renumbers = True
    # The server keeps a package's bytes a second time, so larger documents are streamed.
    inline_limit = 1 << 20

    def __init__(
        self,
        name: str,
        settings: AlfrescoSettings,
        clock: Callable[[], float] = time.time,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        super().__init__(name, clock)
        self._session = session = Session(name, settings, clock, transport)
        self._dictionary = dictionary = Dictionary(session)
        self._tracking = tracking = Tracking(session, dictionary)
        self._authorities = authorities = Authorities(session)
        self._groups = Groups(session, authorities)
        facets = Facets(session, authorities, tracking.owners)
        self._reader = reader = Reader(session, dictionary, tracking, facets)
        self._feed = feed = Feed(session, dictionary, tracking, reader)
        self._guards = guards = Guards(session, reader)
        self._editor = editor = Editor(session, dictionary, reader, guards, authorities, facets)
        self._contents = Contents(session, reader, guards, editor)
        self._creator = Creator(session, tracking, feed, reader, editor, authorities)
        self._recovery = Recovery(session, tracking, feed, reader)
        self._leases = Leases(session)
        self._security = Security(session, tracking)
        self._identity: str | None = None
        if not settings.packages:
            self.inline_limit = 0
        if settings.importer:
            self.inline_limit = LARGEST

    def holds(self, field: str) -> bool:
        # The importer gives every document this aspect. A title brings it along anyway.
        return not (self._creator.importer and field == ASPECT + "cm:titled")

    @property
    def resting(self) -> bool:
        return self._session.http.resting

    def keep_pace(self, pace: Pace) -> bool:
        self._session.http.pace = pace
        return True

    async def close(self) -> None:
        for part in (self._recovery.find, self._creator, self._authorities, self._reader, self._feed, self._tracking):
            await part.close()
        await self._security.readers.close()
        await self._session.http.close()

    async def check(self, writing: bool) -> list[Finding]:
        found = await findings(self._session, self._dictionary, self._tracking, writing)
        return [*found, await self._creator.importer.check()] if writing and self._creator.importer else found

    async def identity(self) -> str:
        """The id of the top folder, which each new repository draws afresh and a restored one keeps."""
        identity = str((await self._session.call("GET", node_path("-root-")))["id"])
        if self._identity not in (None, identity):
            self._tracking.forget()
        self._identity = identity
        return identity

    async def locate(self, path: str) -> Node | None:
        return await self._reader.locate(path)

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        return await self._reader.get(id, handle)

    async def glance(self, id: str) -> Node | None:
        return await self._reader.glance(id)

    async def model(self) -> Model:
        return (await self._dictionary.models()).synced

    def children(self, folder: Node) -> AsyncIterator[Node]:
        return self._reader.children(folder)

    async def child(self, parent: str, name: str) -> Node | None:
        return await self._reader.child(parent, name)

    def read(self, node: Node) -> Body:
        return self._reader.read(node)

    async def effective_permissions(self, node: Node) -> Permissions:
        return await self._reader.effective_permissions(node)

    async def poll(self, cursor: Cursor | None) -> Page:
        return await self._feed.poll(cursor)

    async def cursor_at(self, *, time: int | None = None, transaction: int | None = None) -> Cursor:
        return await self._feed.cursor_at(time or 0, transaction or 0)

    async def prepare(self) -> None:
        self._dictionary.forget()
        await alongside(self._editor.models(), self._creator.staging.prepare())
        if self._creator.importer:
            await self._creator.importer.sweep()

    async def position(self) -> int:
        return await self._feed.position()

    async def create(self, node: Node, content: bytes | None) -> Node | None:
        return await self._creator.create(node, content)

    async def find_copy(self, route: str, origin: str, parent: str, since: int) -> str | None:
        return await self._recovery.find(Wanted(route, origin, parent, since))

    def guard(self, node: Node) -> AbstractAsyncContextManager[Node]:
        return self._guards.guard(node)

    async def update(self, old: Node, new: Node) -> Node:
        return await self._editor.update(old, new)

    async def move(self, node: Node, parent: str, name: str) -> Node:
        return await self._editor.move(node, parent, name)

    async def write(self, node: Node, body: Body, size: int, label: str | None = None, comment: str = "") -> Node:
        return await self._contents.write(node, body, size, label, comment)

    async def trash(self, node: Node) -> None:
        await self._editor.trash(node)

    async def restore(self, id: str, parent: str) -> Node | None:
        return await self._editor.restore(id, parent)

    async def history(self, node: Node) -> list[Version]:
        return await self._contents.history(node)

    def read_version(self, node: Node, version: Version) -> Body:
        return self._contents.read_version(node, version)

    async def step(self, node: Node, label: str, comment: str) -> Node:
        return await self._contents.step(node, label, comment)

    async def drop_version(self, node: Node, label: str) -> None:
        await self._contents.drop_version(node, label)

    async def drop_history(self, node: Node) -> Node:
        return await self._contents.drop_history(node)

    async def mirror(self, node: Node, lock: Lock | None) -> Node:
        await self._editor.models()
        return await self._guards.mirror(node, lock)

    async def terms(self, lease: str) -> list[Term]:
        return await self._leases.terms(lease)

    async def open_term(self, lease: str, term: Term) -> None:
        await self._leases.open(lease, term)

    async def extend_term(self, lease: str, number: int, seconds: int) -> None:
        await self._leases.extend(lease, number, seconds)

    async def drop_term(self, lease: str, number: int) -> None:
        await self._leases.drop(lease, number)

    async def members(self, group: str) -> frozenset[str] | None:
        return await self._groups.members(group)

    async def copied_groups(self, source: str) -> Mapping[str, bool]:
        return await self._groups.copied(source)

    async def follow(self, group: str, source: str, members: frozenset[str]) -> bool:
        return await self._groups.follow(group, source, members)

    async def readers(self, acl: str) -> Readers | None:
        return await self._security.readers(acl)

    async def acl_of(self, node: Node) -> str | None:
        return await self._security.acl_of(node)

    async def person(self, name: str) -> Person | None:
        return await self._security.person(name)

    async def sign_in(self, authorization: str) -> str | None:
        return await self._security.sign_in(authorization)

    async def text(self, node: Node, most: int) -> str | None:
        return await self._security.text(node, most)
