"""What a search index needs of Alfresco: who may read what, who is asking, and the server's own extracted text."""

import codecs
from urllib.parse import quote

import httpx

from bothways.connectors.alfresco import shapes
from bothways.connectors.alfresco.session import API, Json, Session, parsed
from bothways.connectors.alfresco.tracking import BARE, Tracking
from bothways.connectors.base import Person
from bothways.connectors.gather import Gatherer, together
from bothways.connectors.http import Broken
from bothways.errors import Flaky, NoFeed, Rejected
from bothways.nodes import Node, Readers

MOST_GROUPS = 100_000


class Security:
    def __init__(self, session: Session, tracking: Tracking) -> None:
        self._session, self._tracking = session, tracking
        self.readers: Gatherer[str, Readers | None] = Gatherer(self._readers, size=500, lanes=2, longest=0.02)

    async def _readers(self, acls: list[str]) -> dict[str, Readers | BaseException | None]:
        found: dict[str, Readers | BaseException | None] = dict.fromkeys(acls)
        body = {"aclIds": [int(acl.removeprefix("acl:")) for acl in acls]}
        try:
            rows = (await self._tracking.ask("aclsReaders", "aclsReaders", json=body))["aclsReaders"]
        except NoFeed:
            return found
        except Flaky as error:
            # One deleted list fails the batch, with the same 500 as any other fault.
            if len(acls) == 1:
                return {acls[0]: error if await self._in_use(body["aclIds"][0]) else None}
            step = -(-len(acls) // 8)
            parts = await together(self._readers(acls[start : start + step]) for start in range(0, len(acls), step))
            return {acl: readers for part in parts for acl, readers in part.items()}
        for row in rows:
            found[f"acl:{row['aclId']}"] = Readers(frozenset(row["readers"]), frozenset(row.get("denied", ())))
        return found

    async def _in_use(self, acl: int) -> bool:
        """False only if the one node that was seen with it no longer has it."""
        handle = self._tracking.sole_user(acl)
        return handle is None or (await self._tracking.metadata([handle], **BARE)).get(handle, {}).get("aclId") == acl

    async def acl_of(self, node: Node) -> str | None:
        if not await self._tracking.works():
            return None
        for _ in range(2):
            handle = await self._tracking.handle(node)
            body = {"fromNodeId": handle, "toNodeId": handle}
            for row in (await self._tracking.ask("nodes", "nodes", json=body))["nodes"] if handle else ():
                if row["status"] == "u" and shapes.row_id(row) == node.id and "aclId" in row:
                    return f"acl:{row['aclId']}"
            self._tracking.handles.pop(node.id, None)
        raise Flaky(f"{self._session.name}: the tracking API does not show the permissions of {node.name}")

    async def person(self, name: str) -> Person | None:
        if not name.strip(". ") or not name.isprintable() or "/" in name or "\\" in name:
            return None
        path = f"/people/{quote(name, safe='')}"
        entry = await self._session.find(path)
        # Some names, such as -me-, stand for someone else.
        if entry is None or entry["id"].lower() != name.lower() or not entry.get("enabled"):
            return None
        if entry.get("capabilities", {}).get("isGuest"):
            return None
        # In one page: a membership that changes between two could hide a group that is denied.
        page = await self._session.call("GET", f"{path}/groups", "list", params={"maxItems": MOST_GROUPS})
        if page["pagination"].get("hasMoreItems"):
            raise Rejected(f"{self._session.name} does not list all the groups of {name} at once")
        administrator = bool(entry.get("capabilities", {}).get("isAdmin"))
        groups = {item["entry"]["id"] for item in page["entries"]}
        roles = {"ROLE_AUTHENTICATED", "ROLE_ADMINISTRATOR"} if administrator else {"ROLE_AUTHENTICATED"}
        return Person(entry["id"], frozenset({entry["id"], *groups, *roles}), administrator)

    async def sign_in(self, authorization: str) -> str | None:
        session = self._session
        if not (authorization.isascii() and authorization.isprintable()):
            return None
        try:
            response = await session.http.request(
                "GET", f"{session.base}{API}/people/-me-", headers={"Authorization": authorization}
            )
        except Broken as broken:
            raise await session.http.failure(str(broken)) from broken
        entry: Json | None = parsed(response).get("entry")
        if response.status_code == 200 and entry:
            return str(entry["id"])
        # What a visitor sends must never pass for an outage, which would stop everyone's searches.
        if response.status_code >= 500:
            await session.http.confirm_up()
        return None

    async def text(self, node: Node, most: int) -> str | None:
        if (handle := await self._tracking.handle(node)) is None:
            return None
        session = self._session
        url = f"{session.tracking_base}/service/api/solr/textContent?nodeId={handle}"
        try:
            async with session.http.download(url, self._tracking.headers) as response:
                if response.status_code == 200:
                    return await self._first(response, most)
        except Broken as broken:
            raise await session.http.failure(str(broken)) from broken
        if response.status_code >= 500 or response.headers.get("x-alfresco-transformstatus") == "transformFailed":
            raise await session.http.failure(f"its transform engine failed on {node.name}")
        return None

    async def _first(self, response: httpx.Response, most: int) -> str:
        decoder, parts = codecs.getincrementaldecoder("utf-8")("replace"), []
        async for chunk in self._session.http.chunks(response):
            parts.append(decoder.decode(chunk)[:most])
            if (most := most - len(parts[-1])) <= 0:
                break
        return "".join(parts)
