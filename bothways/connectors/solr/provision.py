"""Creating and checking collections. Solr has no "create if missing", so each step reads, and sends what is lacking."""

import io
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from bothways.connectors.solr import schema
from bothways.connectors.solr.client import Client, Json, Refusal
from bothways.connectors.solr.schema import Kind
from bothways.errors import ConfigError

LOOPBACK = "127.0.0.1", "::1", "localhost"


class Provision:
    def __init__(self, client: Client) -> None:
        self._client, self._settings = client, client.settings

    def _fault(self, text: str) -> ConfigError:
        return ConfigError(f"{self._client.name}: {text}")

    async def server(self) -> Json:
        info = await self._client.call("admin/info/system")
        if self._settings.alias and not is_cloud(info):
            raise self._fault("`alias` needs SolrCloud, and this Solr is standalone. Remove that line.")
        return info

    async def exists(self, info: Json, name: str) -> bool:
        if is_cloud(info):
            return name in (await self._admin("LIST"))["collections"]
        status = await self._client.call("admin/cores", {"action": "STATUS", "core": name, "indexInfo": "false"})
        if failure := status.get("initFailures", {}).get(name):
            raise self._fault(f"the core {name} does not load: {failure}")
        return bool(status["status"].get(name))

    async def ensure(self, fields: Mapping[str, Kind]) -> str:
        """Make whatever is missing. Returns the collections' birthmarks. Raises Unavailable if a shard is down."""
        settings = self._settings
        try:
            info = await self.server()
            marks = await self._collection(info, settings.collection, fields)
            if settings.acl_collection:
                marks += await self._collection(info, settings.acl_collection, {})
            if is_cloud(info):
                await self._tend_cluster()
        except Refusal as refusal:
            if "already exist" in str(refusal):  # another worker is doing the same
                raise self._client.outage(str(refusal)) from refusal
            raise ConfigError(str(refusal)) from refusal
        return " ".join(marks)

    async def _collection(self, info: Json, name: str, fields: Mapping[str, Kind]) -> list[str]:
        if made := not await self.exists(info, name):
            await (self._create_collection(name) if is_cloud(info) else self._create_core(info, name))
        found = await self.fields(name, fields)
        missing = {field: kind for field, kind in fields.items() if field not in found}
        if made or not any(field.startswith(schema.BIRTHMARK) for field in found):
            missing[schema.BIRTHMARK + uuid.uuid4().hex[:12]] = Kind("boolean")
        if missing:
            await self._client.call(f"{name}/schema", method="POST", json=schema.additions(missing))
        return sorted(field for field in found | missing if field.startswith(schema.BIRTHMARK))

    async def fields(self, name: str, own: Mapping[str, Kind]) -> dict[str, Kind]:
        """Those that the collection has. Raises ConfigError unless it is ours, and adding fields can make it fit."""
        described = (await self._client.call(f"{name}/schema"))["schema"]
        if described.get("name") != schema.NAME:
            raise self._fault(f"{name} was not made by Bothways, and is left alone. Name a collection that is new.")
        found = schema.found_in(described)
        for field, kind in {**schema.built_in(), **own}.items():
            if (held := found.get(field, kind if field in own else "missing")) != kind:
                raise self._fault(
                    f"the field {field} of {name} is {held}, and cannot become {kind} without a rebuild. Give the "
                    "field a new name, or index into a new `collection`: with an `alias`, searching goes on meanwhile."
                )
        return found

    async def _admin(self, action: str, **params: str | int) -> Json:
        return await self._client.call("admin/collections", {"action": action, **params})

    async def _create_collection(self, name: str) -> None:
        if name in await self.aliases():
            raise self._fault(f"{name} is an alias. Name it as `alias`, and name a collection as `collection`.")
        packed, config = io.BytesIO(), f"bothways-{name}"
        with zipfile.ZipFile(packed, "w") as archive:
            for file in schema.FILES:
                archive.writestr(file, (schema.CONFIG / file).read_bytes())
        upload = {"action": "UPLOAD", "name": config, "overwrite": "true"}
        headers = {"Content-Type": "application/octet-stream"}
        await self._client.call("admin/configs", upload, "POST", data=packed.getvalue(), headers=headers)
        settings = self._settings
        shards, replicas = (settings.shards, settings.replicas) if name == settings.collection else (1, 1)
        layout: Json = {"numShards": shards, "replicationFactor": replicas, "collection.configName": config}
        await self._admin("CREATE", name=name, waitForFinalState="true", **layout)

    def home(self, info: Json) -> Path | None:
        """Where a standalone Solr keeps its cores, if we can reach it. Solr cannot be sent a core's config."""
        root = Path(info["core_root"])
        return self._settings.home or (
            root if urlsplit(self._settings.url).hostname in LOOPBACK and root.is_dir() else None
        )

    async def _create_core(self, info: Json, name: str) -> None:
        if home := self.home(info):
            with suppress(OSError):  # someone may have put the files there for us
                (home / name / "conf").mkdir(parents=True, exist_ok=True)
                for file in schema.FILES:
                    with (home / name / "conf" / file).open("xb") as copy:
                        copy.write((schema.CONFIG / file).read_bytes())
        try:
            await self._client.call("admin/cores", {"action": "CREATE", "name": name, "instanceDir": name})
        except Refusal as refusal:
            raise self._fault(f"the core {name} cannot be created. {by_hand(info, name)} ({refusal})") from refusal

    async def _tend_cluster(self) -> None:
        settings, nodes = self._settings, await self.nodes()
        # A query joins the two collections inside each node.
        for node in nodes[settings.collection] - nodes[settings.acl_collection] if settings.acl_collection else ():
            place = {"collection": settings.acl_collection or "", "shard": "shard1", "node": node}
            await self._admin("ADDREPLICA", waitForFinalState="true", **place)
        if settings.alias and settings.alias not in await self.aliases():
            if settings.alias in (await self._admin("LIST"))["collections"]:
                raise self._fault(f"the alias {settings.alias} would hide a collection of that name. Choose another.")
            await self.point_alias()

    async def nodes(self) -> dict[str, set[str]]:
        """By collection, the live nodes that hold some of it. Raises Unavailable if a shard has no leader."""
        cluster, found = (await self._admin("CLUSTERSTATUS"))["cluster"], {}
        for name in filter(None, (self._settings.collection, self._settings.acl_collection)):
            found[name] = set[str]()
            if name not in cluster["collections"]:
                raise self._client.outage(f"the collection {name} is gone")
            for shard, state in cluster["collections"][name]["shards"].items():
                live = [each for each in state["replicas"].values() if each["node_name"] in cluster["live_nodes"]]
                if state["state"] == "active" and not any(r.get("leader") and r["state"] == "active" for r in live):
                    raise self._client.outage(f"{shard} of {name} is down")
                found[name] |= {replica["node_name"] for replica in live}
        return found

    async def aliases(self) -> dict[str, str]:
        return dict((await self._admin("LISTALIASES")).get("aliases", {}))

    async def point_alias(self) -> None:
        """In one step, for every search that follows."""
        await self._admin("CREATEALIAS", name=self._settings.alias or "", collections=self._settings.collection)


def is_cloud(info: Json) -> bool:
    return info.get("mode") == "solrcloud"


def by_hand(info: Json, name: str) -> str:
    return (
        f"Copy the files in {schema.CONFIG} to {info['core_root']}/{name}/conf/ on the Solr server, for Solr's own "
        "user to write; or set `home` to that server's cores as seen from here."
    )
