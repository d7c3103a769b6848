"""A MARC file as a target. It is replaced whole for each batch, so that a reader never finds half of one."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import cast

from bothways.connectors.fence import check_fences
from bothways.connectors.gather import Gatherer
from bothways.connectors.marc import formats
from bothways.connectors.marc.making import RecordMaker
from bothways.connectors.marc.records import Field, Marc, clean, control, mark_of
from bothways.connectors.marc.settings import MarcRules
from bothways.connectors.marc.source import state_of
from bothways.connectors.public import PublicOutlet
from bothways.connectors.sink import Gone, Held, Item, Receipt
from bothways.errors import Halted, Rejected, Unavailable
from bothways.nodes import Value
from bothways.routes import Route


class MarcOutlet(PublicOutlet):
    """An item's shape is its record."""

    def __init__(self, route: Route, marc8: bool = False) -> None:
        super().__init__(route)
        self.maker = RecordMaker(cast(MarcRules, route.rules).marc, marc8)

    def mark(self, id: str) -> Field:
        return mark_of(self.route.ends[0].system.name, id)

    def own_fields(self, id: str) -> list[Field]:
        return [self.mark(id)]

    def form(self, item: Item) -> Value:
        try:
            return self.maker(self.record(item), *self.own_fields(item.node.id))
        except ValueError as error:
            raise Rejected(f"it makes no valid MARC record: {error}") from None


class Export(MarcOutlet):
    def __init__(self, route: Route, file: Path, format: formats.Format, charset: formats.Charset) -> None:
        super().__init__(route, charset == "marc-8")
        self._file, self._format, self._charset = file, format, charset
        # What the file holds, by each node's id as 035 has it, for as long as its state is this one.
        self._records: dict[str, bytes] = {}
        self._state: object = ()
        self._batch: Gatherer[tuple[str, bytes | None], None] = Gatherer(self._save, size=10_000, lanes=1)

    async def close(self) -> None:
        await self._batch.close()

    def own_fields(self, id: str) -> list[Field]:
        return [self.mark(id), *([] if "001" in self.maker.tags else [control("001", clean(id))])]

    async def write(self, item: Item) -> Receipt:
        try:
            data = formats.write(cast(Marc, item.shape), self._format, self._charset)
        except ValueError as error:
            raise Rejected(f"in MARC-8, {error}") from None
        check_fences()
        await self._batch((clean(item.node.id), data))
        return Receipt(True)

    async def remove(self, gone: Gone) -> Value:
        check_fences()
        await self._batch((clean(gone.id), None))
        return None

    async def holdings(self) -> AsyncIterator[Held]:
        for id in await asyncio.to_thread(self._load):
            yield Held(id)

    async def _save(self, changes: list[tuple[str, bytes | None]]) -> dict[tuple[str, bytes | None], None]:
        try:
            await asyncio.to_thread(self._rewrite, dict(changes))
        except OSError as error:
            raise Unavailable(f"{self._file} cannot be written: {error.strerror}") from None
        return dict.fromkeys(changes)

    def _rewrite(self, changes: dict[str, bytes | None]) -> None:
        folder = os.open(self._file.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # other workers write it too
            held = self._records if state_of(self._file) == self._state else self._load()
            records = {id: data for id, data in (held | changes).items() if data}
            draft = self._file.with_name(f".{self._file.name}.part")
            with draft.open("wb") as file:
                if self._file.exists():
                    shutil.copymode(self._file, draft)
                file.write(formats.collection(records.values(), self._format))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._file)
            os.fsync(folder)
            self._records, self._state = records, state_of(self._file)
        finally:
            os.close(folder)

    def _load(self) -> dict[str, bytes]:
        prefix, records = self.mark("").subfields[0][1], {}
        try:
            with self._file.open("rb") as file:
                for record in formats.read(file):
                    if isinstance(record, ValueError):
                        raise record
                    if not (marks := [text for text in record.texts("035", "a") if text.startswith(prefix)]):
                        raise ValueError("it holds records that this route did not write")
                    records[marks[0].removeprefix(prefix)] = formats.write(record, self._format, self._charset)
        except FileNotFoundError:
            pass
        except ValueError as error:
            raise Halted(f"{self._file} is left as it is: {error}. Move it away, or name another file") from None
        return records
