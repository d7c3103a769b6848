"""`bothways replay`."""

from bothways.cli import running, terminal
from bothways.cli.exits import Exit
from bothways.cli.opening import deployed, note_if_stopped
from bothways.cli.options import Options
from bothways.cli.terminal import count, say
from bothways.operations import kinds
from bothways.operations.deployment import Deployment
from bothways.operations.replaying import Replayed, Scope, scopes
from bothways.operations.syncing import Work, settle
from bothways.routes import Route


async def replay(options: Options, scope: Scope, node: str | None, force: bool, dry_run: bool, wait: bool) -> int:
    async with deployed(options) as (deployment, chosen):
        scoped = await scopes(deployment, chosen, scope, node, force)
        counts = [await _queue(deployment, route, each, force, dry_run) for route, each in scoped]
        if not options.json:
            for each in counts:
                events = f"{'would replay' if dry_run else 'replaying'} {count(each.events, 'event')}"
                say(f"{each.route}: {events}; {each.to_read:,} of them will have a node read again.")
        statuses = None
        if wait and not dry_run:
            async with running.bar_for(work := Work()):
                statuses = await settle(deployment, [route for route, _ in scoped], work)
        if options.json:
            terminal.print_json({"dry_run": dry_run, "replayed": counts, "routes": statuses})
        elif statuses:
            running.show(options, statuses)
        elif not dry_run:
            await note_if_stopped(options, deployment)
    return running.exit_after_sync(statuses) if statuses else Exit.OK


async def _queue(deployment: Deployment, route: Route, scope: Scope, force: bool, dry_run: bool) -> Replayed:
    replayed = Replayed(route.name)
    async with terminal.bar(f"Listing {route.name}", lambda: (replayed.events, None)):
        await kinds.replay(deployment, route, scope, replayed, force, dry_run)
    return replayed
