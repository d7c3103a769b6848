"""The entry under `systems:`."""

import time
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from bothways.connectors.base import Connector, Finding
from bothways.connectors.bulk_import.export import Export
from bothways.connectors.bulk_import.source import TreeSource
from bothways.connectors.rows.settings import ScanSettings
from bothways.connectors.sink import Outlet, Sink
from bothways.routes import Route


class BulkImportSettings(ScanSettings):
    url: Path = Field(description="The folder, on a local or mounted disk.")


class BulkImport(Sink):
    Settings = BulkImportSettings

    def __init__(self, name: str, settings: BulkImportSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, clock)
        self._folder = settings.url
        self._source = TreeSource(name, settings.url, settings.rescan, clock)
        self._exports: dict[str, Export] = {}

    def as_source(self) -> Connector:
        return self._source

    def outlet(self, route: Route) -> Outlet:
        if route.name not in self._exports:
            self._exports[route.name] = Export(self.name, self._folder, route)
        return self._exports[route.name]

    async def check(self, writing: bool) -> list[Finding]:
        return [] if writing else await self._source.check(writing)

    async def close(self) -> None:
        for export in self._exports.values():
            await export.close()
        await self._source.close()
