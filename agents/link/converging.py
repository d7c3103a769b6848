"""Bringing two existing nodes into step, one write at a time, merging afresh after each."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from bothways.agents.events import Ask
from bothways.agents.link import naming, opening
from bothways.agents.link.contents import Contents
from bothways.agents.link.locks import mirror_locks
from bothways.agents.link.visit import Visit
from bothways.agents.looks import stamp_origin
from bothways.agents.outbox import Wait
from bothways.errors import Cycle, Flaky, Locked, NameTaken, ParentMissing, Rejected, Stale
from bothways.fingerprints import (
    ASPECT,
    ASSOCIATION,
    NAME,
    OWNER,
    PARENT,
    Fields,
    association_of,
    fields_of,
    fingerprint,
    is_permission,
    refs_in,
    with_fields,
)
from bothways.merge.access import openness
from bothways.merge.fields import (
    OURS,
    UNSENT,
    Plan,
    Unpaired,
    View,
    Write,
    carry,
    changed_fields,
    extracted_fields,
    merge,
    safe_to_remove_aspects,
)
from bothways.nodes import Node, Stamp
from bothways.tables.records import Intent, Side

_MOST_WRITES = 24
_BEFORE_OPENING = ("restrict", "place", "hand over", "describe")
_EXTRACTION_MS = 600_000


def view(v: Visit, side: int) -> View:
    known, node = v.link.sides[side], v.node(side)
    fields = v.fields(side)
    changed = set(filter(v.ctx.shared, changed_fields(known.base, fields)))
    if v.scope:
        changed = set(filter(v.scope, changed))
    by_extraction = node.by_server and 0 <= node.audit.modified - known.uploaded < _EXTRACTION_MS
    return View(fields, changed, extracted_fields(known.base, changed) if by_extraction else set())


def _urgency(trouble: Exception) -> tuple[bool, bool]:
    """A wait that an event ends must not hide one that only a short timer does."""
    return isinstance(trouble, Rejected), not (isinstance(trouble, Wait) and trouble.delay)


def _values(writes: dict[str, Write]) -> Fields:
    return {name: write.value for name, write in writes.items()}


def rebase_field(side: Side, name: str, fields: Fields) -> None:
    if name in fields:
        side.base[name] = fingerprint(fields[name])
    else:
        side.base.pop(name, None)


def take_agreed(v: Visit, views: list[View], plan: Plan) -> None:
    for side, here, there in plan.agreed:
        rebase_field(v.link.sides[side], here, views[side].fields)
        rebase_field(v.link.sides[1 - side], there, views[1 - side].fields)


def differing(v: Visit, views: list[View], names: list[list[str]]) -> list[tuple[int, str]]:
    """Of these fields of each side, those that the other side plainly holds differently."""
    found = []
    for side in (0, 1):
        for source in names[side]:
            try:
                name, value = carry(side, source, views[side].fields[source], v.counterpart)
            except Unpaired:
                continue
            if fingerprint(value) != fingerprint(views[1 - side].fields.get(name)):
                found.append((side, source))
    return found


def make_plan(v: Visit) -> Plan:
    """Merge, and move the bases past everything that needs no write."""
    sides, winner = v.link.sides, v.winner()
    views = [view(v, 0), view(v, 1)]
    # Other differences that nobody made are a server's normalisation, but there is only one right place.
    moved = v.is_root or (v.scope and not v.scope(PARENT)) or any(PARENT in each.changed for each in views)
    if not moved and differing(v, views, [[PARENT], [PARENT]]):
        known = next(side for side in (winner, 1 - winner) if v.counterpart(side, v.node(side).parent))
        views[known].changed.add(PARENT)
    plan = merge(views, winner, v.counterpart)
    take_agreed(v, views, plan)
    if not v.ctx.writable(0):
        plan.writes[0].clear()
        plan.conflicts = [conflict for conflict in plan.conflicts if conflict[0] == 1]
        plan.waiting = [waiting for waiting in plan.waiting if waiting[0] == 0]
    for loser, name in plan.conflicts:
        source = plan.writes[loser][name].source
        values = views[loser].fields.get(name), views[1 - loser].fields.get(source)
        v.report_conflict(name, 1 - loser, values[::-1] if loser else values)
        rebase_field(sides[loser], name, views[loser].fields)
        sides[1 - loser].base[source] = UNSENT
    return plan


async def recover(v: Visit, contents: Contents) -> None:
    """Find out which parts of an interrupted write have landed."""
    link = v.link
    if (intent := link.intent) is None:
        return
    node, there, here = v.node(intent.side), link.sides[intent.side], link.sides[1 - intent.side]
    fields, stamp = fields_of(node), node.stamps.get(v.ctx.stamp_key(intent.side))
    landed = stamp is not None and stamp.audit.modified == intent.witness
    for name, (written, source, original) in intent.fields.items():
        if landed or fingerprint(fields.get(name)) == written:
            for side, field, mark in ((there, name, written), (here, source, original)):
                side.base[field] = mark
                if mark == fingerprint(None):
                    del side.base[field]
    if intent.sha:
        await contents.recover(intent)
    link.intent = None


class Convergence:
    """The order of steps is what keeps a copy from ever having a reader that its original lacks."""

    def __init__(self, visit: Visit, contents: Contents) -> None:
        self.v = visit
        self.contents = contents
        self.blocked: dict[str, Exception] = {}
        self.new_bytes: set[int] = set()

    async def run(self) -> None:
        steps: dict[str, Callable[[], Awaitable[bool]]] = {
            **{f"restrict {side}": partial(self.restrict, side) for side in (0, 1)},
            **{f"place {side}": partial(self.place, side) for side in (0, 1)},
            **{f"hand over {side}": partial(self.hand_over, side) for side in (0, 1)},
            "content": self.content,
            **{f"describe {side}": partial(self.describe, side) for side in (0, 1)},
            **{f"open {side}": partial(self.open_up, side) for side in (0, 1)},
            "locks": partial(mirror_locks, self.v),
        }
        if self.v.scope:
            del steps["content"], steps["locks"]
        for _ in range(_MOST_WRITES):
            self.v.plan = make_plan(self.v)
            for name, step in steps.items():
                if name not in self.blocked and await self.attempt(name, step):
                    break
            else:
                return self.finish()
        raise Flaky("the two sides keep changing each other, perhaps through folder rules")

    async def attempt(self, name: str, step: Callable[[], Awaitable[bool]]) -> bool:
        """One stuck step does not hold up the rest: a revoked permission travels even to a locked file."""
        try:
            return await step()
        except ParentMissing as error:
            raise Stale(str(error)) from error
        except (Wait, Locked, Rejected) as error:
            self.blocked[name] = error
            self.v.link.intent = None
            return True

    def finish(self) -> None:
        v, asked = self.v, set()
        for side, field, id in self.v.plan.waiting:
            if field != PARENT and (side, id) not in asked:
                asked.add((side, id))
                v.out.send(v.key(side, id), Ask(v.out.key, side, id))
        if self.blocked:
            raise max(self.blocked.values(), key=_urgency)
        for side, known in enumerate(v.link.sides):
            known.opening = None
            for name in [name for name, mark in known.base.items() if mark == OURS]:
                rebase_field(known, name, fields_of(v.node(side)))

    def pending(self, side: int, wanted: Callable[[str], bool]) -> dict[str, Write]:
        return {name: write for name, write in self.v.plan.writes[side].items() if wanted(name)}

    async def write(
        self, side: int, writes: dict[str, Write], send: Callable[[Node, Node], Awaitable[Node]], stamp: bool = False
    ) -> None:
        v, link = self.v, self.v.link
        old, source = v.node(side), fields_of(v.node(1 - side))
        new = with_fields(old, _values(writes))
        link.intent = intent = Intent(side)
        for name, write in writes.items():
            intent.fields[name] = (fingerprint(write.value), write.source, fingerprint(source.get(write.source)))
        if stamp:
            route, mark = v.ctx.stamp_key(side), self.stamp(side, edited=bool(writes) or side in self.new_bytes)
            before = old.stamps.get(route)
            if mark and (before is None or before.audit.modified != mark.audit.modified):
                intent.witness = mark.audit.modified
            stamps = {**old.stamps, route: mark} if mark else old.stamps
            new = replace(new, stamps=stamps, notice=None if self.our_notice(side) else old.notice)
        await v.save()
        answer = await send(old, new)
        link.intent, fields = None, fields_of(answer)
        # No server alters a grant that it accepts. If the answer shows another, a user has been at it since.
        grants = {name: value for name, value in _values(writes).items() if value and is_permission(name)}
        fields |= {name: value for name, value in grants.items() if name in fields}
        for name, write in writes.items():
            rebase_field(link.sides[side], name, fields)
            rebase_field(link.sides[1 - side], write.source, source)
        if writes:
            v.did(f"wrote {', '.join(sorted(writes))[:200]} to {v.name(side)}")
        await v.wrote(side, answer)

    def stamp(self, side: int, edited: bool) -> Stamp | None:
        v, link = self.v, self.v.link
        present, source = v.node(side).stamps.get(v.ctx.stamp_key(side)), v.found[1 - side]
        origin = stamp_origin(link.life, v.node(1 - side).id) if side != link.origin else None
        if source and (edited or (origin and not present)):
            return Stamp(origin, (present or Stamp(None)).audit if v.scope else source.audit)
        return present and present._replace(origin=origin)

    def our_notice(self, side: int) -> bool:
        notice = self.v.node(side).notice or ""
        return not (self.blocked or self.v.scope) and notice.startswith(f"{self.v.ctx.name}: ")

    # The steps. Each returns whether it wrote.

    async def restrict(self, side: int) -> bool:
        fields = fields_of(self.v.node(side)) if self.v.plan.writes[side] else {}
        writes = {
            name: write
            for name, write in self.pending(side, is_permission).items()
            if openness(name, write.value) < openness(name, fields.get(name))
        }
        if not writes:
            return False
        # With nothing else to send, there is no reason to part them from the permissions that widen.
        if all(map(is_permission, self.v.plan.writes[side])) and await self.may_open(side):
            writes = self.v.plan.writes[side]
        writer = await self.v.writer(side)
        await self.v.confirm(side)
        await self.write(side, writes, writer.update)
        return True

    async def may_open(self, side: int) -> bool:
        v = self.v
        inherits = (v.node(1 - side).permissions or (True,))[0]
        return not (inherits or v.link.folder or v.plan.awaits_folder(side) or await self.contents.edited(1 - side))

    async def place(self, side: int) -> bool:
        v = self.v
        if v.plan.awaits_folder(side):
            raise v.await_parent(1 - side)
        if not (writes := self.pending(side, (NAME, PARENT).__contains__)):
            return False
        wanted = with_fields(v.node(side), _values(writes))
        try:
            if PARENT in writes:
                chain = await v.ctx.chain(side, wanted.parent) if v.link.folder else None
                if chain and wanted.id in (node.id for node in chain):
                    raise naming.tangled(v, side, chain)
                await v.check_readers(side, wanted.parent)
                await opening.check_inside(v, side, wanted)
            writer = await v.guard(side)
            if PARENT in writes:
                await self.write(side, writes, lambda old, new: writer.move(old, new.parent, new.name))
            else:
                await self.write(side, writes, writer.update)
        except NameTaken:
            raise await naming.claim(v, side, wanted.parent, wanted.name) from None
        except ParentMissing:
            raise v.await_parent(1 - side, missing=True) from None
        except Cycle as error:
            raise Stale(str(error)) from error
        return True

    async def hand_over(self, side: int) -> bool:
        """An owner can always read, so the former one must go before new bytes come."""
        v = self.v
        if OWNER not in v.plan.writes[side] or v.link.folder or not await self.contents.edited(1 - side):
            return False
        await self.write(side, self.pending(side, OWNER.__eq__), (await v.guard(side)).update)
        return True

    async def content(self) -> bool:
        if any(name.startswith(("restrict", "hand over")) for name in self.blocked):
            return False
        before = [side.uploaded for side in self.v.link.sides]
        wrote = await self.contents.settle()
        self.new_bytes |= {side for side in (0, 1) if self.v.link.sides[side].uploaded != before[side]}
        return wrote

    async def describe(self, side: int) -> bool:
        """Type, properties, aspects and the rest, with the stamp that says who really made the edit."""
        v = self.v
        if not v.ctx.writable(side) or f"restrict {side}" in self.blocked:
            return False
        writes = self.pending(side, lambda name: not is_permission(name) and name not in (NAME, PARENT))
        if not safe_to_remove_aspects(self.v.plan.writes[1 - side]) and (side == 0 or "describe 0" in self.blocked):
            writes = {name: write for name, write in writes.items() if write.value or not name.startswith(ASPECT)}
        present = v.node(side).stamps.get(v.ctx.stamp_key(side))
        if not writes:
            stale = self.stamp(side, edited=side in self.new_bytes) != present or self.our_notice(side)
            if not stale or v.real_lock(side):
                return False
        elif not v.scope:
            await v.check_readers(side, v.node(side).parent)
        await self.write(side, writes, (await v.guard(side)).update, stamp=True)
        return True

    async def open_up(self, side: int) -> bool:
        writes = self.pending(side, is_permission)
        if not writes or self.blocked.keys() & {"content", *(f"{step} {side}" for step in _BEFORE_OPENING)}:
            return False
        v = self.v
        await v.check_readers(side, v.node(side).parent)
        await opening.check_inside(v, side, with_fields(v.node(side), _values(writes)))
        writer = await v.writer(side)
        await v.confirm(side)
        await self.write(side, writes, writer.update)
        return True


def prune_pairs(v: Visit) -> None:
    """Forget the links that no field names any more."""
    named = {id for cut in v.link.cuts for id in cut.ids}
    for node in filter(None, v.nodes):
        for name, value in fields_of(node).items():
            named.update([association_of(name).other] if name.startswith(ASSOCIATION) else refs_in(value))
    v.link.pairs = [pair for pair in v.link.pairs if named.intersection(pair.ids)]
