"""A route's way into a folder in the importer's layout."""

import asyncio
import errno
import logging
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, cast

from bothways.connectors.alfresco import sidecars
from bothways.connectors.base import Body, Finding
from bothways.connectors.bulk_import.disk import Disk, Order, Place, comment
from bothways.connectors.gather import Gatherer
from bothways.connectors.rows.shelf import Shelf
from bothways.connectors.sink import Access, Gone, Held, Item, Outlet, Receipt
from bothways.errors import BothwaysError, Flaky, Rejected, Unavailable
from bothways.fingerprints import INHERIT
from bothways.nodes import Value
from bothways.routes import Route

log = logging.getLogger(__name__)

# Up to this size bytes wait in memory for their batch. Larger documents are streamed, a few at a time.
SMALL, STREAMS = 64 << 10, 8
_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE, errno.EACCES)


class Export(Outlet):
    """A node's memo is its place, and a mark of the bytes that are there."""

    def __init__(self, system: str, folder: Path, route: Route) -> None:
        self._system = system
        self._disk = Disk(os.path.normpath(f"{folder}/{route.ends[1].path}"))
        self._shelf = Shelf(system, Path(self._disk.top))
        if route.ends[0].system.holds(INHERIT) and not route.rules.export_restricted:
            self.access = Access.PUBLIC
        self._streams = asyncio.Semaphore(STREAMS)
        self._swept = False
        self._orders: dict[str, Order] = {}
        self._batch: Gatherer[str, None] = Gatherer(self._write, size=1000, lanes=1, longest=0.01)

    async def close(self) -> None:
        await self._batch.close()
        await self._shelf.close()

    async def generation(self) -> str:
        try:
            name = await asyncio.to_thread(self._disk.open)
            if not self._swept:
                self._swept = True
                await asyncio.to_thread(self._disk.sweep)
        except OSError as error:
            raise Unavailable(f"{self._system}: {self._disk.top} cannot be written: {error.strerror}") from None
        return name

    async def check(self) -> list[Finding]:
        top = Path(self._disk.top)
        nearest = next(path for path in (top, *top.parents) if path.exists())
        ok = nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
        return [
            Finding(ok, str(top), "can be written" if ok else f"{nearest} is no folder that this user may write to")
        ]

    def shape(self, item: Item) -> Value:
        """What the format cannot hold has a shape too, the reason, so that `put` can take an earlier copy away."""
        public = item.readers and item.readers.public
        # Its path on disk would give away the name of a restricted folder.
        if self.access is Access.PUBLIC and not (public and item.public_path == item.path):
            what = "its folders" if public else "it"
            return f"not everyone may read {what}, and files have no permissions. To export it, set `export_restricted`"
        node = item.node
        try:
            entries = cast(Value, sidecars.entries_of(node))
        except Rejected as reason:
            return str(reason)
        return "/".join(map(sidecars.name_on_disk, item.path)), f"{node.label} {item.content_mark}", entries

    def fault(self, item: Item) -> str | None:
        return item.shape if isinstance(item.shape, str) else None

    async def put(self, item: Item) -> Receipt:
        node, earlier, memo = item.node, _place(item.memo), cast(Any, item.memo)
        if reason := self.fault(item):
            if earlier:
                await self._order(Order(node.id, earlier))
                await item.remember(None)
            raise Rejected(reason)
        path, mark, entries = cast(tuple[str, str, dict[str, str]], item.shape)
        if node.associations or node.extras or node.translations:
            kinds = {"associations": node.associations, "translations": node.translations}
            lost = {name.partition("/")[0] + "s" for name in node.extras} | {name for name in kinds if kinds[name]}
            log.warning("%s: %s: the format has no place for its %s", self._system, path, ", ".join(sorted(lost)))
        older = await item.history() if node.label else []
        if older and (older[-1].label, older[-1].size) == (node.label, node.content.size):
            older.pop()
        place = Place(path, len(older))
        metadata = [
            sidecars.dump(
                entries | sidecars.audit_entries(node.audit._replace(modifier=each.author, modified=each.time))
            )
            for each in older
        ]
        metadata.append(sidecars.dump(entries, comment(node.id, item.digest)))
        there = earlier and (earlier.versions, memo[2]) == (place.versions, mark) and not (item.forced or item.unsure)
        contents: list[bytes | str] = []
        try:
            if not (node.folder or there):
                for version in older:
                    contents.append(await self._stream(item.read_version(version)))
                small = node.content.size <= SMALL
                contents.append(await (_gathered if small else self._stream)(item.read()))
            await self._order(Order(node.id, earlier, place, tuple(metadata), None if node.folder else tuple(contents)))
        except BaseException:
            _remove(*(each for each in contents if isinstance(each, str)))
            raise
        return Receipt((*place, mark))

    async def remove(self, gone: Gone) -> Value:
        if gone.memo or gone.unsure:
            await self._order(Order(gone.id, _place(gone.memo)))
        return None

    async def _stream(self, body: Body) -> str:
        """Into a temporary file."""
        name = self._disk.scratch()
        async with self._streams:
            try:
                with open(name, "xb") as file:
                    async for chunk in body:
                        await asyncio.to_thread(file.write, chunk)
            except BaseException as error:
                _remove(name)
                if isinstance(error, OSError):
                    raise self._failure(error) from None
                raise
        return name

    async def _order(self, order: Order) -> None:
        self._orders[order.id] = order
        await self._batch(order.id)

    async def _write(self, ids: list[str]) -> dict[str, BothwaysError | None]:
        return await asyncio.to_thread(self._carry_out, [self._orders.pop(id) for id in ids])

    def _carry_out(self, orders: list[Order]) -> dict[str, BothwaysError | None]:
        results: dict[str, BothwaysError | None] = {}
        # Killed just after a write, or with the tables lost, only the tree knows where a node is.
        lost = {order.id for order in orders if not (order.place or order.earlier)}
        places = self._disk.search(lost) if lost else {}
        for order in orders:
            try:
                self._disk.carry_out(order._replace(earlier=places[order.id]) if order.id in places else order)
                results[order.id] = None
            except (OSError, BothwaysError) as error:
                results[order.id] = self._failure(error) if isinstance(error, OSError) else error
        try:
            self._disk.flush()
        except OSError as error:
            raise self._failure(error) from None
        return results

    def _failure(self, error: OSError) -> BothwaysError:
        kind = Unavailable if error.errno in _OF_THE_DISK else Flaky
        return kind(f"{self._system}: {error.filename or self._disk.top} cannot be written: {error.strerror}")

    async def holdings(self) -> AsyncIterator[Held]:
        found = self._disk.holdings()
        while page := await asyncio.to_thread(lambda: list(islice(found, 1000))):
            for each in page:
                yield Held(*each)

    async def content(self, held: Held) -> Body:
        async for chunk in self._shelf.read(self._shelf.view().find(held.path)):
            yield chunk


def _place(memo: Any) -> Place | None:
    return Place(*memo[:2]) if memo else None


async def _gathered(body: Body) -> bytes:
    return b"".join([chunk async for chunk in body])


def _remove(*names: str) -> None:
    for name in names:
        with suppress(OSError):
            os.unlink(name)
