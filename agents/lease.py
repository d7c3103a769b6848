"""The lease that lets only one install of a route write to it.

Each end that is an `Arbiter` keeps numbered terms. An install may write while, at every such end, the latest term is
its own and running, and no other is running. It always extends its term first and reads the others afterwards, so of
two installs that race, at least one sees the other and holds back.

A term ends by its system's clock. We only measure time gone by: we stop writing when two thirds of a term have passed
since we asked for it, which leaves the last third for requests that are already on their way.

Every process of an install renews the install's terms as it needs them. Only the tracker opens new ones.
"""

import asyncio
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial

from bothways.connectors.base import Arbiter, Term
from bothways.connectors.fence import fenced
from bothways.connectors.gather import together
from bothways.errors import BothwaysError, Unavailable
from bothways.fingerprints import fingerprint
from bothways.routes import Route

# As shares of a term.
LOOK_AFTER, RENEW_AFTER, STOP_AFTER = 1 / 10, 1 / 3, 2 / 3
# Seconds that a lease outlasts an exit which cut writes short: their requests may still be on the way.
LINGER = 3

log = logging.getLogger(__name__)


class StandingBy(Unavailable):
    """Another install has the route."""


@dataclass
class _Turn:
    # What the turn has read was read under this `Lease.number`, and may be acted on under no other.
    number: int | None = None
    writing: bool = False


_turn: ContextVar[_Turn] = ContextVar("turn")


class Lease:
    def __init__(self, route: Route, clock: Callable[[], float], changed_hands: Callable[[], None]) -> None:
        self.seconds = route.rules.lease
        # A run that is only passing through extends its term when it has something to write, and not before.
        self.passing = False
        # Who had the route at the last look, if we had not.
        self.rival: Term | None = None
        # Changes whenever the route changes hands. It is 0 until it first does.
        self.number = 0
        self._route, self._clock, self._changed_hands = route, clock, changed_hands
        self._install, self._name = "", ""
        self._arbiters: list[Arbiter] = []
        self._terms: list[list[Term]] = []
        self._looked: tuple[float, float] | None = None
        self._renewed: tuple[float, float] | None = None
        self._tried: tuple[float, float] | None = None
        self._asking = asyncio.Lock()
        self._writers = 0
        self._cut_short = False
        self._keeper: asyncio.Task[None] | None = None

    def identify(self, install: str) -> None:
        """Until its host has said which install this is, a route has no lease."""
        self._install = install
        if self.seconds:
            ends = self._route.ends
            self._arbiters = [end.system for end in ends if end.writable and isinstance(end.system, Arbiter)]

    @property
    def shared(self) -> bool:
        """Whether any other install has ever had the route."""
        return bool(self.number or self.rival)

    @property
    def standing_by(self) -> str:
        """Why we may not write, if another install is why."""
        if self.rival is None:
            return ""
        return f"another install, on {self.rival.machine}, is running this route, so this one writes nothing"

    async def look(self) -> None:
        """Bring `rival` and `number` up to date, writing nothing."""
        if self._arbiters and not self._fresh():
            async with self._asking:
                if not self._fresh():
                    await self._read()
        if turn := _turn.get(None):
            turn.number = self.number

    async def contend(self) -> None:
        """For the tracker: take the lease if it is free, and keep it."""
        await self.look()
        # One who has just lost a race gives the winner time to begin its term.
        if not (self._is_ours() or (self.rival and self.rival.ends) or self._age(self._tried) < LOOK_AFTER):
            async with self._asking:
                await self._read()
                await self._open_terms()
                self._tried = self._now()
            await self.look()
        if not (self.rival or self.passing):
            with suppress(StandingBy):
                await self.hold()

    async def hold(self) -> None:
        """Call before writing. The lease is then kept until the turn ends. Raises Unavailable if we may not write."""
        if not self._arbiters:
            return
        if not (self._age(self._renewed) < STOP_AFTER and self._asking.locked()):
            await self._renew()
        turn = _turn.get(_Turn())
        self._check(turn)
        if turn is _turn.get(None) and not turn.writing:
            turn.writing = True
            self._writers += 1
            self._keeper = self._keeper or asyncio.create_task(self._keep())

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Around a piece of work that may write. From its first `hold`, no write of it leaves without the lease.

        That goes for the tasks that it started too, even once it has ended.
        """
        turn = _Turn()
        token = _turn.set(turn)
        try:
            with fenced(partial(self._fence, turn)):
                yield
        except asyncio.CancelledError:
            self._cut_short |= turn.writing
            raise
        finally:
            _turn.reset(token)
            self._writers -= turn.writing
            if self._keeper and not self._writers:
                self._keeper.cancel()
                self._keeper = None

    async def release(self) -> None:
        """Once the whole install has stopped. If this fails, the lease runs out by itself."""
        if not self._name:
            return
        self._renewed = None
        with suppress(BothwaysError):
            await self._read()
            for arbiter, terms in zip(self._arbiters, self._terms, strict=True):
                for term in terms:
                    if term.holder == self._install and term.ends:
                        await arbiter.extend_term(self._name, term.number, LINGER if self._cut_short else 0)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Kept, because a connector may check its fences from a thread."""
        return asyncio.get_running_loop()

    def _now(self) -> tuple[float, float]:
        return self._loop.time(), self._clock()

    def _age(self, moment: tuple[float, float] | None) -> float:
        """In terms. By two clocks, as the steady one stands still while a machine sleeps, and the other can go back."""
        if moment is None:
            return float("inf")
        return max(now - then for now, then in zip(self._now(), moment, strict=True)) / self.seconds

    def _fresh(self) -> bool:
        return self._age(self._renewed) < STOP_AFTER or self._age(self._looked) < LOOK_AFTER

    def _is_ours(self) -> bool:
        return all(terms and terms[-1].holder == self._install for terms in self._terms)

    def _fence(self, turn: _Turn) -> None:
        if turn.writing:
            self._check(turn)

    def _check(self, turn: _Turn) -> None:
        if self.rival:
            raise StandingBy(self.standing_by)
        if self._age(self._renewed) >= STOP_AFTER or turn.number not in (None, self.number):
            raise Unavailable("the route's lease has lapsed, so nothing is written until it is renewed")

    async def _read(self) -> None:
        if not self._name:
            await self._find_name()
        asked = self._now()
        self._terms = await together(arbiter.terms(self._name) for arbiter in self._arbiters)
        self._looked = asked
        others = [(term, terms[-1]) for terms in self._terms for term in terms if term.holder != self._install]
        rivals = [term for term, _ in others if term.ends] or [term for term, last in others if term == last]
        self.rival = rivals[0] if rivals else None
        if (number := sum(terms[-1].number - 1 for terms in self._terms if terms)) != self.number:
            self.number = number
            self._changed_hands()
        if self.rival or not self._is_ours():
            self._renewed = None

    async def _find_name(self) -> None:
        """The same for every install, whatever it calls the route and its systems, and whichever end it names first."""
        ends = self._route.ends
        identities = await together(end.system.identity() for end in ends)
        places = [(identity, end.path.strip("/").lower()) for identity, end in zip(identities, ends, strict=True)]
        # In one order for all, so that two installs that start together do not each win one end.
        systems = [end.system for _, end in sorted(zip(places, ends, strict=True), key=lambda pair: pair[0])]
        self._arbiters = [
            each for each in dict.fromkeys(systems) if isinstance(each, Arbiter) and each in self._arbiters
        ]
        self._name = fingerprint(tuple(sorted(places))).hex()

    async def _open_terms(self) -> None:
        for index, arbiter in enumerate(self._arbiters):
            if self.rival and self.rival.ends:
                return
            terms = self._terms[index]
            if not terms or terms[-1].holder != self._install:
                number = terms[-1].number + 1 if terms else 1
                await arbiter.open_term(self._name, Term(number, self._install, socket.gethostname(), None))
                await self._read()
                if [term.holder for term in self._terms[index][-1:]] != [self._install]:
                    return
                # At once, or the other contender would take a term that has not begun for one that has ended.
                await arbiter.extend_term(self._name, self._terms[index][-1].number, self.seconds)
        for arbiter, terms in zip(self._arbiters, self._terms, strict=True):
            # The one before ours stays: its holder may have renewed it just now, and must be waited for.
            for term in terms[:-2]:
                if not term.ends:
                    await arbiter.drop_term(self._name, term.number)

    async def _renew(self) -> None:
        if self._age(self._renewed) < RENEW_AFTER:
            return
        async with self._asking:
            if self._age(self._renewed) < RENEW_AFTER:
                return
            if not self._fresh():
                # An install that cannot reach both ends must not keep one from an install that can.
                await self._read()
            if self.rival or not self._is_ours():
                return
            asked, numbers = self._now(), [terms[-1].number for terms in self._terms]
            ours = zip(self._arbiters, numbers, strict=True)
            await together(arbiter.extend_term(self._name, number, self.seconds) for arbiter, number in ours)
            await self._read()
            running = [terms[-1].number for terms in self._terms if terms and terms[-1].ends]
            if not self.rival and running == numbers:
                self._renewed = asked

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(self.seconds * LOOK_AFTER)
            try:
                await self._renew()
            except BothwaysError as error:
                log.debug("%s: the lease was not renewed: %s", self._route.name, error)
