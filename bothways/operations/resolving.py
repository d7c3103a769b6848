"""Settling a conflict the other way.

The losing value is written to one side as any user would write it, and the engine carries it across. It replaces
only the value that beat it: one saved since then is somebody's newer work.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.link.hashing import digest
from bothways.connectors.base import Body, Versioned, Writable
from bothways.errors import ConfigError, Rejected, Stale
from bothways.fingerprints import PARENT, fields_of, fingerprint, with_fields
from bothways.merge.versions import next_label
from bothways.nodes import Node
from bothways.operations.comparing import differing, path_of
from bothways.operations.conflicts import DELETE, Settled, dismiss
from bothways.operations.deployment import Deployment
from bothways.settings.mistakes import suggest
from bothways.tables import keys

OTHERWISE = "Nothing was changed. Edit it in the repository if need be, then dismiss the conflict."


def side_named(conflict: Settled, choice: str) -> int:
    """The side meant by a system's name, or by "winner" or "loser"."""
    sides = {"winner": conflict.winner, "loser": 1 - conflict.winner}
    if conflict.edits[0].system != conflict.edits[1].system:
        sides |= {edit.system: side for side, edit in enumerate(conflict.edits)}
    if choice not in sides:
        raise ConfigError(f"'{choice}' does not name one side of this conflict. {suggest(choice, sides)}")
    return sides[choice]


async def resolve(deployment: Deployment, conflict: Settled, keep: int) -> None:
    """End with that side's value on both sides, and forget the conflict."""
    if keep != conflict.winner:
        if conflict.no_choice:
            raise ConfigError(f"There is nothing to choose: {conflict.no_choice}. Dismiss the conflict instead.")
        (route,) = deployment.config.select([conflict.route])
        ctx, _ = await deployment.context(route)
        nodes = await _nodes(deployment, ctx, conflict)
        overturn = _delete if conflict.field == DELETE else _bring_up if conflict.is_content else _set_field
        await overturn(ctx, conflict, nodes)
        await deployment.send((keys.node(ctx.name, at, node.id), Look(at, node.id)) for at, node in enumerate(nodes))
    await dismiss(deployment, [conflict])


async def _nodes(deployment: Deployment, ctx: Context, conflict: Settled) -> list[Node]:
    """Both nodes as they are now. The loser's may be a new one, if it had been deleted."""
    found = await deployment.link(ctx.name, conflict.winner, conflict.edits[conflict.winner].node or "")
    ids = [side.id for side in found[1].sides] if found else [edit.node for edit in conflict.edits]
    nodes = [await ctx.get(side, id) if id else None for side, id in enumerate(ids)]
    if nodes[0] is None or nodes[1] is None:
        raise Stale(f"{conflict.path} is not on {ctx.systems[nodes[0] is not None].name} now. {OTHERWISE}")
    return [nodes[0], nodes[1]]


@asynccontextmanager
async def _guarded(ctx: Context, side: int, node: Node) -> AsyncIterator[tuple[Writable, Node]]:
    system = ctx.systems[side]
    if not ctx.writable(side) or not isinstance(system, Writable):
        raise Rejected(f"The route {ctx.name} never writes to {system.name}. {OTHERWISE}")
    async with system.guard(node) as held:
        if (held.audit.modified, held.permissions) != (node.audit.modified, node.permissions):
            raise Stale(f"It has just been edited on {system.name}. {OTHERWISE}")
        yield system, held


def _moved_on(conflict: Settled) -> Stale:
    return Stale(f"{conflict.path} has been edited since the conflict, or is not in step yet. {OTHERWISE}")


async def _set_field(ctx: Context, conflict: Settled, nodes: list[Node]) -> None:
    name, winner, loser = conflict.field, conflict.winner, 1 - conflict.winner
    now = [fingerprint(fields_of(node).get(name)) for node in nodes]
    if now[winner] == now[loser] == fingerprint(conflict.edits[loser].value):
        return
    if name == PARENT:
        in_step = await path_of(ctx, 0, nodes[0].parent) == await path_of(ctx, 1, nodes[1].parent)
    else:
        in_step = name not in dict(await differing(ctx, nodes, content=False))
    if not in_step or now[winner] != fingerprint(conflict.edits[winner].value):
        raise _moved_on(conflict)
    # On the loser's side, since any ids in the value are that side's.
    async with _guarded(ctx, loser, nodes[loser]) as (system, held):
        wanted = with_fields(held, {name: conflict.edits[loser].value})
        if name != PARENT:
            await system.update(held, wanted)
        elif await ctx.get(loser, wanted.parent):
            await system.move(held, wanted.parent, held.name)
        else:
            raise Stale(f"The folder that it was moved to on {system.name} is gone. {OTHERWISE}")


async def _bring_up(ctx: Context, conflict: Settled, nodes: list[Node]) -> None:
    """Put the losing version's bytes on top, as a new version. The winner's stay in the history."""
    winner, loser = conflict.winner, 1 - conflict.winner

    async def saved(side: int) -> tuple[Body, int]:
        system, node, label = ctx.systems[side], nodes[side], conflict.edits[side].value
        if label is None:
            return system.read(node), node.content.size
        if isinstance(system, Versioned):
            for version in await system.history(node):
                if version.label == label:
                    return system.read_version(node, version), version.size
        raise Stale(f"Version {label} of {conflict.path} is no longer on {system.name}. {OTHERWISE}")

    now = {await digest(system.read(node)) for system, node in zip(ctx.systems, nodes, strict=True)}
    if now == {await digest((await saved(loser))[0])}:
        return
    if now != {await digest((await saved(winner))[0])}:
        raise _moved_on(conflict)
    lost = conflict.edits[loser]
    async with _guarded(ctx, loser, nodes[loser]) as (system, held):
        comment = f"Conflict resolved in favour of version {lost.value} on {lost.system}, by {lost.author}"
        await system.write(held, *await saved(loser), next_label(held.label), comment)


async def _delete(ctx: Context, conflict: Settled, nodes: list[Node]) -> None:
    """It goes to the trashcan on both sides. Any edit that has not arrived here yet rescues it again."""
    async with _guarded(ctx, 1 - conflict.winner, nodes[1 - conflict.winner]) as (system, held):
        await system.trash(held)
