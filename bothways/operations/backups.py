"""Saving and restoring the state, and moving it from one host to the other."""

import tempfile
import time
from pathlib import Path

from bothways.agents.hosts import archive
from bothways.agents.hosts import backup as hosts
from bothways.agents.hosts.archive import Summary
from bothways.errors import ConfigError
from bothways.operations import inboxes
from bothways.operations.deployment import Host, kafka_of, open_deployment
from bothways.settings import Config
from bothways.tables import local


async def backup(config: Config, host: Host, file: Path) -> Summary:
    """Works while the routes run. It replaces an older backup, but no other file."""
    if file.exists() and file.stat().st_size:
        try:
            next(archive.read(file), None)
        except ConfigError:
            raise ConfigError(f"{file} exists and is not a backup, so it is left as it is. Name another.") from None
    pieces = inboxes.pieces(config)
    if host is Host.EMBEDDED:
        return await hosts.backup_embedded(config.state, file, pieces)
    return await hosts.backup_kafka(kafka_of(config), [route.name for route in config.routes], file, pieces)


async def restore(config: Config, host: Host, file: Path) -> Summary:
    """Into a host that is stopped, and holds no state."""
    inboxes.restore(config, file)
    if host is Host.EMBEDDED:
        return await hosts.restore_embedded(config.state, file)
    return await hosts.restore_kafka(kafka_of(config), file)


async def move(config: Config, to: Host) -> tuple[Summary, Path | None]:
    """Also gives where the embedded tables were set aside, so that no later command takes them for current."""
    source = Host.EMBEDDED if to is Host.KAFKA else Host.KAFKA
    kafka_of(config)
    async with open_deployment(config, source) as deployment:
        if await deployment.running():
            raise ConfigError(f"The routes are running on the {source} host. Stop them first.")
    config.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=config.state) as folder:
        file = Path(folder, "moving")
        if not (await backup(config, source, file)).routes:
            raise ConfigError(f"The {source} host holds no state to move.")
        summary = await restore(config, to, file)
    if source is Host.KAFKA:
        return summary, None
    aside = config.state / time.strftime("moved-to-kafka-%Y%m%d-%H%M%S")
    aside.mkdir(mode=0o700)
    for path in (config.state / "spool", config.state / local.DATABASE):
        if path.exists():
            path.rename(aside / path.name)
    return summary, aside
