"""The commands for chains: names, options and help."""

from pathlib import Path

import click

from bothways.cli import options
from bothways.cli.options import current, execute

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group()
def chain() -> None:
    """Try out the chains of a config."""


@chain.command()
@click.argument("name")
@click.argument("sample", required=False, type=_FILE)
@click.option("--type", "kind", default="Create", show_default=True, help="The sample's type of message.")
@click.option("--meta", multiple=True, metavar="NAME=VALUE", help="More metadata for the sample. May be repeated.")
@click.option("--reply", type=_FILE, help="The bytes that come back up. Without it, those that went down.")
@click.option("--status", type=click.IntRange(100, 599), default=200, show_default=True, help="That reply's status.")
@click.option("--send", is_flag=True, help="Really send it, and take the real reply.")
@click.option("--set", "values", multiple=True, metavar="NAME=VALUE", help="For each @{name} of a template.")
@options.json
@options.config
def test(name: str, **trial: object) -> None:
    """Push a sample through a chain, both ways, and print every stage.

    SAMPLE is a file with the payload as JSON. Nothing is contacted without --send.
    """
    from bothways.cli import chaining

    execute(chaining.test(current(), name, chaining.Trial(**trial)))  # type: ignore[arg-type]
