"""The `bothways` command."""

from bothways.cli.commands import main

__all__ = ["main"]
