"""Nodes that a listing or a feed has just shown whole, kept in this process until their keys' turn comes.

It spares a first load the second read of every node. It is only a cache: a key that finds nothing here reads the node.
A key may use it only while it has no record. Any later change of the node then brings a further event, which either
follows and reads afresh, or came first and left a record or a call of `withdraw`.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import fields
from operator import attrgetter
from secrets import randbits

from bothways.nodes import Node

MOST_BYTES, MOST_OPEN, MOST_WITHDRAWN = 64 << 20, 10_000, 100_000
LIFETIME = 600  # seconds; well under the time for which a removed node's record is kept
_NAMES = [field.name for field in fields(Node)]
_values = attrgetter(*_NAMES)


class Offers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        # Packed, as objects would take five times the room. Each with the time before its nodes were read.
        self._pages: dict[int, tuple[float, bytes]] = {}
        self._bytes = 0
        self._open: dict[tuple[int, str], tuple[float, tuple[object, ...]]] = {}
        self._withdrawn: set[str] = set()
        self._valid_from = float("-inf")

    def make(self, nodes: Sequence[Node], read: float) -> int | None:
        """A number to `take` them by, which means nothing to any other process. None if there is no room."""
        while self._pages and not self._fresh(self._pages[oldest := next(iter(self._pages))][0]):
            self._bytes -= len(self._pages.pop(oldest)[1])
        whole = {node.id: _values(node) for node in nodes if not node.partial and node.permissions is not None}
        if not whole or self._bytes > MOST_BYTES:
            return None
        self._pages[number := randbits(62)] = read, (packed := pickle.dumps(whole))
        self._bytes += len(packed)
        return number

    def take(self, number: int, id: str) -> tuple[Node, float] | None:
        if page := self._pages.pop(number, None):
            self._bytes -= len(page[1])
            if len(self._open) > MOST_OPEN:  # other workers have those keys
                self._open.clear()
            self._open |= {(number, each): (page[0], values) for each, values in pickle.loads(page[1]).items()}
        found = self._open.pop((number, id), None)
        if found is None or id in self._withdrawn or not self._fresh(found[0]):
            return None
        return Node(**dict(zip(_NAMES, found[1], strict=True))), found[0]  # type: ignore[arg-type]

    def withdraw(self, id: str) -> None:
        """The node is gone, whatever an offer that is still on its way may say."""
        if len(self._withdrawn) >= MOST_WITHDRAWN:
            self._withdrawn, self._valid_from = set(), self._clock()
        self._withdrawn.add(id)

    def _fresh(self, read: float) -> bool:
        return read > self._valid_from and 0 <= self._clock() - read < LIFETIME
