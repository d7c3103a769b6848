"""Changing, moving, trashing and restoring nodes through REST."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from bothways.connectors.alfresco import shapes, stamps, values
from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.dictionary import Dictionary, Models, is_local
from bothways.connectors.alfresco.facets import Facets
from bothways.connectors.alfresco.guard import Guards
from bothways.connectors.alfresco.reader import WHOLE, Reader
from bothways.connectors.alfresco.session import Json, Refusal, Session, node_path, site_path
from bothways.errors import BothwaysError, Cycle, Locked, NameTaken, ParentMissing, Rejected
from bothways.nodes import Entry, Node, Permissions, Value

UNKNOWN_MIME = "application/octet-stream"
LONGEST_NOTICE = 1000
OPEN_SITE = Entry("GROUP_EVERYONE", "SiteConsumer", True)


def write_permissions(permissions: Permissions) -> Json:
    entries = [
        {"authorityId": authority, "name": name, "accessStatus": "ALLOWED" if allowed else "DENIED"}
        for authority, name, allowed in sorted(permissions.entries)
    ]
    return {"isInheritanceEnabled": permissions.inherit, "locallySet": entries}


def write_notice(notice: str | None) -> str | None:
    return notice and values.UNSTORABLE.sub("\ufffd", notice[:LONGEST_NOTICE])


def write_properties(properties: Mapping[str, Value], models: Models) -> tuple[Json, dict[str, str]]:
    """The properties that REST takes, and as form fields those that it does not."""
    rest, form = {}, {}
    for name, value in properties.items():
        definition, items = models.properties[name], values.items(value)
        references = definition.kind == "d:noderef"
        if (references and len(items) > 1) or (name == "cm:owner" and value == shapes.SYSTEM_USER):
            form["prop_" + name.replace(":", "_", 1)] = ",".join(values.to_text(item) for item in items if item)
        elif definition.kind != "d:any" and (references or not definition.multiple):
            rest[name] = values.to_json(items[0] if items else None)
        else:
            rest[name] = values.to_json(value)
    return rest, form


class Editor:
    def __init__(
        self,
        session: Session,
        dictionary: Dictionary,
        reader: Reader,
        guards: Guards,
        authorities: Authorities,
        facets: Facets,
    ) -> None:
        self._session, self._dictionary, self._reader = session, dictionary, reader
        self._guards, self._authorities, self._facets = guards, authorities, facets
        self._installing = asyncio.Lock()

    async def models(self) -> Models:
        """The dictionary, with our own model in it."""
        name = self._session.name
        if not stamps.installed(name, models := await self._dictionary.models()):
            async with self._installing:
                if not stamps.installed(name, models := await self._dictionary.models()):
                    return await stamps.install(self._session, self._dictionary)
        return models

    async def validate(self, node: Node) -> Models:
        """Raise Rejected for what the server would drop, alter or hang on."""
        models, system = await self.models(), self._session.name
        if models.missing(node) and (missing := (models := await self._dictionary.reload()).missing(node)):
            raise Rejected(f"{system} lacks the {', '.join(missing)}; install the content model there, then retry")
        if models.folders.get(node.type) != node.folder:
            raise Rejected(
                f"{system}: {node.type} is not a type of {'folder' if node.folder else 'document'} that syncs"
            )
        faults = {"the name": values.fault(node.name) if node.name else "is empty"}
        faults |= {name: "is kept by the server itself" for name in sorted(node.aspects) if is_local(name)}
        for name, value in node.properties.items():
            kind, multiple, syncs = models.properties[name]
            if not syncs:
                faults[name] = "is kept by the server itself"
            elif len(values.items(value)) > 1 and not multiple and kind != "d:any":
                faults[name] = "takes one value, not several"
            else:
                faults[name] = values.fault((value, *node.translations.get(name, {}).values()), kind)
        if found := [f"{name} {fault}" for name, fault in faults.items() if fault]:
            raise Rejected(f"{system}: {'; '.join(found)}")
        return models

    async def send(self, node: Node, method: str, *path: str, renaming: bool = False, **options: Any) -> Node:
        """One write to the node, within its guard if it has one."""
        options["params"] = WHOLE | options.get("params", {})
        try:
            entry = await self._session.call(
                method, node_path(node.id, *path), check=self._guards.check(node), **options
            )
        except Refusal as refusal:
            raise await self._explain(refusal, node, renaming) from refusal
        return replace(await self._reader.decode(entry, node), watch=node.watch)

    async def _explain(self, refusal: Refusal, node: Node, renaming: bool) -> BothwaysError:
        """A folder rule can cause a 404 too, and a 409 is either a lock or a name."""
        if refusal.status not in (404, 409):
            return refusal
        entry = await self._session.find(node_path(node.id), include=shapes.INCLUDE)
        if entry is None:
            return self._reader.gone(node.id)
        if refusal.status == 404:
            return refusal
        if renaming and not (entry.get("isLocked") and not self._guards.held(node)):
            return NameTaken(str(refusal))
        return self._guards.locked(await self._reader.sketch(entry))

    async def update(self, old: Node, new: Node, born: int = 0) -> Node:
        """`born` goes into stamps that are new."""
        self._facets.check(old, new)
        changed = {name: value for name, value in new.properties.items() if old.properties.get(name) != value}
        added, removed = new.aspects - old.aspects, old.aspects - new.aspects
        linked = new.associations - old.associations
        models = await self.validate(
            replace(new, properties=changed, aspects=added, associations=linked, translations={})
        )
        if changed.get("st:siteVisibility") == "PRIVATE" and new.permissions:
            # The property is only a label, and must never promise more privacy than the site has.
            new = replace(new, permissions=new.permissions._replace(entries=new.permissions.entries - {OPEN_SITE}))
        # An aspect takes its associations with it, so one that is still in use stays.
        peers = {each.type for each in new.associations if not each.parent}
        removed -= {name for name, kind in models.class_associations if kind in peers}
        granted = new.permissions if new.permissions != old.permissions else None
        named = await self._authorities.provide(
            replace(new, permissions=granted, owner=new.owner if new.owner != old.owner else None)
        )

        # Sending a property, even as null, brings back an aspect that is being removed.
        leaving = models.properties_of(removed) - models.properties_of([new.type, *new.aspects])
        cleared = [*old.properties, *models.defaults([*added, *({new.type} - {old.type})])]
        changed |= {name: None for name in cleared if name not in new.properties and name not in leaving}
        if named.owner:
            changed["cm:owner"] = named.owner
        if new.notice != old.notice:
            changed[stamps.NOTICE] = write_notice(new.notice)
        properties, form = write_properties({k: v for k, v in changed.items() if k in models.properties}, models)

        # The stamp is the engine's witness that the whole update has landed, so it goes with the last request.
        mime = None if old.folder else new.content.mime
        retyping = _retypes(old, new.name) or mime not in (None, old.content.mime)
        faceted = (old.associations, old.extras) != (new.associations, new.extras)
        last: Json = {}
        if new.stamps != old.stamps:
            births = dict.fromkeys(new.stamps, born) | {key: mark.born for key, mark in shapes.marks_of(old).items()}
            marks = list(stamps.write_marks(new.stamps, old.id, births)) or None
            (last if form or retyping or faceted else properties)[stamps.STAMPS] = marks

        body: Json = {"properties": properties} if properties else {}
        if new.name != old.name:
            body["name"] = new.name
        if new.type != old.type:
            body["nodeType"] = new.type
        if named.permissions:
            body["permissions"] = write_permissions(named.permissions)
            if old.permissions and old.permissions.entries == named.permissions.entries:
                del body["permissions"]["locallySet"]
        if removed or any(models.own_properties(name).isdisjoint(properties) for name in added):
            body["aspectNames"] = await self.aspects_after(old, added, removed)

        async with self._keeping_label(old, retyping) as kept:
            node = await self.send(old, "PUT", json=body, renaming="name" in body) if body else old
            if retyping and mime not in (None, node.content.mime):
                form["prop_mimetype"] = mime or ""
            if form:
                await self._session.submit_form(old.id, form, check=self._guards.check(old))
        if faceted:
            await self._write_facets(old, new)
        if last:
            return await self.send(new if faceted else old, "PUT", json={"properties": last})
        if form or kept or faceted or not body:
            return replace(await self._reader.current(new if faceted else old), watch=old.watch)
        if "permissions" in body and not (old.folder or self._guards.held(old)):
            return await self._reader.with_token(node)  # in bulk, and it spares the caller a read of its own
        return node

    async def _write_facets(self, old: Node, new: Node) -> None:
        self._guards.check(old)()
        try:
            await self._facets.write(old, new)
        except Refusal as refusal:
            raise await self._explain(refusal, old, renaming=False) from refusal

    async def aspects_after(self, node: Node, added: Iterable[str], removed: Iterable[str]) -> list[str]:
        """The list replaces the node's own, and an aspect left out takes its history or comments with it. So ask."""
        entry = await self._session.find(node_path(node.id))
        if entry is None:
            raise self._reader.gone(node.id)
        return sorted({*entry.get("aspectNames", ()), *added} - {*removed})

    @contextlib.asynccontextmanager
    async def _keeping_label(self, node: Node, retyping: bool) -> AsyncIterator[bool]:
        """A new MIME type counts as new content, and makes a version unless cm:autoVersion is off meanwhile."""
        if not (retyping and node.label) or (
            (row := await self._reader.row(node.id, node.handle)) and not row.auto_version
        ):
            yield False
            return
        try:
            await self.send(node, "PUT", json={"properties": {"cm:autoVersion": False}})
            yield True
        finally:
            # Not through `send`: this must be tried even if the guard has lapsed.
            with contextlib.suppress(Refusal):
                await self._session.call("PUT", node_path(node.id), json={"properties": {"cm:autoVersion": True}})

    async def move(self, node: Node, parent: str, name: str) -> Node:
        if fault := values.fault(name):
            raise Rejected(f"{self._session.name}: the name {fault}")
        try:
            async with self._keeping_label(node, _retypes(node, name)) as kept:
                moved = await self.send(
                    node, "POST", "move", json={"targetParentId": parent, "name": name}, renaming=True
                )
        except Refusal as refusal:
            folder = await self._reader.from_rest(parent)
            if folder is None:
                raise ParentMissing(f"{self._session.name}: folder {parent} is gone") from refusal
            if node.id in (*folder.ancestors, parent):
                raise Cycle(f"{self._session.name}: {folder.name} is inside {node.name}") from refusal
            raise
        return await self._reader.current(node) if kept else moved

    async def trash(self, node: Node) -> None:
        # The server lets an administrator delete what is checked out, and strands the working copy.
        if not self._guards.held(node):
            now = await self._reader.glance(node.id, node.handle)
            if now is None:
                return
            if now.lock:
                raise self._guards.locked(now)
            if now.folder:
                async for below in self._reader.descendants(now):
                    if below.lock:
                        raise self._guards.locked(below)
        await self._guards.let_go(node)
        try:
            await self._session.delete(site_path(node.name) if node.type == "st:site" else node_path(node.id))
        except Refusal as refusal:
            if refusal.status == 409:
                raise Locked(f"{self._session.name}: {node.name}, or a document in it, is locked") from refusal
            raise

    async def restore(self, id: str, parent: str) -> Node | None:
        path = f"/deleted-nodes/{quote(id, safe='')}"
        entry = await self._session.find(path)
        # One that went with its folder has no date of its own. One that is not there may be back already.
        # One deleted while checked out has lost its working copy, and would come back locked for good.
        if entry and "archivedAt" in entry and "cm:checkedOut" not in entry.get("aspectNames", ()):
            try:
                body = {"targetParentId": parent, "assocType": "cm:contains"}
                await self._session.call("POST", path + "/restore", json=body)
            except Refusal as refusal:
                if refusal.status == 409:
                    raise NameTaken(str(refusal)) from refusal
                if await self._reader.from_rest(parent) is None:
                    raise ParentMissing(f"{self._session.name}: folder {parent} is gone") from refusal
                if refusal.status != 404:
                    raise
        return await self._reader.get(id)


def _retypes(node: Node, name: str) -> bool:
    """Whether the server may guess the MIME type anew when the node gets this name."""
    return node.content.mime == UNKNOWN_MIME and PurePosixPath(name).suffix != PurePosixPath(node.name).suffix
