"""`bothways conflicts`, `parked` and `approve`."""

from collections.abc import Mapping, Sequence

from bothways.cli import terminal, wording
from bothways.cli.exits import Exit
from bothways.cli.opening import deployed, note_if_stopped
from bothways.cli.options import Options
from bothways.cli.terminal import count, say
from bothways.errors import ConfigError
from bothways.operations import conflicts, holds, resolving
from bothways.operations.deployment import Deployment
from bothways.operations.explaining import explain
from bothways.operations.status import held_deletes
from bothways.operations.streams import Item, Page
from bothways.routes import Route


async def list_conflicts(options: Options, after: str, limit: int) -> int:
    async with deployed(options) as (deployment, routes):
        page = await conflicts.list_conflicts(deployment, routes, after, limit)
    if options.json:
        terminal.print_json({"conflicts": page.items, "total": page.total, "next": page.next})
        return Exit.OK
    for conflict in page.items:
        say(f"{conflict.id}  {conflict.route}: {conflict.path}  {conflict.field}", "bold")
        for edit in conflict.edits:
            value = conflict.in_words(edit)
            by = f"  (by {edit.author}, {wording.moment(edit.time / 1000)})" if edit.author else ""
            say(f"  {'    ' if conflict.no_choice else 'won ' if edit.won else 'lost'}  {edit.system}: {value}{by}")
        if conflict.no_choice:
            say(f"  Nothing to choose: {conflict.no_choice}.")
    _end_of_page(page, count(page.total, "conflict") if page.total else "No conflicts")
    if page.items:
        say(f"To take a losing value: {options.command('conflicts', 'resolve', 'ID', '--keep', 'SYSTEM')}")
        say(f"To accept a winner:     {options.command('conflicts', 'dismiss', 'ID')}")
    return Exit.OK


def _end_of_page(page: Page[Item], total: str) -> None:
    say(f"{total}. For the next page, add: --after '{page.next}'" if page.next else f"{total}.")


async def resolve(options: Options, id: str, keep: str) -> int:
    async with deployed(options) as (deployment, routes):
        conflict = await conflicts.find_conflict(deployment, routes, id)
        side = resolving.side_named(conflict, keep)
        await resolving.resolve(deployment, conflict, side)
        kept = conflict.edits[side].system
        message = f"{conflict.path}: both sides get the {conflict.field} from {kept}."
        return await _queued(options, deployment, {"resolved": conflict.id, "kept": kept}, message)


async def dismiss(options: Options, ids: Sequence[str]) -> int:
    """With no ids, every conflict."""
    async with deployed(options) as (deployment, routes):
        await conflicts.dismiss(deployment, [await conflicts.find_conflict(deployment, routes, id) for id in ids])
        number = len(ids) or await conflicts.dismiss_all(deployment, routes)
        return await _queued(options, deployment, {"dismissed": number}, f"Dismissed {count(number, 'conflict')}.")


async def list_parked(options: Options, waiting: bool, after: str, limit: int) -> int:
    async with deployed(options) as (deployment, routes):
        page = await holds.list_stuck(deployment, routes, holds.WAITING if waiting else holds.PARKED, after, limit)
    word = "waiting" if waiting else "parked"
    if options.json:
        terminal.print_json({word: page.items, "total": page.total, "next": page.next})
    else:
        for stuck in page.items:
            say(f"{stuck.key}  {stuck.path or ''}".rstrip(), "bold")
            say(f"  {stuck.reason}")
        _end_of_page(page, f"{page.total:,} {word}" if page.total else f"Nothing is {word}")
        if page.items and not waiting:
            say(f"Once the cause is mended: {options.command('parked', 'retry', '--all')}")
    return Exit.ATTENTION if page.total else Exit.OK


async def retry(options: Options, names: Sequence[str]) -> int:
    """With no names, all that is parked."""
    async with deployed(options) as (deployment, routes):
        stuck = [key for name in names for key in await _flagged(deployment, routes, name)]
        await holds.retry(deployment, stuck)
        number = len(stuck) or await holds.retry_all(deployment, routes)
        return await _queued(options, deployment, {"retried": number}, f"Retrying {number:,}.")


async def _flagged(deployment: Deployment, routes: Sequence[Route], name: str) -> list[str]:
    if not (stuck := [each.entry.key for each in await explain(deployment, routes, name) if each.flag]):
        raise ConfigError(f"Nothing is parked or waiting under '{name}'. `bothways parked` lists the keys.")
    return stuck


async def approve(options: Options, undo: bool) -> int:
    async with deployed(options) as (deployment, routes):
        held = [each for route in routes for each in await held_deletes(deployment, route)]
        if len({each.route for each in held}) > 1 and not options.routes:
            lines = [f"{each.route}: {each.reason}" for each in held]
            raise ConfigError(
                "\n".join(["Several routes hold deletes. Name those that you mean with --route.", *lines])
            )
        for each in held:
            await holds.release(deployment, each, undo)
        outcome = "stay on {}, and come back on the other side" if undo else "go to the trashcan on {}"
        lines = [f"{each.route}: {count(each.nodes, 'node')} {outcome.format(each.system)}." for each in held]
        report = {"undone" if undo else "approved": held}
        return await _queued(options, deployment, report, *lines or ["No deletes are held."])


async def pause(options: Options, on: bool) -> int:
    async with deployed(options) as (deployment, routes):
        await holds.pause(deployment, routes, on)
        names, word = [route.name for route in routes], "paused" if on else "resumed"
        return await _queued(options, deployment, {word: names}, f"{word.capitalize()} {', '.join(names)}.")


async def _queued(options: Options, deployment: Deployment, report: Mapping[str, object], *lines: str) -> int:
    if options.json:
        terminal.print_json({**report, "running": await deployment.running()})
        return Exit.OK
    for line in lines:
        say(line)
    if any(report.values()):
        await note_if_stopped(options, deployment)
    return Exit.OK
