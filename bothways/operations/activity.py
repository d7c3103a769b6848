"""What the running processes are doing. None of it is in the tables: each process tells of itself, in pulses."""

import logging
import os
import socket
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field

from bothways.agents.engine import Engine
from bothways.tables.codec import stored

PULSE_SECONDS = 1.0
GONE_SECONDS = 15
STEP_SECONDS, STEPS = 5, 120
RATE_STEPS = 3
LINES_KEPT, LINES_PER_PULSE, LONGEST_LINE = 300, 50, 2000


@stored
class LogLine:
    time: float
    level: str
    process: str
    text: str


@stored
class Pulse:
    process: str
    # By route. Empty on the embedded host.
    partitions: dict[str, list[int]] = field(default_factory=dict)
    # By route and side: the nodes written to since the last pulse.
    changed: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Why the config on disk is not the one that is running.
    fault: str = ""
    lines: list[LogLine] = field(default_factory=list)


class Teller(logging.Handler):
    """Makes this process's pulses."""

    def __init__(self) -> None:
        super().__init__()
        self.process = f"{socket.gethostname()}:{os.getpid()}"
        self._lines: deque[LogLine] = deque(maxlen=LINES_PER_PULSE)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()[:LONGEST_LINE].encode(errors="backslashreplace").decode()
        self._lines.append(LogLine(record.created, record.levelname, self.process, text))

    def lines(self) -> list[LogLine]:
        """Those logged since the last call."""
        return [self._lines.popleft() for _ in range(len(self._lines))]

    def pulse(self, engine: Engine, fault: str, partitions: Mapping[str, Sequence[int]] | None = None) -> Pulse:
        changed = {name: ctx.changed.take() for name, ctx in engine.contexts.items()}
        owned = {route: list(numbers) for route, numbers in (partitions or {}).items()}
        fault = fault[:LONGEST_LINE].encode(errors="backslashreplace").decode()
        return Pulse(self.process, owned, changed, fault, self.lines())


@contextmanager
def telling() -> Iterator[Teller]:
    # Only our own lines: a library's may hold a URL with a ticket in it.
    logger, teller = logging.getLogger("bothways"), Teller()
    logger.addHandler(teller)
    try:
        yield teller
    finally:
        logger.removeHandler(teller)


class Activity:
    """Adds up the pulses that it hears."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        # By route and the side that was written to.
        self.changed: Counter[tuple[str, int]] = Counter()
        self.lines: deque[LogLine] = deque(maxlen=LINES_KEPT)
        self._clock = clock
        self._steps: defaultdict[int, Counter[tuple[str, int]]] = defaultdict(Counter)
        self._heard: dict[str, tuple[float, Pulse]] = {}

    def hear(self, pulse: Pulse) -> None:
        now = self._clock()
        step = int(now // STEP_SECONDS)
        self._heard = {name: each for name, each in self._heard.items() if now - each[0] < GONE_SECONDS}
        self._heard[pulse.process] = now, pulse
        self.lines += pulse.lines
        counts = {(route, side): pair[side] for route, pair in pulse.changed.items() for side in (0, 1)}
        self.changed.update(counts)
        self._steps[step].update(counts)
        for old in [each for each in self._steps if each <= step - STEPS]:
            del self._steps[old]

    @property
    def processes(self) -> list[Pulse]:
        """The latest pulse of each that is alive."""
        return [pulse for _, (at, pulse) in sorted(self._heard.items()) if self._clock() - at < GONE_SECONDS]

    def history(self, route: str, side: int) -> list[int]:
        """Nodes written to in each step, oldest first. The last step is under way."""
        last = int(self._clock() // STEP_SECONDS)
        return [self._steps[n][route, side] if n in self._steps else 0 for n in range(last - STEPS + 1, last + 1)]

    def rate(self, route: str, side: int) -> float:
        """Nodes a second, lately."""
        seconds = (RATE_STEPS - 1) * STEP_SECONDS + self._clock() % STEP_SECONDS
        return sum(self.history(route, side)[-RATE_STEPS:]) / seconds
