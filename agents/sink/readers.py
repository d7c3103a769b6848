"""The agent for a list of readers that many nodes share, so that a change of permissions is one write."""

from bothways.agents.context import Context
from bothways.agents.events import Look
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Outcome
from bothways.agents.sink.announcing import outlet_of
from bothways.agents.sink.attempts import attempt, next_version
from bothways.agents.sink.reading import readers_in
from bothways.fingerprints import fingerprint
from bothways.tables.deliveries import Delivery
from bothways.tables.state import Status


async def keep_readers(ctx: Context, out: Outbox, event: object, stored: object) -> Outcome:
    acl = out.key.split("/", 2)[2]
    record = stored if isinstance(stored, Delivery) else Delivery(f"the permissions {acl}")
    if stored is None and not (isinstance(event, Look) and not event.access):
        return out.unchanged()  # a feed covers its whole system, and no node of this route uses that list
    record.forced = record.forced or (isinstance(event, Look) and event.repair)

    async def work() -> None:
        epochs, read, readers = ctx.epochs, ctx.clock(), await readers_in(ctx, acl)
        digest = fingerprint(readers and tuple(tuple(sorted(names)) for names in readers))
        if digest != record.digest or record.epochs != epochs or record.forced:
            record.digest, version = None, next_version(record, read)
            ctx.writes += 1
            await out.save(record)
            await outlet_of(ctx).put_readers(acl, readers, version)
            record.digest, record.epochs, record.forced = digest, epochs, False

    async def shut() -> None:
        record.digest = None
        await outlet_of(ctx).put_readers(acl, None, next_version(record, ctx.clock()))

    if not await attempt(ctx, out, record, work) and (flag := record.flag) and flag.status is Status.PARKED:
        # Permissions that cannot be read or stored let nobody in.
        failures = record.failures
        if await attempt(ctx, out, record, shut):
            record.flag, record.failures = flag, failures
    return out.store(record, record.flag)
