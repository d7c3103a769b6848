"""What every use of RocksDB here shares: small caches, a private folder, and scans that hold nothing open."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

from rocksdict import BlockBasedOptions, Cache, Options, Rdict, ReadOptions

from bothways.errors import ConfigError, Halted

PAGE = 256
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def options() -> Options:
    blocks = BlockBasedOptions()
    blocks.set_block_cache(Cache(32 << 20))
    blocks.set_bloom_filter(10, False)
    blocks.set_cache_index_and_filter_blocks(True)
    chosen = Options(raw_mode=True)
    chosen.create_if_missing(True)
    chosen.set_block_based_table_factory(blocks)
    # A restart replays about one write buffer from the log.
    chosen.set_write_buffer_size(16 << 20)
    chosen.set_keep_log_file_num(3)
    return chosen


def make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise ConfigError(f"cannot keep state in {folder}: {error.strerror}") from error


def sync_folder(folder: Path) -> None:
    """Make a rename in it durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_exclusive(folder: Path, name: str) -> Rdict:
    """Open the database `name` for writing. Its lock stands for the whole folder."""
    make_private(folder)
    try:
        return Rdict(str(folder / name), options())
    except Exception as error:  # rocksdict raises nothing narrower
        if "/LOCK" in str(error):
            raise ConfigError(f"another bothways process is using {folder}; stop it, or use another folder") from error
        if any(os.strerror(code) in str(error) for code in _NO_ROOM):
            # Not a ConfigError, after which a supervisor would stop restarting the process.
            raise Halted(f"there is no room for the state in {folder}: {error}. Free some and start again") from error
        raise ConfigError(f"cannot open the state in {folder}: {error}") from error


def page(db: Rdict, prefix: bytes, start: bytes = b"", limit: int = PAGE) -> list[tuple[bytes, bytes]]:
    """The first entries under `prefix` whose keys are at least `start`."""
    bounds = ReadOptions()
    # Unbounded, a seek would walk through all the deleted entries of the next prefix.
    bounds.set_iterate_upper_bound(prefix + b"\xff" * 8)
    cursor = db.iter(bounds)
    cursor.seek(max(prefix, start))
    found: list[tuple[bytes, bytes]] = []
    while len(found) < limit and cursor.valid():
        found.append((cursor.key(), cursor.value()))
        cursor.next()
    cursor.status()
    return found


def scan(db: Rdict, prefix: bytes, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
    while entries := page(db, prefix, start):
        yield from entries
        start = entries[-1][0] + b"\0"
