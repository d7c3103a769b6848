"""Refuses routes that would copy a folder into itself, fight over a folder, or pass changes round for ever."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import NamedTuple

from bothways.connectors.sink import Sink
from bothways.routes import End, Route
from bothways.settings.mistakes import Mistakes

Spot = tuple[str, ...]  # a system's address, then the steps of a path


class Flow(NamedTuple):
    """One direction of a route."""

    route: str
    source: Spot
    target: Spot


def check_topology(routes: Sequence[Route], addresses: Mapping[str, str], mistakes: Mistakes) -> None:
    """`addresses` is by system name: two names for one server are one place."""

    def spot(end: End) -> Spot:
        return *addresses[end.system.name].split("/"), *filter(None, end.path.casefold().split("/"))

    flows: list[Flow] = []
    one_way: list[Flow] = []
    for route in routes:
        first, second = route.ends
        if isinstance(second.system, Sink) and second.system.shared:
            continue
        forward = Flow(route.name, spot(first), spot(second))
        if _overlap(forward.source, forward.target):
            same = "" if first.system is second.system else " (the two systems have the same url)"
            fix = "so the route would copy its own copies. Choose folders that lie apart."
            mistakes.add(("routes", route.name), f"{first} and {second} overlap{same}, {fix}")
        elif first.writable:
            flows += [forward, Flow(route.name, forward.target, forward.source)]
        else:
            flows.append(forward)
            one_way.append(forward)

    for earlier, later in combinations(one_way, 2):
        if _overlap(earlier.target, later.target):
            fix = "so neither could match its source. Give each a folder of its own."
            mistakes.add(("routes", later.route), f"its target overlaps that of route '{earlier.route}', {fix}")

    if loop := _loop(flows):
        last = max(loop, key=[route.name for route in routes].index)
        names = ", ".join(f"'{name}'" for name in loop)
        fix = "Remove one of them. For both directions, use a single 'between' route."
        mistakes.add(("routes", last), f"routes {names} form a loop: a change would come back as a new one. {fix}")


def _overlap(one: Spot, other: Spot) -> bool:
    return one[: len(other)] == other[: len(one)]


def _loop(flows: Sequence[Flow]) -> list[str]:
    """The routes of one loop, if any. A two-way route knows its own echo, so it does not feed itself."""
    fed_by = {
        flow: [other for other in flows if other.route != flow.route and _overlap(other.target, flow.source)]
        for flow in flows
    }
    try:
        TopologicalSorter(fed_by).prepare()
    except CycleError as cycle:
        return sorted({flow.route for flow in cycle.args[1]})
    return []
