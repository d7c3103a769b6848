"""Finding a connector, codec or transport: by its entry point's name, or as "module:Class" or "file.py:Class"."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from bothways.errors import ConfigError
from bothways.mapping import functions


@cache
def installed(group: str) -> EntryPoints:
    return entry_points(group=group)


def own_class(reference: str, folder: Path, *bases: type) -> Any:
    """A class that is named by where it is. Raises ConfigError."""
    where, _, name = reference.rpartition(":")
    found = functions.load(f"{folder / where}:{name}" if where.endswith(".py") else reference).function
    if not (isinstance(found, type) and issubclass(found, bases)):
        raise ConfigError(f"{name} must be a subclass of {' or '.join(base.__name__ for base in bases)}.")
    return found
