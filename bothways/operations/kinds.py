"""The operations that depend on what kind of route it is. A new kind, such as one to a write-only sink, goes here."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

from bothways.operations.deployment import Deployment
from bothways.operations.planning import Step, Surveyed, plan_trees
from bothways.operations.replaying import Replayed, Scope, replay_trees
from bothways.operations.verifying import Checked, Difference, verify_trees
from bothways.routes import Route


class Kind(NamedTuple):
    # The flag says whether to compare bytes, or only sizes.
    verify: Callable[[Route, Checked, bool], AsyncIterator[Difference]]
    plan: Callable[[Deployment, Route, Surveyed], AsyncIterator[Step]]
    # The flags are `force` and `dry_run`.
    replay: Callable[[Deployment, Route, Scope, Replayed, bool, bool], Awaitable[None]]


# Between two trees that can both be read, one way or both.
TREES = Kind(verify_trees, plan_trees, replay_trees)


def kind_of(route: Route) -> Kind:
    return TREES
