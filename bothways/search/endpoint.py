"""GET /search, for people and programs that sign in as they would to the source."""

import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import asdict

from aiohttp import web

from bothways.connectors.base import Person
from bothways.errors import BothwaysError, ConfigError
from bothways.search.queries import BadQuery, Query
from bothways.search.searcher import Searcher

# For this long a sign-in and its groups are reused, so that paging does not cost the source three requests a page.
REMEMBER_SECONDS = 5.0
LISTS = "where", "facet"
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
CHALLENGE = {"WWW-Authenticate": 'Basic realm="Search", charset="UTF-8"'}

log = logging.getLogger(__name__)


class Endpoint:
    """With `anonymous`, a visitor who does not sign in finds what every user may read."""

    def __init__(
        self, searcher: Searcher, anonymous: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        if searcher.source is None and not anonymous:
            raise ConfigError("No source of this index can sign users in. To serve what is public, add --anonymous.")
        self._searcher, self._anonymous, self._clock = searcher, anonymous, clock
        self._known: dict[bytes, tuple[float, Person]] = {}

    def application(self) -> web.Application:
        application = web.Application()
        application.router.add_get("/search", self._answer)
        return application

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            authorization = request.headers.get("Authorization")
            person = await self._person(authorization) if authorization else None
            if person is None and (authorization or not self._anonymous):
                return _reply(401, {"error": "Sign in with your user name and password, or a ticket."}, CHALLENGE)
            given = {
                name: request.query.getall(name) if name in LISTS else value for name, value in request.query.items()
            }
            return _reply(200, asdict(await self._searcher.search(person, Query.of(given))))
        except BadQuery as error:
            return _reply(400, {"error": str(error)})
        except BothwaysError as error:
            log.warning("A search failed: %s", error)
            return _reply(503, {"error": "Search is not available at the moment."})

    async def _person(self, authorization: str) -> Person | None:
        now, source = self._clock(), self._searcher.source
        self._known = {key: each for key, each in self._known.items() if now - each[0] < REMEMBER_SECONDS}
        if known := self._known.get(key := hashlib.sha256(authorization.encode(errors="surrogateescape")).digest()):
            return known[1]
        name = await source.sign_in(authorization) if source else None
        if person := await source.person(name) if source and name else None:
            self._known[key] = now, person
        return person


def _reply(status: int, body: object, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response(body, status=status, headers=HEADERS | (headers or {}))
