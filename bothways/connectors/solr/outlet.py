"""One route's way into a Solr index."""

import logging
from collections.abc import AsyncIterator
from typing import cast

from bothways.connectors.base import Finding
from bothways.connectors.sink import Access, Gone, Held, Item, Outlet, Receipt
from bothways.connectors.solr import schema, tokens
from bothways.connectors.solr.client import Json
from bothways.connectors.solr.documents import Documents
from bothways.connectors.solr.index import Index
from bothways.connectors.solr.provision import by_hand, is_cloud
from bothways.connectors.solr.settings import SolrRules
from bothways.errors import ConfigError, Stale
from bothways.nodes import Readers, Value
from bothways.routes import Route

log = logging.getLogger(__name__)

CHECK_SECONDS = 30
PAGE = 5000
TEXT_FIELDS = "text_of", "text", "text_error"


class SolrOutlet(Outlet):
    """A node's memo is the mark of the content whose text its document was last meant to have."""

    rebuildable = True

    def __init__(self, index: Index, route: Route) -> None:
        if route.ends[1].path != "/":
            raise ConfigError(f"an index has no folders. Write just: to: {route.ends[1].system.name}")
        assert isinstance(route.rules, SolrRules)
        self._index, self._route, self._rules, self._source = index, route.name, route.rules, route.ends[0].system
        index.routes.add(route.name)
        self._documents = Documents(route.name, self._source.name, route.rules, index.acls is not None)
        self.access = (
            Access.NOTHING if route.rules.export_restricted else Access.SHARED if index.acls else Access.PUBLIC
        )
        self._generation, self._checked = "", (float("-inf"), 0)

    async def generation(self) -> str:
        client = self._index.client
        checked, outages = self._checked
        if outages != client.outages or not 0 <= client.clock() - checked < CHECK_SECONDS:
            outages = client.outages
            generation = await self._index.prepare(schema.own(self._rules))
            for warning in () if self._generation else await self._index.leftovers():
                log.warning("%s: %s", client.name, warning)
            self._generation, self._checked = generation, (client.clock(), outages)
        return f"{self._generation} {self._source.name} {self.access.name}"

    def shape(self, item: Item) -> Value:
        return cast(Value, self._documents.build(item))

    async def put(self, item: Item) -> Receipt:
        document = cast(Json, item.shape) | {"digest": item.digest.hex()}
        wanted = document.get("text_wanted")
        if wanted and item.memo == wanted and not item.forced:
            held = await self._index.documents.current(document["id"]) or {}
            if held.get("text_of") == wanted:
                document |= {field: held[field] for field in TEXT_FIELDS if field in held}
        lacking = wanted is not None and "text_of" not in document
        if lacking and self._rules.text == "together":
            document |= await self._text(item, document["text_wanted"])
        await self._index.documents.put(document, item.version, len(document.get("text") or ""))
        return Receipt(wanted, more=lacking and self._rules.text == "background")

    async def _text(self, item: Item, mark: str) -> dict[str, str | None]:
        text, error = await self._index.extractor.text(self._source, item, self._rules.text_limit)
        return {"text_of": mark, "text": text or None, "text_error": error}

    async def follow_up(self, item: Item) -> None:
        writer, id = self._index.documents, self._documents.id(item.node.id)
        held = await writer.current(id) or {}
        if (wanted := held.get("text_wanted")) in (None, held.get("text_of")):
            return
        fields = await self._text(item, cast(str, wanted))
        # Edits of the metadata may land meanwhile. New content brings a follow-up of its own.
        while (held := await writer.current(id) or {}).get("text_wanted") == wanted != held.get("text_of"):
            try:
                return await writer.amend(held, fields, len(fields["text"] or ""))
            except Stale:
                continue

    async def remove(self, gone: Gone) -> Value:
        id = self._documents.id(gone.id)
        if not gone.unsure or await self._index.documents.current(id):
            await self._index.documents.put({"id": id, "deleted": "NOW"}, gone.version)
        return None

    async def put_readers(self, acl: str, readers: Readers | None, version: int) -> None:
        assert self._index.acls
        fields: Json = tokens.reader_fields(self._source.name, readers) if readers else {"deleted": "NOW"}
        await self._index.acls.put({"id": self._documents.id(acl), **fields}, version)

    async def held_readers(self, acl: str) -> Readers | None:
        assert self._index.acls
        await self._index.show()
        held = await self._index.exists(self._index.acls) and await self._index.acls.current(self._documents.id(acl))
        return tokens.readers_in(self._source.name, held) if held else None

    async def holdings(self) -> AsyncIterator[Held]:
        writer, client = self._index.documents, self._index.client
        if not await self._index.exists(writer):
            return
        await client.commit(writer.collection)
        listing: Json = {
            "fl": "id,digest,path,text_of,text_wanted",
            "sort": "id asc",
            "rows": PAGE,
            "ours": self._documents.id(""),
        }
        mark, following = "", "*"
        while mark != following:
            mark = following
            answer = await client.search(writer.collection, "{!prefix f=id v=$ours}", listing | {"cursorMark": mark})
            for each in answer["response"]["docs"]:
                whole = each.get("text_of") == each.get("text_wanted")
                digest = bytes.fromhex(each.get("digest", "")) if whole else b""
                yield Held(each["id"].partition("/")[2], digest, each.get("path", "").lstrip("/"))
            following = answer["nextCursorMark"]

    async def check(self) -> list[Finding]:
        provision, findings = self._index.provision, []
        info = await provision.server()
        for writer in self._index.writers:
            name, own = writer.collection, schema.own(self._rules) if writer is self._index.documents else {}
            try:
                if await provision.exists(info, name):
                    await provision.fields(name, own)
                    findings.append(Finding(True, name, "found, and its fields fit"))
                    if writer is self._index.documents:
                        findings += [Finding(False, name, warning) for warning in await self._index.leftovers()]
                elif is_cloud(info) or provision.home(info):
                    findings.append(Finding(True, name, "will be created by the first sync"))
                else:
                    findings.append(Finding(False, name, f"does not exist yet. {by_hand(info, name)} Then sync."))
            except ConfigError as error:
                findings.append(Finding(False, name, str(error)))
        return [*findings, Finding(True, "who finds what", _AUDIENCES[self.access])]


_AUDIENCES = {
    Access.NOTHING: "anyone who can search finds everything, because of `export_restricted`",
    Access.PUBLIC: "only what everyone may read is indexed, as there is no `acl_collection`",
    Access.SHARED: "each user what they may read. Solr's own port shows everything, so keep users away from it",
}
