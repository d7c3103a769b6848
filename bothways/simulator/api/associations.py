"""Peer associations and secondary parents."""

from collections.abc import Iterable
from typing import Any

from ..core import access, tree
from ..core.errors import Refusal
from ..core.state import Link, Node
from . import render
from .call import Call, Json, flag, shaped
from .routing import route


def _ends(call: Call, links: Iterable[Link], primary: Link | None = None, *, of_tree: bool = False) -> Json:
    repo, where = call.repo, call.where("assocType", "isPrimary")

    def show(link: Link) -> Json:
        association: Json = {"assocType": link[1]} | ({"isPrimary": link == primary} if of_tree else {})
        return render.entry(call, repo.state.nodes[link[0]], full=False) | {"association": association}

    wanted = [
        link
        for link in links
        if where.get("assocType") in (None, link[1])
        and flag(where, "isPrimary") in (None, link == primary)
        and access.may(repo, repo.state.nodes[link[0]], "ReadProperties")
    ]
    return call.page(wanted, show)


def _chosen(call: Call, links: Iterable[Link], other: Node) -> list[str]:
    """The types to remove: with none named, every type between the two nodes."""
    kinds = [kind for end, kind in links if end == other.id and call.query.get("assocType") in (None, kind)]
    if not kinds:
        raise Refusal(404, f"There is no such association with {other.id}")
    return kinds


@route("GET /nodes/{id}/targets")
def list_targets(call: Call, node_id: str) -> Json:
    return _ends(call, call.node(node_id).targets)


@route("GET /nodes/{id}/sources")
def list_sources(call: Call, node_id: str) -> Json:
    return _ends(call, call.node(node_id).sources)


def add_target(call: Call, node: Node, sent: Any) -> Json:
    item = shaped(sent, "targetId", "assocType", targetId=str, assocType=str)
    kind = call.repo.dictionary.known_association(item["assocType"], child=False).name
    tree.add_peer(call.repo, node, call.node(item["targetId"]), kind)
    return item


@route("POST /nodes/{id}/targets", 201)
def add_targets(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    access.require(call.repo, node, "WriteProperties")
    return call.each(lambda sent: add_target(call, node, sent))


@route("DELETE /nodes/{id}/targets/{target}")
def remove_target(call: Call, node_id: str, target_id: str) -> None:
    node, target = call.node(node_id), call.node(target_id)
    access.require(call.repo, node, "WriteProperties")
    for kind in _chosen(call, node.targets, target):
        tree.unlink_peers(call.repo, node, target, kind)
    call.repo.modify(node)


@route("GET /nodes/{id}/parents")
def list_parents(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    return _ends(call, node.parents, (node.parent or "", node.via), of_tree=True)


@route("GET /nodes/{id}/secondary-children")
def list_secondary_children(call: Call, node_id: str) -> Json:
    return _ends(call, call.node(node_id).secondary_children, of_tree=True)


def add_secondary_child(call: Call, node: Node, sent: Any) -> Json:
    item = shaped(sent, "childId", "assocType", childId=str, assocType=str)
    kind = call.repo.dictionary.known_association(item["assocType"], child=True).name
    tree.add_secondary(call.repo, node, call.node(item["childId"]), kind)
    return item


@route("POST /nodes/{id}/secondary-children", 201)
def add_secondary_children(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    access.require(call.repo, node, "CreateChildren")
    return call.each(lambda sent: add_secondary_child(call, node, sent))


@route("DELETE /nodes/{id}/secondary-children/{child}")
def remove_secondary_child(call: Call, node_id: str, child_id: str) -> None:
    node, child = call.node(node_id), call.node(child_id)
    access.require(call.repo, node, "DeleteChildren")
    for kind in _chosen(call, node.secondary_children, child):
        tree.remove_secondary(call.repo, node, child, kind)
