"""The operations that depend on what kind of route it is. A new kind, such as one to a write-only sink, goes here."""

from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from bothways.operations.verifying import Checked, Difference, verify_trees
from bothways.routes import Route


class Kind(NamedTuple):
    # Each node that differs. The flag says whether to compare bytes, or only sizes.
    verify: Callable[[Route, Checked, bool], AsyncIterator[Difference]]


# Between two trees that can both be read, one way or both.
TREES = Kind(verify_trees)


def kind_of(route: Route) -> Kind:
    return TREES
