"""Who may ask.

The token travels only in a header that a page must set itself. There is no cookie, so a browser never sends it on
another site's behalf. The checks of Host and Origin are a second line.
"""

import hmac
import os
import secrets
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bothways.errors import ConfigError
from bothways.settings.console import TOKEN, ConsoleSettings
from bothways.tables.rocks import make_private

TOKEN_FILE = "console-token"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
# These hold nothing about the deployment, beyond whether it is up.
OPEN = ("/", "/static", "/health", "/ready")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def token_for(settings: ConsoleSettings, state: Path) -> str:
    if settings.token:
        return settings.token.get_secret_value()
    make_private(state)
    file = state / TOKEN_FILE
    with open(file, "a+", errors="replace", opener=lambda path, flags: os.open(path, flags, 0o600)) as kept:
        kept.seek(0)
        if not (token := kept.read().strip()):
            kept.write(token := secrets.token_urlsafe(24))
    if not TOKEN.fullmatch(token):
        raise ConfigError(f"{file} does not hold a token. Delete it, and a new one is drawn.")
    return token


def refusal(status: int, reason: str) -> web.Response:
    return web.json_response(
        {"error": reason}, status=status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else {}
    )


def guard(token: str, names: Collection[str]) -> Middleware:
    known = {*LOOPBACK, *(name.lower() for name in names)}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            host, origin = urlsplit(f"//{request.host}"), urlsplit(request.headers.get("Origin", f"//{request.host}"))
        except ValueError:
            return refusal(400, "The Host or Origin header is malformed.")
        if host.hostname not in known:
            return refusal(403, "The console is not served under this host name. Add it to `console.names`.")
        # A proxy may pass on its own name or ours.
        if origin.netloc != host.netloc and origin.hostname not in known.difference(LOOPBACK):
            return refusal(403, "Requests from other sites are refused.")
        resource = request.match_info.route.resource
        if resource is None or resource.canonical not in OPEN:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
                return refusal(401, "Send the console's token, as 'Authorization: Bearer TOKEN'.")
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers.pop("Server", None)
