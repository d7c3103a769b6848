"""A root that we made follows the permissions in force at the original root."""

from bothways.agents import exports
from bothways.agents.context import Context
from bothways.agents.events import Counted
from bothways.agents.link import ballots, opening
from bothways.agents.link.visit import PATIENCE
from bothways.agents.outbox import Outbox
from bothways.fingerprints import Fields, fingerprint, fingerprints, permission_fields, with_fields
from bothways.merge.access import no_wider, openness
from bothways.merge.fields import changed_fields
from bothways.nodes import INHERITED, Node
from bothways.tables.records import Tracking


def is_due(ctx: Context, tracking: Tracking, event: object) -> bool:
    """Whether the ballot on opening the root is complete, or so old that a vote may have been lost."""
    if tracking.opening is None:
        return False
    if isinstance(event, Counted):
        ballots.count([tracking.opening], event)
    return not tracking.opening.open_pages or ctx.clock() > tracking.opening_until


async def follow(ctx: Context, out: Outbox, tracking: Tracking) -> None:
    """Restrictions are carried at once. More readers are let in only once the nodes inside have caught up."""
    if (guarded := exports.guarded_side(ctx)) is not None:
        await exports.check_root(ctx, guarded, await ctx.root(guarded))
    if (side := tracking.made) is None:
        return
    original = await ctx.root(1 - side)
    fields = permission_fields(await ctx.systems[1 - side].effective_permissions(original))
    if changes := {name: fields.get(name) for name in changed_fields(tracking.root_access, fields)}:
        root = await ctx.root(side)
        present, wanted = root.permissions or INHERITED, with_fields(root, changes).permissions or INHERITED
        if not (no_wider([wanted], [present]) or await _agreed(ctx, out, tracking, side, (root, original), fields)):
            now = permission_fields(present)
            stricter = {
                name: new for name, new in changes.items() if openness(name, new) < openness(name, now.get(name))
            }
            await _write(ctx, side, root, stricter)
            # What is noted as carried must be what the root has, or undoing the change would pass for no change.
            kept = {name: mark for name, mark in tracking.root_access.items() if name not in stricter}
            tracking.root_access = kept | fingerprints({name: new for name, new in stricter.items() if new is not None})
            return
        await _write(ctx, side, root, changes)
    tracking.root_access, tracking.opening = fingerprints(fields), None


async def _agreed(
    ctx: Context, out: Outbox, tracking: Tracking, side: int, roots: tuple[Node, Node], fields: Fields
) -> bool:
    change, ballot = fingerprint(fields).hex(), tracking.opening
    if not (ballot and ballot.round.startswith(change)) or (ballot.open_pages and ctx.clock() > tracking.opening_until):
        voters = await opening.doubtful(ctx, side, roots[side], roots[1 - side])
        tracking.rounds += 1
        ballot = await ballots.call_votes(out, side, f"{change}/{tracking.rounds}", tracking.rounds, voters)
        tracking.opening, tracking.opening_until = ballot, ctx.clock() + PATIENCE
    return not ballot.open_pages


async def _write(ctx: Context, side: int, root: Node, changes: Fields) -> None:
    if (wanted := with_fields(root, changes)).permissions != root.permissions:
        await (await ctx.writer(side)).update(root, wanted)
