"""What the routes to one Solr share: its two collections, and the processes that extract text."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from bothways.connectors.solr.client import Client
from bothways.connectors.solr.extracting import Extractor
from bothways.connectors.solr.provision import Provision, is_cloud
from bothways.connectors.solr.schema import Kind
from bothways.connectors.solr.writer import Writer
from bothways.errors import BothwaysError

# A removed document leaves a stub, to refuse a late write. No request lives this long.
EXPIRED = "deleted:[* TO NOW-10MINUTES]"


class Index:
    def __init__(self, client: Client) -> None:
        self.client, self.provision, self.extractor = client, Provision(client), Extractor()
        settings = client.settings
        self._cloud: bool | None = None
        writer = partial(Writer, client, confirm_up=self._confirm_up, is_cloud=self._is_cloud)
        self.documents = writer(settings.collection)
        self.acls = writer(settings.acl_collection) if settings.acl_collection else None
        self.writers = [self.documents, *filter(None, [self.acls])]
        # All that the config has, whether or not this process runs them.
        self.routes: set[str] = set()
        self._preparing = asyncio.Lock()
        self._existing: set[str] = set()

    async def close(self) -> None:
        with suppress(BothwaysError, TimeoutError):
            async with asyncio.timeout(5):
                await self.show()
        for writer in self.writers:
            await writer.close()
        await self.extractor.close()
        self.client.close()

    async def show(self) -> None:
        for writer in self.writers:
            await writer.show()

    async def exists(self, writer: Writer) -> bool:
        name = writer.collection
        if name not in self._existing and await self.provision.exists(await self.provision.server(), name):
            self._existing.add(name)
        return name in self._existing

    async def prepare(self, fields: Mapping[str, Kind]) -> str:
        """Create what is missing, and sweep. Returns a name that changes if a collection is made anew."""
        async with self._preparing:
            marks = await self.provision.ensure(fields)
            for name in (writer.collection for writer in self.writers):
                if (await self.client.search(name, EXPIRED, {"rows": 0}, "with-deleted"))["response"]["numFound"]:
                    await self.client.call(f"{name}/update", method="POST", json={"delete": {"query": EXPIRED}})
        return marks

    async def leftovers(self) -> list[str]:
        """A warning for each route that has documents here, and that the config no longer has."""
        name, asked = self.documents.collection, {"facet": "true", "facet.field": "route", "facet.mincount": "1"}
        answer = await self.client.search(name, "*:*", asked | {"rows": "0", "facet.limit": "-1"})
        pairs = answer["facet_counts"]["facet_fields"]["route"]
        return [
            f"{name} has {count:,} documents of the route {route}, which is not in this config. Unless another "
            f'install runs it, their permissions are no longer followed: have Solr delete the query route:"{route}".'
            for route, count in zip(pairs[::2], pairs[1::2], strict=True)
            if route not in self.routes
        ]

    async def _is_cloud(self) -> bool:
        if self._cloud is None:
            self._cloud = is_cloud(await self.provision.server())
        return self._cloud

    async def _confirm_up(self) -> None:
        if is_cloud(await self.provision.server()):
            await self.provision.nodes()
