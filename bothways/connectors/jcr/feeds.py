"""The ways to hear of events: the journal, which can be read again; a subscription, which cannot; and both."""

import asyncio
from collections import deque
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from secrets import token_hex
from typing import NamedTuple

import httpx

from bothways.connectors.base import Cursor
from bothways.connectors.jcr.events import Event, events_in
from bothways.connectors.jcr.items import SYSTEM
from bothways.connectors.jcr.session import NAMESPACES, XML, Session, server_time
from bothways.connectors.jcr.settings import EVENTS
from bothways.errors import BothwaysError, NoFeed

# The server ends a page of the journal with the save that brings it to this many events.
FULL_PAGE = 10_000
_LIFETIME, _KEPT_EVENTS = 600, 100_000
_FAR_FUTURE = 1 << 46
# A subscription dates a save some milliseconds later than the journal does. More than this counts as a gap.
_DATES_APART = 1000


class Heard(NamedTuple):
    events: list[Event]
    cursor: Cursor
    more: bool = False
    gap: str | None = None
    recheck: bool = False


class _Save(NamedTuple):
    date: int
    mark: bytes
    events: list[Event]


class Journal:
    """It can only be asked for the saves dated after a time, and saves land out of the order of their dates.

    So the cursor's `after` trails the server's clock, and `seen` holds the saves since then that have been reported.
    """

    def __init__(self, session: Session, overlap: float) -> None:
        self._session, self._overlap = session, int(overlap * 1000)
        # Changes whenever the server may have restarted unseen.
        self._run = token_hex(4)

    async def _ask(self, after: int) -> httpx.Response:
        url, headers = f"{self._session.address()}?type=journal", {"If-None-Match": f'"{after:x}"'}
        answer = await self._session.send("GET", url, headers, also=(400, 401))
        if not answer.is_success:
            await self._session.http.confirm_up()
            why = "it has no <Cluster> with a <Journal>" if answer.status_code == 400 else "only admin may read it"
            raise NoFeed(f"the event journal of {self._session.name} cannot be read: {why}")
        return answer

    async def open(self) -> int:
        """The server's time. Raises NoFeed."""
        return server_time(await self._ask(_FAR_FUTURE)) or int(self._session.clock() * 1000)

    async def _page(self, after: int) -> tuple[list[_Save], bool, int | None]:
        """The saves, whether more follow, and the server's time."""
        answer = await self._ask(after)
        entries = [events_in(entry) for entry in (await self._session.xml(answer)).iterfind("{*}entry")]
        saves = [
            _Save(max(event.date for event in events), blake2b(repr(events).encode(), digest_size=8).digest(), events)
            for events in entries
            if events
        ]
        return saves, sum(map(len, entries)) + len(entries) >= FULL_PAGE, server_time(answer)

    def at(self, time: int) -> Cursor:
        return {"after": max(time, 0), "seen": [], "last": 0, "owed": 0, "run": self._run}

    def before(self, now: int) -> Cursor:
        """A cursor that misses no save which is still on its way at that time."""
        return self.at(now - self._overlap)

    async def hear(self, cursor: Cursor | None) -> Heard:
        try:
            if cursor and "after" in cursor:
                return await self._follow(cursor)
            heard = Heard([], self.before(await self.open()), more=True)
            while heard.more:
                heard = await self._follow(heard.cursor)
            return Heard([], heard.cursor, gap=None if cursor is None else "the journal was not being followed")
        except BothwaysError:
            self._run = token_hex(4)
            raise

    async def _follow(self, cursor: Cursor) -> Heard:
        after, last, owed, gap, recheck = cursor["after"], cursor["last"], cursor["owed"], None, False
        if cursor["run"] != self._run:
            # A journal that is kept in memory comes back empty, and says nothing of it.
            if not last:
                recheck = True
            elif not any(save.date <= last for save in (await self._page(last - _DATES_APART))[0]):
                gap, last = f"the journal of {self._session.name} has lost its history", 0
        saves, full, now = await self._page(after)
        seen = set(cursor["seen"])
        events = [event for save in saves if save.mark not in seen for event in save.events]
        last = max([last, *(save.date for save in saves)])
        if full:
            # Going on from here may skip saves that landed late. Comparisons find them: now, and once all have landed.
            after = owed = max([after + 1, *(save.date for save in saves)])
        else:
            recheck = recheck or bool(cursor.get("full"))
            after = max(after, (now or last) - self._overlap)
            if owed and after > owed:
                owed, recheck = 0, True
        marks = [save.mark for save in saves if save.date > after]
        cursor = {"after": after, "seen": marks, "last": last, "owed": owed, "full": full, "run": self._run}
        return Heard(events, cursor, full, gap, recheck)


class Subscription:
    """Asking empties the server's queue, so events are kept here for each route to read at its own cursor.

    Whenever one may have been lost, a new run begins, and a cursor of an earlier run shows a gap. The subscription's
    id stands for the login, so it is in no cursor and no message.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._url = session, session.address("/")
        self._id, self._run, self._renewed = "", "", 0.0
        self._kept: deque[Event] = deque(maxlen=_KEPT_EVENTS)
        self._count = 0
        self._turn = asyncio.Lock()
        # By the server's clock, when it was last asked.
        self.time = 0

    async def close(self) -> None:
        if self._id:
            with suppress(BothwaysError):  # it expires anyway
                await self._session.send("UNSUBSCRIBE", self._url, {"SubscriptionId": self._id}, patience=2)
            self._id = ""

    async def _subscribe(self) -> None:
        kinds = "".join(f"<dcr:{name}/>" for name in EVENTS[:-1])
        body = f"<dcr:subscriptioninfo {NAMESPACES}><dcr:eventtype>{kinds}</dcr:eventtype></dcr:subscriptioninfo>"
        headers = XML | {"Depth": "infinity", "Timeout": f"Second-{_LIFETIME}"}
        headers |= {"SubscriptionId": self._id} if self._id else {}
        answer = await self._session.send(
            "SUBSCRIBE", self._url, headers, (400, 403, 405, 412, 501), body=body.encode()
        )
        if self._id and not answer.is_success:
            self._id = ""
            return await self._subscribe()
        if not (answer.is_success and (self._id or "SubscriptionId" in answer.headers)):
            raise NoFeed(f"{self._session.name} refuses a subscription to its events ({answer.status_code})")
        if not self._id:
            self._id, self._run = answer.headers["SubscriptionId"], token_hex(8)
        self._renewed = self._session.clock()

    async def _collect(self) -> None:
        if not (self._id and 0 <= self._session.clock() - self._renewed < _LIFETIME / 10):
            await self._subscribe()
        run, self._run = self._run, token_hex(8)  # stays so if the answer is lost
        answer = await self._session.send("POLL", self._url, {"SubscriptionId": self._id}, also=(412,))
        if not answer.is_success:
            self._id = ""
            return await self._subscribe()
        events = events_in(await self._session.xml(answer))
        self._kept += events
        self.time = server_time(answer) or self.time
        self._count, self._run = self._count + len(events), run

    async def hear(self, cursor: Cursor | None) -> Heard:
        async with self._turn:
            await self._collect()
        first, now = self._count - len(self._kept), {"subscription": self._run, "count": self._count}
        if cursor is None:
            return Heard([], now)
        if cursor.get("subscription") != self._run or cursor["count"] < first:
            return Heard([], now, gap=f"the subscription to {self._session.name} was interrupted")
        events = list(islice(self._kept, start := cursor["count"] - first, start + FULL_PAGE))
        return Heard(events, now | {"count": cursor["count"] + len(events)}, len(events) == FULL_PAGE)


class Both:
    """The subscription, and the journal only to bridge its gaps.

    Jackrabbit's FileJournal shares one file position between readers and writers, so a read at the wrong instant fails
    a user's save. Besides, a subscription is never out of order.
    """

    def __init__(self, journal: Journal, subscription: Subscription) -> None:
        self._journal, self._subscription = journal, subscription

    async def hear(self, cursor: Cursor | None) -> Heard:
        live = await self._subscription.hear(cursor.get("live", {}) if cursor else None)
        mark: Cursor | None = cursor.get("journal") if cursor else None
        if cursor and mark and (live.gap or mark.get("full")):
            past = await self._journal.hear({**mark, "run": ""} if live.gap else mark)
            # The subscription has what comes later, saves that land late included.
            position = live.cursor if live.gap else cursor["live"]
            return past._replace(cursor={"live": position, "journal": past.cursor}, more=True)
        dates = [event.date for event in live.events if not event.path.startswith(f"{SYSTEM}/")]
        last = max([mark["last"] if mark else 0, *dates])
        mark = mark if mark and live.more else self._journal.before(self._subscription.time)
        return live._replace(cursor={"live": live.cursor, "journal": {**mark, "last": last}})
