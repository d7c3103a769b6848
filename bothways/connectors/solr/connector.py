"""The entry under `systems:`."""

import time
from collections.abc import Callable

from bothways.connectors.base import Finding
from bothways.connectors.sink import Outlet, Sink
from bothways.connectors.solr.client import Client
from bothways.connectors.solr.index import Index
from bothways.connectors.solr.outlet import SolrOutlet
from bothways.connectors.solr.provision import is_cloud
from bothways.connectors.solr.settings import SolrRules, SolrSettings
from bothways.routes import Route

OLDEST = 10


class Solr(Sink):
    Settings = SolrSettings
    Rules = SolrRules
    shared = True

    def __init__(self, name: str, settings: SolrSettings, clock: Callable[[], float] = time.time) -> None:
        super().__init__(name, clock)
        self.settings, self.index = settings, Index(Client(name, settings, clock))

    @property
    def resting(self) -> bool:
        return self.index.client.resting

    def outlet(self, route: Route) -> Outlet:
        return SolrOutlet(self.index, route)

    async def close(self) -> None:
        await self.index.close()

    async def check(self, writing: bool) -> list[Finding]:
        info = await self.index.provision.server()
        version, mode = info["lucene"]["solr-spec-version"], "cloud" if is_cloud(info) else "standalone"
        recent = int(version.partition(".")[0]) >= OLDEST
        return [
            Finding(
                recent, "server", f"Solr {version}, {mode}" + ("" if recent else f". It must be {OLDEST} or later.")
            )
        ]
