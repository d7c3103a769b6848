"""Locks: the short one that guards our writes, and the mirror of a user's lock on another system."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from bothways.connectors.alfresco import shapes, stamps, values
from bothways.connectors.alfresco.reader import WHOLE, Reader
from bothways.connectors.alfresco.session import Json, Refusal, Session, node_path
from bothways.errors import BothwaysError, Flaky, Locked, Stale, Unavailable
from bothways.nodes import Lock, Node

# Seconds. After a crash, users are shut out of the node for up to TERM.
TERM, RENEW_EVERY, MARGIN = 60, 15, 10


@dataclass
class _Lease:
    until: float
    renewal: "asyncio.Task[None] | None" = None

    @property
    def holds(self) -> bool:
        return asyncio.get_running_loop().time() < self.until - MARGIN

    async def stop_renewing(self) -> None:
        if self.renewal:
            self.renewal.cancel()
            await asyncio.wait([self.renewal])


class Guards:
    def __init__(self, session: Session, reader: Reader) -> None:
        self._session, self._reader = session, reader
        # The server's lock does not stop our own account.
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._leases: dict[str, _Lease] = {}

    def held(self, node: Node) -> bool:
        return node.id in self._leases

    def check(self, node: Node) -> Callable[[], None]:
        """What a write to the node runs just before it is sent."""
        lease = self._leases.get(node.id)

        def check() -> None:
            if lease and not lease.holds:
                raise Stale(f"{self._session.name}: the guard on {node.name} has lapsed")

        return check

    def locked(self, node: Node) -> Locked:
        return Locked(f"{self._session.name}: {node.name} is locked by {node.lock.holder if node.lock else 'a user'}")

    @contextlib.asynccontextmanager
    async def guard(self, node: Node) -> AsyncIterator[Node]:
        async with self._turns.setdefault(node.id, asyncio.Lock()):
            before = await self._before(node)
            if before.lock:
                raise self.locked(before)
            if not shapes.notes_of(before).lockable:
                yield before
                return
            lease = _Lease(asyncio.get_running_loop().time() + TERM)
            entry = await self._lock(node, TERM)
            lease.renewal = asyncio.create_task(self._renew(node, lease))
            self._leases[node.id] = lease
            try:
                now = await self._reader.decode(entry, before)
                unchanged = shapes.same_revision(now, before)
                content = now.content._replace(token=before.content.token if unchanged else None)
                yield replace(now, content=content, watch=before.watch)
            finally:
                del self._leases[node.id]
                await lease.stop_renewing()
                # Once it has lapsed, the lock that we would lift may be a user's. One that we cannot lift expires.
                if lease.holds:
                    with contextlib.suppress(BothwaysError):
                        await self._unlock(node)

    async def _before(self, node: Node) -> Node:
        """The node's state, for its stored lock: the server would let us take over one in our own account's name."""
        row = None if node.folder else await self._reader.row(node.id, node.handle)
        if row and row.node and not row.node.partial:
            return row.node
        if before := await self._reader.get(node.id, node.handle):
            return before
        raise self._reader.gone(node.id)

    async def _lock(self, node: Node, seconds: int) -> Json:
        body = {"type": "ALLOW_OWNER_CHANGES", "lifetime": "EPHEMERAL", "timeToExpire": seconds}
        try:
            return await self._session.call("POST", node_path(node.id, "lock"), params=WHOLE, json=body)
        except Refusal as refusal:
            if refusal.status == 404:
                raise self._reader.gone(node.id) from refusal
            if refusal.status in (409, 422):
                raise self.locked(node) from refusal
            raise

    async def _unlock(self, node: Node) -> None:
        try:
            await self._session.call("POST", node_path(node.id, "unlock"))
        except Refusal as refusal:
            if refusal.status not in (404, 422):
                raise

    async def _renew(self, node: Node, lease: _Lease) -> None:
        while True:
            await asyncio.sleep(RENEW_EVERY)
            if not lease.holds:
                return
            sent = asyncio.get_running_loop().time()
            try:
                await self._lock(node, TERM)
            except (Flaky, Unavailable):
                continue
            except BothwaysError:
                lease.until = 0
            if lease.holds:
                lease.until = sent + TERM

    async def let_go(self, node: Node) -> None:
        """Before a delete: the lock would follow the node into the trashcan, where it cannot be lifted."""
        if lease := self._leases.get(node.id):
            self.check(node)()
            await lease.stop_renewing()
            await self._lock(node, 1)
            lease.until = 0

    async def mirror(self, node: Node, lock: Lock | None) -> Node:
        async with self._turns.setdefault(node.id, asyncio.Lock()):
            now = await self._reader.current(node)
            if now.lock == lock:
                return now
            if now.lock and now.lock.mirror is None:
                raise self.locked(now)
            if now.lock:
                await self._unlock(node)
            if lock is None:
                return await self._reader.current(node)
            # A guard, such as one that a crash has left to expire, would hide the mirror from every read.
            if (await self._session.find(node_path(node.id), include="isLocked") or {}).get("isLocked"):
                raise self.locked(now)
            properties = {
                "cm:lockOwner": lock.holder,
                "cm:lockType": "WRITE_LOCK",
                "cm:lockLifetime": "PERSISTENT",
                "cm:expiryDate": values.write_time(values.moment(lock.expires or stamps.NEVER)),
                stamps.MIRROR: stamps.write_mirror(lock),
            }
            try:
                entry = await self._session.call(
                    "PUT", node_path(node.id), params=WHOLE, json={"properties": properties}
                )
            except Refusal as refusal:
                if refusal.status in (404, 409):
                    raise self.locked(await self._reader.current(node)) from refusal
                raise
            return await self._reader.decode(entry, now)
