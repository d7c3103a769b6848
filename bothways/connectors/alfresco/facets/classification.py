"""Tags as `tag/NAME` and categories as `category/PATH`. Their ids mean nothing on another server."""

from abc import abstractmethod
from urllib.parse import quote

from bothways.connectors.alfresco.facets.base import Extras, Facet, in_turn, item_name
from bothways.connectors.alfresco.session import Json, Refusal, node_path
from bothways.errors import Rejected
from bothways.nodes import Node


class _Classification(Facet):
    """Names that a node has or lacks, each removed by its id."""

    endpoint: str

    @abstractmethod
    async def _ids(self, node: Node) -> dict[str, str]: ...

    @abstractmethod
    async def _add(self, node: Node, name: str, /) -> None: ...

    async def read(self, node: Node) -> Extras:
        return dict.fromkeys(await self._ids(node), True)

    async def write(self, node: Node, changes: Extras) -> None:
        if None in changes.values():
            for key, id in (await self._ids(node)).items():
                if key in changes and changes[key] is None:
                    await self._session.delete(node_path(node.id, self.endpoint, id))
        await in_turn(self._add(node, item_name(key)) for key, wanted in changes.items() if wanted)


class Tags(_Classification):
    kinds = ("tag",)
    endpoint = "tags"

    async def _ids(self, node: Node) -> dict[str, str]:
        return {f"tag/{entry['tag']}": entry["id"] async for entry in self._session.entries(node_path(node.id, "tags"))}

    async def _add(self, node: Node, tag: str) -> None:
        if node.type.startswith("fm:"):  # REST will not tag a forum's topics, though Share does
            path = f"/api/node/workspace/SpacesStore/{quote(node.id, safe='')}/tags"
            await self._session.script("POST", path, json=[tag])
        else:
            await self._session.call("POST", node_path(node.id, "tags"), json={"tag": tag})


class Categories(_Classification):
    kinds = ("category",)
    endpoint = "category-links"

    async def _ids(self, node: Node) -> dict[str, str]:
        entries = self._session.entries(node_path(node.id, "category-links"), include="path")
        return {f"category/{_path(entry)}": entry["id"] async for entry in entries}

    async def _add(self, node: Node, path: str) -> None:
        body = {"categoryId": await self.provide(path)}
        await self._session.call("POST", node_path(node.id, "category-links"), json=body)

    async def path(self, id: str) -> str | None:
        entry = await self._session.find(f"/categories/{quote(id, safe='')}", include="path")
        return _path(entry) if entry else None

    async def provide(self, path: str) -> str:
        """The id of the category at `path`, which is created if need be."""
        id = "-root-"
        for name in path.split("/"):
            below = f"/categories/{quote(id, safe='')}/subcategories"
            try:
                id = await self._child(below, name) or await self._create(below, name)
            except Refusal as refusal:
                raise Rejected(f"the category {path} is missing and cannot be created. {refusal}") from refusal
        return id

    async def _child(self, below: str, name: str) -> str | None:
        found = [entry["id"] async for entry in self._session.entries(below) if entry["name"].lower() == name.lower()]
        return found[0] if found else None

    async def _create(self, below: str, name: str) -> str:
        try:
            return str((await self._session.call("POST", below, json={"name": name}))["id"])
        except Refusal as refusal:
            if refusal.status == 409 and (id := await self._child(below, name)):
                return id
            raise


def _path(entry: Json) -> str:
    """The server gives the parent's, beginning with two folders that every category is in."""
    return "/".join([*entry["path"].split("/")[3:], entry["name"]])
