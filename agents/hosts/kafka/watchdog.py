"""Ends a worker that cannot end itself, and keeps the Kafka clients' logging readable."""

import logging
import os
import threading
import time

FAILED = 70  # EX_SOFTWARE
REPEAT_SECONDS = 10.0

log = logging.getLogger(__name__)


class Watchdog:
    """A thread, because heartbeats have one too: a worker whose event loop is stuck would keep its partitions."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._fed = time.monotonic()
        self._exit_by: float | None = None
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def feed(self) -> None:
        """Too late is too late, even if the thread has not noticed yet, as after a freeze of the whole process."""
        if (now := time.monotonic()) - self._fed <= self._patience:
            self._fed = now

    def expect_exit(self, seconds: float) -> None:
        self._exit_by = time.monotonic() + seconds

    def _watch(self) -> None:
        while True:
            fed, now = self._fed, time.monotonic()
            if self._exit_by is None and now - fed > self._patience:
                reason = f"it was frozen or stuck for {now - fed:.0f} s"
                break
            if self._exit_by is not None and now > self._exit_by:
                reason = "it did not stop in time"
                break
            time.sleep(0.1)
        log.error("this worker must stop: %s", reason)
        os._exit(FAILED)


class _OncePerInterval(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if record.created - self._last.get(place, 0) < REPEAT_SECONDS:
            return False
        self._last[place] = record.created
        return True


def quieten_clients() -> None:
    """While a broker is down, aiokafka logs hundreds of errors a second."""
    limit = _OncePerInterval()
    # Faust's classes log under the name of whichever module derives from them.
    for name in ("aiokafka", "faust", "mode", f"{__package__}.app"):
        logging.getLogger(name).setLevel(logging.ERROR)
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("aiokafka"):
            logging.getLogger(name).addFilter(limit)
