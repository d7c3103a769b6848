"""Writing objects. Each edit carries the change token that was read, so the server refuses it if a user came first."""

import asyncio
import io
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from secrets import token_hex
from weakref import WeakValueDictionary

from bothways.connectors.cmis.access import NOBODY, within
from bothways.connectors.cmis.dictionary import SECONDARY, form
from bothways.connectors.cmis.notes import Note, permissions_in, plain
from bothways.connectors.cmis.reader import Found, Reader, id_of, revision
from bothways.connectors.cmis.securing import Securing
from bothways.connectors.cmis.session import Json, NotFound, Session, Upload
from bothways.errors import BothwaysError, Cycle, Flaky, Locked, NameTaken, ParentMissing, Rejected, Stale, Unavailable
from bothways.nodes import FOLDER, INHERITED, Node, Permissions, Value

PLAIN_BYTES = "application/octet-stream"
_UNSENDABLE = re.compile("[\0/\ud800-\udfff]")


def local(node: Node) -> Found:
    assert isinstance(node.local, Found)
    return node.local


def _token(found: Found) -> dict[str, str]:
    return {"changeToken": token} if (token := found.values.get("cmis:changeToken")) else {}


class Editor:
    def __init__(self, session: Session, reader: Reader, securing: Securing, trash: str) -> None:
        self._session, self._reader, self._securing, self._trash = session, reader, securing, trash
        self._notes = reader.notes
        self._claims: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def present(self, id: str, handle: str | None = None) -> Found:
        if found := await self._reader.live(id, handle):
            return found
        raise Stale(f"it is gone from {self._session.name}")

    async def _folder(self, id: str) -> Found:
        if (found := await self._reader.live(id)) and found.folder:
            return found
        raise ParentMissing(f"its folder is gone from {self._session.name}")

    async def _is_taken(self, parent: str, name: str, by_other_than: str = "") -> bool:
        try:
            return any(id != by_other_than for id in (await self._reader.names(parent)).get(name.lower(), ()))
        except NotFound:
            raise ParentMissing(f"its folder is gone from {self._session.name}") from None

    @asynccontextmanager
    async def _naming(self, parent: str, name: str, object: str = "") -> AsyncIterator[None]:
        """Some servers allow names that differ only in case, and each words a clash in its own way."""
        if _UNSENDABLE.search(name):
            raise Rejected(f"{name!r} cannot be a name on {self._session.name}")
        taken = NameTaken(f"{name} is taken on {self._session.name}")
        async with self._claims.setdefault((parent, name.lower()), asyncio.Lock()):
            if await self._is_taken(parent, name, object):
                raise taken
            try:
                yield
            except Rejected:
                if await self._is_taken(parent, name, object):
                    raise taken from None
                raise

    # Creating

    async def create(self, node: Node, content: bytes | None, parent: Found | None = None) -> Found:
        parent, dictionary = parent or await self._folder(node.parent), await self._reader.load()
        aces, levels = self._securing.at_birth(node.permissions, parent)
        values = {"cmis:name": node.name, "cmis:objectTypeId": dictionary.type_id(node.type)}
        fields = form(values | dictionary.changes(None, node, {})) | aces
        # The bytes of a restricted document wait until its list has been seen to be in force.
        upload = (
            (io.BytesIO(content), len(content), node.content.mime or PLAIN_BYTES, node.name)
            if content and not aces
            else None
        )
        async with self._naming(parent.id, node.name):
            for route, stamp in node.stamps.items():
                self._notes.put([parent.id, node.name], "sent", route, stamp.origin or "")
            self._notes.expect(
                parent.id,
                node.name,
                Note(node.stamps, node.notice, node.permissions, node.content.mime, partly=bool(aces)),
            )
            try:
                made = await self._session.post(
                    parent.id, "createFolder" if node.folder else "createDocument", fields, upload
                )
            except (Unavailable, Flaky):
                raise
            except BothwaysError as error:
                self._notes.expect(parent.id, node.name, None)
                raise ParentMissing(str(error)) if isinstance(error, NotFound) else error from None
            self._notes.adopt(id := id_of(made["succinctProperties"]), parent.id, node.name)
        if (found := await self._reader.find(id, made["succinctProperties"]["cmis:objectId"])) is None:
            raise Flaky(f"{node.name} was created on {self._session.name}, but cannot be found")
        if aces and (found.acl is None or not within(found.acl.levels, levels or {})):
            await self._session.post(found.object, "delete", {})  # it is ours, and empty
            raise Rejected(f"{self._session.name} did not take the access list that was sent")
        if aces:
            await self._securing.complete(found)
            return await self._reader.find(found.id, found.object) or found  # it may be a folder of the trash
        return found

    async def find_copy(self, route: str, origin: str) -> str | None:
        if not self._notes.get("copy", route, origin) and (place := self._notes.get("sent", route, origin)):
            parent, name = place
            await self._reader.named(parent, name)  # reading it is what adopts it
            self._notes.expect(parent, name, None)
        found: str | None = self._notes.get("copy", route, origin)
        return found

    # Editing

    async def unchanged(self, node: Node) -> Found:
        """For servers without change tokens. It leaves them a window of one request."""
        now = await self.present(node.id, node.handle)
        if revision(now.values) != revision(local(node).values):
            raise Stale(f"{node.name} has just been changed on {self._session.name}")
        return now

    async def _set(self, found: Found, values: dict[str, Value]) -> Found:
        answer: Json = await self._session.post(found.object, "update", form(values) | _token(found))
        return await self.present(found.id, answer["succinctProperties"]["cmis:objectId"])

    async def describe(self, old: Node, new: Node) -> None:
        dictionary = await self._reader.load()
        if old.type != new.type:
            raise Rejected(f"CMIS cannot change an object's type, here to {new.type}")
        if old.name == new.name and not dictionary.changes(old, new, local(old).values):
            return
        now = await self.unchanged(old)
        changes = dictionary.changes(old, new, now.values)
        if old.name != new.name and now.above:
            async with self._naming(now.above.id, new.name, now.object):
                now = await self._set(now, changes | {"cmis:name": new.name})
        else:
            now = await self._set(now, changes)
        # Some servers ignore a property that comes without a value.
        kept = {id: now.values[id] for id, value in changes.items() if value in (None, ()) and now.values.get(id)}
        if texts := {id: "" for id, value in kept.items() if isinstance(value, str)}:
            now = await self._set(
                now, {**texts, **({SECONDARY: tuple(ids)} if (ids := now.values.get(SECONDARY)) else {})}
            )
        if stuck := [id for id in kept if now.values.get(id) not in (None, "", [])]:
            raise Rejected(f"{self._session.name} will not clear {', '.join(stuck)}")

    async def fill(self, found: Found, upload: Upload) -> None:
        await self._session.post(found.object, "setContent", {"overwriteFlag": "true"} | _token(found), upload)
        self._notes.amend(found.id, mime=upload[2])

    async def permit(self, node: Node, permissions: Permissions | None) -> None:
        now = await self.present(node.id, node.handle)
        if now.above is None:
            raise Rejected(f"the permissions of the top folder of {self._session.name} are its own")
        if now.access and now.access.own != node.permissions:
            raise Stale(f"the permissions of {node.name} have just been changed on {self._session.name}")
        await self._securing.plan(now, permissions, now.above)
        await self._securing.finish()

    # Moving

    async def _file(self, found: Found, parent: Found) -> None:
        assert found.above
        await self._session.post(found.object, "move", {"sourceFolderId": found.above.id, "targetFolderId": parent.id})

    async def _refile(self, found: Found, own: Permissions | None, parent: Found) -> None:
        await self._securing.plan(found, own, parent)
        try:
            await self._file(found, parent)
        finally:
            await self._securing.finish()

    async def move(self, node: Node, parent: str, name: str) -> None:
        now, target = await self.present(node.id, node.handle), await self._folder(parent)
        if now.above is None or now.id in (each.id for each in (*target.line, target)):
            raise Cycle(f"{node.name} cannot go inside itself")
        async with self._naming(parent, name, now.object):
            if now.above.id != parent:
                # No request both moves and renames, and the name may be taken in either folder.
                if name != now.name and await self._is_taken(parent, now.name):
                    passing = f"{token_hex(4)} {name}" if await self._is_taken(now.above.id, name) else name
                    now = await self._set(now, {"cmis:name": passing})
                await self._refile(now, now.access and now.access.own, target)
                now = await self.present(node.id, now.object)
            if now.name != name:
                await self._set(now, {"cmis:name": name})

    async def _private_folder(self, parent: Found, name: str, private: bool = True) -> Found:
        if found := await self._reader.named(parent.id, name):
            return found
        own = NOBODY if private and self._reader.has_lists else INHERITED
        with suppress(NameTaken):
            return await self.create(
                Node(id="", parent="", name=name, folder=True, type=FOLDER, permissions=own), None, parent
            )
        raise Stale(f"{name} has just been made on {self._session.name}")

    async def trash(self, node: Node) -> None:
        now = await self.present(node.id, node.handle)
        if holder := now.values.get("cmis:versionSeriesCheckedOutBy"):
            raise Locked(f"{holder} has it checked out on {self._session.name}")
        if self._reader.info.get("vendorName") == "Alfresco":  # whose delete moves to a trashcan of its own
            action, options = ("deleteTree", {"continueOnFailure": "false"}) if now.folder else ("delete", {})
            if (await self._session.post(now.object, action, {"allVersions": "true"} | options)).get("ids"):
                raise Rejected(f"{self._session.name} would not delete all that is in it")
            return
        place, names = now.line[0], self._trash.split("/")[1:]
        try:
            for number, name in enumerate(names, 1):
                place = await self._private_folder(place, name, number == len(names))
            # One folder for each, so that names cannot clash.
            place = await self._private_folder(place, re.sub(r"[^\w-]", "_", now.id))
        except Rejected as error:
            raise Rejected(f"make {self._trash} a folder that only {self._session.user} may read ({error})") from error
        self._notes.put([place.id, plain(now.access and now.access.own)], "trashed", now.id)
        await self._file(now, place)

    async def restore(self, id: str, parent: str) -> bool:
        found, (place, own) = await self._reader.find(id), self._notes.get("trashed", id) or (None, None)
        if not (found and found.above and found.above.id == place):
            return False
        target = await self._folder(parent)
        async with self._naming(parent, found.name):
            await self._refile(found, permissions_in(own), target)
        return True
