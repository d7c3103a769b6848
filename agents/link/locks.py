"""Mirrored locks: a user's lock on one side stops edits on the other, in that user's name."""

from bothways.agents.link.visit import Visit
from bothways.connectors.base import Lockable
from bothways.nodes import Lock

# A mirror expires by itself, so that a dead sync leaves nothing locked for good. It is renewed at half time.
MIRROR_SECONDS = 3600


async def mirror_locks(v: Visit) -> bool:
    """True if a lock was placed, renewed or lifted."""
    if v.link.folder or not (v.node(0).lock or v.node(1).lock):
        return False
    real = [v.real_lock(0), v.real_lock(1)]
    if real[0] and real[1] and real[0].mirror is None and real[1].mirror is None:
        v.report_conflict("lock", v.winner(), (real[0].holder, real[1].holder))
    now = int(v.ctx.clock() * 1000)
    for side in (0, 1):
        if original := real[1 - side]:
            # Locks expire without an event.
            left = MIRROR_SECONDS / 4 if original.expires is None else max((original.expires - now) / 1000 + 1, 1)
            v.recall = min(left, MIRROR_SECONDS / 4, v.recall or left)
        if real[side] or not v.ctx.writable(side) or not isinstance(v.ctx.systems[side], Lockable):
            continue
        placed = v.node(side).lock
        if original is None and placed is None:
            continue
        fresh = placed is not None and (placed.expires or 0) - now > MIRROR_SECONDS * 500
        if original and placed and placed.holder == original.holder and fresh:
            continue
        await v.unguard()
        await v.mirror(side, original and Lock(original.holder, now + MIRROR_SECONDS * 1000, v.ctx.stamp_key(side)))
        v.did(f"{'mirrored' if original else 'lifted'} a lock on {v.name(side)}")
        return True
    return False
