"""The calls behind the demo's page, on which a visitor edits either simulated repository and cuts the link."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import httpx
from aiohttp import web

from bothways.cli.seeding import NODES
from bothways.console.api import Order, answer, read
from bothways.errors import ConfigError, Rejected, Stale
from bothways.simulator import NodeView, Simulator

MOST_NODES = 300
LONGEST_TEXT = 20_000


class Link(Order):
    cut: bool


class Target(Order):
    system: str
    id: str


class Creation(Target):
    name: str
    folder: bool


class Edit(Target):
    """Only what the visitor changed, so that an edit that arrived meanwhile is not undone."""

    name: str | None = None
    title: str | None = None
    text: str | None = None


class Playground:
    def __init__(self, sims: Mapping[str, Simulator], root: str) -> None:
        self._sims, self._root = sims, root
        # Bothways runs beside the first, so a cut link hides the second from it, and not from its own users.
        self._far = list(sims.values())[-1]

    def routes(self) -> list[web.RouteDef]:
        orders = self.link, self.open, self.create, self.edit, self.delete
        return [web.get("/api/demo", self.trees), *(web.post(f"/api/demo/{call.__name__}", call) for call in orders)]

    async def trees(self, _: web.Request) -> web.Response:
        sides = []
        for name, sim in self._sims.items():
            top = sim.view.at(self._root)
            nodes = list(islice(self._below(top, ""), MOST_NODES + 1)) if top else []
            sides.append(
                {"system": name, "id": top and top.id, "nodes": nodes[:MOST_NODES], "more": len(nodes) > MOST_NODES}
            )
        return answer({"cut": self._far.faults.outage is not None, "root": self._root, "sides": sides})

    def _below(self, folder: NodeView, above: str) -> Iterator[dict[str, object]]:
        for node in sorted(folder.children, key=lambda node: (node.type != "cm:folder", node.name.lower())):
            path, is_folder = f"{above}/{node.name}", node.type == "cm:folder"
            yield {
                "id": node.id,
                "path": path,
                "name": node.name,
                "folder": is_folder,
                "title": _title(node),
                "text": _text(node, 80),
                "mark": hash((node.size, _text(node, LONGEST_TEXT))) % 2**48,
            }
            if is_folder:
                yield from self._below(node, path)

    async def link(self, request: web.Request) -> web.Response:
        cut = (await read(request, Link)).cut
        self._far.faults.outage = "refuse" if cut else None
        return answer({"message": "The link is cut. Edit both sides, then mend it." if cut else "The link is mended."})

    async def open(self, request: web.Request) -> web.Response:
        node = self._node(await read(request, Target))
        return answer({"name": node.name, "title": _title(node), "text": _text(node, LONGEST_TEXT)})

    async def create(self, request: web.Request) -> web.Response:
        order = await read(request, Creation)
        kind = "cm:folder" if order.folder else "cm:content"
        self._send(order, "POST", "/children", json={"name": order.name, "nodeType": kind})
        return answer({"message": f"Created on {order.system}."})

    async def edit(self, request: web.Request) -> web.Response:
        order = await read(request, Edit)
        if order.name is not None:
            self._send(order, "PUT", json={"name": order.name})
        if order.title is not None:
            self._send(order, "PUT", json={"properties": {"cm:title": order.title}})
        if order.text is not None:
            self._send(order, "PUT", "/content", content=order.text.encode())
        return answer({"message": f"Saved on {order.system}."})

    async def delete(self, request: web.Request) -> web.Response:
        order = await read(request, Target)
        self._send(order, "DELETE")
        return answer({"message": f"Deleted on {order.system}."})

    def _node(self, target: Target) -> NodeView:
        if target.system not in self._sims:
            raise ConfigError(f"The demo has only {' and '.join(self._sims)}.")
        if (node := self._sims[target.system].view.node(target.id)) is None or node.trashed:
            raise Stale(f"That node is no longer on {target.system}.")
        return node

    def _send(self, target: Target, method: str, path: str = "", **options: Any) -> None:
        """As one of its users would, through the REST API."""
        url = f"http://simulator{NODES}/{self._node(target).id}{path}"
        with httpx.Client(transport=self._sims[target.system].sync_transport(), auth=("admin", "admin")) as user:
            if (reply := user.request(method, url, **options)).is_error:
                raise Rejected(f"{target.system} refused that: {reply.json()['error']['briefSummary']}")


def _title(node: NodeView) -> str:
    title = node.properties.get("cm:title") or ""
    return str(next(iter(title.values()), "") if isinstance(title, dict) else title)


def _text(node: NodeView, most: int) -> str | None:
    """None for a folder, and for what is too long to edit here or is not text."""
    if node.type == "cm:folder" or node.size > LONGEST_TEXT:
        return None
    try:
        return (node.content or b"").decode()[:most]
    except UnicodeDecodeError:
        return None
