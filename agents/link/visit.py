"""One look at a node: both sides as just read, the link, and the few ways to change them."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from bothways.agents import exports
from bothways.agents.context import VIRTUAL, Context, is_roots_own, permissions_of
from bothways.agents.events import Ask, Disown, Look, Point, Retry, Summon, Tell
from bothways.agents.looks import sight_of
from bothways.agents.outbox import Outbox, Wait
from bothways.connectors.base import Lockable, Writable
from bothways.errors import Locked, ParentMissing, Rejected, Stale
from bothways.fingerprints import (
    INHERIT,
    Fields,
    fields_of,
    fingerprint,
    pack_value,
    summary,
)
from bothways.merge.access import no_wider
from bothways.merge.fields import Plan
from bothways.nodes import Lock, Node, Value
from bothways.tables import keys
from bothways.tables.records import Conflict, Forward, Link, Pair, Side
from bothways.tables.state import Status

# How long to wait for another key's answer before asking again, in case the question was lost with its tables.
PATIENCE = 300
# Seconds for which a read is as good as a new one.
_FRESH = 0.06


class Visit:
    def __init__(self, ctx: Context, out: Outbox, link: Link) -> None:
        self.ctx = ctx
        self.out = out
        self.link = link
        self.nodes: list[Node | None] = [None, None]
        # As first read, before our own writes changed who last edited them.
        self.found: list[Node | None] = [None, None]
        self._read_at = [0.0, 0.0]
        self.guards = AsyncExitStack()
        self.guarded: set[int] = set()
        # The side that the latest write went to.
        self.target = 1 - link.origin
        # Seconds until the link wants another look though nothing has changed.
        self.recall: float | None = None
        # The side on which its move would put a folder inside itself.
        self.tangled: int | None = None
        # What is left to write, as of the latest merge.
        self.plan = Plan()
        # Set when the node turns out to be another's copy, and this key is to forward to that one.
        self.forward: Forward | None = None
        # While set, only these fields travel, and neither bytes nor locks.
        self.scope: Callable[[str], bool] | None = None
        # True if the node's folder stays, though it may have been deleted on the other side.
        self.alone = False

    def node(self, side: int) -> Node:
        node = self.nodes[side]
        assert node is not None
        return node

    @property
    def is_root(self) -> bool:
        return self.link.sides[self.link.origin].id == self.ctx.roots[self.link.origin]

    def fields(self, side: int) -> Fields:
        """What merges."""
        fields = {name: each for name, each in fields_of(self.node(side)).items() if self.ctx.shared(name)}
        if self.is_root:
            return {name: each for name, each in fields.items() if not is_roots_own(name, *self.nodes)}
        return fields

    def name(self, side: int) -> str:
        return self.ctx.systems[side].name

    def key(self, side: int, id: str) -> str:
        return keys.node(self.ctx.name, side, id)

    def did(self, what: str) -> None:
        self.link.last, self.link.at = what, self.ctx.clock()

    async def save(self) -> None:
        self.link.interrupted = True
        await self.out.save(self.link)
        await self.ctx.lease.hold()  # a write follows, or the last chunk of one

    async def writer(self, side: int) -> Writable:
        self.target = side
        return await self.ctx.writer(side)

    # Reading

    async def read(self, side: int) -> Node | None:
        known = self.link.sides[side]
        node = await self.ctx.get(side, known.id, known.handle) if known.id else None
        if node:
            self.note_handle(side, node.handle)
            self.watch(side, node.watch)
            self.link.folder, self.link.path = node.folder, self.ctx.path(side, node)
            if node.permissions is None:
                raise Rejected(f"the account on {self.name(side)} may not read its permissions")
        self.nodes[side], self._read_at[side] = node, self.ctx.clock()
        return node

    async def read_both(self) -> None:
        self.nodes, panes = [None, None], await self.ctx.lenses.panes(0)
        if self.link.linked:
            # Let both finish: a read that outlived this visit would change a record that is no longer ours.
            for result in await asyncio.gather(self.read(0), self.read(1), return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
        else:
            await self.read(self.link.origin)
        self.found = list(self.nodes)
        if await self.ctx.lenses.panes(0) is not panes:
            raise Stale("a content model has just changed")  # one of the two may have been read under the old one

    async def read_again(self, side: int) -> None:
        before, node = self.nodes[side], await self.read(side)
        if node is None:
            raise Stale(f"{self.link.path} has just left {self.name(side)}")
        if before and self.ctx.lenses.judging and _described(before) != _described(node):
            raise Stale(f"{self.link.path} has just been changed on {self.name(side)}")  # and must be judged again

    def note_handle(self, side: int, handle: str | None) -> None:
        known = self.link.sides[side]
        if handle and known.handle not in (None, handle) and not known.absent and self.ctx.systems[side].renumbers:
            self.link.tripped = True
        known.handle = handle or known.handle

    def watch(self, side: int, name: str | None) -> None:
        known = self.link.sides[side]
        if name and known.id and name != known.watch:
            if known.watch:
                self.out.send(keys.watch(self.ctx.name, side, known.watch), Disown(self.out.key, known.id))
            self.out.send(keys.watch(self.ctx.name, side, name), Point(self.out.key, known.id))
            known.watch = name

    def remember_sights(self) -> None:
        for side, node in enumerate(self.nodes):
            if node:
                self.link.sides[side].sight = sight_of(self.ctx, side, node)

    def winner(self) -> int:
        """The preferred side, else the later edit, else the first named. A server's own edit loses to a user's."""
        if (preferred := self.ctx.preferred()) is not None:
            return preferred
        first, second = [(not node.by_server, node.audit.modified) if node else (False, 0) for node in self.found]
        return int(second > first)

    # Other links

    def counterpart(self, side: int, id: str) -> str | None:
        if id == self.ctx.roots[side]:
            return self.ctx.roots[1 - side]
        return next((pair.ids[1 - side] for pair in self.link.pairs if pair.ids[side] == id), None)

    def learn(self, pair: Pair) -> bool:
        """Note another link's ids. True if they are news."""
        if self.counterpart(0, pair.ids[0]) == pair.ids[1]:
            return False
        self.forget(0, pair.ids[0])
        self.forget(1, pair.ids[1])
        self.link.pairs.append(pair)
        return True

    def tell_waiters(self) -> None:
        first, second = self.link.sides
        self.out.notify(self.link.waiters, Tell(Pair((first.id or "", second.id or ""))))

    def forget(self, side: int, id: str) -> None:
        self.link.pairs = [pair for pair in self.link.pairs if pair.ids[side] != id]

    def await_parent(self, side: int, missing: bool = False) -> Wait:
        """Ask for the counterpart of the node's folder on `side`, which is made if need be."""
        parent = self.node(side).parent
        if parent == self.ctx.roots[side]:
            return Wait(Status.BUSY, "its folder could not be written to")
        if missing:
            self.forget(side, parent)
        if parent.startswith(VIRTUAL):
            self.ctx.folders.clear()
            return Wait(Status.BUSY, f"its folder has left {self.name(1 - side)}")
        self.out.send(self.key(side, parent), Ask(self.out.key, side, parent, child=True, missing=missing))
        return Wait(Status.WAITING, f"waits for its folder to reach {self.name(1 - side)}", PATIENCE)

    def parent_for(self, side: int) -> str:
        """The counterpart of the node's folder on `side`."""
        if (parent := self.counterpart(side, self.node(side).parent)) is None:
            raise self.await_parent(side)
        return parent

    async def check_readers(self, side: int, folder: str) -> None:
        """Wait unless the node, in `folder` on `side`, would have no reader that it lacks on the other side.

        A folder's new restriction and a secret saved into it are separate events, and the secret may come first.
        """
        if self.is_root:
            return
        source = self.node(1 - side)
        if not self.ctx.shared(INHERIT):
            if await exports.is_withheld(self.ctx, 1 - side, source):
                raise Rejected(f"it is not exported: {exports.refusal(self.ctx, 1 - side)}. {exports.CONSENT}")
            return
        there, here = await asyncio.gather(self.ctx.chain(side, folder), self.ctx.chain(1 - side, source.parent))
        if there is None:
            raise ParentMissing(f"its folder is gone from {self.name(side)}")
        if here is None:
            raise Stale(f"its folder has just left {self.name(1 - side)}")
        own = permissions_of([source])
        if not no_wider(own + permissions_of(there), own + permissions_of(here)):
            for at, chain in ((side, there), (1 - side, here)):
                for node in chain:
                    self.out.send(self.key(at, node.id), Look(at, node.id, node.handle))
            raise Wait(Status.BUSY, f"waits for its folders on {self.name(side)} to be restricted like the original's")

    # Writing

    def real_lock(self, side: int) -> Lock | None:
        lock = self.node(side).lock
        return lock if lock and lock.mirror != self.ctx.stamp_key(side) else None

    async def guard(self, side: int) -> Writable:
        """Keep users out of the node until the visit ends. Raises Stale if one got in since it was read."""
        writer = await self.writer(side)
        if side not in self.guarded:
            if lock := self.real_lock(side):
                raise Locked(f"{lock.holder} has it locked or checked out on {self.name(side)}")
            await self.mirror(side, None)
            read = self.node(side)
            held = await self.guards.enter_async_context(writer.guard(read))
            self.guarded.add(side)
            if not self._same(side, read, held):
                raise Stale(f"{self.link.path} has just been changed on {self.name(side)}")
            self.nodes[side] = replace(held, content=read.content)
        elif self.link.folder:
            await self.confirm(side)
        return writer

    async def confirm(self, side: int) -> None:
        """Before a write that no lock can guard: raises Stale unless the node is still as it was read."""
        if self.ctx.clock() - self._read_at[side] < _FRESH:
            return
        before = self.node(side)
        await self.read_again(side)
        if not self._same(side, before, self.node(side)):
            raise Stale(f"{self.link.path} has just been changed on {self.name(side)}")

    async def mirror(self, side: int, lock: Lock | None) -> None:
        """Place, renew or with None lift our mirror of the other side's lock."""
        if lock or self.node(side).lock:
            writer, before = await self.writer(side), self.node(side)
            assert isinstance(writer, Lockable)
            await writer.mirror(before, lock)
            await self.read_again(side)
            if lock is None and not self._same(side, replace(before, lock=None), self.node(side)):
                raise Stale(f"{self.link.path} has just been changed on {self.name(side)}")

    async def unguard(self) -> None:
        self.guarded.clear()
        await self.guards.aclose()

    def _same(self, side: int, read: Node, now: Node) -> bool:
        route = self.ctx.stamp_key(side)
        tokens = read.content.token, now.content.token
        same_bytes = read.folder or (
            tokens[0] == tokens[1] if all(tokens) else read.audit.modified == now.audit.modified
        )
        return same_bytes and read.permissions == now.permissions and summary(read, route) == summary(now, route)

    async def wrote(self, side: int, answer: Node) -> None:
        """Take in the answer to a write that left the bytes alone."""
        before, known = self.node(side), self.link.sides[side]
        if answer.folder:
            self.nodes[side] = answer
        elif side in self.guarded:
            if known.modified == before.audit.modified:
                known.modified = answer.audit.modified
            self.nodes[side] = replace(answer, content=answer.content._replace(token=before.content.token))
        elif answer.content.token and answer.watch and not self.ctx.lenses.judging:
            self.watch(side, answer.watch)  # it shows all that a read would
            self.nodes[side] = answer
        else:
            await self.read_again(side)  # a user may have saved meanwhile, which only the content token shows

    def report_conflict(self, field: str, winner: int, values: Sequence[Value]) -> None:
        """Keep the loser's value. The record is queued before any write, since every write saves first."""
        first, second = [node.audit if node else None for node in self.found]
        link = self.link
        name = fingerprint((self.out.key, field, *sorted(fingerprint(value).hex() for value in values))).hex()
        conflict = Conflict(
            link=self.out.key,
            path=link.path,
            field=field,
            winner=winner,
            ids=(link.sides[0].id, link.sides[1].id),
            values=(pack_value(values[0]), pack_value(values[1])),
            authors=(first.modifier if first else "", second.modifier if second else ""),
            times=(first.modified if first else 0, second.modified if second else 0),
            at=self.ctx.clock(),
        )
        self.out.send(keys.conflict(self.ctx.name, name), conflict)

    def values(self, field: str) -> list[Value]:
        return [fields_of(node).get(field) if node else None for node in self.nodes]

    # Linking

    def adopt(self, id: str) -> None:
        link = self.link
        link.sides[1 - link.origin].id = id
        link.attempt = None
        self.out.send(self.key(1 - link.origin, id), Point(self.out.key, id, link.life))

    def unlink(self) -> None:
        """Part the two nodes. Each that still exists is then new, and gets a new copy."""
        link, origin = self.link, self.link.origin
        for side, known in enumerate(link.sides):
            if known.watch and known.id:
                self.out.send(keys.watch(self.ctx.name, side, known.watch), Disown(self.out.key, known.id))
        if copy := link.sides[1 - origin].id:
            self.out.send(self.key(1 - origin, copy), Disown(self.out.key, copy))
            self._hand_over(1 - origin, self.key(1 - origin, copy))
        self.out.notify(link.waiters, Retry())
        self.link = new_link(self.ctx, self.out.key)
        self.link.life, self.link.rounds, self.link.pairs = link.life + 1, link.rounds, link.pairs
        self.link.disowned_by, self.link.summonses = link.disowned_by, link.summonses

    def _hand_over(self, side: int, key: str) -> None:
        """Another key speaks for the node on that side from now on, and must answer what it was asked."""
        for summons in [summons for summons in self.link.summonses if summons.side == side]:
            self.out.send(key, Summon(summons))
            self.link.summonses.remove(summons)

    def let_go(self, to: str) -> None:
        """This key is about to lose its link: release those who count on it."""
        self._hand_over(self.link.origin, to)
        self.disown_stamped()
        self.out.notify(self.link.waiters, Retry())

    def disown_stamped(self) -> None:
        if id := self.link.stamped:
            self.out.send(self.key(1 - self.link.origin, id), Disown(self.out.key, id))
            self.link.stamped = None


def _described(node: Node) -> object:
    return node.parent, node.name, node.type, node.aspects, node.properties, node.seen and node.seen.fault


def new_link(ctx: Context, key: str) -> Link:
    origin, id = keys.node_of(key)
    link = Link(origin, (Side(epoch=ctx.epochs[0]), Side(epoch=ctx.epochs[1])), ctx.binding)
    link.sides[origin].id = id
    return link
