"""Back up and restore a deployment's whole state. Backing up one host and restoring into the other moves it.

A backup may be taken while the deployment runs. A restore needs a stopped and empty one. Until a restore has finished,
no host starts there, and running it again with the same file completes it.
"""

import time
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from bothways.agents.hosts import archive
from bothways.agents.hosts.archive import Piece, Summary
from bothways.agents.hosts.embedded import open_embedded_state
from bothways.agents.hosts.kafka import open_kafka_state
from bothways.agents.hosts.kafka.restore import BATCH, fill, refuse_if_restoring
from bothways.agents.hosts.ledger import Ledger
from bothways.agents.hosts.settings import KafkaSettings
from bothways.errors import ConfigError
from bothways.tables import local
from bothways.tables.rocks import page
from bothways.tables.state import Message

_CONTENTS = (local.RECORD, local.FLAG, local.QUEUE)


async def backup_embedded(folder: Path, file: Path, pieces: Iterable[Piece] = ()) -> Summary:
    async with open_embedded_state(folder) as state:
        return await archive.write(file, state.export(), pieces)


async def backup_kafka(
    settings: KafkaSettings, routes: Sequence[str], file: Path, pieces: Iterable[Piece] = ()
) -> Summary:
    async with open_kafka_state(settings, routes) as state:
        await refuse_if_restoring(state.cluster)
        return await archive.write(file, state.export(), pieces)


async def restore_embedded(folder: Path, file: Path) -> Summary:
    summary, _ = archive.inspect(file)
    # Without the agents we cannot tell which keys are urgent. They wait their turn once.
    ledger = Ledger(folder, lambda key: False, time.time)
    try:
        if ledger.db.get(local.RESTORING):
            ledger.clear()
        elif any(page(ledger.db, table, limit=1) for table in _CONTENTS):
            raise ConfigError(f"{folder} holds state; move it away, or restore into another folder")
        ledger.db.put(local.RESTORING, b"1")
        entries = archive.read(file)
        while batch := list(islice(entries, BATCH)):
            rows = [entry for entry in batch if not isinstance(entry, Message)]
            ledger.commit(rows, [entry for entry in batch if isinstance(entry, Message)])
        ledger.db.delete(local.RESTORING)
        await ledger.sync()
    finally:
        await ledger.close()
    return summary


async def restore_kafka(settings: KafkaSettings, file: Path) -> Summary:
    summary, digest = archive.inspect(file)
    if summary.routes:
        async with open_kafka_state(settings, sorted(summary.routes)) as state:
            await fill(state, archive.read(file), digest)
    return summary
