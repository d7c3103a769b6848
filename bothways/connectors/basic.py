"""A system at one web address that is signed in to with HTTP Basic: its settings, and requests to it."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
from pydantic import Field, SecretStr, field_validator

from bothways.connectors.base import Body, SystemSettings
from bothways.connectors.http import Broken, Http, describe, network
from bothways.connectors.web import basic_login, trusting, web_address
from bothways.errors import BothwaysError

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
        web_address(text, "https://example.org/repository")
        return text.rstrip("/")

    def tls(self) -> ssl.SSLContext:
        return trusting(self.ca)


class BasicSession(ABC):
    # How the server decodes a login.
    encoding = "utf-8"

    def __init__(
        self, name: str, settings: BasicSettings, clock: Callable[[], float], transport: httpx.AsyncBaseTransport | None
    ) -> None:
        self.name, self.clock, self.url, self.user = name, clock, settings.url, settings.user
        self.http = Http(name, transport or network(settings.tls), settings.connections, clock, self.probe)
        login = f"{settings.user}:{settings.password.get_secret_value()}"
        self.headers = {"Authorization": basic_login(login, self.encoding)}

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
