"""The `cmis` connector."""

import asyncio
import re
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary

import httpx

from bothways.connectors.base import Body, Change, Cursor, Finding, Model, Page, Writable
from bothways.connectors.cmis.changes import ChangeLog
from bothways.connectors.cmis.editor import PLAIN_BYTES, Editor, local
from bothways.connectors.cmis.gate import Gate
from bothways.connectors.cmis.reader import Reader, content_token, watch_name
from bothways.connectors.cmis.securing import Securing
from bothways.connectors.cmis.session import Session
from bothways.connectors.cmis.settings import CmisSettings
from bothways.connectors.gather import together
from bothways.connectors.pace import Pace
from bothways.errors import BothwaysError, Flaky, Locked, NoFeed, Rejected, Stale, Unavailable
from bothways.fingerprints import ASPECT, ASSOCIATION, EXTRA, OWNER, is_permission
from bothways.nodes import Node, Permissions

# Alfresco adds these by itself, with a description or an author.
_IMPLIED = (f"{ASPECT}cm:titled", f"{ASPECT}cm:author")


@dataclass(frozen=True)
class _Parts:
    reader: Reader
    securing: Securing
    editor: Editor


class Cmis(Writable):
    Settings = CmisSettings
    inline_limit = 1 << 20

    def __init__(
        self,
        name: str,
        settings: CmisSettings,
        clock: Callable[[], float] = time.time,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        super().__init__(name, clock)
        self.settings = settings
        self._session = Session(name, settings, clock, transport)
        self._log = ChangeLog(self._session, settings.feed)
        self._parts: _Parts | None = None
        self._state = Path()
        # While the lists of a tree are being rewritten, its nodes would seem to have been edited.
        self._gate = Gate()
        self._guards: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def attach(self, folder: Path, written: bool) -> None:
        self._state = folder

    def holds(self, field: str) -> bool:
        if is_permission(field):
            return self.settings.permissions
        return field not in (OWNER, *_IMPLIED) and not field.startswith((ASSOCIATION, EXTRA))

    @property
    def resting(self) -> bool:
        return self._session.http.resting

    def keep_pace(self, pace: Pace) -> bool:
        self._session.http.pace = pace
        return True

    async def close(self) -> None:
        if self._parts:
            await self._parts.reader.close()
        await self._session.http.close()

    async def _open(self) -> _Parts:
        info = await self._session.info()
        if self._parts is None:
            reader = Reader(self._session, self.settings, info, self._state)
            securing = Securing(self._session, reader, self.settings.permissions)
            self._parts = _Parts(reader, securing, Editor(self._session, reader, securing, self.settings.trash))
        return self._parts

    @asynccontextmanager
    async def _steady(self, alone: bool = False) -> AsyncIterator[_Parts]:
        """With no tree's lists half rewritten, whether by another task or by a crash."""
        parts = await self._open()
        while True:
            async with self._gate.alone() if alone else self._gate.shared():
                if not parts.securing.unfinished:
                    yield parts
                    return
            async with self._gate.alone():
                with suppress(Rejected):  # those nodes then show the lists that they really have
                    await parts.securing.finish()

    # Reading

    async def check(self, writing: bool) -> list[Finding]:
        try:
            info, root = await self._session.info(fresh=True), await self.locate("/")
        except BothwaysError as error:
            return [Finding(False, "login", str(error))]
        found = [Finding(True, "login", f"{self.settings.user}, on {info.get('productName')}")]
        if self.settings.permissions:
            level = info["capabilities"].get("capabilityACL")
            fine = bool(root and root.permissions is not None) and (level == "manage" or not writing)
            advice = "the account cannot read or set access lists. If there are none, set `permissions: false`"
            found.append(Finding(fine, "permissions", f"access lists: {level}" if fine else advice))
        if writing and info["capabilities"].get("capabilityContentStreamUpdatability") != "anytime":
            found.append(Finding(False, "content", "it changes bytes only after a check-out, so such edits are parked"))
        try:
            await self.poll(None)
        except NoFeed as error:
            return [*found, Finding(True, "feed", f"{error}; the tree is walked instead")]
        return [*found, Finding(True, "feed", "the change log")]

    async def identity(self) -> str:
        """The date tells a repository from a later one that was given the same ids."""
        info = await self._session.info(fresh=True)
        root = await self._session.get(info["rootFolderId"], "object")
        return f"{info['repositoryId']} {info['rootFolderId']} {root['succinctProperties'].get('cmis:creationDate')}"

    async def model(self) -> Model:
        return (await (await self._open()).reader.load()).model

    async def locate(self, path: str) -> Node | None:
        node = await self.get((await self._session.info())["rootFolderId"])
        for name in filter(None, path.split("/")):
            node = await self.child(node.id, name) if node and node.folder else None
        return node

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        async with self._steady() as parts:
            found = await parts.reader.live(id, handle)
            if found is None:
                return None
            if found.values.get("cmis:contentStreamMimeType") and found.values.get("cmis:contentStreamLength") is None:
                raise Rejected(f"{self.name} does not tell the size of {found.name}")
            if found.note.partly and found.acl:  # a crash cut its create short
                await parts.securing.complete(found)
            return parts.reader.node(found)

    async def _present(self, node: Node) -> Node:
        if now := await self.get(node.id, node.handle):
            return now
        raise Stale(f"{node.name} is gone from {self.name}")

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        async for page in (await self._open()).reader.listing(folder.id):
            async with self._steady() as parts:
                found = await parts.reader.children(await parts.editor.present(folder.id), page) if page else []
            for each in found:
                yield parts.reader.node(each)

    async def child(self, parent: str, name: str) -> Node | None:
        async with self._steady() as parts:
            found = await parts.reader.named(parent, name)
            return parts.reader.node(found) if found and not parts.reader.is_trashed(found) else None

    async def read(self, node: Node) -> Body:
        found, size = local(node), 0
        if node.content.size:
            async for chunk in self._session.download(
                await self._session.address(found.object, cmisselector="content")
            ):
                if (size := size + len(chunk)) > node.content.size:
                    break
                yield chunk
        after = (await self._session.get(found.object, "object"))["succinctProperties"]
        if size != node.content.size or content_token(after) != content_token(found.values):
            raise Stale(f"{node.name} changed on {self.name} while it was being read")

    async def effective_permissions(self, node: Node) -> Permissions:
        if (access := local(node).access) is None:
            raise Rejected(f"the access list of {node.name} on {self.name} cannot be read")
        return access.effective

    async def poll(self, cursor: Cursor | None) -> Page:
        logged = await self._log.follow(cursor)

        async def change(id: str) -> Change:
            try:
                node = await self.get(id)
            except (Flaky, Rejected, Stale):
                return Change(id)
            return Change(node.id, node) if node else Change(id, gone=True)

        ids = {event.id.partition(";")[0]: None for event in logged.events}
        changes = dict(zip(ids, await together(map(change, ids)), strict=True))
        secured = [changes[event.id.partition(";")[0]] for event in logged.events if event.kind == "security"]
        # What is below a folder may have stopped inheriting, and no event says so.
        recheck = any(each.node and each.node.folder for each in secured)
        watches = [Change(name, permissions=True) for name in {watch_name(each.id): None for each in secured}]
        return Page([*changes.values(), *watches], logged.cursor, logged.more, logged.gap, recheck=recheck)

    # Writing

    async def prepare(self) -> None:
        await self._open()

    async def position(self) -> int:
        return 0

    async def create(self, node: Node, content: bytes | None) -> Node:
        async with self._steady() as parts:
            return parts.reader.node(await parts.editor.create(node, content))

    async def find_copy(self, route: str, origin: str, parent: str, since: int) -> str | None:
        async with self._steady() as parts:
            return await parts.editor.find_copy(route, origin)

    @asynccontextmanager
    async def guard(self, node: Node) -> AsyncIterator[Node]:
        """This keeps out only our own other writes. Change tokens do the rest."""
        async with self._guards.setdefault(node.id, asyncio.Lock()):
            if (now := await self._present(node)).lock:
                raise Locked(f"{now.lock.holder} has it checked out on {self.name}")
            yield now

    async def update(self, old: Node, new: Node) -> Node:
        if old.permissions != new.permissions:
            async with self._steady(alone=True) as parts:
                await parts.editor.permit(old, new.permissions)
        async with self._steady() as parts:
            await parts.editor.describe(old, new)
        if old.content.mime != new.content.mime and not old.folder:
            # CMIS sets the type only together with the bytes.
            async with self._spooled(self.read(now := await self._present(old)), now.content.size) as file:
                await parts.editor.fill(local(now), (file, now.content.size, new.content.mime or PLAIN_BYTES, now.name))
        noted = {name: getattr(new, name) for name in ("stamps", "notice") if getattr(old, name) != getattr(new, name)}
        if noted:
            parts.reader.notes.amend(old.id, **noted)
        return await self._present(old)

    async def move(self, node: Node, parent: str, name: str) -> Node:
        async with self._steady(alone=True) as parts:
            await parts.editor.move(node, parent, name)
        return await self._present(node)

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"{self.name}: {self._state} cannot be written: {error.strerror}") from error

    @asynccontextmanager
    async def _spooled(self, body: Body, size: int) -> AsyncIterator[IO[bytes]]:
        """A server may keep what it has of an upload that was cut short, so none starts before all is here."""
        with tempfile.SpooledTemporaryFile(self.inline_limit, dir=str(self._state)) as file:
            async for chunk in body:
                with self._disk():
                    file.write(chunk)
            if file.tell() != size:
                raise Stale("its source changed size while it was being copied")
            yield file

    async def _keep_bytes(self, node: Node) -> None:
        name = re.sub(r"[^\w.-]", "_", node.id)[:64], re.sub(r"[^\w. -]", "_", node.name)[-40:]
        time = datetime.fromtimestamp(self.clock(), UTC).strftime("%Y%m%dT%H%M%S.%f")
        with self._disk():
            (folder := self._state / "replaced").mkdir(0o700, exist_ok=True)
            with (folder / f"{name[0]} {time} {name[1]}").open("wb") as file:
                async for chunk in self.read(node):
                    file.write(chunk)

    async def write(self, node: Node, body: Body, size: int, label: str | None = None, comment: str = "") -> Node:
        await self._present(node)
        async with self._spooled(body, size) as file:
            if node.content.size:
                await self._keep_bytes(node)
            async with self._steady() as parts:
                now = await parts.editor.unchanged(node)
            await parts.editor.fill(now, (file, size, node.content.mime or PLAIN_BYTES, node.name))
        return await self._present(node)

    async def trash(self, node: Node) -> None:
        async with self._steady(alone=True) as parts:
            await parts.editor.trash(node)

    async def restore(self, id: str, parent: str) -> Node | None:
        async with self._steady(alone=True) as parts:
            restored = await parts.editor.restore(id, parent)
        return await self.get(id) if restored else None
