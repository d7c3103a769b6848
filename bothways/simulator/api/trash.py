"""The trashcan."""

from ..core import access, removal, sites
from ..core.errors import Refusal
from ..core.state import TRASH, Node
from ..core.times import rest_time
from ..wire import Response
from . import content, render
from .call import Call, Json
from .routing import route


def _may_see(call: Call, node: Node) -> bool:
    return node.owner == call.repo.work.user or access.is_admin(call.repo)


def _trashed(call: Call, node_id: str) -> Node:
    node = call.repo.get(node_id, TRASH)
    if not _may_see(call, node):
        raise access.denied()
    return node


def _entry(call: Call, node: Node, *, full: bool = True) -> Json:
    shown = render.entry(call, node, full=full)
    if "sys:archived" in node.aspects:
        shown["archivedAt"] = rest_time(node.props["sys:archivedDate"])
        shown["archivedByUser"] = render.user(call, node.props["sys:archivedBy"])
    return shown


@route("GET /deleted-nodes")
def list_trash(call: Call) -> Json:
    tops = [node for node in reversed(call.repo.children(call.repo.place("trash"))) if _may_see(call, node)]
    return call.page(tops, lambda node: _entry(call, node, full=False))


@route("GET /deleted-nodes/{id}")
def get_trashed(call: Call, node_id: str) -> Json:
    return {"entry": _entry(call, _trashed(call, node_id))}


@route("GET /deleted-nodes/{id}/content")
def download_trashed(call: Call, node_id: str) -> Response:
    return content.stream(call, _trashed(call, node_id))


@route("DELETE /deleted-nodes/{id}")
def purge(call: Call, node_id: str) -> None:
    node = _trashed(call, node_id)
    removal.destroy(call.repo, node)
    if node.type == "st:site":
        sites.drop_groups(call.repo, node)


@route("POST /deleted-nodes/{id}/restore")
def restore(call: Call, node_id: str) -> Json:
    node = _trashed(call, node_id)
    body = call.body(targetParentId=str, assocType=str) if call.request.body.size else {}
    if len(body) == 1:
        raise Refusal(400, "Missing targetParentId or assocType: a restore to another parent needs both")
    parent = call.node(body["targetParentId"]) if body else None
    via = call.repo.dictionary.known_association(body["assocType"], child=True).name if body else None
    removal.restore(call.repo, node, parent, via)
    call.include = []  # this call ignores it
    return {"entry": render.entry(call, node)}
