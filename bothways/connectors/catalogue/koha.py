"""Koha, through its REST API."""

import json
import re
import time
from collections.abc import AsyncIterator, Callable
from itertools import count
from typing import Any, Literal, Self

import httpx
from pydantic import Field, SecretStr, model_validator

from bothways.chains import Message
from bothways.chains.transports.http import HttpClient, HttpSettings, ServerSettings
from bothways.connectors.catalogue.base import Catalogue, CatalogueSettings, Holding, Refused
from bothways.connectors.catalogue.outlet import CatalogueOutlet
from bothways.connectors.marc import formats, records
from bothways.connectors.marc.records import Marc
from bothways.connectors.sink import Outlet
from bothways.routes import Route

PAGE = 100
_REQUESTS = {
    "Read": "GET /biblios/{key}",
    "List": "GET /biblios",
    "Create": "POST /biblios",
    "Update": "PUT /biblios/{key}",
    "Delete": "DELETE /biblios/{key}",
}
_READING = {"header.accept": formats.MIME["json"]}
_WRITING = {"header.content-type": formats.MIME["json"], "header.x-record-schema": "MARC21"}


class KohaSettings(CatalogueSettings):
    client_id: str | None = Field(None, description="The API key of a staff account that may edit the catalogue.")
    client_secret: SecretStr | None = Field(None, description="Its secret.")
    user: str | None = Field(None, description="Instead, that account's name, where RESTBasicAuth is on.")
    password: SecretStr | None = Field(None, description="Its password.")
    framework: str | None = Field(None, description="The code of the framework for new records.")
    lookalikes: Literal["park", "create"] = Field("park", description="What to do when Koha suspects a duplicate.")

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        given = [each is not None for each in (self.client_id, self.client_secret, self.user, self.password)]
        if given not in ([True, True, False, False], [False, False, True, True]):
            raise ValueError("give either `client_id` and `client_secret`, or `user` and `password`")
        return self


class Koha(Catalogue):
    Settings = KohaSettings

    def __init__(
        self,
        name: str,
        settings: KohaSettings,
        clock: Callable[[], float] = time.time,
        wire: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        server = settings.model_dump(include={*ServerSettings.model_fields, "user", "password"})
        server |= {"url": settings.url.removesuffix("/api/v1") + "/api/v1", "request": _REQUESTS}
        if settings.client_id:
            server["oauth"] = {"path": "/oauth/token", **settings.model_dump(include={"client_id", "client_secret"})}
        super().__init__(name, settings, HttpClient(HttpSettings.model_validate(server), clock, wire), clock)
        self._creating = dict(_WRITING)
        if settings.framework:
            self._creating["header.x-framework-id"] = settings.framework
        if settings.lookalikes == "create":
            self._creating["header.x-confirm-not-duplicate"] = "1"

    def outlet(self, route: Route) -> Outlet:
        return CatalogueOutlet(route, self)

    async def fetch(self, key: str) -> Holding | None:
        reply = await self.call("Read", key=key, **_READING)
        with self.reading():
            return None if _is_missing(reply) else _holding(key, self.payload(reply))

    async def candidates(self, id: str, title: str) -> AsyncIterator[Holding]:
        """Koha's API cannot search 035, but it can list by title, from the database and so without any delay."""
        start = re.sub(r"[\\%]", "_", title)
        query = {"query.q": json.dumps({"title": {"-like": f"{start}%"}}), "query._order_by": "-biblio_id"}
        for page in count(1):
            reply = await self.call("List", **query, **_READING, **{"query._page": page, "query._per_page": PAGE})
            with self.reading():
                found = [_holding("", each) for each in self.payload(reply) or ()]
            for holding in found:
                if keys := holding.record.texts("999", "c"):
                    yield holding._replace(key=keys[0])
            if len(found) < PAGE:
                return

    async def create(self, record: Marc) -> str:
        reply = await self.call("Create", formats.to_dict(record), **self._creating)
        if reply.verdict and (like := re.search(r"Duplicate biblio (\d+)", reply.verdict.reason)):
            advice = "If it is another work, set `lookalikes: create`"
            raise Refused(f"{self.name} takes it for a duplicate of record {like[1]}. {advice}")
        with self.reading():
            return str(self.payload(reply)["id"])

    async def save(self, holding: Holding) -> None:
        record = _suppressed(holding.record, holding.hidden)
        self.payload(await self.call("Update", formats.to_dict(record), key=holding.key, **_WRITING))


def _is_missing(reply: Message) -> bool:
    """A web server's own 404, as for a wrong address, must not pass for a record that is gone."""
    return reply.metadata["status"] == 404 and isinstance(reply.payload, dict) and "error" in reply.payload


def _holding(key: str, data: Any) -> Holding:
    record = formats.from_dict(data)
    return Holding(key, record, "1" in record.texts("942", "n"))


def _suppressed(record: Marc, hidden: bool) -> Marc:
    """942 $n hides a record from the public catalogue."""
    if hidden == ("1" in record.texts("942", "n")):
        return record
    fields = list(record.fields)
    if not any(field.tag == "942" for field in fields):
        fields.insert(sum(field.tag < "942" for field in fields), records.Field("942", "  ", ()))
    for at, field in enumerate(fields):
        if field.tag == "942":
            others = (each for each in field.subfields if each[0] != "n")
            fields[at] = field._replace(subfields=(*others, ("n", str(int(hidden)))))
    return record._replace(fields=tuple(fields))
