"""A MARC file as a source: a document for each record, which holds the record as MARCXML."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping
from hashlib import blake2b
from pathlib import Path

from bothways.connectors.marc import formats
from bothways.connectors.marc.reading import properties_of
from bothways.connectors.marc.records import Marc
from bothways.connectors.rows.layout import LONGEST_ID, id_of
from bothways.connectors.rows.store import NAMELESS, Entry, Snapshots, Store
from bothways.errors import ConfigError, Unavailable
from bothways.mapping.templates import safe_name

# A file is read only once it has been left alone for this long: half of one would pass for a mass delete.
SETTLE = 1.0
_TITLE_IN_NAME, _KEY_IN_NAME = 60, 60


def state_of(file: Path) -> tuple[int, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class FileSource(Snapshots):
    def __init__(
        self, name: str, file: Path, properties: Mapping[str, str], rescan: float, clock: Callable[[], float]
    ) -> None:
        super().__init__(name, "marc", rescan, clock)
        self._file, self._properties = file, properties
        self._state: tuple[int, int, int] | None = None

    def is_stale(self) -> bool:
        return state_of(self._file) != self._state

    async def fill(self, store: Store) -> None:
        await asyncio.to_thread(self._fill, store)

    def _fill(self, store: Store) -> None:
        if state := state_of(self._file):
            time.sleep(min(max(SETTLE - (time.time() - state[0] / 1e9), 0), SETTLE))
        store.add(self._entries())
        if state_of(self._file) != state:
            raise Unavailable(f"{self.name}: {self._file} is being saved")
        self._state = state

    def _entries(self) -> Iterator[Entry]:
        try:
            with self._file.open("rb") as file:
                for number, record in enumerate(formats.read(file), 1):
                    if isinstance(record, ValueError):
                        yield Entry(f"{NAMELESS}{number}", f"record {number}", fault=f"it cannot be read: {record}")
                    elif record.leader[5:6] != "d":  # the catalogue says that it is deleted
                        yield self._entry(record, number)
        except OSError as error:
            raise Unavailable(f"{self.name}: {self._file} cannot be read: {error.strerror}") from None
        except ValueError as error:
            raise ConfigError(f"{self._file}: {error}") from None

    def _entry(self, record: Marc, place: int) -> Entry:
        # Without a control number a record is known only by what it says.
        number = "".join(record.texts("001")[:1]).strip()
        key = [*(each.strip() for each in record.texts("003")[:1]), number] if number else [_digest(record)]
        title = str(properties_of(record, {"title": "245ab"}).get("title", "Untitled"))
        name = safe_name(f"{title[:_TITLE_IN_NAME].strip()} ({'-'.join(key)[-_KEY_IN_NAME:]}).xml")
        try:
            content = formats.write(record._replace(leader=_settled(record.leader)), "xml")
        except (ValueError, TypeError, IndexError):
            return Entry(id_of(key)[:LONGEST_ID], name, fault=f"record {place} has a faulty leader or indicator")
        return Entry(id_of(key)[:LONGEST_ID], name, properties_of(record, self._properties), content)


def _settled(leader: str) -> str:
    """Without the lengths, which differ from format to format."""
    return f"00000{leader[5:12]}00000{leader[17:]}"


def _digest(record: Marc) -> str:
    return blake2b(ascii([tuple(field) for field in record.fields]).encode(), digest_size=6).hexdigest()
