"""Creating nodes: gathered into packages where possible, otherwise one by one through REST."""

import contextlib
import itertools
from dataclasses import replace
from functools import partial
from typing import Literal

from bothways.connectors.alfresco import package, stamps
from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.dictionary import Models
from bothways.connectors.alfresco.editor import Editor, write_notice, write_permissions, write_properties
from bothways.connectors.alfresco.feed import Feed
from bothways.connectors.alfresco.importer import Importer
from bothways.connectors.alfresco.package import Item
from bothways.connectors.alfresco.reader import WHOLE, Reader
from bothways.connectors.alfresco.session import CLOCK_SLACK_MS, Json, Refusal, Session, node_path
from bothways.connectors.alfresco.sites import Sites
from bothways.connectors.alfresco.staging import NotImported, Staging
from bothways.connectors.alfresco.tracking import Recent, Tracking
from bothways.connectors.gather import Gatherer, alongside, together
from bothways.errors import BothwaysError, Flaky, NameTaken, ParentMissing, Rejected, Unavailable
from bothways.nodes import INHERITED, Node

MOST_NODES, MOST_BYTES, LANES = 200, 8 << 20, 6
# Children wait for their folder's id, so this many folders of a package are looked up without waiting for the feed.
LOOKED_UP = 32

# None if the feed will show the node.
Outcome = Node | Literal["not imported"] | None


class Creator:
    def __init__(
        self,
        session: Session,
        tracking: Tracking,
        feed: Feed,
        reader: Reader,
        editor: Editor,
        authorities: Authorities,
    ) -> None:
        self._session, self._tracking, self._feed = session, tracking, feed
        self._reader, self._editor, self._authorities = reader, editor, authorities
        self.staging = Staging(session, feed)
        settings = session.settings.importer
        self.importer = Importer(session, settings, self.staging, reader) if settings else None
        self._sites = Sites(session, reader, editor, authorities)
        self._serials = itertools.count()
        self._takes_packages: Recent[str, bool] = Recent()
        self._learnt: Recent[str, None] = Recent()
        self._pack: Gatherer[Item, Outcome] = Gatherer(
            self._import,
            size=MOST_NODES,
            lanes=LANES,
            linger=0.03,
            longest=0.25,
            weigh=lambda item: item.weight,
            weight=MOST_BYTES,
        )

    async def close(self) -> None:
        if self.importer:
            await self.importer.close()
        await self._pack.close()
        await self.staging.close()

    async def create(self, node: Node, content: bytes | None) -> Node | None:
        name = self._session.name
        if node.permissions is None:
            raise Rejected(f"{name}: the permissions of {node.name} are unknown, so a copy might be readable by more")
        node = replace(node, associations=frozenset(), extras={})
        models = await self._editor.validate(node)
        if "st:site" in models.lineage(node.type):
            return await self._sites.create(node, await self._feed.position())
        if "st:siteContainer" in node.aspects:
            node = replace(node, aspects=node.aspects | {"cm:tagscope"})  # where Share counts a container's tags
        if node.folder and self.staging.usable:
            # A whole tree may be waiting for it, so what the next steps need is asked for at once.
            needs = self._feed.position(), self._parent_takes_packages(node.parent)
            node = await alongside(self._authorities.provide(node), *needs)
        else:
            node = await self._authorities.provide(node)
        born = await self._feed.position()
        # A cm:modified in the server's future would stand still, and hide edits, until that time.
        if node.audit.modified > (now := self._session.now()) + CLOCK_SLACK_MS:
            node = replace(node, audit=node.audit._replace(modified=now))
        if self.importer and (made := await self.importer.create(node, content, models, born)):
            return made
        if self.staging.usable and await self._parent_takes_packages(node.parent):
            item = package.item(node, content, models, self._session.settings.language, born, next(self._serials))
            outcome = await self._pack(item) if item else "not imported"
            if outcome != "not imported":
                return outcome
        return await self._through_rest(node, models, born)

    async def _parent_takes_packages(self, id: str) -> bool:
        """The importer hides a folder that it merely adds to, if that has a name such as ".git"."""
        if id not in self._takes_packages:
            parent = await self._reader.glance(id)
            if parent is None:
                raise ParentMissing(f"{self._session.name}: folder {id} is gone")
            self._note_folder(parent)
        return self._takes_packages[id]

    def _note_folder(self, folder: Node) -> None:
        self._takes_packages.put(folder.id, not any(map(package.HIDDEN.fullmatch, (*folder.path, folder.name))))

    async def _import(self, items: list[Item]) -> dict[Item, Outcome | BaseException]:
        try:
            fed = await self._tracking.works()
            if not self.staging.usable:
                raise NotImported
            wanted = [item for item in items if item.node.folder][:LOOKED_UP] if fed else items
            built = package.build(items, await self._editor.models())
            return dict.fromkeys(items) | await self.staging.run(built, partial(self._look_up_all, wanted, fed))
        except BothwaysError as error:
            return dict.fromkeys(items, error)
        except NotImported:
            if len(items) == 1 or not self.staging.usable:
                return dict.fromkeys(items, "not imported")
            # The server does not say which node it failed on. In turn, as two of them may want the same name.
            half = len(items) // 2
            return await self._import(items[:half]) | await self._import(items[half:])

    async def _look_up_all(self, items: list[Item], fed: bool) -> dict[Item, Node | None]:
        parents = dict.fromkeys(item.node.parent for item in items if fed)
        found = await alongside(together(self._look_up(item.node) for item in items), *map(self._learn, parents))
        return dict(zip(items, found, strict=True))

    async def _learn(self, parent: str) -> None:
        """The new folders' database ids, so that the reads which their children make take one round trip."""
        if parent not in self._learnt:  # only once, as the answer lists every child
            self._learnt.put(parent, None)
            with contextlib.suppress(BothwaysError):
                await self._tracking.learn(parent)

    async def _look_up(self, sent: Node) -> Node | None:
        """The new node, unless someone has touched it since: that edit must not pass for the server's own work."""
        with contextlib.suppress(BothwaysError):
            entry = await self._reader.child_entry(sent.parent, sent.name)
            found = await self._reader.decode(entry, sent) if entry else None
            if (
                found
                and (found.name, found.stamps, found.permissions) == (sent.name, sent.stamps, sent.permissions)
                and sent.audit.modified in (0, found.audit.modified)
            ):
                if found.folder:
                    self._note_folder(found)
                    self._reader.expect(found)
                return found
        return None

    async def _through_rest(self, node: Node, models: Models, born: int) -> Node:
        wanted = {**dict.fromkeys(models.defaults([node.type, *node.aspects])), **node.properties}
        if node.owner and node.owner != self._session.settings.user:
            wanted["cm:owner"] = node.owner
        if node.stamps:
            wanted[stamps.STAMPS] = stamps.write_marks(node.stamps, None, dict.fromkeys(node.stamps, born))
        if node.notice:
            wanted[stamps.NOTICE] = write_notice(node.notice)
        properties, form = write_properties(wanted, models)
        body: Json = {"name": node.name, "nodeType": node.type, "properties": properties}
        body["aspectNames"] = sorted(node.aspects)
        if node.permissions and node.permissions != INHERITED:
            body["permissions"] = write_permissions(node.permissions)
        try:
            entry = await self._session.call("POST", node_path(node.parent, "children"), params=WHOLE, json=body)
        except Refusal as refusal:
            if refusal.status == 409:
                raise NameTaken(str(refusal)) from refusal
            if refusal.status == 404 and await self._reader.from_rest(node.parent) is None:
                raise ParentMissing(f"{self._session.name}: folder {node.parent} is gone") from refusal
            raise
        try:
            made = await self._reader.decode(entry, node)
            return await self._finish(made, node, form) if form or node.translations else made
        except (Flaky, Unavailable):
            raise
        except BothwaysError as error:
            raise Flaky(f"{node.name} was created but not finished: {error}") from error

    async def _finish(self, made: Node, node: Node, form: dict[str, str]) -> Node:
        """Write what a creating call cannot carry."""
        if form:
            await self._session.submit_form(made.id, form)
        by_language: dict[str, Json] = {}
        for name, texts in node.translations.items():
            for locale, text in texts.items():
                by_language.setdefault(locale.partition("_")[0], {})[name] = text
        for language, properties in by_language.items():
            if language != self._session.settings.language and language.isascii() and language.isalpha():
                headers = {"Accept-Language": language}
                await self._session.call("PUT", node_path(made.id), json={"properties": properties}, headers=headers)
        return await self._reader.current(made)
