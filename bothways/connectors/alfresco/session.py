"""Signed-in requests to one Alfresco, and what their failures mean."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx

from bothways.connectors.alfresco.settings import AlfrescoSettings
from bothways.connectors.base import Body
from bothways.connectors.http import Broken, Http, describe, network
from bothways.connectors.web import basic_login
from bothways.errors import BothwaysError, Flaky, Rejected, Stale

Json = dict[str, Any]

STORE = "workspace://SpacesStore/"
API = "/api/-default-/public/alfresco/versions/1"
PRIVATE_API = "/api/-default-/private/alfresco/versions/1"
SEARCH = "/api/-default-/public/search/versions/1"
TICKETS = "/api/-default-/public/authentication/versions/1/tickets"
LIST_PAGE = 500
# The Date header has whole seconds and takes time to arrive, so smaller differences between clocks cannot be seen.
CLOCK_SLACK_MS = 2000
ACTION_PATIENCE = 300.0


class Refusal(Rejected):
    """Alfresco itself, not a proxy, answered 4xx. Callers turn the statuses they expect into other errors."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RolledBack(Flaky):
    """An action failed inside Alfresco, so that nothing of it remains."""


def node_path(id: str, *rest: str) -> str:
    return "/nodes/" + "/".join(quote(part, safe="") for part in (id, *rest))


def site_path(name: str, *rest: str) -> str:
    return "/sites" + node_path(name, *rest).removeprefix("/nodes")


def parsed(response: httpx.Response) -> Json:
    """The answer's JSON object; empty if it is anything else."""
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


class Session:
    def __init__(
        self,
        name: str,
        settings: AlfrescoSettings,
        clock: Callable[[], float],
        transport: httpx.AsyncBaseTransport | None,
    ) -> None:
        self.name, self.settings, self.clock = name, settings, clock
        self.http = Http(name, transport or network(settings.tls), settings.connections, clock, self._probe)
        self.base, self.tracking_base = _base(settings.url), _base(settings.tracking_url or settings.url)
        self.actions_refused = False
        self._authorization: str | None = None
        self._signing_in = asyncio.Lock()
        self._date, self._skew = "", 0
        self._me: Json | None = None

    def now(self) -> int:
        """The server's time in epoch milliseconds, to within CLOCK_SLACK_MS."""
        return int(self.clock() * 1000) + self._skew

    async def call(self, method: str, path: str, expect: str | None = "entry", api: str = API, **options: Any) -> Json:
        """A REST v1 call; gives what the answer holds under `expect`. With None, the answer must be empty."""
        response = await self._send(method, self.base + api + path, **options)
        if expect is None and response.status_code == 204:
            return {}
        if expect and response.is_success and (found := parsed(response).get(expect)) is not None:
            return found  # type: ignore[no-any-return]
        raise await self.error(response)

    async def me(self) -> Json:
        self._me = self._me or await self.call("GET", "/people/-me-")
        return self._me

    async def account(self) -> str:
        """The sync account's id, as the server spells it."""
        return str((await self.me())["id"])

    async def find(self, path: str, **params: str) -> Json | None:
        """The entry at `path`, or None if Alfresco says that there is none."""
        try:
            return await self.call("GET", path, params=params)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            return None

    async def delete(self, path: str, **options: Any) -> bool:
        """False if it was not there."""
        try:
            await self.call("DELETE", path, None, **options)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            return False
        return True

    async def entries(self, path: str, api: str = API, /, **params: str) -> AsyncIterator[Json]:
        skip = 0
        while True:
            page = await self.call("GET", path, "list", api, params=params | {"skipCount": skip, "maxItems": LIST_PAGE})
            for item in page.get("entries", ()):
                yield item["entry"]
            if not (page.get("entries") and page["pagination"].get("hasMoreItems")):
                return
            skip += len(page["entries"])

    async def act(self, action: Json, **options: Any) -> bool:
        """Run an action and wait for it. False if the server, or a proxy before it, does not offer that."""
        url = self.base + "/service/api/actionQueue?async=false"
        response = await self._send("POST", url, json=action, patience=ACTION_PATIENCE, **options)
        body = parsed(response)
        if response.is_success and "data" in body:
            return True
        if response.status_code in (401, 403, 404, 405):
            await self.http.confirm_up()
            return False
        if response.status_code == 500 and "callstack" in body:
            raise RolledBack(f"{self.name}: the action {action['actionDefinitionName']} failed")
        raise await self.error(response)

    async def script(self, method: str, path: str, **options: Any) -> httpx.Response | None:
        """Call one of the older web scripts. None if it says that there is no such thing."""
        response = await self._send(method, f"{self.base}/service{path}", **options)
        if response.is_success and "json" in response.headers.get("content-type", ""):
            return response
        if response.status_code == 404 and "callstack" in parsed(response):
            return None
        if response.status_code in (401, 403, 404, 405):
            await self.http.confirm_up()
            raise Rejected(f"{self.name}: {describe(response.request)} is refused, by a proxy or to this account")
        raise await self.error(response)

    async def page(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Call a web script that answers in HTML or XML. A refusal is for the caller to read."""
        response = await self._send(method, f"{self.base}/service{path}", **options)
        if response.status_code == 429 or response.status_code >= 500:
            raise await self.error(response)
        return response

    async def submit_form(self, id: str, fields: dict[str, str], **options: Any) -> None:
        """Write what REST v1 cannot, through the processor behind Share's forms."""
        url = f"{self.base}/service/api/node/workspace/SpacesStore/{quote(id, safe='')}/formprocessor"
        response = await self._send("POST", url, json=fields, **options)
        if response.status_code in (401, 403, 404, 405):
            if await self.find(node_path(id)) is None:
                raise Stale(f"{self.name}: node {id} is gone")
            names = ", ".join(field.removeprefix("prop_") for field in fields)
            raise Rejected(f"{self.name}: setting {names} needs /alfresco/service/api/node/, which is refused")
        if not (response.is_success and "persistedObject" in parsed(response)):
            raise await self.error(response)

    async def download(self, path: str, size: int, etag: str | None = None) -> Body:
        """Exactly `size` bytes. Raises Stale if the server offers other bytes, or none."""
        url = self.base + API + path
        try:
            for renewed in (False, True):
                headers = await self._headers() | {"Accept-Encoding": "identity"}
                async with self.http.download(url, headers) as response:
                    if response.status_code == 200 and _offers(response, size, etag):
                        received = 0
                        async for chunk in self.http.chunks(response):
                            if (received := received + len(chunk)) > size:
                                break
                            yield chunk
                        if received != size:
                            raise Broken(f"{describe(response.request)} gave {received} bytes of {size}")
                        return
                    if response.status_code == 200 and "etag" in response.headers:
                        raise Stale(f"{self.name}: the content at {path} has changed")
                    content = b"".join([chunk async for chunk in self.http.chunks(response)])
                if response.status_code != 401 or renewed:
                    break
                self._expire(headers)
        except Broken as broken:
            raise await self.http.failure(str(broken)) from broken
        error = await self.error(httpx.Response(response.status_code, content=content, request=response.request))
        if isinstance(error, Refusal) and error.status == 404:
            raise Stale(f"{self.name}: the content at {path} is gone")
        raise error

    async def error(self, response: httpx.Response) -> BothwaysError:
        """What to raise for an answer that is not the one asked for."""
        status, fault = response.status_code, parsed(response).get("error")
        summary = str(fault.get("briefSummary", "")) if isinstance(fault, dict) else None
        # Alfresco starts its summaries with a log number, which would make each repeat look like a new reason.
        said = f": {summary.lstrip('0123456789 ')[:500]}" if summary else ""
        reason = f"{describe(response.request)} answered {status}{said}"
        if status == 401:
            return self.http.outage("the login is refused; check `user`, `password` and `auth`")
        if status in (429, 503) or (status == 403 and "read-only" in said):
            return self.http.outage(reason)
        if status in (413, 507) or (summary is not None and 400 <= status < 500):
            return Refusal(f"{self.name}: {reason}", status)
        if status < 400 or status == 404:
            return self.http.outage(f"{reason}, but not as Alfresco would; check `url` and any proxy")
        return await self.http.failure(reason)

    async def _send(self, method: str, url: str, **options: Any) -> httpx.Response:
        if "%00" in url or _holds_nul([options.get(part) for part in ("json", "params", "data")]):
            # On PostgreSQL the server would retry it for many minutes.
            request = describe(httpx.Request(method, url))
            raise Rejected(f"{self.name}: {request} was not sent: it holds a NUL, which Alfresco cannot store")
        try:
            return await self._exchange(method, url, **options)
        except Broken as broken:
            raise await self.http.failure(str(broken)) from broken

    async def _exchange(
        self, method: str, url: str, headers: dict[str, str] | None = None, **options: Any
    ) -> httpx.Response:
        for _ in range(2):
            sent = await self._headers() | (headers or {})
            response = await self.http.request(method, url, headers=sent, **options)
            if response.status_code != 401:
                break
            self._expire(sent)
            if not isinstance(options.get("body"), bytes | None):
                raise Broken("the login expired during an upload")
        self._note_time(response)
        return response

    async def _probe(self) -> None:
        response = await self._exchange("GET", self.base + API + node_path("-root-"), patience=15)
        if response.status_code == 401:
            raise await self.error(response)
        if not (response.is_success and "entry" in parsed(response)):
            raise Broken(f"{describe(response.request)} answered {response.status_code} without the top folder")

    def _note_time(self, response: httpx.Response) -> None:
        if (date := response.headers.get("date", self._date)) != self._date:
            self._date = date
            with contextlib.suppress(ValueError):
                error = int(parsedate_to_datetime(date).timestamp() * 1000) + 500 - self.now()
                if abs(error) > CLOCK_SLACK_MS:
                    self._skew += error

    async def _headers(self) -> dict[str, str]:
        if self._authorization is None:
            async with self._signing_in:
                if self._authorization is None:
                    self._authorization = await self._sign_in()
        language = self.settings.language
        return {"Authorization": self._authorization, "Accept-Language": language, "Accept-Encoding": "gzip"}

    def _expire(self, sent: dict[str, str]) -> None:
        if sent["Authorization"] == self._authorization:
            self._authorization = None

    async def _sign_in(self) -> str:
        # There is no signing out: an account has one ticket, which other workers are using too.
        settings = self.settings
        password = settings.password.get_secret_value() if settings.password else ""
        if settings.auth == "basic":
            return basic_login(f"{settings.user}:{password}")
        if settings.token:
            return "Bearer " + settings.token.get_secret_value()
        if settings.token_url:
            form = {"client_id": settings.client_id, "grant_type": "client_credentials"}
            if settings.user and password:
                form |= {"grant_type": "password", "username": settings.user, "password": password}
            if settings.client_secret:
                form["client_secret"] = settings.client_secret.get_secret_value()
            return "Bearer " + str(await self._credential(settings.token_url, "access_token", data=form))
        login = {"userId": settings.user, "password": password}
        return basic_login((await self._credential(self.base + TICKETS, "entry", json=login))["id"])

    async def _credential(self, url: str, key: str, **options: Any) -> Any:
        try:
            response = await self.http.request("POST", url, headers={}, reads=True, **options)
        except Broken as broken:
            raise self.http.outage(str(broken)) from broken
        if response.is_success and (credential := parsed(response).get(key)):
            return credential
        refused = response.status_code in (400, 401, 403)
        advice = "the login is refused; check `user` and `password`" if refused else "no login came; check the address"
        raise self.http.outage(f"{describe(response.request)} answered {response.status_code}: {advice}")


def _base(url: str) -> str:
    return url.rstrip("/").removesuffix("/alfresco") + "/alfresco"


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_nul, value.items()))
    return any(map(_holds_nul, value)) if isinstance(value, list | tuple) else isinstance(value, str) and "\0" in value


def _offers(response: httpx.Response, size: int, etag: str | None) -> bool:
    """Whether the headers describe the bytes that we want. A proxy may drop one of the two, but not both."""
    length, tag = response.headers.get("content-length"), response.headers.get("etag")
    if tag is None:
        return str(length) == str(size)
    return length in (None, str(size)) and etag in (None, tag.removeprefix("W/").strip('"'))
