"""Groups that a write had to create keep the members that they have on the system they came from."""

import asyncio
import logging
from contextlib import suppress

from bothways.agents.context import Context
from bothways.agents.outbox import Outbox, Wait
from bothways.agents.seam import Outcome
from bothways.agents.trouble import vouched
from bothways.connectors.base import Directory
from bothways.errors import BothwaysError, Flaky, Rejected
from bothways.tables.state import Flag, Status

_log = logging.getLogger(__name__)
# No feed reports memberships, so they are read this often, in seconds.
_EVERY = 60


def has_groups(ctx: Context) -> bool:
    first, second = (end.system for end in ctx.route.ends)
    return isinstance(first, Directory) and isinstance(second, Directory) and first is not second


async def keep_groups(ctx: Context, out: Outbox) -> Outcome:
    problems = []
    if not has_groups(ctx):
        return out.store(None)
    # Until the tracker has vouched for them, these may not be the route's repositories. It also reports outages.
    with suppress(Wait, BothwaysError):
        await vouched(ctx, out)
        problems = await follow_memberships(ctx)
    return out.store(None, Flag(Status.PARKED if problems else Status.IDLE, "; ".join(problems), ctx.clock() + _EVERY))


async def follow_memberships(ctx: Context) -> list[str]:
    """Bring those groups into step, and return what could not be done. Raises Unavailable; safe to repeat."""
    systems = [system for system in ctx.systems if isinstance(system, Directory)]
    problems: dict[str, str] = {}
    identities = await asyncio.gather(*(system.identity() for system in systems))
    seen: set[tuple[int, str]] = set()
    wrote = True
    while wrote:  # a member may be a group, which is then new and has members of its own
        wrote = False
        try:
            copied = await asyncio.gather(*(systems[side].copied_groups(identities[1 - side]) for side in (0, 1)))
        except (Flaky, Rejected) as error:
            problems[""] = f"group memberships cannot be read: {error}"
            break
        for side in filter(ctx.writable, (0, 1)):
            for group, tied in copied[side].items():
                # A copy is no source for the system that it came from, nor for any other until it has its own.
                if (side, group) in seen or group in copied[1 - side]:
                    continue
                seen.add((side, group))
                try:
                    members = await systems[1 - side].members(group)
                    if members is not None or tied:
                        await ctx.lease.hold()
                        wrote |= await systems[side].follow(group, identities[1 - side], members or frozenset())
                except (Flaky, Rejected) as error:
                    problems[group] = f"the members of {group} are not in step: {error}"
    for problem in problems.values():
        _log.warning("%s: %s", ctx.name, problem)
    return list(problems.values())
