"""Receives messages as HTTP POSTs. A sender is told 202 only once its message is on disk."""

import hashlib
import hmac
import ssl
import uuid
from functools import partial
from pathlib import Path
from typing import Self

from aiohttp import web
from pydantic import Field, SecretStr, model_validator

from bothways.chains.parts import LARGEST, Inbox, Message, PartSettings, Transport
from bothways.connectors.web import presenting
from bothways.errors import BothwaysError, Rejected, Unavailable

_PRIVATE = ("authorization", "proxy-authorization", "cookie")


class ListenerSettings(PartSettings):
    port: int = Field(ge=1, le=65535, description="The port to listen on.")
    bind: str = Field("127.0.0.1", description="The address to listen on. Use TLS for any other.")
    path: str = Field("/", pattern=r"^/[\w/.~-]*$", description="Where senders post to.")
    token: SecretStr = Field(min_length=16, description="What senders give as a Bearer token. At least 16 characters.")
    signature: str | None = Field(
        None, description="Instead, the header in which they give the body's HMAC-SHA256 in hex, keyed by `token`."
    )
    cert_file: Path | None = Field(None, description="A certificate in PEM, to serve HTTPS.")
    key_file: Path | None = Field(None, description="Its private key, if that is not in `cert_file`.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        return self


class Listener(Transport):
    Settings = ListenerSettings
    settings: ListenerSettings
    _runner: web.AppRunner | None = None

    async def collect(self, inbox: Inbox) -> bool:
        if self._runner is None:
            settings, tls, app = self.settings, self._tls(), web.Application(client_max_size=LARGEST)
            app.router.add_post(settings.path, partial(self._receive, inbox))
            self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
            try:
                await self._runner.setup()
                await web.TCPSite(self._runner, settings.bind, settings.port, ssl_context=tls).start()
            except OSError as error:
                await self.close()
                raise Unavailable(f"cannot listen on {settings.bind}:{settings.port}: {error}") from None
        return False

    def _tls(self) -> ssl.SSLContext | None:
        if not self.settings.cert_file:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        return presenting(context, self.settings.cert_file, self.settings.key_file)

    async def close(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            await runner.cleanup()

    async def _is_known(self, request: web.Request) -> bool:
        token = self.settings.token.get_secret_value().encode()
        if self.settings.signature:
            given = request.headers.get(self.settings.signature, "").removeprefix("sha256=").lower()
            token = hmac.new(token, await request.read(), hashlib.sha256).hexdigest().encode()
        else:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            given = given.strip() if scheme.lower() == "bearer" else ""
        return hmac.compare_digest(given.encode(errors="replace"), token)

    async def _receive(self, inbox: Inbox, request: web.Request) -> web.Response:
        if not await self._is_known(request):
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        metadata = {f"query.{name}": value for name, value in request.query.items()}
        metadata |= {f"header.{k.lower()}": value for k, value in request.headers.items() if k.lower() not in _PRIVATE}
        metadata["correlation"] = request.headers.get("X-Request-Id") or uuid.uuid4().hex
        try:
            await inbox.accept([Message(await request.read(), metadata)], refusable=True)
        except BothwaysError as error:
            return web.json_response({"error": str(error)}, status=400 if isinstance(error, Rejected) else 503)
        return web.json_response({"correlation": metadata["correlation"]}, status=202)
