"""From whatever an operator has in hand, to what the tables know of that node."""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bothways.errors import ConfigError
from bothways.operations.deployment import Deployment
from bothways.operations.tables import Entry, read_entry
from bothways.routes import Route
from bothways.tables import keys
from bothways.tables.codec import Unreadable
from bothways.tables.records import Forward
from bothways.tables.state import Flag

NODE_REF = re.compile(r"\w+://\w+/([^/;]+)(?:;[\d.]+)?")


class Located(NamedTuple):
    route: Route
    side: int
    id: str


@dataclass
class Explanation:
    route: str
    systems: tuple[str, str]
    entry: Entry
    flag: Flag | None


async def explain(deployment: Deployment, routes: Sequence[Route], what: str) -> list[Explanation]:
    """`what` is a key, either side's id, a NodeRef or a path. Only a path needs the repositories."""
    found = []
    for route in routes:
        direct = [what] if what.startswith(f"{route.name}/") else []
        direct += [keys.node(route.name, side, _id_in(what)) for side in (0, 1)]
        found += await _entries(deployment, route, direct)
    if not found and _id_in(what) == what:
        async for route, side, id in at_path(routes, what):
            known = {each.entry.key for each in found}
            entries = await _entries(deployment, route, [keys.node(route.name, side, id)])
            found += [each for each in entries if each.entry.key not in known]
    return found


async def _entries(deployment: Deployment, route: Route, wanted: list[str]) -> list[Explanation]:
    found = {}
    systems = route.ends[0].system.name, route.ends[1].system.name
    for key in wanted:
        entry = await _entry(deployment, key)
        if entry and isinstance(entry.record, Forward):
            entry = await _entry(deployment, entry.record.to) or entry
        if entry:
            found[entry.key] = Explanation(route.name, systems, entry, await deployment.flag(entry.key))
    return list(found.values())


async def _entry(deployment: Deployment, key: str) -> Entry | None:
    name = key.encode(errors="replace")
    entry = read_entry(name, data) if (data := await deployment.state.get(name)) else None
    if entry and entry.unreadable:
        raise Unreadable(f"{key}: {entry.record}")
    return entry


async def at_path(routes: Sequence[Route], typed: str) -> AsyncIterator[Located]:
    """The nodes at "system:/whole/path", at "/whole/path", or failing those at a path below a route's root."""
    system, colon, path = typed.partition(":") if ":/" in typed else ("", "", typed)
    steps = [step for step in path.split("/") if step]
    for route in routes:
        for side, end in enumerate(route.ends):
            if colon and system != end.system.name:
                continue
            root = [step for step in end.path.split("/") if step]
            whole = [step.lower() for step in steps[: len(root)]] == [step.lower() for step in root]
            for candidate in ([steps] if whole else []) + ([] if colon else [root + steps]):
                if node := await end.system.locate("/" + "/".join(candidate)):
                    yield Located(route, side, node.id)
                    break


async def locate(deployment: Deployment, routes: Sequence[Route], what: str) -> list[Located]:
    """Live nodes of the routes, from a path, an id or a NodeRef. They need not be in the tables."""
    id = _id_in(what)
    found = [each async for each in at_path(routes, what)] if id == what else []
    if not found and "/" not in id and id.strip("."):
        for route in routes:
            ctx, _ = await deployment.context(route)
            found += [Located(route, side, id) for side in (0, 1) if await ctx.get(side, id)]
    if not found:
        raise ConfigError(f"No route has a node at '{what}'. Give a path such as system:/Shared/Folder, or an id.")
    return found


def _id_in(what: str) -> str:
    return match[1] if (match := NODE_REF.fullmatch(what)) else what
