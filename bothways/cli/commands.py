"""Every command's name, options and help. The work is imported only when it is needed, so that --help is instant."""

from pathlib import Path

import click

from bothways.cli import chain_commands, operating, options, search_commands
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
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--once", is_flag=True, help="Stop after the first sync and its comparison.")
@options.config
def demo(folder: Path | None, once: bool) -> None:
    """Sync two simulated repositories, to try Bothways out.

    One is loaded with FOLDER, which is only read, or with a small sample. Both listen on loopback, and vanish on exit.
    """
    from bothways.cli import demonstrating

    execute(demonstrating.demo(folder, once), service=not once)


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
@click.option("--all", "everything", is_flag=True, help="List every step, and not only the first of each kind.")
@options.reporting
def plan(everything: bool) -> None:
    """Show what a sync would do, and who would gain access. It writes nothing."""
    from bothways.cli import planning

    execute(planning.plan(current(), everything))


@main.command()
@options.routes
@options.json
@options.config
def sync() -> None:
    """Run the routes until they are quiet, then exit.

    It is safe to stop or kill at any moment: the next sync finishes the job.
    """
    from bothways.cli import running

    execute(running.sync(current()))


@main.command()
@options.routes
@options.log_json
@options.config
def run() -> None:
    """Run the routes for good, in this one process."""
    from bothways.cli import serving

    execute(serving.run(current()), service=True)


@main.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="This worker's own copy of its tables.  [default: worker, in the state folder]",
)
@options.routes
@options.log_json
@options.config
def worker(data: Path | None) -> None:
    """Run the routes for good, as one of many workers on Kafka."""
    from bothways.cli import serving

    execute(serving.worker(current(), data), service=True)


@main.command()
@options.routes
@options.host
@options.log_json
@options.config
def console() -> None:
    """Serve the web console and metrics, for routes that other processes run."""
    from bothways.cli import serving

    execute(serving.console(current()), service=True)


@main.command()
@options.reporting
def status() -> None:
    """Show each route's lag, counts and holds."""
    from bothways.cli import running

    execute(running.status(current()))


@main.command()
@click.option("--repair", is_flag=True, help="Mend what differs, by the rules of a sync, and compare again.")
@click.option("--quick", is_flag=True, help="Compare content by size, and download nothing.")
@options.reporting
def verify(repair: bool, quick: bool) -> None:
    """Compare the two sides themselves, down to the bytes."""
    from bothways.cli import verifying

    execute((verifying.repair if repair else verifying.verify)(current(), content=not quick))


@main.command()
@click.option("--csv", "sheet", type=click.Path(dir_okay=False, path_type=Path), help="Write every line to this file.")
@click.option("--failures", is_flag=True, help="List only what is not equal. The totals still count everything.")
@click.option("--quick", is_flag=True, help="Compare content by size, and download nothing.")
@options.reporting
def report(sheet: Path | None, failures: bool, quick: bool) -> None:
    """Prove that everything arrived: counts, bytes, hashes and each failure."""
    from bothways.cli import reporting

    execute(reporting.report(current(), sheet, hashes=not quick, only_failures=failures))


for command in (*operating.COMMANDS, *search_commands.COMMANDS, chain_commands.chain):
    main.add_command(command)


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
