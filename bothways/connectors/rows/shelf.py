"""Files below one folder of a local or mounted disk, read by the paths that rows give."""

import asyncio
import errno
import os
import stat
import unicodedata
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from bothways.connectors.base import Body
from bothways.connectors.gather import Gatherer
from bothways.errors import BothwaysError, Flaky, Rejected, Stale, Unavailable

CHUNK = 1 << 20


class File(NamedTuple):
    # With every link resolved.
    path: str
    size: int
    modified_ns: int
    # Unlike the other time, no copying tool can set this back.
    changed_ns: int

    @property
    def token(self) -> str:
        return f"{self.size}:{self.modified_ns}:{self.changed_ns}:{zlib.crc32(os.fsencode(self.path)):x}"

    @property
    def modified(self) -> int:
        return self.modified_ns // 1_000_000


def _file(path: str, status: os.stat_result) -> File:
    return File(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def resolved(root: str, path: str) -> str:
    """Where the path leads. Raises Rejected if that is outside `root`, which has no links and ends in a slash."""
    real = os.path.realpath(os.path.join(root, path))
    if not os.path.join(real, "").startswith(root):
        raise Rejected(f"{path!r} leads out of the folder {root}")
    return real


class View:
    """One short run of look-ups, which resolves each folder once. It blocks, so it is for use in a thread."""

    def __init__(self, system: str, root: Path) -> None:
        if not os.path.isdir(root):
            raise Unavailable(f"{system}: the folder {root} is missing. Mount it, or mend the path")
        self._root = os.path.join(os.path.realpath(root), "")
        self._folders: dict[str, str] = {}

    def inside(self, path: str) -> str:
        return resolved(self._root, path)

    def _entry(self, path: str) -> str:
        """With the links among its folders resolved."""
        above, slash, name = path.rpartition("/")
        if (above := above or slash) not in self._folders:
            self._folders[above] = self.inside(above)
        return f"{self._folders[above]}/{name}"

    def kind(self, path: str) -> Literal["folder", "file"] | None:
        """A link counts as a file, so that none can make a loop."""
        try:
            return "folder" if stat.S_ISDIR(os.lstat(self._entry(path)).st_mode) else "file"
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                return None
            raise

    def find(self, path: str, respell: bool = True) -> File:
        """Raises Rejected unless it is a plain file below the folder."""
        try:
            status = os.lstat(real := self._entry(path))
            if stat.S_ISLNK(status.st_mode):
                status = os.lstat(real := self.inside(real))
        except (FileNotFoundError, NotADirectoryError):
            # A Mac spells é with two characters, and most other systems with one.
            for form in ("NFC", "NFD") if respell else ():
                with suppress(Rejected):
                    return self.find(unicodedata.normalize(form, path), respell=False)
            raise Rejected(f"the file {path!r} is not in {self._root}") from None
        except (OSError, ValueError) as error:
            raise Rejected(f"the file {path!r} cannot be read: {error}") from None
        if not stat.S_ISREG(status.st_mode):
            raise Rejected(f"{path!r} is not a plain file")
        return _file(real, status)


class Shelf:
    def __init__(self, system: str, root: Path) -> None:
        self._system, self.root = system, root
        # A hand-over to a thread costs more than reading a small file, so they go many at a time.
        self._pieces: Gatherer[tuple[File, int], bytes] = Gatherer(
            lambda wanted: asyncio.to_thread(_pieces, wanted),
            size=500,
            lanes=4,
            linger=0,
            weigh=lambda piece: min(piece[0].size, CHUNK),
            weight=4 * CHUNK,
        )

    async def close(self) -> None:
        await self._pieces.close()

    def view(self) -> View:
        return View(self._system, self.root)

    async def read(self, file: object) -> Body:
        """Raises Stale unless every piece is from the file as it was found. What is no `File` has no bytes."""
        if isinstance(file, File):
            for start in range(0, file.size, CHUNK):
                yield await self._pieces((file, start))


def _pieces(wanted: list[tuple[File, int]]) -> dict[tuple[File, int], bytes | BothwaysError]:
    found: dict[tuple[File, int], bytes | BothwaysError] = {}
    for file, start in wanted:
        try:
            found[file, start] = read_piece(file, start, CHUNK)
        except BothwaysError as error:
            found[file, start] = error
    return found


def read_piece(file: File, start: int, most: int) -> bytes:
    length = min(file.size - start, most)
    try:
        handle = os.open(file.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            data, status = os.pread(handle, length, start), os.fstat(handle)
        finally:
            os.close(handle)
    except FileNotFoundError:
        raise Stale(f"{file.path} has just gone") from None
    except OSError as error:
        raise Flaky(f"{file.path} cannot be read: {error.strerror}") from None
    if _file(file.path, status) != file or len(data) != length:
        raise Stale(f"{file.path} is being written")
    return data
