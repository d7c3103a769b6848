"""The host for many workers: Faust on Apache Kafka.

topics     what we keep in Kafka, and the checks on it
cluster    a connection, for workers and tools alike
state      `State`, read from the topics without disturbing a worker
changelog  the one writer of a table partition
progress   which events of a partition are finished
share      one route's partitions, while this worker owns them: the order of durable writes is here
app        Faust, and the guards that stop it losing events
worker     the process: takeover, handover, watchdog, exit
"""

from pathlib import Path

from bothways.agents.hosts.kafka.state import open_kafka_state
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.seam import Handler

__all__ = ["open_kafka_state", "run_worker"]


async def run_worker(handler: Handler, settings: KafkaSettings, data: Path) -> int:
    """Be one worker until SIGTERM or SIGINT (returns 0), or until it is unsafe to go on (returns 70).

    Raises ConfigError or Unavailable if it cannot start. The process must end soon after: one that is stuck is ended.
    """
    from bothways.agents.hosts.kafka.worker import run  # Faust takes over half a second to import

    return await run(handler, settings, data)
