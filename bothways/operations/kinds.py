"""The operations that depend on what kind of route it is. A new kind, such as one to a write-only sink, goes here."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import nullcontext
from typing import NamedTuple

from bothways.connectors.sink import Sink
from bothways.operations.deployment import Deployment
from bothways.operations.planning import Step, Surveyed, plan_trees
from bothways.operations.replaying import Replayed, Scope, replay_trees
from bothways.operations.sinks import plan_sink, replay_sink, verify_sink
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
SINK = Kind(verify_sink, plan_sink, replay_sink)


def kind_of(route: Route) -> Kind:
    return SINK if isinstance(route.ends[1].system, Sink) else TREES


def verify(route: Route, checked: Checked, content: bool = True) -> AsyncIterator[Difference]:
    return kind_of(route).verify(route, checked, content)


async def plan(deployment: Deployment, route: Route, surveyed: Surveyed) -> AsyncIterator[Step]:
    async with deployment.in_bulk(route) as copied:
        async for step in kind_of(route).plan(copied, route, surveyed):
            yield step


async def replay(
    deployment: Deployment, route: Route, scope: Scope, replayed: Replayed, force: bool = False, dry_run: bool = False
) -> None:
    async with nullcontext(deployment) if scope.top else deployment.in_bulk(route) as source:
        await kind_of(route).replay(source, route, scope, replayed, force, dry_run)
