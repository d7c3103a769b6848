"""How long the queued work will take."""

from collections import deque

WINDOW = 60.0  # seconds over which the rate is measured
_LEAST_SECONDS = 3.0


class Pace:
    """Is told the counts now and then.

    A listing queues a burst of nodes to copy, and each copy then queues a few echoes that cost next to nothing. Queues
    are served in order, so until the last burst is through, only what is left of that is counted.
    """

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self._total: int | None = None
        self._burst = 0
        # What is counted as left, and in seconds; None until there is a rate.
        self.left = 0
        self.seconds: float | None = None

    def note(self, now: float, done: int, total: int) -> None:
        handled = done - self._samples[-1][1] if self._samples else 0
        if self._total is None or total - self._total > 5 * handled:
            self._burst = total
        self._total, self.left = total, (self._burst if self._burst > done else total) - done
        self._samples.append((now, done))
        while now - self._samples[0][0] > WINDOW and len(self._samples) > 2:
            self._samples.popleft()
        since, before = self._samples[0]
        measured = now - since >= _LEAST_SECONDS and done > before
        self.seconds = self.left * (now - since) / (done - before) if measured else None
