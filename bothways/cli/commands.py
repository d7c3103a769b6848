"""Every command's name, options and help. The work is imported only when it is needed, so that --help is instant."""

from pathlib import Path

import click

from bothways.cli import options
from bothways.cli.options import current, execute


class InWrittenOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=InWrittenOrder,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 done and equal; 1 something differs, is parked or is held; 2 bad usage or config; "
    "3 a system is unreachable.",
)
@click.version_option(package_name="bothways")
@options.config
@options.verbose
def main() -> None:
    """Keeps content repositories in step, both ways.

    New here? Try `bothways demo`. For your own servers: init, check, plan, sync.
    """


@main.command()
@options.config
def init() -> None:
    """Write a first config, and a .env file for its passwords."""
    from bothways.cli import starting

    execute(starting.init(current()))


@main.command()
@click.option("--offline", is_flag=True, help="Check only the file, and contact nothing.")
@options.config
@options.json
def check(offline: bool) -> None:
    """Test the config, logins, feeds and folders, changing nothing."""
    from bothways.cli import checking

    execute(checking.check(current(), offline))


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), required=True, help="0 takes any free port.")
@click.option("--latency", type=click.IntRange(0, 60_000), default=0, metavar="MS", help="Delay every answer.")
@options.config
def simulate(port: int, latency: int) -> None:
    """Serve one simulated Alfresco on loopback.

    Sign in as admin/admin; the tracking secret is "secret". Its content lasts until it is stopped.
    """
    from bothways.cli import simulating

    execute(simulating.simulate(port, latency), service=True)
