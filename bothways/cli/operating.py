"""The commands that work on a deployment's state. As in `commands`, the work is imported only when it is needed."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import click

from bothways.cli import options
from bothways.cli.options import current, execute

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _one_of(names: tuple[str, ...], everything: bool, what: str) -> None:
    if bool(names) == everything:
        raise click.UsageError(f"Give either {what} or --all.")


@click.group(invoke_without_command=True)
@options.paging
@options.reporting
@click.pass_context
def conflicts(context: click.Context, after: str, limit: int) -> None:
    """List the conflicts that the rules settled, or resolve one the other way."""
    if context.invoked_subcommand is None:
        context.forward(list_conflicts)


@conflicts.command("list")
@options.paging
@options.reporting
def list_conflicts(after: str, limit: int) -> None:
    """Show both values of each conflict, who saved them and when."""
    from bothways.cli import reviewing

    execute(reviewing.list_conflicts(current(), after, limit))


@conflicts.command()
@click.argument("id")
@click.option("--keep", required=True, metavar="SYSTEM", help='Whose value to keep; or "winner" or "loser".')
@options.reporting
def resolve(id: str, keep: str) -> None:
    """Give both sides one side's value. It is refused if the value has been edited since."""
    from bothways.cli import reviewing

    execute(reviewing.resolve(current(), id, keep))


@conflicts.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "everything", is_flag=True, help="Every conflict.")
@options.reporting
def dismiss(ids: tuple[str, ...], everything: bool) -> None:
    """Accept the winners, and forget the losing values. Losing content stays in the version history."""
    _one_of(ids, everything, "ids")
    from bothways.cli import reviewing

    execute(reviewing.dismiss(current(), ids))


waiting = click.option("--waiting", is_flag=True, help="List instead what waits for a lock, a node or a system.")


@click.group(invoke_without_command=True)
@waiting
@options.paging
@options.reporting
@click.pass_context
def parked(context: click.Context, waiting: bool, after: str, limit: int) -> None:
    """List the nodes that could not be synced, or retry them."""
    if context.invoked_subcommand is None:
        context.forward(list_parked)


@parked.command("list")
@waiting
@options.paging
@options.reporting
def list_parked(waiting: bool, after: str, limit: int) -> None:
    """Show each parked node with its reason."""
    from bothways.cli import reviewing

    execute(reviewing.list_parked(current(), waiting, after, limit))


@parked.command()
@click.argument("nodes", nargs=-1, metavar="[NODE]...")
@click.option("--all", "everything", is_flag=True, help="All that is parked.")
@options.reporting
def retry(nodes: tuple[str, ...], everything: bool) -> None:
    """Try again. NODE is a key from the list, an id, a NodeRef or a path."""
    _one_of(nodes, everything, "nodes")
    from bothways.cli import reviewing

    execute(reviewing.retry(current(), nodes))


@click.command()
@click.option("--undo", is_flag=True, help="Bring the nodes back from the side that still has them.")
@options.reporting
def approve(undo: bool) -> None:
    """Let a mass delete through, or undo it. `plan` lists what would go."""
    from bothways.cli import reviewing

    execute(reviewing.approve(current(), undo))


@click.command()
@options.reporting
def pause() -> None:
    """Stop the routes until `resume`, through restarts too. Nothing is lost meanwhile."""
    from bothways.cli import reviewing

    execute(reviewing.pause(current(), True))


@click.command()
@options.reporting
def resume() -> None:
    """Let paused routes catch up and go on."""
    from bothways.cli import reviewing

    execute(reviewing.pause(current(), False))


@click.group()
@options.reporting
def tables() -> None:
    """Inspect the state, running or stopped. With --json, the output is JSON Lines."""


@tables.command("list")
@options.reporting
def list_tables() -> None:
    """Name the tables, and say what each holds."""
    from bothways.cli import inspecting

    execute(inspecting.list_tables(current()))


@tables.command()
@options.reporting
def stats() -> None:
    """Count each table's records and bytes. It reads them all."""
    from bothways.cli import inspecting

    execute(inspecting.stats(current()))


@tables.command()
@click.argument("node")
@options.reporting
def get(node: str) -> None:
    """Explain one node. NODE is either side's id, a NodeRef, a path or a key."""
    from bothways.cli import inspecting

    execute(inspecting.get(current(), node))


@tables.command()
@click.argument("table", required=False)
@options.reporting
def dump(table: str | None) -> None:
    """Print a table's records, or all records, one to a line."""
    from bothways.cli import inspecting

    execute(inspecting.dump(current(), table))


def moment(text: str) -> datetime:
    try:
        if match := re.fullmatch(r"([0-9]+)([smhd])", text):
            return (datetime.now() - timedelta(**{UNITS[match[2]]: int(match[1])})).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter("write a time such as 2027-01-31T09:30Z, or an age such as 90m or 2d") from None


def transaction(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"([^:]+):([0-9]{1,18})", text)):
        raise click.BadParameter("write the system and its transaction, such as sydney:8120")
    return match[1], int(match[2])


def offset(text: str) -> tuple[int | None, int]:
    if not (match := re.fullmatch(r"(?:([0-9]{1,9}):)?([0-9]{1,18})", text)):
        raise click.BadParameter("write an offset such as 1200, or a partition and its offset, such as 3:1200")
    return int(match[1]) if match[1] else None, int(match[2])


@click.command()
@click.argument("node", required=False)
@click.option("--since", type=moment, metavar="TIME", help="What changed since a time, or an age such as 2h.")
@click.option("--transaction", type=transaction, metavar="SYSTEM:ID", help="What changed there from this one on.")
@click.option("--offset", type=offset, metavar="[PARTITION:]N", help="The events in Kafka from this offset on.")
@click.option("--force", is_flag=True, help="Rewrite a one-way target wherever it differs from its source.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@click.option("--wait/--no-wait", default=True, help="See the events through, or only queue them.  [default: wait]")
@options.reporting
def replay(
    node: str | None,
    since: datetime | None,
    transaction: tuple[str, int] | None,
    offset: tuple[int | None, int] | None,
    force: bool,
    dry_run: bool,
    wait: bool,
) -> None:
    """Reprocess the routes, or only NODE and all below it.

    NODE is a path, an id or a NodeRef. Unchanged nodes cost no write, and workers may keep running.
    """
    if sum(given is not None for given in (node, since, transaction, offset)) > 1:
        raise click.UsageError("Give only one of NODE, --since, --transaction and --offset.")
    from bothways.cli import replaying
    from bothways.operations.replaying import Scope

    execute(replaying.replay(current(), Scope(since, transaction, offset), node, force, dry_run, wait))


@click.command()
@click.argument("archive", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@options.host
@options.json
@options.config
def backup(archive: Path) -> None:
    """Save the state to FILE, running or stopped."""
    from bothways.cli import saving

    execute(saving.backup(current(), archive))


@click.command()
@click.argument("archive", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@options.host
@options.json
@options.config
def restore(archive: Path) -> None:
    """Load a backup into a stopped host that has no state."""
    from bothways.cli import saving

    execute(saving.restore(current(), archive))


@click.command()
@click.option("--to", type=click.Choice(["embedded", "kafka"]), required=True)
@options.json
@options.config
def move(to: str) -> None:
    """Move the state to the other host. Both must be stopped."""
    from bothways.cli import saving

    execute(saving.move(current(), to))


COMMANDS = (conflicts, parked, approve, pause, resume, tables, replay, backup, restore, move)
