"""A system at one web address that is signed in to with HTTP Basic: its settings, and requests to it."""

import base64
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
from pydantic import Field, HttpUrl, SecretStr, field_validator

from bothways.connectors.base import Body, SystemSettings
from bothways.connectors.http import Broken, Http, describe, network
from bothways.errors import BothwaysError, ConfigError

_DOWN = (429, 502, 503, 504)


class BasicSettings(SystemSettings):
    url: str
    user: str = Field(min_length=1, pattern="^[^:]+$", description="The account to sign in as.")
    password: SecretStr = Field(description="That account's password.")
    ca: Path | None = Field(None, description="PEM file of the authorities to trust, in place of the system's.")
    connections: int = Field(8, ge=2, le=256, description="Most requests in flight, per worker.")

    @field_validator("url")
    @classmethod
    def _web_address(cls, text: str) -> str:
        try:
            url = HttpUrl(text)
        except ValueError:
            raise ValueError("must start with https:// or http://, and name a server") from None
        if url.username or url.password or url.query or url.fragment:
            raise ValueError("must hold no login, query or fragment")
        return text.rstrip("/")

    def tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise ConfigError(f"{self.ca} cannot be loaded as PEM: {error}") from error


class BasicSession(ABC):
    # How the server decodes a login.
    encoding = "utf-8"

    def __init__(
        self, name: str, settings: BasicSettings, clock: Callable[[], float], transport: httpx.AsyncBaseTransport | None
    ) -> None:
        self.name, self.clock, self.url, self.user = name, clock, settings.url, settings.user
        self.http = Http(name, transport or network(settings.tls), settings.connections, clock, self.probe)
        login = f"{settings.user}:{settings.password.get_secret_value()}".encode(self.encoding)
        self.headers = {"Authorization": f"Basic {base64.b64encode(login).decode()}"}

    @abstractmethod
    async def probe(self) -> object:
        """A cheap request through `ask`, which raises unless a healthy system answers it."""

    @abstractmethod
    async def refusal(self, answer: httpx.Response) -> BothwaysError:
        """What an answer that is no success means."""

    async def ask(self, method: str, url: str, headers: dict[str, str] | None = None, **options: Any) -> httpx.Response:
        """The answer, unless it shows an outage. May raise Broken."""
        answer = await self.http.request(method, url, headers=self.headers | (headers or {}), **options)
        if answer.status_code in _DOWN:
            raise self.http.outage(f"{describe(answer.request)} was answered with {answer.status_code}")
        return answer

    async def send(
        self, method: str, url: str, headers: dict[str, str] | None = None, also: tuple[int, ...] = (), **options: Any
    ) -> httpx.Response:
        """A success, or an answer with one of the statuses in `also`."""
        try:
            answer = await self.ask(method, url, headers, **options)
        except Broken as error:
            raise await self.http.failure(str(error)) from error
        if not answer.is_success and answer.status_code not in also:
            raise await self.refusal(answer)
        return answer

    def check_login(self, answer: httpx.Response) -> None:
        if answer.status_code == 401:
            raise self.http.outage(f"it refuses the login of {self.user}. Check `user` and `password`")

    async def download(self, url: str) -> Body:
        try:
            async with self.http.download(url, self.headers) as answer:
                if answer.is_success:
                    async for chunk in self.http.chunks(answer):
                        yield chunk
                    return
                said = b"".join([chunk async for chunk in self.http.chunks(answer)])
        except Broken as error:
            raise await self.http.failure(str(error)) from error
        raise await self.refusal(httpx.Response(answer.status_code, content=said, request=answer.request))
