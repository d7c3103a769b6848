"""Requests to one service. The settings fix the host and each path; a message only fills in values."""

import asyncio
import html
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, quote_plus, urlencode

import httpx
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from bothways.chains.parts import LARGEST, Message, PartSettings, Transport, Verdict, as_bytes
from bothways.connectors.http import Broken, Http, network
from bothways.connectors.pace import Pace
from bothways.connectors.web import basic_login, one_line, trusting, web_address
from bothways.errors import Unavailable
from bothways.mapping.records import NOTHING, as_text

HEADER, QUERY = "header.", "query."
_REQUEST = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE)(?: +(/(?:[\w/.~!$&'()*+,;=:@%-]|\{[^{}/]+\})*))?", re.ASCII)
_FIELD = re.compile(r"\{([^{}]+)\}")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# They say where a request goes, as whom, or where it ends.
_GUARDED = re.compile(
    "host|authorization|cookie|connection|upgrade|te|expect|content-length|transfer-encoding|forwarded|proxy-.*"
    "|x-forwarded-.*|x-original-url|x-rewrite-url|x-http-method.*|x-method-override"
)
_ASCII = "".join(map(chr, range(32, 127)))
_OUTAGES = (401, 407, 429, 502, 503, 504)
_EXCERPT = 200
_SHORTEST_SECRET = 6  # shorter values, such as format=json, would garble every message


def _address(text: str) -> str:
    web_address(text, "https://example.com/api")
    if "{" in text:
        raise ValueError("must hold no {field}. Those go in the path under request:")
    return text.rstrip("/")


def _request(text: str) -> str:
    if not _REQUEST.fullmatch(text):
        raise ValueError('write a method and a path, such as "GET /places/{id}". Values for a query go under query:')
    return text


Request = Annotated[str, AfterValidator(_request)]


class ServerSettings(PartSettings):
    url: Annotated[str, AfterValidator(_address)] = Field(description="The address that every path is below.")
    connections: int = Field(8, ge=1, le=256, description="Most requests in flight, per worker.")
    timeout: float = Field(60, gt=0, description="Seconds to wait for an answer.")
    ca: Path | None = Field(None, description="PEM file of the authorities to trust, in place of the system's.")


class OAuth(PartSettings):
    path: str = Field(pattern=r"^/[\w/.~-]*$", description="Where tokens are issued, below `url`.")
    client_id: str = Field(description="The client's name.")
    client_secret: SecretStr = Field(description="Its secret.")


class HttpSettings(ServerSettings):
    request: Annotated[dict[str, Request], BeforeValidator(lambda v: {"*": v} if isinstance(v, str) else v)] = Field(
        description='A method and path, such as "PUT /files/{id}"; or one for each type of message, "*" being any.'
    )
    query: dict[str, SecretStr] = Field({}, description="Added to every request. They are treated as secrets.")
    headers: dict[str, SecretStr] = Field({}, description="Likewise.")
    user: str | None = Field(None, description="For Basic authentication.")
    password: SecretStr | None = Field(None, description="That account's password.")
    token: SecretStr | None = Field(None, description="A fixed Bearer token.")
    oauth: OAuth | None = Field(None, description="OAuth 2 client credentials. The token is renewed when refused.")
    correlation: str = Field("X-Request-Id", pattern=r"^[A-Za-z0-9-]+$", description="The header for the request's id.")

    @field_validator("headers")
    @classmethod
    def _sendable(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not _TOKEN.fullmatch(name) or not re.fullmatch("[ -~]*", value.get_secret_value()):
                raise ValueError(f"{name} must be one line of ASCII")
        return {name.lower(): value for name, value in headers.items()}

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        return one_line(token)

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("`user` and `password` go together")
        if sum(each is not None for each in (self.user, self.token, self.oauth)) > 1:
            raise ValueError("choose one of `user`, `token` and `oauth`")
        return self


def _segment(metadata: dict[str, Any], name: str) -> str:
    if (value := metadata.get(name)) in NOTHING or isinstance(value, list | tuple | dict):
        raise ValueError(f"the path needs one value in metadata.{name}")
    if not as_text(value).strip("."):
        raise ValueError(f"metadata.{name} is only dots, which would lead to another path")
    return quote(as_text(value), safe="")


def _forms(secret: str) -> tuple[str, ...]:
    """As a service may quote it: in a URL, in JSON or in a page."""
    in_json = json.dumps(secret)[1:-1]
    in_url = quote(secret), quote(secret, safe=""), quote_plus(secret)
    return secret, *in_url, in_json, in_json.replace("/", "\\/"), html.escape(secret)


def verdict_of(status: int, content: bytes) -> Verdict | None:
    if 200 <= status < 300:
        return None
    said = " ".join(content[:_EXCERPT].decode(errors="replace").split())
    if 300 <= status < 400:
        said = "a redirect, which is never followed. Mend `url`"
    reason = f"status {status}" + (f": {said}" if said else "")
    return Verdict("wait" if status in _OUTAGES else "retry" if status >= 500 or status == 408 else "park", reason)


class HttpClient(Transport):
    """It follows no redirect and keeps no cookie. A subclass may give another `sign_in`."""

    Settings = HttpSettings
    settings: HttpSettings

    def __init__(
        self,
        settings: HttpSettings,
        clock: Callable[[], float] = time.time,
        wire: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        super().__init__(settings)
        tls = trusting(settings.ca) if settings.ca else None
        wire = wire or network(lambda: tls or trusting(None))
        self.http = Http(httpx.URL(settings.url).netloc.decode(), wire, settings.connections, clock, self._probe)
        self._query = {name: value.get_secret_value() for name, value in settings.query.items()}
        self.headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        oauth = settings.oauth
        hidden = filter(None, (settings.password, settings.token, oauth.client_secret if oauth else None))
        self.secrets = {*self._query.values(), *self.headers.values(), *(each.get_secret_value() for each in hidden)}
        self._login: dict[str, str] | None = None
        self._signing_in = asyncio.Lock()

    def keep_pace(self, pace: Pace) -> bool:
        self.http.pace = pace
        return True

    async def close(self) -> None:
        await self.http.close()

    async def reach(self) -> None:
        await self.http.confirm_up()
        await self._signed_in(None)

    async def _probe(self) -> None:
        """Whatever it answers, a service that answers is up."""
        reply = await self.http.request("HEAD", f"{self.settings.url}/", headers={}, patience=self.settings.timeout)
        if reply.status_code in (502, 503, 504):
            raise Broken(f"it answers {reply.status_code}")

    def describe(self, message: Message) -> str:
        method, path, query, _ = self._prepared(message.metadata)
        shown = urlencode([*query, *((name, "SECRET") for name in self._query)], quote_via=quote)
        return f"{method} {self.settings.url}{path}{'?' * bool(shown)}{shown}"

    def _prepared(self, metadata: dict[str, Any]) -> tuple[str, str, list[tuple[str, str]], dict[str, str]]:
        requests, kind = self.settings.request, metadata.get("type")
        if (request := requests.get(str(kind)) or requests.get("*")) is None:
            raise ValueError(f"request: has no line for messages of type {kind}")
        method, _, path = request.partition(" ")
        path = _FIELD.sub(lambda field: _segment(metadata, field[1].removeprefix("metadata.")), path.strip())
        query: list[tuple[str, str]] = []
        headers = {self.settings.correlation.lower(): as_text(metadata.get("correlation", ""))}
        for key, value in metadata.items():
            if key.startswith(QUERY) and (name := key.removeprefix(QUERY)) not in self._query:
                query += [(name, as_text(each)) for each in (value if isinstance(value, list | tuple) else [value])]
            elif key.startswith(HEADER):
                name = key.removeprefix(HEADER).lower()
                if _GUARDED.fullmatch(name.replace("_", "-")) or not _TOKEN.fullmatch(name):  # CGI reads _ as -
                    raise ValueError(f"a message cannot set the header {name!r}")
                headers[name] = as_text(value)
        for name, value in headers.items():
            if _CONTROL.search(value):
                raise ValueError(f"the value for the header {name} holds a line break or control character")
        return method, path, query, {name: quote(value.strip(), safe=_ASCII) for name, value in headers.items()}

    async def send(self, message: Message) -> Message:
        method, path, query, headers = self._prepared(message.metadata)
        if method in ("POST", "PUT", "PATCH"):
            body = as_bytes(message.payload)
        else:
            body = None
            if message.payload is not None:  # what a codec made is left behind, and its type with it
                headers.pop("content-type", None)
        text = urlencode([*query, *self._query.items()], quote_via=quote)
        target = f"{path}?{text}" if text else path
        login = await self._signed_in(None)
        response = await self.request(method, target, headers | self.headers | login, body)
        if self.expired(response) and (renewed := await self._signed_in(login)) != login:
            response = await self.request(method, target, headers | self.headers | renewed, body)
        metadata = {HEADER + name: value for name, value in response.headers.items() if name != "set-cookie"}
        # Before an excerpt can cut a secret in two. A success is data, and stays as it is.
        content = response.content
        if not response.is_success:
            content = self.hide(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return Message(content, {"status": response.status_code, **metadata}, verdict_of(response.status_code, content))

    async def request(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> httpx.Response:
        url, patience = self.settings.url + target, self.settings.timeout
        try:
            return await self.http.request(method, url, body=body, headers=headers, patience=patience, most=LARGEST)
        except Broken as error:
            raise await self.http.failure(self.hide(str(error))) from None

    def hide(self, text: str) -> str:
        proofs = [*(self._login or {}).values(), self.headers.get("authorization", "")]
        secrets = {*self.secrets, *(proof.rpartition(" ")[2] for proof in proofs)}
        forms = {form for secret in secrets if len(secret) >= _SHORTEST_SECRET for form in _forms(secret)}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "SECRET")
        return text

    # Signing in

    def expired(self, response: httpx.Response) -> bool:
        return response.status_code == 401

    async def _signed_in(self, refused: dict[str, str] | None) -> dict[str, str]:
        """Of many requests that find a login expired, one renews it."""
        async with self._signing_in:
            if self._login is None or self._login is refused:
                self._login = None
                self._login = await self.sign_in()
            return self._login

    async def sign_in(self) -> dict[str, str]:
        """The headers that prove who we are."""
        settings = self.settings
        if settings.password:
            return {"authorization": basic_login(f"{settings.user}:{settings.password.get_secret_value()}")}
        if oauth := settings.oauth:
            form = {"client_id": oauth.client_id, "client_secret": oauth.client_secret.get_secret_value()}
            body = urlencode({"grant_type": "client_credentials", **form}).encode()
            headers = {"content-type": "application/x-www-form-urlencoded"}
            return {"authorization": f"Bearer {await self.token(oauth.path, headers, body, 'access_token')}"}
        return {"authorization": f"Bearer {settings.token.get_secret_value()}"} if settings.token else {}

    async def token(self, path: str, headers: dict[str, str], body: bytes, field: str) -> str:
        if self.http.resting:
            raise Unavailable("it has just failed, or refused our login")
        response = await self.request("POST", path, self.headers | headers, body)
        try:
            return str(response.raise_for_status().json()[field])
        except (httpx.HTTPStatusError, ValueError, KeyError, TypeError):
            raise self.http.outage(f"the login got {response.status_code} and no token. Check the account") from None
