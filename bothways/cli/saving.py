"""`bothways backup`, `restore` and `move`."""

from pathlib import Path

from bothways.agents.hosts.archive import Summary
from bothways.cli import terminal
from bothways.cli.exits import Exit
from bothways.cli.opening import chosen_host, configured
from bothways.cli.options import Options
from bothways.cli.terminal import count, note, say
from bothways.errors import ConfigError
from bothways.operations import backups
from bothways.operations.deployment import Host


async def backup(options: Options, file: Path) -> int:
    async with configured(options) as (config, _), terminal.bar("Saving", lambda: (0, None)):
        summary = await backups.backup(config, chosen_host(options, config), file)
    return _report(options, summary, f"saved to {file}")


async def restore(options: Options, file: Path) -> int:
    async with configured(options) as (config, routes), terminal.bar("Restoring", lambda: (0, None)):
        if config.kafka and not options.host:
            raise ConfigError("Say where to restore: --host embedded, or --host kafka.")
        host = chosen_host(options, config)
        summary = await backups.restore(config, host, file)
    if unknown := sorted(summary.routes - {route.name for route in routes}):
        note(f"{config.file} has no route named {', '.join(unknown)}. That state is kept, but not used.", "yellow")
    return _report(options, summary, f"restored to the {host} host")


async def move(options: Options, to: str) -> int:
    async with configured(options) as (config, _), terminal.bar("Moving", lambda: (0, None)):
        summary, aside = await backups.move(config, Host(to))
    left = f"The old tables are in {aside}" if aside else "The old topics are still in Kafka"
    note(f"{left}. Delete them once all is well. Next: {options.command('worker' if aside else 'run')}")
    return _report(options, summary, f"moved to the {to} host")


def _report(options: Options, summary: Summary, outcome: str) -> int:
    if options.json:
        terminal.print_json(summary)
    else:
        say(f"{count(summary.rows, 'record')} and {count(summary.events, 'queued event')} {outcome}.")
    return Exit.OK
