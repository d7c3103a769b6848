"""Reading objects, each with the folders above it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bothways.connectors.cmis.access import NOBODY, Access, Acl, Lists, combined, within
from bothways.connectors.cmis.dictionary import Dictionary, our_name
from bothways.connectors.cmis.notes import Note, Notes
from bothways.connectors.cmis.session import Denied, Json, NotFound, Session
from bothways.connectors.cmis.settings import CmisSettings
from bothways.connectors.gather import both, shared, together
from bothways.errors import Rejected, Stale
from bothways.nodes import INHERITED, Audit, Content, Lock, Node, Permissions

PAGE = 500
_MODEL_SECONDS, _DEEPEST, _MOST_LINES = 300, 500, 20_000


@dataclass(frozen=True)
class Found:
    """An object as it was read, and the `local` of its node."""

    values: Json
    above: "Found | None"
    note: Note
    # Both None if the account may not read the list.
    acl: Acl | None
    access: Access | None

    @property
    def id(self) -> str:
        return id_of(self.values)

    @property
    def object(self) -> str:
        """The id of its present version."""
        return str(self.values["cmis:objectId"])

    @property
    def name(self) -> str:
        return str(self.values["cmis:name"])

    @property
    def folder(self) -> bool:
        return bool(self.values["cmis:baseTypeId"] == "cmis:folder")

    @property
    def line(self) -> list["Found"]:
        """The folders above it, from the top down."""
        line, above = [], self.above
        while above:
            line.append(above)
            above = above.above
        return line[::-1]

    @property
    def path(self) -> str:
        return "".join(f"/{each.name}" for each in (*self.line, self)[1:])


def id_of(values: Json) -> str:
    """A document's own id changes with each version."""
    return str(values.get("cmis:versionSeriesId") or values["cmis:objectId"]).partition(";")[0]


def revision(values: Json) -> str:
    return f"{values.get('cmis:changeToken')} {values.get('cmis:lastModificationDate')}"


def content_token(values: Json) -> str:
    """A stream may keep its id when its bytes are replaced, so only a hash spares us the revision."""
    return str(values.get("cmis:contentStreamHash") or revision(values))


def _syncs(values: Json) -> bool:
    return values["cmis:baseTypeId"] in ("cmis:document", "cmis:folder") and not values.get("cmis:isPrivateWorkingCopy")


class Reader:
    def __init__(self, session: Session, settings: CmisSettings, info: Json, folder: Path) -> None:
        self._session, self._settings, self.info = session, settings, info
        self.notes = Notes(folder, f"{info['repositoryId']} {info['rootFolderId']}")
        self.lists = Lists(info.get("principalIdAnyone"), settings.user)
        self.has_lists = settings.permissions and info["capabilities"].get("capabilityACL", "none") != "none"
        self._folders = shared(self._object, lanes=settings.connections)
        self.names = shared(self._names, lanes=settings.connections)
        # The folders that were last above each object. They are read beside it, and not one after another.
        self._lines: dict[str, tuple[str, ...]] = {}
        self.dictionary = Dictionary(session.name, ())
        self._loaded, self._loading = float("-inf"), asyncio.Lock()

    async def close(self) -> None:
        await both(self._folders.close(), self.names.close())
        self.notes.close()

    async def load(self, values: Json | None = None) -> Dictionary:
        """Afresh if it is old, or lacks a type of this object."""

        def serves() -> bool:
            age = self._session.clock() - self._loaded
            return 0 <= age < (_MODEL_SECONDS if values is None or self.dictionary.knows(values) else 1)

        if not serves():
            async with self._loading:
                if not serves():
                    trees = await self._session.get(
                        None, "typeDescendants", depth=-1, includePropertyDefinitions="true"
                    )
                    self.dictionary, self._loaded = Dictionary(self._session.name, trees), self._session.clock()
        return self.dictionary

    async def _object(self, id: str, **options: str) -> Json | None:
        try:
            found: Json = await self._session.get(id, "object", includeACL=str(self.has_lists).lower(), **options)
        except NotFound:
            return None
        except Denied:
            if not self.has_lists:
                raise
            return {**await self._session.get(id, "object", **options), "acl": None}
        # A version series may answer as an object of its own, without bytes.
        values = found["succinctProperties"]
        if (
            values.get("cmis:versionSeriesId")
            and not (values.get("cmis:isLatestVersion") or options)
            and _syncs(values)
        ):
            return await self._object(id, returnVersion="latest")
        return await self._with_list(found)

    async def _with_list(self, found: Json) -> Json:
        if self.has_lists and "acl" not in found:
            found["acl"] = None
            with suppress(Rejected, NotFound):
                id = found["succinctProperties"]["cmis:objectId"]
                found["acl"] = await self._session.get(id, "acl", onlyBasicPermissions="false")
        return found

    async def _parent(self, values: Json) -> str | None:
        """A document that is filed in several folders counts as in the first."""
        if values["cmis:baseTypeId"] == "cmis:folder":
            return None if values["cmis:objectId"] == self.info["rootFolderId"] else str(values["cmis:parentId"])
        parents = await self._session.get(values["cmis:objectId"], "parents", filter="cmis:objectId")
        return str(parents[0]["object"]["succinctProperties"]["cmis:objectId"]) if parents else None

    async def find(self, id: str, handle: str | None = None) -> Found | None:
        """Wherever it is filed, the trash included."""
        likely = self._lines.pop(id, ())
        found, folders = await both(self._object(id), together(map(self._folders, likely)))
        early = dict(zip(likely, folders, strict=True))
        if found is None and handle and handle.partition(";")[0] != id:
            found = await self._object(handle, returnVersion="latest")
        if found is None or not _syncs(found["succinctProperties"]):
            return None
        line = [found]
        while parent := await self._parent(line[-1]["succinctProperties"]):
            if (folder := early.get(parent) or await self._folders(parent)) is None or len(line) > _DEEPEST:
                raise Stale(f"its folder has just been moved or deleted on {self._session.name}")
            line.append(folder)
        if line[-1]["succinctProperties"]["cmis:objectId"] != self.info["rootFolderId"]:
            return None
        above = None
        for each in reversed(line):
            above = await self._found(each, above)
        return above

    async def live(self, id: str, handle: str | None = None) -> Found | None:
        found = await self.find(id, handle)
        return None if found is None or self.is_trashed(found) else found

    def is_trashed(self, found: Found) -> bool:
        return f"{found.path}/".startswith(f"{self._settings.trash}/")

    async def _found(self, found: Json, above: Found | None) -> Found:
        values = found["succinctProperties"]
        await self.load(values)
        note = self.notes.of(id_of(values))
        if note is None and above and str(values.get("cmis:createdBy")).lower() == self._settings.user.lower():
            note = self.notes.adopt(id_of(values), above.id, values["cmis:name"])
        note, acl, access = note or Note(), None, None
        if not self._settings.permissions:
            access = Access(INHERITED, NOBODY)
        elif found.get("acl") is not None and self.has_lists:
            acl = self.lists.read(found["acl"])
            # Below a folder whose list cannot be read, nothing can be said to inherit.
            handed, levels = above.access.effective if above and above.access else NOBODY, acl.levels
            if note.partly and note.permissions:
                meant = self.lists.levels(combined(note.permissions, handed))
                levels = meant if within(levels, meant) else levels
            access = self.lists.access(levels, handed, note.permissions)
            if not (above and above.access):
                access = Access(access.effective, access.effective)
        if len(self._lines) >= _MOST_LINES:
            self._lines.clear()
        self._lines[id_of(values)] = tuple(each.id for each in (*above.line, above)) if above else ()
        return Found(values, above, note, acl, access)

    async def listing(self, id: str, **options: str) -> AsyncIterator[list[Json]]:
        count = 0
        while True:
            page = await self._session.get(id, "children", maxItems=PAGE, skipCount=count, **options)
            count += len(objects := [each["object"] for each in page.get("objects") or ()])
            yield objects
            if not (objects and page.get("hasMoreItems")):
                return

    async def _names(self, id: str) -> dict[str, list[str]]:
        """The ids of a folder's children, by their names in lower case."""
        found: dict[str, list[str]] = {}
        async for page in self.listing(id, filter="cmis:objectId,cmis:name"):
            for values in (each["succinctProperties"] for each in page):
                found.setdefault(values["cmis:name"].lower(), []).append(values["cmis:objectId"])
        return found

    async def named(self, parent: str, name: str) -> Found | None:
        try:
            ids = (await self.names(parent)).get(name.lower(), ())
        except NotFound:
            return None
        found = [each for each in await together(map(self.find, ids)) if each]
        return min(found, key=lambda each: each.name != name, default=None)

    async def children(self, folder: Found, listed: list[Json], trashed: bool = False) -> list[Found]:
        """Of a page of `listing`. Servers leave access lists out of it, so each child costs a request."""

        async def one(child: Json) -> Found | None:
            values = child["succinctProperties"]
            with suppress(NotFound):
                filed = (
                    not self.info["capabilities"].get("capabilityMultifiling")
                    or await self._parent(values) == folder.id
                )
                if filed:
                    found = await self._found(await self._with_list(child), folder)
                    return found if trashed or not self.is_trashed(found) else None
            return None

        wanted = (each for each in listed if _syncs(each["succinctProperties"]))
        return [each for each in await together(map(one, wanted)) if each]

    def node(self, found: Found) -> Node:
        values, line = found.values, found.line
        mime = values.get("cmis:contentStreamMimeType") or found.note.mime
        size, holder = int(values.get("cmis:contentStreamLength") or 0), values.get("cmis:versionSeriesCheckedOutBy")
        own: Permissions | None = found.access.own if found.access else None
        return Node(
            id=found.id,
            parent=line[-1].id if line else "",
            name=found.name,
            folder=found.folder,
            type=our_name(values["cmis:objectTypeId"]),
            properties=self.dictionary.properties(values),
            aspects=self.dictionary.aspects(values),
            content=Content()
            if found.folder
            else Content(size, mime and mime.partition(";")[0], None, content_token(values)),
            permissions=own,
            lock=Lock(holder) if holder else None,
            audit=Audit(
                values.get("cmis:createdBy") or "",
                values.get("cmis:creationDate") or 0,
                values.get("cmis:lastModifiedBy") or "",
                values.get("cmis:lastModificationDate") or 0,
            ),
            stamps=found.note.stamps,
            notice=found.note.notice,
            ancestors=tuple(each.id for each in line),
            path=tuple(each.name for each in line),
            handle=found.object,
            watch=watch_name(found.id),
            local=found,
        )


def watch_name(id: str) -> str:
    return f"acl {id}"
