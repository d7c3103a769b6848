"""Reading nodes in bulk through the tracking API, which knows them only by database id."""

import asyncio
from collections import OrderedDict
from typing import Any, NamedTuple, TypeVar
from xml.etree import ElementTree

import httpx

from bothways.connectors.alfresco import shapes
from bothways.connectors.alfresco.dictionary import Dictionary, Models
from bothways.connectors.alfresco.session import STORE, Json, Session, parsed
from bothways.connectors.gather import Gatherer, shared, together
from bothways.connectors.http import Broken, describe
from bothways.errors import Flaky, NoFeed
from bothways.nodes import INHERITED, Association, Node

K = TypeVar("K")
V = TypeVar("V")

LIVE = {"storeProtocol": "workspace", "storeIdentifier": "SpacesStore"}
BATCH = 200
REMEMBERED = 100_000
RETRY_CLOSED = 30.0  # seconds before reads try a closed feed again
GIVE_UP = 60.0  # seconds of nothing but failures, while REST answers, before the feed counts as closed
SHUN = 600.0  # seconds for which a node that broke a batch is read through REST
TRIES, QUICK = 4, 5.0  # a failure within so many seconds may be the link's, and not the node's
# The top folder is among the first nodes that a new repository makes.
FIRST_NODES = 200
CHILDLESS = {"includeChildAssociations": False, "includeChildIds": False}
BARE = dict.fromkeys(
    ("includeProperties", "includeAspects", "includePaths", "includeParentAssociations", "includeOwner"), False
)
# Every property in these is indexed.
INDEXED_MODELS = ("", "cm:contentmodel", "app:applicationmodel", "sys:systemmodel", "bw:model")
AUTHORITIES = ("cm:person", "cm:authorityContainer")
MODEL_XML = "{http://www.alfresco.org/model/dictionary/1.0}"


class Recent(OrderedDict[K, V]):
    """A mapping that forgets what was longest ago put."""

    def __init__(self, size: int = REMEMBERED) -> None:
        super().__init__()
        self._size = size

    def put(self, key: K, value: V) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)


class Row(NamedTuple):
    id: str
    syncs: bool
    # None where only REST can say where the node is.
    node: Node | None = None
    watch: str | None = None
    auto_version: bool = True
    parents: frozenset[Association] = frozenset()
    # Of a row that does not sync: the node whose comment, rule or dashboard it is, and whether it may be a member.
    owner: str | None = None
    authority: bool = False


class Tracking:
    def __init__(self, session: Session, dictionary: Dictionary) -> None:
        self._session, self._dictionary = session, dictionary
        settings = session.settings
        self._configured = bool(settings.tracking_secret or settings.tracking_certificate)
        self.headers = {"Accept-Encoding": "gzip"}
        if settings.tracking_secret:
            self.headers["X-Alfresco-Search-Secret"] = settings.tracking_secret.get_secret_value()
        self._open = False
        self._closed_at: float | None = None
        self._failing_since: float | None = None
        self.handles: Recent[str, int] = Recent()
        # By the id of a rule or a dashboard's file, the node that it belongs to. Its tombstone does not say.
        self.owners: Recent[str, str] = Recent()
        # The one node that an ACL was seen on, or None once it was seen on two: then none of them owns it.
        self._acls: Recent[int, str | None] = Recent()
        self._shunned: Recent[int, float] = Recent()
        lanes = max(1, settings.connections // 4)
        self.row: Gatherer[int, Row | None] = Gatherer(self._rows, size=BATCH, lanes=lanes, longest=0.1)
        self._family: Gatherer[int, Json | None] = Gatherer(self._families, size=20, lanes=lanes)
        self.learn = shared(self._learn_children, lanes)
        self._probe: Gatherer[None, int] = shared(lambda _: self.latest())
        self._reading_models = asyncio.Lock()

    async def close(self) -> None:
        await together(each.close() for each in (self.row, self._family, self.learn, self._probe))

    def forget(self) -> None:
        """After a restore, database ids are given out again."""
        self._dictionary.forget()
        for memory in (self.handles, self._acls, self._shunned):
            memory.clear()

    async def works(self) -> bool:
        if self._open or not self._configured:
            return self._open
        if self._closed_at is None or abs(self._session.clock() - self._closed_at) > RETRY_CLOSED:
            try:
                await self._probe(None)
            except NoFeed:
                return False
            except Flaky:
                self._closed_at = self._session.clock()
        return self._open

    async def latest(self) -> int:
        """The time of the last commit. Also the one way to see that tracking is switched off."""
        answer = await self.ask("transactions", "transactions", params={"maxResults": 1})
        if not answer["transactions"]:
            raise self._closed("tracking is switched off; set search.solrTrackingSupport.enabled=true on the server")
        self.note_open()
        return int(answer["maxTxnCommitTime"])

    def note_open(self) -> None:
        self._open = True

    async def ask(self, endpoint: str, expect: str, **options: Any) -> Json:
        response = await self._request(endpoint, **options)
        if expect in (answer := parsed(response)):
            return answer
        if response.content.lstrip().startswith(b"{"):
            raise Flaky(f"{self._session.name}: {describe(response.request)} answered with broken JSON")
        raise await self._session.error(response)

    async def _request(self, endpoint: str, **options: Any) -> httpx.Response:
        if not self._configured:
            raise NoFeed(f"{self._session.name}: neither `tracking_secret` nor `tracking_certificate` is set")
        session, method = self._session, "POST" if "json" in options else "GET"
        url = f"{session.tracking_base}/service/api/solr/{endpoint}"
        try:
            response = await session.http.request(method, url, headers=self.headers, reads=True, **options)
        except Broken as broken:
            error = await session.http.failure(str(broken))
        else:
            if response.status_code == 200:
                self._failing_since = None
                return response
            if response.status_code in (401, 403, 404, 405) or response.is_redirect:
                await session.http.confirm_up()
                advice = "check `tracking_secret` or `tracking_certificate`, and that no proxy blocks the path"
                raise self._closed(f"{describe(response.request)} answered {response.status_code}; {advice}")
            error = await session.error(response)
        if not isinstance(error, Flaky):
            self._failing_since = None
        elif self._failing_since is None:
            self._failing_since = session.clock()
        elif endpoint == "transactions" and session.clock() - self._failing_since > GIVE_UP:
            raise self._closed(f"the tracking API keeps failing ({error})")
        raise error

    def _closed(self, reason: str) -> NoFeed:
        self._open, self._closed_at = False, self._session.clock()
        return NoFeed(f"{self._session.name}: {reason}")

    def note(self, row: Json) -> None:
        """Remember a live node's database id and ACL, from a row of `nodes` or `metadata`."""
        id, acl = shapes.row_id(row), row.get("aclId")
        self.handles.put(id, row["id"])
        if acl is not None:
            self._acls.put(acl, id if self._acls.get(acl, id) == id else None)

    def shuns(self, handle: int) -> bool:
        return self._shunned.get(handle, 0) > self._session.clock()

    async def watch(self, handle: int | None) -> str | None:
        """The watch name of a node whose metadata is shunned. Without it, edits of its permissions would be missed."""
        if not (handle and self.shuns(handle) and self._open):
            return None
        rows = (await self.ask("nodes", "nodes", json=LIVE | {"fromNodeId": handle, "toNodeId": handle}))["nodes"]
        return next((f"acl:{row['aclId']}" for row in rows if row.get("aclId")), None)

    def sole_user(self, acl: int) -> int | None:
        """The database id of the node that the ACL was seen on, if that is just one."""
        return self.handles.get(self._acls.get(acl) or "")

    async def metadata(self, ids: list[int], tries: int = TRIES, /, **flags: bool) -> dict[int, Json]:
        """Rows by database id, less those that are gone or that the server cannot show."""
        now = self._session.clock()
        if not (ids := [id for id in ids if not self.shuns(id)]):
            return {}
        try:
            rows = (await self.ask("metadata", "nodes", json={"nodeIds": ids} | CHILDLESS | flags))["nodes"]
            # Values of d:any are not escaped, so one can pose as further rows.
            if len({row.get("id") for row in rows}) != len(rows) or not {row.get("id") for row in rows} <= set(ids):
                raise Flaky(f"{self._session.name}: metadata answered with rows that were not asked for")
            return {row["id"]: row for row in rows if "type" in row}
        except NoFeed:
            return {}
        except Flaky:
            if len(ids) == 1 and tries > 1 and self._session.clock() - now < QUICK:
                return await self.metadata(ids, tries - 1, **flags)
            if len(ids) == 1:
                self._shunned.put(ids[0], now + SHUN)
                return {}
        # A failure can take half a minute, so few wide splits beat many halvings.
        step = -(-len(ids) // 15)
        parts = await together(self.metadata(ids[start : start + step], **flags) for start in range(0, len(ids), step))
        return {id: row for part in parts for id, row in part.items()}

    async def _rows(self, ids: list[int]) -> dict[int, Row | None]:
        rows = [row for row in (await self.metadata(ids)).values() if row["nodeRef"].startswith(STORE)]
        names: set[str] = set()
        for row in rows:
            self.note(row)
            names.update([row["type"]], row["aspects"], row["properties"])
        models = await self._dictionary.models(names)
        incomplete = await self._incomplete(models, sorted(names & models.classes.keys()))
        now, language = self._session.now(), self._session.settings.language
        found: dict[int, Row | None] = dict.fromkeys(ids)
        for row in rows:
            id, acl = shapes.row_id(row), row.get("aclId")
            if not shapes.row_syncs(row, models):
                found[row["id"]] = Row(id, False, owner=shapes.row_owner(row), authority=row["type"] in AUTHORITIES)
                continue
            inherits = acl is not None and self._acls.get(acl, id) is None
            watch = None if inherits or acl is None else f"acl:{acl}"
            partial = row["type"] in incomplete or not incomplete.isdisjoint(row["aspects"])
            known = {"handle": str(row["id"]), "watch": watch, "permissions": INHERITED if inherits else None}
            known["acl"] = None if acl is None else f"acl:{acl}"
            node = shapes.from_row(row, models, now, language, partial, **known)
            auto_version = row["properties"].get(shapes.CM + "autoVersion") != "false"
            found[row["id"]] = Row(id, True, node, watch, auto_version, shapes.row_parents(row, models))
        return found

    async def _incomplete(self, models: Models, classes: list[str]) -> set[str]:
        """Those of `classes` that may have a property which the feed leaves out."""
        incomplete = set()
        for name in classes:
            for model in dict.fromkeys(models.classes[each].model for each in models.lineage(name)):
                if model in INDEXED_MODELS:
                    continue
                try:
                    if await self._unindexed(models, model) & models.classes[name].properties:
                        incomplete.add(name)
                except (Flaky, NoFeed, ElementTree.ParseError):
                    incomplete.add(name)
        return incomplete

    async def _unindexed(self, models: Models, model: str) -> frozenset[str]:
        async with self._reading_models:
            if model not in models.unindexed:
                response = await self._request("model", params={"modelQName": models.long_name(model)})
                models.unindexed[model] = frozenset(
                    item.get("name", "")
                    for item in ElementTree.fromstring(response.content).iter(MODEL_XML + "property")
                    if item.find(MODEL_XML + "index[@enabled='false']") is not None
                )
            return models.unindexed[model]

    async def child_handles(self, folder: Node) -> list[int] | None:
        """The database ids of every kind of child. None if the feed cannot say."""
        handle = await self.handle(folder)
        row = await self._family(handle) if handle else None
        return sorted(set(row.get("childIds", ()))) if row and shapes.row_id(row) == folder.id else None

    async def _families(self, ids: list[int]) -> dict[int, Json | None]:
        return dict.fromkeys(ids) | await self.metadata(ids, **BARE, includeChildIds=True)

    async def handle(self, node: Node) -> int | None:
        """The node's database id. REST never shows one, so it is looked for from the nearest known ancestor down."""
        if not await self.works():
            return None
        if known := self.handles.get(node.id) or node.handle:
            return int(known)
        chain = [None, *node.ancestors, node.id]
        start = max(depth for depth, id in enumerate(chain) if id is None or id in self.handles)
        for parent, child in zip(chain[start:], chain[start + 1 :], strict=False):
            if child not in self.handles:
                await self.learn(parent)
        return self.handles.get(node.id)

    async def _learn_children(self, parent: str | None) -> None:
        if parent is None:
            try:
                rows = (await self.ask("nodes", "nodes", json=LIVE | {"toNodeId": FIRST_NODES}))["nodes"]
            except (Flaky, NoFeed):
                return
            for row in rows:
                if row["status"] == "u":
                    self.note(row)
        elif handle := self.handles.get(parent):
            found = await self.metadata([handle], **BARE, includeChildIds=True, includeChildAssociations=True)
            row = found.get(handle, {})
            for association, child in zip(row.get("childAssocs", ()), row.get("childIds", ()), strict=False):
                self.handles.put(association.split("|")[1].removeprefix(STORE), child)
