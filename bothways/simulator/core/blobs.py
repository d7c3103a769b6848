"""Immutable bytes that live in memory when small and in a temporary file when large."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Self

SPILL_BYTES = 1 << 20
CHUNK_BYTES = 1 << 18


class SpillFile:
    """A temporary file, removed when the last blob in it is forgotten. It holds no descriptor while idle."""

    def __init__(self) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="bothways-simulator-")
        os.close(descriptor)
        weakref.finalize(self, os.unlink, self.path)


@dataclass(frozen=True, slots=True)
class Blob:
    source: bytes | SpillFile
    start: int
    size: int

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(data, 0, len(data))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def slice(self, start: int, size: int) -> "Blob":
        return Blob(self.source, self.start + start, max(0, min(size, self.size - start)))

    def chunks(self) -> Iterator[bytes]:
        if isinstance(self.source, bytes):
            yield self.source[self.start : self.start + self.size]
            return
        with open(self.source.path, "rb") as file:
            file.seek(self.start)
            for done in range(0, self.size, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, self.size - done))

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def find(self, needle: bytes, start: int) -> int:
        """Like `bytes.find`, in flat memory."""
        tail = b""
        for chunk in self.slice(start, self.size).chunks():
            window = tail + chunk
            if (found := window.find(needle)) >= 0:
                return start - len(tail) + found
            start += len(chunk)
            tail = window[-len(needle) :]
        return -1

    def open(self) -> IO[bytes]:
        """A seekable view, as `zipfile` needs."""
        return io.BytesIO(self.read()) if isinstance(self.source, bytes) else io.BufferedReader(_Reader(self))


class _Reader(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.blob.size)[whence]
        return self.position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self.blob.slice(self.position, len(buffer)).read()
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


EMPTY = Blob.of(b"")


class Spool:
    """Collects chunks into a blob."""

    def __init__(self) -> None:
        self._held = bytearray()
        self._file: SpillFile | None = None
        self._size = 0

    def write(self, chunk: bytes) -> None:
        self._held += chunk
        self._size += len(chunk)
        if len(self._held) > SPILL_BYTES:
            self._spill()

    def finish(self) -> Blob:
        return Blob(self._spill() if self._file else bytes(self._held), 0, self._size)

    def _spill(self) -> SpillFile:
        self._file = self._file or SpillFile()
        with open(self._file.path, "ab") as file:
            file.write(self._held)
        self._held.clear()
        return self._file


def collect(chunks: Iterable[bytes]) -> Blob:
    spool = Spool()
    for chunk in chunks:
        spool.write(chunk)
    return spool.finish()
