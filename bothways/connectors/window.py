"""How many requests may await one system's answer. It shrinks while the system struggles, and grows back."""

import asyncio
import statistics
from collections import deque

NARROWEST = 2
# A round is slow if most of its answers took this many seconds longer than their kind does at best.
SLOW = 1.0
# The best time rises by this share of the gap with each answer, so that a link that stays slower becomes the norm.
DRIFT = 0.002
MOST_KINDS = 200


class Window:
    """Additive increase, multiplicative decrease, judged once a round: as many answers as the window is wide."""

    def __init__(self, widest: int) -> None:
        self.width = self._widest = widest
        self._inside = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._best: dict[str, float] = {}
        self._delays: list[float] = []
        self._narrowed = float("-inf")

    async def __aenter__(self) -> None:
        if self._inside < self.width and not self._waiting:
            self._inside += 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            self._inside -= not turn.cancelled()
            self._admit()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._inside -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._inside < self.width:
            if not (turn := self._waiting.popleft()).cancelled():
                self._inside += 1
                turn.set_result(None)

    def refused(self, sent: float) -> None:
        """The system said that it is overloaded, to a request `sent` at that time of the event loop."""
        if sent > self._narrowed:  # an earlier one says nothing about the present width
            self._narrow(self.width // 2)

    def answered(self, kind: str, sent: float) -> None:
        took = asyncio.get_running_loop().time() - sent
        if len(self._best) > MOST_KINDS:
            self._best.clear()
        best = self._best.get(kind, took)
        self._best[kind] = min(took, best + (took - best) * DRIFT)
        if sent > self._narrowed:
            self._delays.append(took - best)
        if len(self._delays) >= self.width:
            if statistics.median_low(self._delays) > SLOW:
                self._narrow(self.width * 3 // 4)
            else:
                self.width = min(self.width + 1, self._widest)
                self._delays.clear()

    def _narrow(self, width: int) -> None:
        self.width, self._narrowed = max(width, min(NARROWEST, self._widest)), asyncio.get_running_loop().time()
        self._delays.clear()
