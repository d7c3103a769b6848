"""SirsiDynix Symphony, through its Web Services. Records travel in the flat envelope, and searches in the other."""

import json
import re
import time
from collections.abc import AsyncIterator, Callable
from itertools import count
from typing import Any

import httpx
from pydantic import Field, SecretStr

from bothways.chains import Message, PartSettings
from bothways.chains.transports.http import HttpClient, HttpSettings, ServerSettings
from bothways.connectors.catalogue.base import Catalogue, CatalogueSettings, Holding
from bothways.connectors.catalogue.outlet import CatalogueOutlet
from bothways.connectors.marc import records
from bothways.connectors.marc.records import Marc
from bothways.connectors.sink import Outlet
from bothways.errors import Locked
from bothways.routes import Route

PAGE = 50
FLAT = "application/vnd.sirsidynix.roa.resource.v2+json"
IN_USE, TIMED_OUT = "hatErrorResponse.116", "sessionTimedOut"
_REQUESTS = {
    "Read": "GET /catalog/bib/key/{key}",
    "Search": "GET /catalog/bib/search",
    "Create": "POST /catalog/bib",
    "Update": "PUT /catalog/bib/key/{key}",
    "Delete": "DELETE /catalog/bib/key/{key}",
}


class Copy(PartSettings):
    library: str = Field(description="The policy key of the library.")
    classification: str = Field(description="That of the class scheme.")
    item_type: str = Field(description="That of the item type.")
    location: str = Field(description="That of the home location.")


class SymphonySettings(CatalogueSettings):
    client_id: SecretStr = Field(description="The client id that your site has issued.")
    user: str = Field(description="A staff account that may edit the catalogue.")
    password: SecretStr = Field(description="Its password.")
    index: str = Field(pattern=r"^\w+$", description="A search index that covers field 035, hidden records included.")
    headers: dict[str, SecretStr] = Field({}, description="More headers, such as SD-Working-LibraryID.")
    item: Copy | None = Field(None, description="The call and item that a new record is given, if it needs one.")


class _Client(HttpClient):
    def __init__(
        self, settings: SymphonySettings, clock: Callable[[], float], wire: httpx.AsyncBaseTransport | None
    ) -> None:
        headers = {"x-sirs-clientID": settings.client_id, "SD-Originating-App-Id": "bothways", **settings.headers}
        server = settings.model_dump(include=set(ServerSettings.model_fields))
        super().__init__(HttpSettings.model_validate(server | {"request": _REQUESTS, "headers": headers}), clock, wire)
        self._account = {"login": settings.user, "password": settings.password.get_secret_value()}
        self.secrets = self.secrets - {"bothways"} | {self._account["password"]}

    async def sign_in(self) -> dict[str, str]:
        headers, body = dict.fromkeys(("accept", "content-type"), "application/json"), json.dumps(self._account)
        return {"x-sirs-sessiontoken": await self.token("/user/staff/login", headers, body.encode(), "sessionToken")}

    def expired(self, response: httpx.Response) -> bool:
        return super().expired(response) or (response.is_error and TIMED_OUT in response.text)


class Symphony(Catalogue):
    Settings = SymphonySettings

    def __init__(
        self,
        name: str,
        settings: SymphonySettings,
        clock: Callable[[], float] = time.time,
        wire: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        super().__init__(name, settings, _Client(settings, clock, wire), clock)
        self._index, self._item = settings.index, settings.item

    def outlet(self, route: Route) -> Outlet:
        return CatalogueOutlet(route, self)

    async def call(self, kind: str, payload: Any = None, **metadata: Any) -> Message:
        envelope = "application/json" if kind == "Search" else FLAT
        headers = dict.fromkeys(("header.accept", "header.content-type"), envelope)
        return await super().call(kind, payload, **metadata, **headers)

    def payload(self, reply: Message) -> Any:
        if reply.verdict and IN_USE in str(reply.payload):
            raise Locked(f"{self.name}: a cataloguer has the record open")
        return super().payload(reply)

    async def fetch(self, key: str) -> Holding | None:
        reply = await self.call("Read", key=key)
        # A web server's own 404, as for a wrong address, must not pass for a record that is gone.
        if reply.metadata["status"] == 404 and isinstance(reply.payload, dict):
            return None
        with self.reading():
            found = self.payload(reply)
            return Holding(key, _read(found["bib"]), bool(found.get("shadowed")))

    async def candidates(self, id: str, title: str) -> AsyncIterator[Holding]:
        # Only its words are asked for, so that no id is taken for an operator.
        words = " ".join(re.findall(r"[^\W_]+", id))
        query = {"query.q": f'{self._index}:"{words}"', "query.ct": PAGE, "query.includeFields": "key"}
        for first in count(1, PAGE):
            reply = await self.call("Search", **query, **{"query.rw": first})
            with self.reading():
                hits = self.payload(reply)
                keys, total = [str(each["key"]) for each in hits.get("result") or () if each], hits["totalResults"]
            for key in keys:
                if holding := await self.fetch(key):
                    yield holding
            if first + PAGE > total:
                return

    async def create(self, record: Marc) -> str:
        body = _envelope(record, False) | {"catalogFormat": _policy("catalogFormat", "MARC")}
        if copy := self._item:
            item = {"@resource": "/catalog/item", "barcode": "AUTO", "itemType": _policy("itemType", copy.item_type)}
            call = {
                "@resource": "/catalog/call",
                "callNumber": "AUTO",
                "classification": _policy("classification", copy.classification),
                "library": _policy("library", copy.library),
                "itemList": [item | {"homeLocation": _policy("location", copy.location)}],
            }
            body["callList"] = [call]
        reply = await self.call("Create", body)
        with self.reading():
            return str(self.payload(reply)["@key"])

    async def save(self, holding: Holding) -> None:
        body = _envelope(holding.record, holding.hidden) | {"@key": holding.key}
        self.payload(await self.call("Update", body, key=holding.key))


def _policy(kind: str, key: str) -> dict[str, str]:
    return {"@resource": f"/policy/{kind}", "@key": key}


def _envelope(record: Marc, hidden: bool) -> dict[str, Any]:
    fields = [
        {"tag": tag, "subfields": [{"code": code, "data": text} for code, text in subfields]}
        | ({"inds": indicators} if indicators else {})
        for tag, indicators, subfields in record.fields
    ]
    bib = {"standard": "MARC21", "type": "BIB", "leader": record.leader, "fields": fields}
    return {"@resource": "/catalog/bib", "shadowed": hidden, "bib": bib}


def _read(bib: Any) -> Marc:
    fields = [
        records.Field(each["tag"], each.get("inds") or "", tuple((s["code"], s["data"]) for s in each["subfields"]))
        for each in bib["fields"]
    ]
    return Marc(bib["leader"], tuple(fields))
