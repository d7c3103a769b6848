"""An agent's outgoing events, and the lists of keys that wait on it."""

from bothways.agents.events import Relay, Shelve
from bothways.agents.seam import Outcome, Row, Turn
from bothways.errors import BothwaysError, ConfigError, Halted
from bothways.tables import keys
from bothways.tables.codec import encode
from bothways.tables.records import Page, Waiters
from bothways.tables.state import Flag, Message, Status

PAGE = 200
_FLUSH_AT = 1000


class Wait(Exception):
    """Nothing more can be done for now. The key is flagged, and woken after `delay` or with growing pauses."""

    def __init__(self, status: Status, reason: str, delay: float | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.delay = delay


def backoff(tries: int, most: float = 30) -> float:
    return min(most, 0.5 * 2.0 ** min(tries, 16))


def stalled(error: BothwaysError, tries: int, now: float) -> Flag:
    """The flag for work that a whole system is in the way of. It resumes by itself once that is mended."""
    if isinstance(error, Halted | ConfigError):
        return Flag(Status.HALTED, str(error), now + backoff(tries + 3))
    return Flag(Status.OFFLINE, str(error), now + backoff(tries, 5))


class Outbox:
    def __init__(self, key: str, turn: Turn) -> None:
        self.key = key
        self._turn = turn
        self._messages: list[Message] = []
        # Stored with every save. A timer is not delivered again as an event is, so a wake must leave one behind.
        self.meanwhile: Flag | None = None

    def send(self, key: str, event: object) -> None:
        self._messages.append(Message(key.encode(), encode(event)))

    async def stream(self, key: str, event: object) -> None:
        """Send one of very many, in flat memory."""
        self.send(key, event)
        if len(self._messages) >= _FLUSH_AT:
            await self.flush()

    async def flush(self) -> None:
        if self._messages:
            messages, self._messages = self._messages, []
            await self._turn.emit(messages)

    async def save(self, record: object) -> None:
        # Events first: the record may say that they have been sent.
        await self.flush()
        await self._turn.save(Row(encode(record), self.meanwhile))

    def unchanged(self) -> Outcome:
        return Outcome(None, self._messages)

    def store(self, record: object | None, flag: Flag | None = None) -> Outcome:
        return Outcome(Row(None if record is None else encode(record), flag), self._messages)

    def enlist(self, waiters: Waiters, key: str) -> None:
        if key not in waiters.keys:
            waiters.keys.append(key)
        if len(waiters.keys) >= PAGE:
            self.send(keys.overflow("page", self.key, waiters.pages), Shelve(waiters.keys))
            waiters.keys, waiters.pages = [], waiters.pages + 1

    def notify(self, waiters: Waiters, event: object) -> None:
        for key in waiters.keys:
            self.send(key, event)
        for page in range(waiters.pages):
            self.send(keys.overflow("page", self.key, page), Relay(encode(event)))
        waiters.keys, waiters.pages = [], 0


def keep_page(out: Outbox, event: object, page: object) -> Outcome:
    """The agent for one full page of waiters."""
    waiting = page.keys if isinstance(page, Page) else []
    if isinstance(event, Shelve):
        return out.store(Page(list(dict.fromkeys(waiting + event.keys))))
    if isinstance(event, Relay):
        return Outcome(Row(), [Message(key.encode(), event.event) for key in waiting])
    return out.unchanged()
