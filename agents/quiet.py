"""Running a route until there is nothing left for it to do by itself."""

import asyncio
import logging

from bothways.agents.engine import Engine
from bothways.agents.events import Poll
from bothways.agents.hosts.embedded import Embedded
from bothways.connectors.base import Term
from bothways.tables import keys
from bothways.tables.codec import encode
from bothways.tables.state import Flag, Status

# A blip is not an outage: the tracker gets this many tries in a row.
_TRIES = 3
_PAUSE, _LEASE_PAUSE = 0.1, 0.5

log = logging.getLogger(__name__)


async def until_quiet(host: Embedded, route: str) -> Flag | None:
    """Returns once a whole round has found nothing to write, or with the flag of whatever stops the route."""
    assert isinstance(host.handler, Engine)
    ctx, key = host.handler.contexts[route], keys.feed(route).encode()
    ctx.timetable = None  # someone has asked for it now
    failures, walked_at = 0, None
    rival: Term | None = None
    while True:
        writes = ctx.writes
        await host.ask(key, encode(Poll(walk=walked_at != writes)))
        if (tracker := await _flag(host, key)).status == Status.STANDBY:
            # Only a renewal shows that the other install is alive. A dead one's lease is waited out.
            before, rival = rival, ctx.lease.rival
            if before and rival and before.ends and rival.ends not in (None, before.ends):
                return tracker
            if before is None:
                log.warning("%s: another install has the lease; waiting to see whether it is still running", route)
            await asyncio.sleep(_LEASE_PAUSE)
            continue
        if tracker.status == Status.PAUSED:
            return tracker
        walked_at = writes
        await host.idle(route)
        found = {flag.status: flag async for _, flag in host.flags(f"{route}/".encode())}
        tracker = await _flag(host, key)
        if Status.HALTED in found or tracker.status == Status.OFFLINE:
            if (failures := failures + 1) >= _TRIES or tracker.status == Status.HALTED:
                return found.get(Status.HALTED, tracker)
            walked_at = None
            await asyncio.sleep(failures)
            continue
        failures = 0
        if found.keys() & {Status.BUSY, Status.OFFLINE}:
            await asyncio.sleep(_PAUSE)
        elif ctx.writes == writes and tracker.status != Status.STANDBY:
            return None


async def _flag(host: Embedded, key: bytes) -> Flag:
    """The tracker has none if its very first event raised, and the host parked that."""
    async for _, flag in host.flags(key):
        return flag
    return Flag(Status.HALTED, "the route could not start; `bothways parked` shows why")
