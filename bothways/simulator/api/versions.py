"""Version histories."""

from ..core import access, locks, versions
from ..core.state import Version
from ..wire import Response
from . import content, render
from .call import Call, Json, compact
from .routing import route


def _entry(call: Call, version: Version, *, full: bool = True) -> Json:
    shown = render.entry(call, version.frozen, full=full)
    del shown["createdAt"], shown["createdByUser"]
    return shown | compact(id=version.label, versionComment=version.comment)


@route("GET /nodes/{id}/versions")
def list_versions(call: Call, node_id: str) -> Json:
    return call.page(versions.history(call.node(node_id))[::-1], lambda version: _entry(call, version, full=False))


@route("GET /nodes/{id}/versions/{label}")
def get_version(call: Call, node_id: str, label: str) -> Json:
    return {"entry": _entry(call, versions.find(call.node(node_id), label))}


@route("GET /nodes/{id}/versions/{label}/content")
def download_version(call: Call, node_id: str, label: str) -> Response:
    node = call.node(node_id)
    access.require(call.repo, node, "ReadContent")
    return content.stream(call, versions.find(node, label).frozen)


@route("DELETE /nodes/{id}/versions/{label}")
def delete_version(call: Call, node_id: str, label: str) -> None:
    node = call.node(node_id)
    version = versions.find(node, label)
    access.require(call.repo, node, "Delete")
    if version is node.versions[-1]:
        locks.check(call.repo, node)
    versions.delete(call.repo, node, version)


@route("POST /nodes/{id}/versions/{label}/revert")
def revert(call: Call, node_id: str, label: str) -> Json:
    node, body = call.node(node_id), call.body(majorVersion=bool, comment=str)
    version = versions.find(node, label)
    locks.require_writable(call.repo, node, "Write")
    versions.revert(call.repo, node, version, body.get("majorVersion", False), body.get("comment"))
    return {"entry": _entry(call, node.versions[-1])}
