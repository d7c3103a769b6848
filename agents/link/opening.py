"""Letting more readers into a folder, by its permissions or by a move, without showing them what was taken out first.

A user restricts, moves or deletes a secret, and then shares its folder. Those are separate events, and the folder's
may come first. So the folder asks each node inside that may differ from its counterpart, and waits for the answers.
"""

import asyncio

from bothways.agents.context import Context, permissions_of
from bothways.agents.link.ballots import await_votes, open_ballot, vote
from bothways.agents.link.visit import Visit
from bothways.agents.outbox import Wait
from bothways.agents.survey import match_trees, subtree
from bothways.agents.trouble import BUSY_TRIES
from bothways.fingerprints import PARENT, fingerprint, is_permission, permission_fields
from bothways.merge.access import no_wider, openness
from bothways.nodes import INHERITED, Node


async def check_inside(v: Visit, side: int, wanted: Node) -> None:
    """Wait unless the node on `side` can become `wanted` without exposing anything below it."""
    if not wanted.folder:
        return
    known, present = v.link.sides[side], v.node(side)
    after, before = await asyncio.gather(*(v.ctx.chain(side, node.parent) for node in (wanted, present)))
    if no_wider(permissions_of([wanted, *(after or ())]), permissions_of([present, *(before or ())])):
        return
    # Only what users did before this change matters, so one ballot serves however busy the folder is.
    change = fingerprint((wanted.parent, permission_fields(wanted.permissions or INHERITED))).hex()
    if known.opening is None or not known.opening.round.startswith(change):
        voters = await doubtful(v.ctx, side, v.node(0), v.node(1))
        known.opening = await open_ballot(v, side, f"{change}/{v.link.rounds}", voters, False)
    if known.opening.open_pages:
        raise await_votes(known.opening, f"waits for the nodes inside it before it is opened up on {v.name(side)}")


async def doubtful(ctx: Context, side: int, first: Node, second: Node) -> list[str]:
    """The nodes of `side`, below two linked folders, that the other side may have restricted or taken out."""
    ids = []
    async for match in match_trees(ctx, first, second):
        node, other = match.nodes[side], match.nodes[1 - side]
        if node and not (other and match.by_stamp and node.permissions and node.permissions == other.permissions):
            ids.append(node.id)
            if node.folder and not (other and other.folder):
                ids += [below.id async for below in subtree(ctx, side, node)]
    return ids


def answer(v: Visit, stuck: Exception | None = None) -> None:
    """Vote on each folder's opening, unless this node has yet to be restricted, moved or deleted on that side."""
    for summons in [summons for summons in v.link.summonses if summons.folder is None]:
        side = summons.side
        if v.nodes[side]:
            fields, writes = v.fields(side), v.plan.writes[side]
            if v.link.removal or any(
                is_permission(name) and openness(name, write.value) < openness(name, fields.get(name))
                for name, write in writes.items()
            ):
                continue
            # With moves and openings on both sides at once, the move may in turn be waiting for that folder.
            circular = isinstance(stuck, Wait) and v.link.tries >= BUSY_TRIES
            if (PARENT in writes or v.plan.awaits_folder(side)) and not circular:
                continue
        vote(v, summons)
