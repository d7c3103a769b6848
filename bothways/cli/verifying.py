"""`bothways verify`."""

from collections.abc import AsyncIterator, Sequence

from bothways.cli import running, terminal, wording
from bothways.cli.exits import Exit
from bothways.cli.opening import configured, deployed, note_if_stopped
from bothways.cli.options import Options
from bothways.cli.terminal import count, say
from bothways.operations import kinds
from bothways.operations.streams import batched
from bothways.operations.syncing import Work, settle
from bothways.operations.verifying import UNREADABLE, Checked, Difference
from bothways.routes import Route


async def verify(options: Options, content: bool) -> int:
    async with configured(options) as (_, routes):
        return await report(options, routes, content)


async def repair(options: Options, content: bool) -> int:
    """Mend what differs, then compare again: the exit status says how things are, not what was tried."""
    async with deployed(options) as (deployment, routes):
        found = Checked()
        for route in routes:
            async for batch in batched(_differences(route, found, content)):
                await deployment.send(event for difference in batch for event in difference.repairs)
        if not found.different:
            return _conclude(terminal.JsonList("differences", options.json), found, content, 0)
        terminal.note(f"Mending {count(found.different, 'node')}.")
        async with running.bar_for(work := Work()):
            statuses = await settle(deployment, routes, work)
        if statuses is None:
            await note_if_stopped(options, deployment)
        elif not options.json:
            running.show(options, statuses)
        return await report(options, routes, content, found.different)


async def report(options: Options, routes: Sequence[Route], content: bool, found: int | None = None) -> int:
    checked = Checked()
    with terminal.JsonList("differences", options.json) as listing:
        for route in routes:
            async for difference in _differences(route, checked, content):
                if options.json:
                    listing.add(difference)
                else:
                    _show(route, difference)
        return _conclude(listing, checked, content, found)


async def _differences(route: Route, checked: Checked, content: bool) -> AsyncIterator[Difference]:
    async with terminal.bar(f"Comparing {route.name}", lambda: (checked.nodes, None)):
        async for difference in kinds.verify(route, checked, content):
            yield difference


def _show(route: Route, difference: Difference) -> None:
    say(f"{route.name}: {difference.path}", "bold")
    for facet, values in difference.facets.items():
        sides = (
            f"{end.system.name}: {wording.value(facet, held)}" for end, held in zip(route.ends, values, strict=True)
        )
        say(f"  {facet}  {values[0] if facet == UNREADABLE else '  |  '.join(sides)}")


def _summary(checked: Checked, content: bool) -> str:
    compared = f"{wording.size(checked.bytes)} of equal content" if content else "content by size only"
    verdict = f"Differences in {count(checked.different, 'node')}" if checked.different else "No differences"
    return f"{verdict}. Compared {count(checked.nodes, 'node')}; {compared}."


def _conclude(listing: terminal.JsonList, checked: Checked, content: bool, found: int | None) -> int:
    if listing.wanted:
        listing.finish({"equal": not checked.different, "checked": checked, "sent_for_repair": found})
    else:
        for reason in checked.skipped:
            say(f"{reason}, so it was not compared. `bothways plan` compares with our own records.", "yellow")
        say(_summary(checked, content), "yellow" if checked.different else "green")
    return Exit.ATTENTION if checked.different else Exit.OK
