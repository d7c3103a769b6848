"""How many nodes a route changes, for people to watch."""

import asyncio
from weakref import WeakSet


class Changed:
    """A host gives each busy key one task, so a node's several writes in a row count once."""

    def __init__(self) -> None:
        self._counts = [0, 0]
        self._counted: tuple[WeakSet[object], WeakSet[object]] = WeakSet(), WeakSet()

    def note(self, side: int) -> None:
        if (task := asyncio.current_task()) not in self._counted[side]:
            self._counted[side].add(task)
            self._counts[side] += 1

    def take(self) -> tuple[int, int]:
        """By the side written to, since the last call."""
        (first, second), self._counts = self._counts, [0, 0]
        return first, second
