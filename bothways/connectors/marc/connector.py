"""The entry under `systems:`."""

import time
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from bothways.connectors.base import Connector, Finding
from bothways.connectors.marc.export import Export
from bothways.connectors.marc.formats import Charset, Format
from bothways.connectors.marc.settings import STOCK_PROPERTIES, MarcRules, Selector
from bothways.connectors.marc.source import FileSource
from bothways.connectors.rows.settings import ScanSettings
from bothways.connectors.sink import Outlet, Sink
from bothways.errors import ConfigError
from bothways.routes import Route

_BY_SUFFIX: dict[str, Format] = {".xml": "xml", ".marcxml": "xml", ".json": "json"}


class MarcSettings(ScanSettings):
    url: Path = Field(description="The file.")
    properties: dict[str, Selector] = Field(
        STOCK_PROPERTIES, description='Source: the tag and subfields for each property, such as "245ab" or "650a*".'
    )
    format: Format | None = Field(None, description="Target: `iso2709`, `xml` or `json`. Else by the file's name.")
    charset: Charset = Field("utf-8", description="Target: `marc-8` for an old system that takes only that.")


class MarcFile(Sink):
    Settings = MarcSettings
    Rules = MarcRules

    def __init__(self, name: str, settings: MarcSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, clock)
        self._settings = settings
        self._format = settings.format or _BY_SUFFIX.get(settings.url.suffix.lower(), "iso2709")
        if settings.charset == "marc-8" and self._format != "iso2709":
            raise ConfigError("only iso2709 can be in marc-8.")
        self._source = FileSource(name, settings.url, settings.properties, settings.rescan, clock)
        self._exports: dict[str, Export] = {}

    def as_source(self) -> Connector:
        return self._source

    def outlet(self, route: Route) -> Outlet:
        if route.name not in self._exports:
            self._exports[route.name] = Export(route, self._settings.url, self._format, self._settings.charset)
        return self._exports[route.name]

    async def check(self, writing: bool) -> list[Finding]:
        if not writing:
            return await self._source.check(writing)
        folder = self._settings.url.parent
        return [Finding(folder.is_dir(), "folder", str(folder) if folder.is_dir() else f"Create {folder}.")]

    async def close(self) -> None:
        for export in self._exports.values():
            await export.close()
        await self._source.close()
