"""The change log. A token names an event, which comes again first: if another does, the log has been trimmed."""

from typing import NamedTuple

from bothways.connectors.base import Cursor
from bothways.connectors.cmis.session import Json, NotFound, Session
from bothways.errors import NoFeed, Rejected

PAGE = 500
# It claims a change log, and answers with the same invented events whatever happens.
_DUMMY = "Apache-Chemistry-OpenCMIS-InMemory"


class Event(NamedTuple):
    id: str
    kind: str
    time: int


class Logged(NamedTuple):
    events: list[Event]
    cursor: Cursor
    more: bool = False
    gap: str | None = None


def _token(text: object) -> str | None:
    return None if text in (None, "", "null") else str(text)


class ChangeLog:
    def __init__(self, session: Session, feed: str) -> None:
        self._session, self._feed = session, feed

    def _check(self, info: Json) -> None:
        if self._feed == "none":
            raise NoFeed(f"{self._session.name} has `feed: none`")
        if info["capabilities"].get("capabilityChanges", "none") == "none":
            raise NoFeed(f"{self._session.name} keeps no change log")
        if self._feed == "auto" and str(info.get("productName")).startswith(_DUMMY):
            raise NoFeed(f"the change log of {self._session.name} is a dummy")

    async def _page(self, token: str | None, most: int) -> tuple[list[Event], str | None]:
        page = await self._session.get(
            None, "contentChanges", maxItems=most, **({"changeLogToken": token} if token else {})
        )
        events = [
            Event(
                each["succinctProperties"]["cmis:objectId"],
                *(each["changeEventInfo"][key] for key in ("changeType", "changeTime")),
            )
            for each in page.get("objects") or ()
        ]
        return events, _token(page.get("changeLogToken"))

    async def _cursor(self, token: str | None, told: list[Event] | None) -> Cursor:
        """Servers differ in whether a page's token names its last event or the next, so this asks which it is."""
        first = next(iter((await self._page(token, 2))[0]), None) if token else None
        return {"token": token, "first": first and list(first), "told": told is None or first in told[-1:]}

    async def _now(self, gap: str | None) -> Logged:
        self._check(info := await self._session.info(fresh=True))
        try:
            return Logged([], await self._cursor(_token(info.get("latestChangeLogToken")), None), gap=gap)
        except Rejected as error:
            raise NoFeed(f"the change log cannot be read: {error}") from error

    async def follow(self, cursor: Cursor | None) -> Logged:
        self._check(await self._session.info())
        if not cursor or "token" not in cursor:
            return await self._now(None)
        trimmed = f"the change log of {self._session.name} no longer reaches back far enough"
        try:
            events, token = await self._page(cursor["token"], PAGE)
        except (Rejected, NotFound):
            return await self._now(trimmed)
        if cursor["first"] and events[:1] != [Event(*cursor["first"])]:
            return await self._now(trimmed)
        new = events[1:] if cursor["first"] and cursor["told"] else events
        if not new:
            return Logged([], cursor)
        moved = token is not None and token != cursor["token"]
        return Logged(new, await self._cursor(token if moved else cursor["token"], events), more=moved)
