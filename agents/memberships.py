"""Groups that a write had to create keep the members that they have on the system they came from."""

import asyncio
import logging

from bothways.agents.context import Context
from bothways.connectors.base import Directory
from bothways.errors import Flaky, Rejected

_log = logging.getLogger(__name__)


async def follow_memberships(ctx: Context) -> list[str]:
    """Bring those groups into step, and return what could not be done. Raises Unavailable; safe to repeat."""
    systems = [system for system in ctx.systems if isinstance(system, Directory)]
    if len(systems) < 2 or ctx.route.ends[0].system is ctx.route.ends[1].system:
        return []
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
