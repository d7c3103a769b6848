"""What a host runs: it decodes each event and hands it to the agent for its kind of key."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from bothways.agents.context import Context
from bothways.agents.events import Compare, Dismiss, Go, Hurry, Look, Paused, Poll, Vouch, Vouched, Wake
from bothways.agents.gate import keep_gate
from bothways.agents.link.agent import keep_node
from bothways.agents.link.ballots import keep_tally
from bothways.agents.link.forwarding import keep_watch
from bothways.agents.memberships import keep_groups
from bothways.agents.outbox import Outbox, keep_page
from bothways.agents.pausing import keep_feed_unless_paused
from bothways.agents.seam import WAKE, Outcome, Turn
from bothways.agents.sink.agents import keep_sink_key
from bothways.agents.surveyor import keep_survey
from bothways.errors import Rejected
from bothways.routes import Route
from bothways.tables import keys
from bothways.tables.codec import decode, encode, start_of
from bothways.tables.records import Conflict
from bothways.tables.state import Flag, Message, Status, route_of

_LEAVE_SECONDS = 3
_HURRY, _PAUSED = start_of(Hurry), start_of(Paused)
_VOUCHING = start_of(Vouch), start_of(Vouched)


class Engine:
    def __init__(self, routes: Sequence[Route], clock: Callable[[], float] = time.time, passing: bool = False) -> None:
        """An engine that is `passing` runs only until the routes are quiet, so it takes a lease only to write."""
        self.contexts = {route.name: Context(route, clock) for route in routes}
        for ctx in self.contexts.values():
            ctx.lease.passing = passing
        self._clock, self._install = clock, ""

    @property
    def routes(self) -> Sequence[str]:
        return list(self.contexts)

    def identify(self, install: str) -> None:
        self._install = install
        for ctx in self.contexts.values():
            ctx.lease.identify(install)

    async def leave(self) -> None:
        await asyncio.gather(*map(_release, self.contexts.values()))

    def add(self, route: Route) -> None:
        """Before a running host starts it."""
        ctx = self.contexts[route.name] = Context(route, self._clock)
        ctx.lease.identify(self._install)

    async def remove(self, route: str) -> None:
        """After the host has stopped it."""
        await _release(self.contexts.pop(route))

    def opening(self, route: str) -> Sequence[Message]:
        return [Message(keys.feed(route).encode(), encode(Poll()))]

    def resting(self, route: str) -> bool:
        ctx = self.contexts[route]
        return any(system.resting for system in ctx.systems) or ctx.shut() is not None

    def urgent(self, key: bytes) -> bool:
        # A revoked permission must not wait behind a first load.
        return (rest := key.partition(b"/")[2]) == b"feed" or rest.startswith(b"readers/")

    def express(self, event: bytes) -> bool:
        if event.startswith((_HURRY, _PAUSED)):
            return True
        return event.startswith(_VOUCHING) and isinstance(message := decode(event), Vouch | Vouched) and message.express

    def overhear(self, key: bytes, event: bytes) -> None:
        if event.startswith(_PAUSED) and (ctx := self.contexts.get(route_of(key))):
            ctx.pause(decode(event) == Paused(True))

    async def handle(self, key: bytes, event: bytes, record: bytes | None, turn: Turn) -> Outcome:
        out = Outbox(key.decode(), turn)
        route, kind = out.key.split("/", 2)[:2]
        ctx = self.contexts[route]
        message = Wake() if event == WAKE else decode(event)
        stored = None if record is None else decode(record)
        if isinstance(message, Look | Go | Compare):
            ctx.hear(message.epochs)
        elif isinstance(message, Hurry):
            ctx.hear(message.look.epochs)
        elif isinstance(message, Vouched):
            ctx.vouch(message.epochs, message.asked)
        elif isinstance(message, Wake):
            out.meanwhile = Flag(Status.BUSY, due=ctx.clock() + 1)
        if ctx.outlet and (outcome := await keep_sink_key(ctx, out, kind, message, stored)):
            return outcome
        match kind:
            case "0" | "1":
                return await keep_node(ctx, out, message, stored)
            case "watch":
                return keep_watch(out, message, stored)
            case "feed":
                return await keep_feed_unless_paused(ctx, out, message, stored)
            case "survey":
                return await keep_survey(ctx, out, message, stored)
            case "groups":
                return await keep_groups(ctx, out)
            case "deletes":
                return await keep_gate(ctx, out, message, stored)
            case "page":
                return keep_page(out, message, stored)
            case "tally":
                return keep_tally(out, message, stored)
            case "conflict":
                return _keep_conflict(out, message, stored)
        raise Rejected(f"no agent has keys like {out.key!r}")


async def _release(ctx: Context) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_LEAVE_SECONDS):
            await ctx.lease.release()


def _keep_conflict(out: Outbox, event: object, conflict: object) -> Outcome:
    if isinstance(event, Conflict) and conflict is None:
        return out.store(event, Flag(Status.CONFLICT, f"{event.path}: {event.field}"))
    return out.store(None) if isinstance(event, Dismiss) else out.unchanged()
