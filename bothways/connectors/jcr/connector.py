"""The `jcr` connector. It keeps no record of its own: a node's id says how to find it."""

import base64
import hashlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

import httpx

from bothways.connectors.base import Body, Cursor, Finding, Page, Person, Secured
from bothways.connectors.gather import Gatherer
from bothways.connectors.http import Broken
from bothways.connectors.jcr.events import Interpreter
from bothways.connectors.jcr.feeds import Both, Journal, Subscription
from bothways.connectors.jcr.items import join
from bothways.connectors.jcr.people import TOP, People
from bothways.connectors.jcr.session import Session
from bothways.connectors.jcr.settings import JcrSettings
from bothways.connectors.jcr.shapes import BINARY, Local, binaries_of, node_of
from bothways.connectors.jcr.tree import Place, Tree, is_content
from bothways.connectors.pace import Pace
from bothways.errors import BothwaysError, Flaky, NoFeed, Rejected, Stale
from bothways.fingerprints import ASSOCIATION, EXTRA, OWNER
from bothways.nodes import Node, Permissions, Readers

_PAGE = 1000


def _local(node: Node) -> Local:
    assert isinstance(node.local, Local)
    return node.local


class Jcr(Secured):
    Settings = JcrSettings
    sparse = True

    def __init__(
        self,
        name: str,
        settings: JcrSettings,
        clock: Callable[[], float] = time.time,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        super().__init__(name, clock)
        self.settings = settings
        self._session = Session(name, settings, clock, transport)
        self._people = People(self._session)
        self._tree = Tree(self._session, self._people)
        self._at: Gatherer[str, Place | None] = Gatherer(self._places, size=400, lanes=4)
        self._journal, self._subscription = Journal(self._session, settings.overlap), Subscription(self._session)
        self._feed: Journal | Subscription | Both | None = None
        self._interpreter = Interpreter(self._tree, settings)

    def holds(self, field: str) -> bool:
        return field != OWNER and not field.startswith((ASSOCIATION, EXTRA))

    @property
    def resting(self) -> bool:
        return self._session.http.resting

    def keep_pace(self, pace: Pace) -> bool:
        self._session.http.pace = pace
        return True

    async def close(self) -> None:
        for part in (self._at, self._people, self._subscription, self._session.http):
            await part.close()

    async def check(self, writing: bool) -> list[Finding]:
        try:
            await self._session.http.confirm_up()
            root = await self._at("/")
        except BothwaysError as error:
            return [Finding(False, "login", str(error))]
        readable = bool(root and root.rules is not None)
        found = [
            Finding(True, "login", f"{self.settings.user}, in the workspace {self.settings.workspace}"),
            Finding(readable, "permissions", "can be read" if readable else self._unreadable()),
        ]
        try:
            await self.poll(None)
        except BothwaysError as error:
            return [*found, Finding(self.settings.feed == "none", "feed", f"{error}; the tree is walked instead")]
        lossy = "a subscription, so each start compares the trees. The journal needs admin, and a <Cluster>"
        return [
            *found,
            Finding(True, "feed", lossy if self._feed is self._subscription else "the event journal can be read"),
        ]

    def _unreadable(self) -> str:
        return (
            f"{self.settings.user} cannot read the permissions on {self.name}."
            " Sign in as admin, or grant the account jcr:readAccessControl from the root down"
        )

    async def identity(self) -> str:
        """Every repository's root has the same identifier, but each made its folder of users at another time."""
        await self._session.http.confirm_up()
        return f"{self.settings.workspace} {(await self._people.items(TOP)).properties.get('jcr:created', '')}"

    # Nodes

    async def _places(self, paths: list[str]) -> dict[str, Place | BaseException | None]:
        try:
            found = await self._tree.places(paths)
        except Flaky as error:
            if len(paths) == 1:
                return {paths[0]: error}
            # One node that the server cannot show must not fail the others.
            return await self._places(paths[::2]) | await self._places(paths[1::2])
        return {path: found.get(path) for path in paths}

    async def _find(self, id: str, handle: str | None) -> Place | None:
        anchor, slash, below = id.partition("/")
        if path := handle if anchor else id:
            place = await self._at(path)
            if place and place.id == id:
                return place
        tried = None
        while anchor and (path := await self._session.path_of(anchor)) not in (None, tried):
            assert path
            tried, place = path, await self._at(path + slash + below) if is_content(path) else None
            if place and place.id == id:
                return place
        return None

    async def _glance(self, id: str, handle: str | None) -> Node | None:
        owner, binary, _ = id.partition(BINARY)
        if (place := await self._find(owner, handle)) is None:
            return None
        return next((node for node in binaries_of(place) if node.id == id), None) if binary else node_of(place)

    async def glance(self, id: str) -> Node | None:
        return await self._glance(id, None)

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        return await self._whole(await self._glance(id, handle))

    async def _whole(self, node: Node | None) -> Node | None:
        """New bytes move no date in JCR, so only their hash can tell."""
        if node is None or not node.partial:
            return node
        sha = hashlib.sha256()
        async for chunk in self.read(node):
            sha.update(chunk)
        return replace(node, partial=False, content=node.content._replace(token=sha.hexdigest()[:32]))

    async def locate(self, path: str) -> Node | None:
        """Step by step, as the server answers a name that it cannot hold with an error."""
        place = await self._at("/")
        for name in filter(None, path.split("/")):
            place = await self._at(join(place.path, name)) if place and name in place.child_names() else None
        return await self._whole(node_of(place) if place else None)

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        if isinstance(folder.local, Local) and folder.local.childless:
            return
        if (place := await self._find(folder.id, folder.handle)) is None:
            raise Stale(f"{folder.name} is gone from {self.name}")
        for node in binaries_of(place):
            yield node
        paths = [join(place.path, name) for name in place.child_names()]
        for start in range(0, len(paths), _PAGE):
            found = await self._tree.places(page := paths[start : start + _PAGE], {place.path: place})
            for path in page:
                if path in found:
                    yield node_of(found[path])

    async def child(self, parent: str, name: str) -> Node | None:
        if (place := await self._find(parent, None)) is None:
            return None
        for each in sorted(place.child_names(), key=lambda each: each != name):
            if each.lower() == name.lower() and (found := await self._at(join(place.path, each))):
                return await self._whole(node_of(found))
        return await self._whole(next((node for node in binaries_of(place) if node.name.lower() == name.lower()), None))

    async def read(self, node: Node) -> Body:
        sha, size = hashlib.sha256(), 0
        async for chunk in self._bytes(node):
            sha.update(chunk)
            if (size := size + len(chunk)) > node.content.size:
                break
            yield chunk
        if size != node.content.size or node.content.token not in (None, sha.hexdigest()[:32]):
            raise Stale(f"{node.name} changed on {self.name} while it was being read")

    async def _bytes(self, node: Node) -> Body:
        local = _local(node)
        if node.content.size and local.value is None:
            async for chunk in self._session.download(self._session.address(local.data)):
                yield chunk
        elif node.content.size:
            answer = await self._session.xml(await self._session.send("GET", self._session.address(local.data)))
            for value in answer.findall(".//{*}value")[local.value :][:1]:
                yield base64.b64decode(value.text or "")

    # Permissions

    async def effective_permissions(self, node: Node) -> Permissions:
        if (access := _local(node).access) is None:
            raise Rejected(self._unreadable())
        return access

    async def readers(self, acl: str) -> Readers | None:
        return None

    async def acl_of(self, node: Node) -> str | None:
        """Jackrabbit has no lists that nodes share, so each node carries its own readers."""
        return None

    async def person(self, name: str) -> Person | None:
        return await self._people.person(name)

    async def sign_in(self, authorization: str) -> str | None:
        scheme, _, login = authorization.partition(" ")
        try:
            decoded = base64.b64decode(login.strip(), validate=True).decode()
            sent = base64.b64encode(decoded.encode(self._session.encoding)).decode()
        except ValueError:
            return None
        user, _, password = decoded.partition(":")
        if scheme.lower() != "basic" or not (user and password):
            return None
        try:
            answer = await self._session.ask(
                "GET", f"{self._session.address('/')}.0.json", {"Authorization": f"Basic {sent}"}
            )
        except Broken as error:
            raise await self._session.http.failure(str(error)) from error
        return user if answer.is_success else None

    # Changes

    async def _chosen(self) -> Journal | Subscription | Both:
        if self.settings.feed == "none":
            raise NoFeed(f"{self.name} has `feed: none`")
        if self._feed is None and self.settings.feed != "subscription":
            try:
                await self._journal.open()
                alone = self.settings.feed == "journal"
                self._feed = self._journal if alone else Both(self._journal, self._subscription)
            except NoFeed:
                if self.settings.feed == "journal":
                    raise
        self._feed = self._feed or self._subscription
        return self._feed

    async def poll(self, cursor: Cursor | None) -> Page:
        try:
            heard = await (await self._chosen()).hear(cursor)
        except NoFeed:
            self._feed = None
            raise
        changes, unsure = await self._interpreter.changes(heard.events)
        return Page(changes, heard.cursor, heard.more, heard.gap, recheck=heard.recheck or unsure)

    async def cursor_at(self, *, time: int | None = None, transaction: int | None = None) -> Cursor:
        if time is None or (feed := await self._chosen()) is self._subscription:
            return await super().cursor_at()
        return self._journal.at(time - 1) if feed is self._journal else {"journal": self._journal.at(time - 1)}
