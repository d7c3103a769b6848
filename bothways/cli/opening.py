"""From a command's options to its config, routes and tables."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from bothways.cli.options import Options
from bothways.cli.terminal import note
from bothways.operations.deployment import Deployment, Host, open_deployment, usual_host
from bothways.routes import Route
from bothways.settings import Config, load


@asynccontextmanager
async def configured(options: Options) -> AsyncIterator[tuple[Config, list[Route]]]:
    async with aclosing(load(options.config)) as config:
        yield config, config.select(options.routes)


def chosen_host(options: Options, config: Config) -> Host:
    if options.host:
        return Host(options.host)
    host = usual_host(config)
    if config.kafka and host is Host.EMBEDDED:
        note(f"Using the embedded tables in {config.state}. For the workers' tables, add --host kafka.", "dim")
    return host


@asynccontextmanager
async def deployed(options: Options) -> AsyncIterator[tuple[Deployment, list[Route]]]:
    async with configured(options) as (config, routes), open_deployment(config, chosen_host(options, config)) as opened:
        yield opened, routes


async def note_if_stopped(options: Options, deployment: Deployment) -> None:
    """After queueing events."""
    if not await deployment.running():
        starter = "worker" if deployment.host is Host.KAFKA else "sync"
        note(f"Nothing is running, so this takes effect with the next: {options.command(starter, host=False)}")
