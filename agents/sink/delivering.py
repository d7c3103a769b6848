"""A node's key on a route to a sink. Its events run one at a time and each reads afresh, so the last write is right."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

from bothways.agents.context import Context
from bothways.agents.events import Deletion, Disown, Go, Look, Point, Retry, Wake
from bothways.agents.outbox import Outbox, Wait
from bothways.agents.seam import Outcome
from bothways.agents.sink.announcing import announce, outlet_of, shares_readers, sights_of
from bothways.agents.sink.attempts import attempt, next_version
from bothways.agents.sink.events import Enrol, Listed, Recall
from bothways.agents.sink.reading import item_of, shaped
from bothways.agents.sink.rolls import AFTERMATH
from bothways.connectors.base import Writable
from bothways.connectors.sink import Access, Gone, Item, Reply
from bothways.errors import BothwaysError, Rejected
from bothways.fingerprints import fingerprint, pack_value, permission_fields, unpack_value
from bothways.nodes import Node, Value
from bothways.tables import keys
from bothways.tables.deliveries import Delivery
from bothways.tables.state import Flag, Status

_ASK_AGAIN = 3600
_UNTOLD = b"?"


async def keep_delivery(ctx: Context, out: Outbox, event: object, stored: object) -> Outcome:
    record = stored if isinstance(stored, Delivery) else Delivery()
    match event:
        case Look() if is_old_news(record, event):
            if event.gone:
                ctx.offers.withdraw(keys.node_of(out.key)[1])
            return out.unchanged()
        case Look():
            record.handle, record.forced = event.handle or record.handle, record.forced or event.repair
            record.parent = event.parent.ids[0] if event.parent and not record.parent else record.parent
        case Recall():
            record.parent, record.recalled = record.parent if event.round == record.recalled else "", event.round
        case Retry():
            record.tries, record.failures, record.refused = 0, 0, None
        case Go() if record.asked:
            if event.undo:  # the sink keeps it, and it is no longer ours to remove
                return out.store(Delivery(record.path, version=record.version, memo=record.memo))
            record.asked = record.cleared = not event.recount
        case Wake() if not record.flag:
            return out.store(None if record.memo is None and not record.parent else stored)
        case _ if not record.flag:
            return out.unchanged()
    courier = _Courier(ctx, out, record)
    if stored is None and isinstance(event, Look) and event.offer and event.epochs == ctx.epochs:
        courier.offered = ctx.offers.take(event.offer, courier.id)
    record.sights = []
    if await attempt(ctx, out, record, courier.visit) and courier.absent:
        # Kept for a while, so that an event from before the node left finds its version.
        return out.store(record, Flag(Status.IDLE, due=ctx.clock() + AFTERMATH))
    if (flag := record.flag) and flag.status is Status.PARKED and courier.exposed:
        failures = record.failures
        if await attempt(ctx, out, record, courier.remove):
            record.flag, record.failures = flag, failures
    return out.store(record, record.flag)


def is_old_news(record: Delivery, look: Look) -> bool:
    if look.repair:
        return False
    if look.gone:
        return not (record.held or record.parent or record.legacy or record.flag)
    return bool(look.sight and look.sight.summary in record.sights) and record.epochs[1] >= look.epochs[1]


class _Courier:
    def __init__(self, ctx: Context, out: Outbox, record: Delivery) -> None:
        self.ctx, self.out, self.record, self.outlet = ctx, out, record, outlet_of(ctx)
        self.id = keys.node_of(out.key)[1]
        self.absent, self.read_at = False, 0.0
        self.offered: tuple[Node, float] | None = None

    @property
    def memo(self) -> Value:
        return None if self.record.memo is None else unpack_value(self.record.memo)

    @property
    def exposed(self) -> bool:
        """Whether the sink may show it by permissions that, while it is parked, nothing keeps current."""
        return self.record.held and self.outlet.rebuildable and self.outlet.access is not Access.NOTHING

    def keep(self, memo: Value) -> None:
        self.record.memo = None if memo is None else pack_value(memo)

    async def remember(self, memo: Value) -> None:
        self.keep(memo)
        await self.out.save(replace(self.record, flag=self.out.meanwhile))

    async def read(self) -> Item | None:
        if self.offered:
            (offered, self.read_at), self.offered = self.offered, None
            if self.ctx.inside(0, offered):
                return await item_of(self.ctx, offered)
        node = await self.ctx.get(0, self.id, self.record.handle)
        return await item_of(self.ctx, node) if node else None

    async def visit(self) -> None:
        record, epochs = self.record, self.ctx.epochs
        record.forced = record.forced or (record.held and record.epochs[1] < epochs[1])
        record.epochs, self.read_at = epochs, self.ctx.clock()
        item = await self.read()
        self.absent = item is None
        if item is None:
            return await self.depart()
        record.path, record.handle = "/".join(item.path), item.node.handle
        if record.asked:
            self.out.send(keys.deletes(self.ctx.name, 1), Deletion(self.out.key, 0))
            record.asked = record.cleared = False
        await self.register(item)
        if item.path:
            item = await self.deliver(item)
        record.sights, record.forced = sights_of(self.ctx, item.node), False

    async def register(self, item: Item) -> None:
        """See that whatever else can change the node's item will bring it here again."""
        ctx, out, record, node = self.ctx, self.out, self.record, item.node
        if item.path and record.parent != node.parent:
            out.send(keys.roll(ctx.name, node.parent), Enrol([out.key]))
            record.parent = node.parent
        shared = shares_readers(ctx, node)
        if node.acl and shared and ctx.cited.get(node.acl) != ctx.epochs:
            ctx.cited[node.acl] = ctx.epochs
            try:
                out.send(keys.readers(ctx.name, node.acl), Look(0, node.acl, epochs=ctx.epochs))
                await out.flush()
            except BaseException:
                ctx.cited.pop(node.acl, None)
                raise
        self.watch(None if shared or self.outlet.access is Access.NOTHING else node.watch)
        if node.folder:
            entries = item.permissions and permission_fields(item.permissions)
            readers = item.readers and tuple(tuple(sorted(names)) for names in item.readers)
            legacy = fingerprint((node.path, node.name, entries, readers, item.public_path, item.standing))
            if legacy != record.legacy:
                new, record.legacy = record.legacy is None, _UNTOLD
                await announce(ctx, out, node, new)
                await out.flush()
                record.legacy = legacy

    def watch(self, name: str | None) -> None:
        record, route = self.record, self.ctx.name
        if name != record.watch:
            if record.watch:
                self.out.send(keys.watch(route, 0, record.watch), Disown(self.out.key, self.id))
            if name:
                self.out.send(keys.watch(route, 0, name), Point(self.out.key, self.id))
            record.watch = name

    async def deliver(self, item: Item) -> Item:
        """Returns the item as it is after any reply."""
        record = self.record
        item = await self.answer(item)
        try:
            await self.put(shaped(self.ctx, item))
        except Rejected as rejection:
            if self.outlet.rebuildable and (record.held or record.forced):
                await self.remove()  # the old copy might be shown to people who have since lost access
            if (reply := self.outlet.refused(str(rejection))) and not record.refused:
                self.owe(reply)
            record.refused = item.digest, str(rejection)
            with suppress(BothwaysError):
                await self.answer(item)
            raise
        record.refused = None
        return await self.answer(item)

    async def put(self, item: Item) -> None:
        record = self.record
        if item.shape is None:
            return await self.remove()
        if record.refused and record.refused[0] == item.digest and not record.forced:
            raise Rejected(record.refused[1])
        if record.digest == item.digest and not record.forced:
            return
        item.memo, item.forced, item.unsure, item.remember = self.memo, record.forced, record.unsure, self.remember
        held, item.version = record.held, await self.begin()
        try:
            receipt = await self.outlet.put(item)
        except Rejected:
            record.held, record.unsure = held or record.memo is not None, item.unsure
            raise
        self.keep(receipt.memo)
        record.digest, record.unsure, record.forced = item.digest, False, False
        if receipt.more:
            self.out.send(keys.line(self.ctx.name), Enrol([keys.follow_up(self.ctx.name, self.id)]))
        if receipt.reply:
            self.owe(receipt.reply)
            await self.remember(receipt.memo)

    async def begin(self) -> int:
        """Note that the sink is about to change. A crash in a first, repeatable put leaves nothing to undo."""
        record, first = self.record, not self.record.version
        record.held, record.digest, record.unsure = True, None, True
        self.ctx.writes += 1
        self.ctx.changed.note(1)
        version = next_version(record, self.read_at)
        if not (first and self.outlet.rebuildable):
            await self.remember(self.memo)
        return version

    async def remove(self) -> None:
        record = self.record
        # With no version yet, it may have been put just before a crash. Forced, `verify` has found it there.
        if record.held or record.forced or (self.outlet.rebuildable and not record.version):
            unsure = record.unsure or not record.held
            self.keep(await self.outlet.remove(Gone(self.id, await self.begin(), self.memo, unsure)))
            record.held = record.unsure = False

    async def depart(self) -> None:
        ctx, out, record = self.ctx, self.out, self.record
        if record.legacy or not record.path:  # what was never read may have been a folder
            out.send(keys.roll(ctx.name, self.id), Listed())
        record.legacy, record.parent, record.reply, record.refused = None, "", None, None
        self.watch(None)
        if (record.held or record.forced) and not (self.outlet.rebuildable or record.cleared):
            if not record.asked:
                out.send(keys.deletes(ctx.name, 1), Deletion(out.key, 1))
                record.asked = True
            raise Wait(Status.HELD, "waits to be removed", _ASK_AGAIN)
        await self.remove()
        record.asked = record.cleared = record.forced = False

    def owe(self, reply: Reply) -> None:
        self.record.reply = pack_value(dict(reply.properties)), reply.notice

    async def answer(self, item: Item) -> Item:
        """Write what is owed to the source. That counts as delivered, unless a user edited the node too."""
        ctx, record, source = self.ctx, self.record, self.ctx.route.ends[0].system
        if record.reply is None:
            return item
        if not isinstance(source, Writable):
            record.reply = None
            raise Rejected(f"{source.name} can only be read, so nothing can be written back to it")
        if (node := await source.get(self.id, record.handle)) and _replied(node, *record.reply) != node:
            await ctx.prepare(0, source)
            async with source.guard(node) as node:
                before = await self.read()
                written = await source.update(node, _replied(node, *record.reply))
                after = await self.read()
            if before and after and after.node.audit == written.audit:
                with suppress(Rejected):
                    old, new = shaped(ctx, before).digest, shaped(ctx, after).digest
                    record.digest = new if record.digest == old else record.digest
                    if record.refused and record.refused[0] == old:
                        record.refused = new, record.refused[1]
                    item = after if item.digest in (b"", old) else item
        record.reply = None
        return item


def _replied(node: Node, packed: bytes, notice: str | None) -> Node:
    properties = {**node.properties, **cast(dict[str, Value], unpack_value(packed))}
    return replace(
        node, properties={name: each for name, each in properties.items() if each is not None}, notice=notice
    )
