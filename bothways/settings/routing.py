"""Reads one entry under `routes:`."""

import re
from collections.abc import Mapping
from typing import Any

from bothways.connectors.base import Connector, Writable
from bothways.connectors.sink import Sink
from bothways.errors import ConfigError
from bothways.lenses.stack import Lenses
from bothways.routes import End, Route, RouteRules
from bothways.settings.mistakes import Mistakes, Place, suggest
from bothways.settings.validation import validate

END_KEYS = ("between", "from", "to")
# None stands for a system whose own mistakes are already reported.
Systems = Mapping[str, Connector | None]


def read_route(name: str, section: dict[str, Any], systems: Systems, mistakes: Mistakes) -> Route | None:
    place = ("routes", name)
    rest = {key: value for key, value in section.items() if key not in END_KEYS}
    target = systems.get(str(section.get("to")).partition(":")[0])
    rules = validate(target.Rules if isinstance(target, Sink) else RouteRules, rest, place, mistakes, END_KEYS)

    match [key for key in END_KEYS if key in section], section.get("between"):
        case ["between"], [one, other]:
            first = _read_end(one, True, (*place, "between", 0), systems, mistakes)
            second = _read_end(other, True, (*place, "between", 1), systems, mistakes)
        case ["between"], _:
            mistakes.add((*place, "between"), 'must be a list of two folders, such as ["a:/Shared", "b:/Shared"].')
            return None
        case ["from", "to"], _:
            first = _read_end(section["from"], False, (*place, "from"), systems, mistakes)
            second = _read_end(section["to"], True, (*place, "to"), systems, mistakes)
        case _:
            mistakes.add(place, "needs either 'between:' (both ways), or 'from:' and 'to:' (one way).")
            return None

    if not (rules and first and second):
        return None
    if isinstance(first.system, Sink) or (first.writable and isinstance(second.system, Sink)):
        sink = first.system if isinstance(first.system, Sink) else second.system
        mistakes.add(place, f"'{sink.name}' can only be written. Use it as the 'to:' of a one-way route.")
        return None
    try:
        Lenses(route := Route(name, (first, second), rules))
        if isinstance(target, Sink):
            target.outlet(route)
    except ConfigError as error:
        mistakes.add(place, str(error))
    names = dict.fromkeys([first.system.name, second.system.name])
    if rules.prefer is not None and rules.prefer not in names:
        mistakes.add(
            (*place, "prefer"), f"'{rules.prefer}' is neither end of this route. {suggest(rules.prefer, names)}"
        )
    elif rules.prefer is not None and len(names) == 1:
        mistakes.add((*place, "prefer"), "both ends are in that system, so it chooses neither. Remove the line.")
    return Route(name, (first, second), rules)


def _read_end(text: Any, writable: bool, place: Place, systems: Systems, mistakes: Mistakes) -> End | None:
    if not isinstance(text, str) or "://" in text:
        mistakes.add(place, "write a folder as \"system:/path\", in quotes, with a name from under 'systems:'.")
        return None
    name, colon, path = text.partition(":")
    steps = [step for step in path.split("/") if step]
    if name not in systems:
        mistakes.add(place, f"there is no system named '{name}'. {suggest(name, systems)}")
    elif colon and not path.startswith("/"):
        likely = "/".join(filter(None, re.split(r"[/\\]", path.strip())))
        mistakes.add(place, f"a path starts with '/', straight after the colon. Did you mean \"{name}:/{likely}\"?")
    elif {".", ".."} & set(steps):
        mistakes.add(place, "a path cannot hold '.' or '..'. Write it out from the top.")
    elif system := systems[name]:
        if isinstance(system, Sink) and not writable:
            system = system.as_source() or system
        if isinstance(system, Writable | Sink) or not writable:
            return End(system, "/" + "/".join(steps), writable)
        mistakes.add(place, f"'{name}' can only be read. Use it as the 'from:' of a one-way route.")
    return None
