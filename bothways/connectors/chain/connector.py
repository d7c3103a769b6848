"""The entry under `systems:`."""

import time
from collections.abc import Callable
from pathlib import Path

from bothways.chains.transports.http import HttpClient
from bothways.connectors.base import Connector, Finding
from bothways.connectors.chain.settings import ChainRules, ChainSettings
from bothways.connectors.chain.sources import Polled, Pushed
from bothways.connectors.chain.target import ChainOutlet
from bothways.connectors.pace import Pace
from bothways.connectors.sink import Outlet, Sink
from bothways.errors import ConfigError
from bothways.routes import Route


class ChainSystem(Sink):
    Settings = ChainSettings
    Rules = ChainRules
    shared = True

    def __init__(self, name: str, settings: ChainSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, clock)
        self._settings, self._chain = settings, settings.chain
        self._source: Polled | Pushed | None = None

    def attach(self, folder: Path, written: bool) -> None:
        if self._source and not self._settings.key:
            raise ConfigError("to be read, it needs 'key:', the fields that tell one record from all others.")
        if isinstance(self._source, Pushed):
            if (other := self._chain.collector or self.name) != self.name:
                raise ConfigError(f"{other} reads this chain too, and would take its messages. Use it in both routes.")
            self._chain.collector = self.name
        if self._source:
            self._source.attach(folder, False)

    def keep_pace(self, pace: Pace) -> bool:
        return isinstance(transport := self._chain.transport, HttpClient) and transport.keep_pace(pace)

    def as_source(self) -> Connector:
        kind = Pushed if self._chain.transport.can("collect") else Polled
        self._source = self._source or kind(self.name, self._settings, self.clock)
        return self._source

    def outlet(self, route: Route) -> Outlet:
        if not self._chain.transport.can("send"):
            raise ConfigError(f"the chain '{self._chain.name}' only receives. Use {self.name} under 'from:'.")
        return ChainOutlet(route, self._settings)

    async def check(self, writing: bool) -> list[Finding]:
        await self._chain.transport.reach()
        labels = [*(label for label, _ in self._chain.codecs), type(self._chain.transport).__name__]
        return [Finding(True, "chain", ", ".join(labels)), *(await self._source.check(False) if self._source else ())]

    async def close(self) -> None:
        await self._chain.aclose()
        if self._source:
            await self._source.close()
