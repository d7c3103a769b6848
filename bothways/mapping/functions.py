"""Loading the user's own functions."""

import importlib
import inspect
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from bothways.errors import ConfigError


class Loaded(NamedTuple):
    function: Callable[..., Any]
    # The file that holds it, so that editing it counts as changing the mapping.
    source: bytes


def load(reference: str) -> Loaded:
    where, _, name = reference.rpartition(":")
    try:
        names = runpy.run_path(where) if where.endswith(".py") else vars(importlib.import_module(where))
    except Exception as error:
        raise ConfigError(f"{where} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(function := names.get(name)):
        raise ConfigError(f"{where} has no function named '{name}'.")
    file = inspect.getsourcefile(function) if inspect.isfunction(function) else None
    return Loaded(function, Path(file).read_bytes() if file else b"")
