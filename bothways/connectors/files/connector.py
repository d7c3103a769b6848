"""The `files` connector: it runs the blocking parts on threads, and words their failures."""

import asyncio
import contextvars
import errno
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from bothways.connectors.base import Body, Change, Cursor, Finding, Forgetful, Page, Writable
from bothways.connectors.files import sidecars
from bothways.connectors.files.editing import Editor
from bothways.connectors.files.index import GONE, LIVE, Index, Row, digest
from bothways.connectors.files.reading import Reader, TooSoon
from bothways.connectors.files.scanning import BARE, CONSENT, Scanner, reason
from bothways.connectors.files.settings import FilesSettings
from bothways.connectors.files.shapes import node_of
from bothways.connectors.files.stores import store_for
from bothways.errors import BothwaysError, ConfigError, Flaky, Locked, Rejected, Stale, Unavailable
from bothways.fingerprints import ASPECT, EXTRA, MIME, NAME, PARENT, PROPERTY, TYPE
from bothways.nodes import Node, Permissions

T = TypeVar("T")
_PAGE = 2000
_REST = 2
_IN_SIDECARS = (ASPECT, PROPERTY, EXTRA + sidecars.TAG)
_FOR_GOOD = (errno.EACCES, errno.EPERM, errno.EFBIG, errno.ENAMETOOLONG, errno.EXDEV, errno.EILSEQ, errno.EINVAL)
_OUTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ESTALE, errno.ENOTCONN, errno.EHOSTDOWN, errno.EHOSTUNREACH)


@dataclass(frozen=True)
class _Parts:
    index: Index
    scanner: Scanner
    reader: Reader
    editor: Editor


class Files(Writable, Forgetful):
    Settings = FilesSettings
    sparse = True
    inline_limit = 4 << 20

    def __init__(self, name: str, settings: FilesSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, clock)
        self.settings = settings
        self._store = store_for(settings)
        self._top = digest(settings.endpoint or "", settings.url)
        self._state: Path | None = None
        self._written = self._polled = False
        self._parts: _Parts | None = None
        self._opening = threading.Lock()
        self._pool = ThreadPoolExecutor(settings.connections)
        # An upload waits for its source, which may be this system: it must not take the threads that read.
        self._uploads = ThreadPoolExecutor(settings.connections)
        self._feed = ThreadPoolExecutor(1)
        self._guards: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._failed = float("-inf")

    def attach(self, folder: Path, written: bool) -> None:
        if not self.settings.scheme and folder.resolve().is_relative_to(self.settings.url):
            raise ConfigError("the state folder is inside this url, and would be synced. Move one of the two.")
        self._state, self._written = folder, written

    def holds(self, field: str) -> bool:
        described = self.settings.sidecars and (field == TYPE or field.startswith(_IN_SIDECARS))
        return described or field in (NAME, PARENT, MIME)

    @property
    def resting(self) -> bool:
        return time.monotonic() - self._failed < _REST

    def _open(self) -> _Parts:
        with self._opening:
            if self._parts is None:
                assert self._state, "attach comes first"
                index = Index(self._state, self._top)
                scanner = Scanner(self._store, index, self._written)
                reader = Reader(self._store, index, scanner)
                self._parts = _Parts(index, scanner, reader, Editor(reader))
        if self._parts.scanner.finished < 0:
            self._parts.scanner.scan(since=float("-inf"))
        return self._parts

    async def _run(self, work: Callable[[_Parts], T], pool: ThreadPoolExecutor | None = None) -> T:
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        try:
            return await loop.run_in_executor(pool or self._pool, context.run, lambda: work(self._open()))
        except OSError as error:
            raise self._worded(error) from None
        except sqlite3.DatabaseError as error:
            raise Unavailable(
                f"{self.name}: its index in {self._state} failed ({error}). If damaged, delete it: it is rebuilt."
            ) from None

    def _worded(self, error: OSError) -> BothwaysError:
        said = f"{self.name}: {reason(error)}" + (f": {error.filename!r}" if error.filename else "")
        for secret in self.settings.secrets():
            said = said.replace(secret, "***")
        if isinstance(error, ConnectionError | TimeoutError) or error.errno in _OUTAGES:
            self._failed = time.monotonic()
            return Unavailable(said)
        if isinstance(error, FileNotFoundError | FileExistsError) or error.errno == errno.ELOOP:
            return Stale(said)
        if error.errno == errno.EBUSY:
            return Locked(said)
        return Rejected(said) if isinstance(error, PermissionError) or error.errno in _FOR_GOOD else Flaky(said)

    async def close(self) -> None:
        def finish() -> None:
            for pool in (self._pool, self._uploads, self._feed):
                pool.shutdown(cancel_futures=True)
            if parts := self._parts:
                if self._polled and self._written and not self.resting:
                    with suppress(OSError):  # the next run does it
                        parts.editor.tidy()
                parts.scanner.close()
                parts.index.close()
            self._parts = None
            self._store.close()

        await asyncio.to_thread(finish)

    # Reading

    async def check(self, writing: bool) -> list[Finding]:
        def look(parts: _Parts) -> list[Finding]:
            count = parts.index.sql(f"SELECT count(*) FROM nodes WHERE state = {LIVE}")[0][0] - 1
            return [Finding(True, "files", f"{count:,} files and folders")] + [
                Finding(False, parts.reader.shown(parts.index.path(row)), f"cannot be listed: {row.trouble}")
                for row in parts.index.where(f"state = {LIVE} AND trouble != '' LIMIT 20")
            ]

        return await self._run(look)

    async def identity(self) -> str:
        await self._run(lambda parts: parts.scanner.check_top())
        return self._top

    async def locate(self, path: str) -> Node | None:
        node = await self.get(self._top)
        for step in filter(None, path.split("/")):
            node = await self.child(node.id, step) if node and node.folder else None
        return node

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        try:
            return await self._run(lambda parts: parts.reader.get(id))
        except TooSoon as soon:
            seconds, token = soon.seconds, soon.token
        await asyncio.sleep(seconds)
        return await self._run(lambda parts: parts.reader.get(id, token))

    async def glance(self, id: str) -> Node | None:
        return await self._run(lambda parts: parts.reader.glance(id))

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        for node in await self._run(lambda parts: parts.reader.children(folder.id)):
            yield node

    async def child(self, parent: str, name: str) -> Node | None:
        id = await self._run(lambda parts: parts.reader.child(parent, name))
        return await self.get(id) if id else None

    async def read(self, node: Node) -> Body:
        if node.content.size <= self.inline_limit:
            yield await self._run(lambda parts: b"".join(parts.reader.read(node)))
            return
        chunks = await self._run(lambda parts: parts.reader.read(node))
        try:
            while chunk := await self._run(lambda _: next(chunks, None)):
                yield chunk
        finally:
            with suppress(ValueError):  # a thread is still in it, and it closes once that lets go
                chunks.close()

    async def effective_permissions(self, node: Node) -> Permissions:
        return Permissions(inherit=False)

    async def remind(self, id: str, former: str) -> bool:
        def rename(parts: _Parts) -> bool:
            with parts.index.alone():
                return parts.index.rename(id, former)

        return await self._run(rename)

    async def poll(self, cursor: Cursor | None) -> Page:
        self._polled = True
        return await self._run(lambda parts: self._page(parts, cursor), self._feed)

    def _page(self, parts: _Parts, cursor: Cursor | None) -> Page:
        index = parts.index
        if time.monotonic() - parts.scanner.finished >= self.settings.rescan:
            if self._written:
                parts.editor.tidy()
            parts.scanner.scan()
        now = {"index": index.generation, "change": index.latest()}
        rebuilt = cursor is not None and (cursor["index"] != index.generation or cursor["change"] > index.latest())
        if cursor and rebuilt and cursor["change"] > 1 == index.latest() and not self._store.stat((CONSENT,)):
            raise ConnectionError(f"{self.settings.url} {BARE}")
        if not index.fact("followed"):
            index.note("followed", True)
        if cursor is None:
            return Page([], now)
        if rebuilt:
            return Page([], now, gap=f"the index of {self.name} was rebuilt")
        rows = index.where("change > ? ORDER BY change LIMIT ?", cursor["change"], _PAGE)
        lines: dict[str, list[Row]] = {}
        changes = []
        for row in rows:
            if row.state == GONE:
                changes.append(Change(row.id, gone=True))
            elif row.state == LIVE and row.parent:
                if row.parent not in lines:
                    lines[row.parent] = index.line(row)[:-1]
                changes.append(Change(row.id, node_of(row, lines[row.parent])))
        return Page(changes, {**now, "change": rows[-1].change if rows else cursor["change"]}, len(rows) == _PAGE)

    # Writing

    async def prepare(self) -> None:
        assert self._written, "no route writes here"
        await self._run(lambda parts: parts.index.note("written", True))

    async def position(self) -> int:
        return await self._run(lambda parts: parts.index.latest())

    async def create(self, node: Node, content: bytes | None) -> Node:
        return await self._run(lambda parts: parts.editor.create(node, content))

    async def find_copy(self, route: str, origin: str, parent: str, since: int) -> str | None:
        def find(parts: _Parts) -> str | None:
            parts.scanner.refresh(parent)
            return parts.editor.find_copy(route, origin, since)

        return await self._run(find)

    @asynccontextmanager
    async def guard(self, node: Node) -> AsyncIterator[Node]:
        """Files have no lock that every program heeds. This keeps out only our own other writes."""
        async with self._guards.setdefault(node.id, asyncio.Lock()):
            if (now := await self.get(node.id)) is None:
                raise Stale(f"{node.name} is gone from {self.name}")
            yield now

    async def update(self, old: Node, new: Node) -> Node:
        return await self._run(lambda parts: parts.editor.update(old, new))

    async def move(self, node: Node, parent: str, name: str) -> Node:
        return await self._run(lambda parts: parts.editor.move(node, parent, name))

    async def write(self, node: Node, body: Body, size: int, label: str | None = None, comment: str = "") -> Node:
        loop, failures = asyncio.get_running_loop(), list[BaseException]()

        async def pull() -> bytes | None:
            try:
                return await anext(body, None)
            except Exception as error:
                failures.append(error)
                raise Stale("its source failed") from error

        def chunks() -> Iterator[bytes]:
            count = 0
            while not failures and (chunk := asyncio.run_coroutine_threadsafe(pull(), loop).result()) is not None:
                if (count := count + len(chunk)) > size:
                    break
                yield chunk
            if count != size or failures:
                raise Stale(f"{node.name} changed size while it was being copied")

        try:
            return await self._run(lambda parts: parts.editor.write(node, chunks(), size), self._uploads)
        except asyncio.CancelledError as cancelled:
            failures.append(cancelled)  # stops the thread
            raise
        except BothwaysError:
            if failures:
                raise failures[0] from None
            raise

    async def trash(self, node: Node) -> None:
        await self._run(lambda parts: parts.editor.trash(node))

    async def restore(self, id: str, parent: str) -> Node | None:
        return await self._run(lambda parts: parts.editor.restore(id, parent))
