"""`bothways plan`."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from bothways.cli import terminal, wording
from bothways.cli.exits import Exit
from bothways.cli.opening import deployed
from bothways.cli.options import Options
from bothways.cli.terminal import count, say
from bothways.operations import kinds
from bothways.operations.deployment import Deployment
from bothways.operations.planning import Action, Step, Surveyed
from bothways.routes import Route

# Steps of one action shown without --all. Warnings are always shown.
SHOWN = 20
WARNINGS = (Action.EXPOSE, Action.UNKNOWN)


@dataclass
class Total:
    route: str
    action: Action
    system: str | None
    count: int = 0
    bytes: int = 0


async def plan(options: Options, everything: bool) -> int:
    totals: dict[tuple[str, Action, str | None], Total] = {}
    shown: Counter[Action] = Counter()
    surveyed = Surveyed()
    async with deployed(options) as (deployment, routes):
        with terminal.JsonList("steps", options.json) as listing:
            async for step in _steps(deployment, routes, surveyed):
                group = step.route, step.action, step.system
                total = totals.setdefault(group, Total(*group))
                total.count, total.bytes = total.count + 1, total.bytes + step.bytes
                if options.json:
                    listing.add(step)
                elif everything or step.action in WARNINGS or shown[step.action] < SHOWN:
                    shown[step.action] += 1
                    line = f"{step.action:<8}  {step.route}  {step.system or 'both'}:{step.path}  {step.detail}"
                    say(line.rstrip(), "yellow" if step.action in (*WARNINGS, Action.TRASH, Action.REJECT) else "")
            if options.json:
                listing.finish({"totals": list(totals.values()), "nodes": surveyed.nodes})
            else:
                _summarise(list(totals.values()), shown.total())
    return Exit.OK


async def _steps(deployment: Deployment, routes: Sequence[Route], surveyed: Surveyed) -> AsyncIterator[Step]:
    async with terminal.bar("Planning", lambda: (surveyed.nodes, None)):
        for route in routes:
            async for step in kinds.plan(deployment, route, surveyed):
                yield step


def _summarise(totals: list[Total], shown: int) -> None:
    if hidden := sum(total.count for total in totals) - shown:
        say(f"... and {count(hidden, 'more step')}, which --all lists.")
    if work := [total for total in totals if total.action not in (Action.EXPOSE, Action.SAMPLE)]:
        say()
        rows = (
            [t.route, t.action, t.system or "both", t.count, wording.size(t.bytes) if t.bytes else ""] for t in work
        )
        terminal.table(["route", "would", "on", "nodes", "content"], rows)
    say("Nothing was written." if work else "A sync would change nothing.")
