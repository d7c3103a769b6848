"""Writing a folder in the importer's layout. All of it blocks, and only one thread at a time may use it.

A node's metadata file names it in its comment, and is made first and exclusively. So no node overwrites another, or a
file that we did not write. Nothing is deleted: what is replaced or removed goes to `.bothways/trash`.
"""

import ctypes
import itertools
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote

from bothways.connectors.alfresco import sidecars
from bothways.connectors.alfresco.sidecars import SUFFIX
from bothways.connectors.bulk_import.tree import WORK
from bothways.connectors.rows.shelf import resolved
from bothways.errors import Flaky

_MARK = "Written by Bothways for "
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL
# Temporary files this old belong to a process that was killed.
_ABANDONED = 86_400


class Place(NamedTuple):
    """Where a node is, below the tree's top."""

    path: str
    versions: int = 0

    def endings(self) -> list[str]:
        """Of the files that hold bytes, oldest first."""
        return [*(f".v{number}" for number in range(1, self.versions + 1)), ""]


class Order(NamedTuple):
    """One node to write, or with no `place` to remove."""

    id: str
    earlier: Place | None
    place: Place | None = None
    # For each of the place's endings: the metadata; and the bytes, or a temporary file with them.
    metadata: tuple[bytes, ...] = ()
    # None for a folder, and empty for a document whose bytes are those at `earlier`.
    contents: tuple[bytes | str, ...] | None = None


def comment(id: str, digest: bytes) -> str:
    return f"{_MARK}{quote(id)} {digest.hex()}"


def owner(sidecar: str) -> tuple[str, bytes] | None:
    """The id and the digest in a metadata file of ours."""
    with suppress(ValueError, FileNotFoundError, IsADirectoryError), open(sidecar, "rb") as file:
        if (text := sidecars.load(file.read())[1]).startswith(_MARK):
            id, digest = text.removeprefix(_MARK).split(" ")
            return unquote(id), bytes.fromhex(digest)
    return None


class Disk:
    def __init__(self, top: str) -> None:
        self.top, self._work = top, f"{top}/{WORK}"
        self._serials, self._run = itertools.count(), secrets.token_hex(4)
        # By folder, hashes of its names in lower case: only a hit needs a look at the disk.
        self._names: dict[str, set[int]] = {}

    def open(self) -> str:
        """Make the top if need be. Returns a name that is new whenever the tree has been emptied."""
        if not os.path.exists(mark := f"{self._work}/tree"):
            os.makedirs(f"{self._work}/new", 0o700, exist_ok=True)
            os.rename(self._hold(secrets.token_hex(8).encode()), mark)
        with open(mark) as file:
            return file.read()

    def sweep(self) -> None:
        for entry in os.scandir(f"{self._work}/new"):
            if time.time() - entry.stat().st_mtime > _ABANDONED:
                os.unlink(entry.path)

    def scratch(self) -> str:
        """A name for a temporary file. Any thread may ask."""
        return f"{self._work}/new/{self._run}-{next(self._serials)}"

    def flush(self) -> None:
        """One call for a whole batch, where a call for each file would take most of the time."""
        if sys.platform != "linux":
            return os.sync()
        handle = os.open(self.top, os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(handle):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(handle)

    def carry_out(self, order: Order) -> None:
        earlier, place = order.earlier, order.place
        if place is None:
            return self._retire(order.id, earlier)
        path = f"{self.top}/{place.path}"
        if place.versions and not os.path.lexists(path + SUFFIX):
            for ending in place.endings()[:-1]:
                if os.path.lexists(path + ending):
                    raise Flaky(f"the name {place.path + ending!r} is taken by another file. Move that away")
        new = self._claim(order, path)
        if order.contents is None:
            os.makedirs(path, exist_ok=True)
        elif order.contents:
            if not new:
                self._discard(place.path, max(place.versions, earlier.versions if earlier else 0), "", SUFFIX)
            for ending, content in zip(place.endings(), order.contents, strict=True):
                os.rename(self._hold(content), path + ending)
        elif earlier and earlier != place:
            for ending in place.endings():
                os.rename(f"{self.top}/{earlier.path}{ending}", path + ending)
        for ending, metadata in zip(place.endings(), order.metadata, strict=True):
            if ending or not new:
                os.rename(self._hold(metadata), path + SUFFIX + ending)
        if earlier and earlier.path != place.path:
            self._retire(order.id, earlier)

    def _hold(self, content: bytes | str) -> str:
        if isinstance(content, bytes):
            _write(name := self.scratch(), content)
            return name
        return content

    def _claim(self, order: Order, path: str) -> bool:
        """Make the node's metadata file, unless it has one there. True if it was made."""
        above, _, name = path.rpartition("/")
        names, folded = self._folder(above), hash(name.lower())
        # Someone else may have added a file since the folder was listed.
        if folded in names or os.access(path, os.F_OK, follow_symlinks=False):
            if (found := owner(path + SUFFIX)) and found[0] == order.id:
                return False
            self._make_way(order, above, name, found)
        try:
            _write(path + SUFFIX, order.metadata[-1])
        except FileExistsError:  # another worker has just made it
            del self._names[above]
            raise Flaky(f"{name!r} has just been taken by another document") from None
        except FileNotFoundError:
            self._names.clear()
            raise Flaky(f"the folder of {name!r} has just gone") from None
        names.add(folded)
        return True

    def _make_way(self, order: Order, above: str, name: str, found: tuple[str, bytes] | None) -> None:
        """Raises unless the name is free. The importer skips the second of two names that differ only in case."""
        path, own = f"{above}/{name}", order.earlier and f"{self.top}/{order.earlier.path}"
        with suppress(FileNotFoundError):
            if not os.path.getsize(path + SUFFIX):
                os.unlink(path + SUFFIX)  # we were killed in the instant of making it
        if found or (os.path.lexists(path) and not (order.contents is None and os.path.isdir(path))):
            taken = [name]
        elif os.path.lexists(path + SUFFIX):
            taken = [name + SUFFIX]
        elif order.contents is None:
            taken = []  # the importer merges such folders
        else:
            taken = [each for each in os.listdir(above) if each.lower() == name.lower() and f"{above}/{each}" != own]
        if taken:
            # It may be about to move away, so this is tried a few times before the node is parked.
            whose = f"the document {found[0]}" if found else "another file"
            raise Flaky(f"the name {taken[0]!r} is taken by {whose}. Give each a name of its own")

    def _folder(self, path: str) -> set[int]:
        if path not in self._names:
            self._check(path)
            os.makedirs(path, exist_ok=True)
            with os.scandir(path) as entries:
                self._names[path] = {hash(entry.name.removesuffix(SUFFIX).lower()) for entry in entries}
        return self._names[path]

    def _check(self, folder: str) -> None:
        resolved(os.path.join(os.path.realpath(self.top), ""), os.path.abspath(folder))

    def _retire(self, id: str, place: Place | None) -> None:
        if place is None:
            return
        path = f"{self.top}/{place.path}"
        self._check(os.path.dirname(path))
        if (found := owner(path + SUFFIX)) and found[0] == id:
            # The metadata file goes last, as it is what says that the rest is ours.
            self._discard(place.path, place.versions, *([] if os.path.isdir(path) else [""]), SUFFIX, whole=True)
        # A folder outlasts its metadata for as long as something is in it.
        with suppress(OSError):
            path = path if os.path.isdir(path) else os.path.dirname(path)
            while path != self.top and not os.path.lexists(path + SUFFIX):
                os.rmdir(path)
                self._names.pop(path, None)
                path = os.path.dirname(path)

    def _discard(self, path: str, versions: int, *kinds: str, whole: bool = False) -> None:
        trash = f"{self._work}/trash/{time.strftime('%Y-%m-%d')}/{self.scratch().rpartition('/')[2]}"
        for ending in Place(path, versions).endings():
            for kind in kinds:
                name = path + kind + ending
                if (whole or kind + ending != SUFFIX) and os.path.lexists(f"{self.top}/{name}"):
                    os.makedirs(f"{self._work}/trash", 0o700, exist_ok=True)
                    os.makedirs(os.path.dirname(f"{trash}/{name}"), exist_ok=True)
                    os.rename(f"{self.top}/{name}", f"{trash}/{name}")

    def search(self, ids: set[str]) -> dict[str, Place]:
        """It reads the whole tree."""

        def versions(path: str) -> int:
            return next(n for n in itertools.count() if not os.path.lexists(f"{self.top}/{path}.v{n + 1}"))

        return {id: Place(path, versions(path)) for id, _, path in self.holdings() if id in ids}

    def holdings(self) -> Iterator[tuple[str, bytes, str]]:
        """The id, the digest and the path of each node that is there."""
        folders = [self.top] if os.path.isdir(self.top) else []
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    path = entry.path.removesuffix(SUFFIX)
                    if entry.is_dir(follow_symlinks=False):
                        folders += [] if entry.name == WORK else [entry.path]
                    elif path != entry.path and os.path.lexists(path) and (found := owner(entry.path)):
                        yield *found, path.removeprefix(f"{self.top}/")


def _write(path: str, data: bytes) -> None:
    handle = os.open(path, _NEW, 0o666)
    try:
        while data:
            data = data[os.write(handle, data) :]
    finally:
        os.close(handle)
