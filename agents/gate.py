"""The agent that all deletes on one side of a route must pass, so that a mass delete waits for a person."""

from contextlib import aclosing

from bothways.agents.context import Context
from bothways.agents.events import Deletion, Go, Vouch, Vouched, Wake
from bothways.agents.outbox import Outbox, stalled
from bothways.agents.scope import walk
from bothways.agents.seam import Outcome
from bothways.errors import BothwaysError
from bothways.tables import keys
from bothways.tables.records import Gate
from bothways.tables.state import Flag, Status

ALWAYS_ALLOWED = 20
# Deletes are counted together until none has come for CALM seconds, or the first has waited LONGEST.
CALM, LONGEST = 0.5, 30
# Those let through count against later ones for this long, so that deleting in instalments is held too.
WINDOW = 600
_ASK_AGAIN = 5


async def keep_gate(ctx: Context, out: Outbox, event: object, record: object) -> Outcome:
    gate, now = record if isinstance(record, Gate) else Gate(), ctx.clock()
    due = min(gate.last + CALM, gate.first + LONGEST)
    match event:
        case Deletion(count=0):
            gate.recount, due = bool(gate.pending), now + CALM
        case Deletion():
            if event.asker not in gate.waiters.keys:
                gate.first, gate.last = gate.first if gate.pending else now, now
                gate.pending += event.count
                out.enlist(gate.waiters, event.asker)
            due = min(now + CALM, gate.first + LONGEST)
        case Go() if gate.held:
            out.notify(gate.waiters, Go(undo=event.undo, epochs=ctx.epochs))
            return out.store(None)
        case Wake() if gate.recount:
            _release(out, gate, Go(recount=True))
        case Wake() if gate.pending and not gate.held:
            # The rest of the transaction may still be in the feed, and so may news of a restore from backup.
            out.send(keys.feed(ctx.name), Vouch(out.key, now))
            due = now + _ASK_AGAIN
        case Vouched() if gate.pending and not (gate.held or gate.recount) and event.asked >= due:
            try:
                await _decide(ctx, out, gate)
            except BothwaysError as error:
                return out.store(gate, stalled(error, 3, now))
    if gate.held and not gate.recount:
        return out.store(gate, Flag(Status.HELD, f"{gate.pending:,} nodes {gate.held}"))
    return out.store(gate, Flag(Status.BUSY, "counting deletes", due) if gate.pending else None)


def _release(out: Outbox, gate: Gate, answer: Go) -> None:
    out.notify(gate.waiters, answer)
    gate.pending, gate.held, gate.recount = 0, "", False


async def _decide(ctx: Context, out: Outbox, gate: Gate) -> None:
    side, now = int(out.key[-1]), ctx.clock()
    if now - gate.recent_at > WINDOW:
        gate.recent, gate.recent_at, gate.at_least = 0, now, 0
    # With at least this many nodes on the side now, no more than half of the route will have gone.
    enough = gate.recent + 2 * gate.pending
    if gate.recent + gate.pending > ALWAYS_ALLOWED and gate.at_least < enough:
        # A sink cannot be counted. It holds what the source still has, and those that wait here.
        gate.at_least = await _count(ctx, 0 if ctx.outlet else side, 2 * enough) + (gate.pending if ctx.outlet else 0)
        if gate.at_least < enough:
            here, there = ctx.systems[side].name, ctx.systems[1 - side].name
            undo = "leaves them there" if ctx.outlet else "brings them back"
            earlier = f" with the {gate.recent:,} just before them" if gate.recent else ""
            gate.held = (
                f"were deleted on {there}, which{earlier} takes more than half of the route. {here} still has them: "
                f"`bothways approve` deletes them there too, and `bothways approve --undo` {undo}."
            )
            return
    gate.recent, gate.at_least = gate.recent + gate.pending, max(gate.at_least - gate.pending, 0)
    _release(out, gate, Go(epochs=ctx.epochs))


async def _count(ctx: Context, side: int, most: int) -> int:
    await ctx.bound()
    count = 0
    async with aclosing(walk(ctx, side, await ctx.root(side))) as nodes:
        async for _, selected in nodes:
            if (count := count + selected) >= most:
                break
    return count
