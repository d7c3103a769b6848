"""The host for many workers: Faust on Apache Kafka.

topics     what we keep in Kafka, and the checks on it
cluster    a connection, for workers and tools alike
state      `State`, read from the topics without disturbing a worker
lookups    one row, from the worker that has it
changelog  the one writer of a table partition
progress   which events of a partition are finished
share      one route's partitions, while this worker owns them: the order of durable writes is here
app        Faust, and the guards that stop it losing events
worker     the process: takeover, handover, watchdog, exit
"""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Protocol

from bothways.agents.hosts.kafka.state import open_kafka_state
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.seam import Handler

__all__ = ["RENEW", "Companion", "Post", "open_kafka_state", "run_worker"]

RENEW = 75  # EX_TEMPFAIL


class Post(Protocol):
    """A worker, as its companion sees it."""

    @property
    def partitions(self) -> dict[str, list[int]]:
        """By route."""

    async def announce(self, news: bytes) -> None:
        """To whoever reads the express topic just now. It may be lost."""


# Runs beside a worker. When it returns, the worker hands over its partitions, and its status is RENEW.
Companion = Callable[[Post], Coroutine[None, None, None]]


async def run_worker(handler: Handler, settings: KafkaSettings, data: Path, companion: Companion | None = None) -> int:
    """Be one worker until SIGTERM or SIGINT (returns 0), or until it is unsafe to go on (returns 70).

    Raises ConfigError or Unavailable if it cannot start. The process must end soon after: one that is stuck is ended.
    """
    from bothways.agents.hosts.kafka.worker import run  # Faust takes over half a second to import

    return await run(handler, settings, data, companion)
