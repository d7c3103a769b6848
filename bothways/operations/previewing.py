"""What a route's mapping and its two models will do to nodes: for `plan` and `check`."""

from collections.abc import Iterator
from dataclasses import replace

from bothways.connectors.base import Finding, Model
from bothways.lenses.models import KINDS, lacking, only_in
from bothways.lenses.selection import MARKER
from bothways.lenses.stack import Lenses
from bothways.mapping.records import quoted
from bothways.nodes import Node, Value
from bothways.routes import Route

_NAMES_SHOWN = 8


async def refusal(lenses: Lenses, side: int, node: Node) -> str | None:
    """Why a whole node of `side` would be parked, if that can be told beforehand."""
    if node.seen and node.seen.fault:
        return node.seen.fault
    await lenses.panes(side)
    if (model := lenses.models[1 - side]) is None:
        return None
    if side == 1:
        model = lenses.in_mapped_names(model)
    # The marker either stays behind, or its model is installed before the first write.
    missing = ", ".join(lacking(model, replace(node, aspects=node.aspects - {MARKER})))
    return f"{lenses.systems[1 - side].name} lacks the {missing}" if missing else None


def _shown(value: Value) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return quoted(value) if isinstance(value, str) else quoted(value).strip("'")


def sample(node: Node) -> str:
    """A mapped node, on one line."""
    properties = [f"{name}={_shown(value)}" for name, value in node.properties.items()]
    return ", ".join([f"type {node.type}", *(f"aspect {name}" for name in sorted(node.aspects)), *properties])


def _few(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)


async def model_findings(route: Route) -> list[Finding]:
    """A difference is no fault, as no node may use it. A name that the mapping itself asks for is."""
    lenses = Lenses(route)
    await lenses.panes(0)
    names, (first, second) = [system.name for system in lenses.systems], lenses.models
    findings = [
        Finding(route.rules.missing != "park", "mapping", f"{names[1]} lacks the {each}. Install it, or mend the name.")
        for each in (_unknown_targets(lenses, second) if second else ())
    ]
    if not (first and second):
        return findings
    for own, shown in sorted(lenses.prefixes.shown.items()) if lenses.prefixes else ():
        if shown in first.namespaces:
            detail = f"is {shown}: on {names[0]} and {own}: on {names[1]}. In this route, write {shown}:"
            findings.append(Finding(True, first.namespaces[shown], detail))
    fate = "Nodes that use these will be parked" if route.rules.missing == "park" else "These will be left out"
    for side, (model, other) in enumerate(((first, second), (second, first))):
        for uri, lacked in only_in(model, other).items() if route.ends[1 - side].writable else ():
            if uri != "urn:bothways:model:1.0":  # the first sync installs it
                findings.append(Finding(True, uri, f"{names[1 - side]} lacks the {_few(lacked)}. {fate}."))
    return findings


def _unknown_targets(lenses: Lenses, model: Model) -> Iterator[str]:
    made: dict[str, set[str]] = {kind: set() for kind in KINDS}
    for step in lenses.mapping.steps:
        made["type"].update([step.type] if step.type else ())
        made["aspect"].update(step.aspects or ())
        if step.drop or step.keep or step.call or step.split or step.join:
            made["property"].clear()  # it may have been only a stage on the way
        made["property"] -= (step.rename or {}).keys()
        made["property"].update((step.rename or {}).values(), step.set or (), step.default or ())
    for kind, names in made.items():
        yield from (f"{kind} {name}" for name in sorted(names - getattr(model, KINDS[kind])) if ":" in name)
