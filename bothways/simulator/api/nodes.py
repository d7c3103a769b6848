"""Reading, listing, creating, updating, moving, copying and deleting nodes."""

from typing import Any

from ..core import access, copies, edits, locks, mime, removal, rules, tree, versions
from ..core.blobs import EMPTY
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import Link, Node
from . import associations, content, fields, multipart, render
from .call import Call, Json, flag, shaped
from .routing import route

_FORUM_TYPES = ("fm:forums", "fm:forum", "fm:topic", "fm:post")
_SORT_KEYS = {"createdAt": "cm:created", "modifiedAt": "cm:modified", "createdByUser": "cm:creator"}
_SORT_KEYS |= {"modifiedByUser": "cm:modifier"}


def _is_ordinary(repo: Repository, kind: str) -> bool:
    return repo.dictionary.is_a(kind, "cm:cmobject") and not repo.dictionary.is_a(kind, "cm:systemfolder")


@route("GET /nodes/{id}")
def get_node(call: Call, node_id: str) -> Json:
    return {
        "entry": render.entry(call, tree.resolve(call.repo, call.node(node_id), call.query.get("relativePath", "")))
    }


def _wanted_types(repo: Repository, where: dict[str, str]) -> set[str]:
    dictionary = repo.dictionary
    listable = {kind for kind in dictionary.classes if _is_ordinary(repo, kind) and kind not in _FORUM_TYPES}
    wanted = listable
    if "nodeType" in where:
        name, _, subtypes = where["nodeType"].partition(" ")
        name = dictionary.known_class(name, aspect=False)
        wanted = {kind for kind in listable if kind == name or (subtypes and dictionary.is_a(kind, name))}
        # Alfresco takes a filter that no listable type passes for no filter at all.
        wanted = wanted or set(dictionary.classes)
    for key, base in (("isFolder", "cm:folder"), ("isFile", "cm:content")):
        if key in where:
            wanted = {kind for kind in wanted if dictionary.is_a(kind, base) == flag(where, key)}
    return wanted


def _sort_key(repo: Repository, node: Node, field: str) -> Any:
    if field in _SORT_KEYS:
        return node.props.get(_SORT_KEYS[field], 0)
    match field:
        case "isFolder":
            return repo.is_a(node, "cm:folder")
        case "name":
            return node.name.lower()
        case "nodeType":
            return node.type
        case "sizeInBytes":
            return node.content.data.size if node.content else -1
        case "mimeType":
            return node.content.mimetype if node.content else ""
    raise Refusal(400, f"Invalid sort field: {field}")


def _listing(call: Call, parent: Node) -> list[Link]:
    repo, nodes = call.repo, call.repo.state.nodes
    where = call.where("isPrimary", "isFolder", "isFile", "nodeType", "assocType")
    if parent.listing and parent.listing[0] == where and "orderBy" not in call.query:
        return parent.listing[1]
    links = [] if flag(where, "isPrimary") is False else [(child, nodes[child].via) for child in parent.children]
    links += [] if flag(where, "isPrimary") else parent.secondary_children
    types, via = _wanted_types(repo, where), where.get("assocType")
    links = [
        link
        for link in links
        if nodes[link[0]].type in types and "sys:hidden" not in nodes[link[0]].aspects and via in (None, link[1])
    ]
    for term in reversed(call.query.get("orderBy", "isFolder DESC,name").split(",")):
        field, _, direction = term.strip().partition(" ")
        keys = {child: _sort_key(repo, nodes[child], field) for child, _ in links}
        links.sort(key=lambda link: keys[link[0]], reverse=direction.upper() == "DESC")
    if "orderBy" not in call.query:
        repo.set(parent, "listing", (where, links))
    return links


@route("GET /nodes/{id}/children")
def list_children(call: Call, node_id: str) -> Json:
    repo, nodes = call.repo, call.repo.state.nodes
    parent = tree.resolve(repo, call.node(node_id), call.query.get("relativePath", ""))
    links = _listing(call, parent)
    if not access.is_admin(repo):
        links = [link for link in links if access.may(repo, nodes[link[0]], "ReadProperties")]
    if call.faults.listings:
        links = links[: len(links) // 2 if call.faults.listings == "partial" else 0]
    page = call.page(links, lambda link: render.entry(call, nodes[link[0]], full=False))
    if flag(call.query, "includeSource"):
        page["list"]["source"] = render.entry(call, parent)
    return page


def _create(call: Call, parent: Node, sent: Any) -> Node:
    repo, query = call.repo, call.query
    body = shaped(sent, "name", "nodeType", **fields.NODE_FIELDS)
    if "id" in body:
        raise Refusal(400, f"Unexpected id when trying to create a new node: {body['id']}")
    kind = repo.dictionary.known_class(body["nodeType"], aspect=False)
    if not _is_ordinary(repo, kind):
        raise Refusal(400, f"Invalid type: {kind} - expected a subtype of cm:cmobject, and no system folder")
    values = fields.values(repo, body.get("properties", {}))
    values.pop("cm:name", None)
    via = repo.dictionary.known_association(body.get("association", {}).get("assocType", "cm:contains"), child=True)
    parent = tree.make_folders(repo, parent, body.get("relativePath", ""))
    access.require(repo, parent, "CreateChildren")
    name = tree.free_name(repo, parent, body["name"]) if flag(query, "autoRename") else body["name"]
    node = tree.create(repo, parent, kind, name, values, via=via.name)
    for aspect in fields.aspects(repo, body.get("aspectNames", [])):
        edits.add_aspect(repo, node, aspect)
    if "permissions" in body:
        fields.set_permissions(repo, node, body["permissions"])
    if repo.is_a(node, "cm:content"):
        edits.set_content(repo, node, EMPTY, mime.by_name(name), "UTF-8")
        enabled, major = flag(query, "versioningEnabled"), flag(query, "majorVersion")
        if enabled or "comment" in query or (enabled is None and major is not None):
            content.first_version(repo, node, major is not False, query.get("comment"))
    for item in body.get("targets", ()):
        associations.add_target(call, node, item)
    for item in body.get("secondaryChildren", ()):
        associations.add_secondary_child(call, node, item)
    return node


@route("POST /nodes/{id}/children", 201)
def create_children(call: Call, node_id: str) -> Json:
    parent = call.node(node_id)
    if multipart.is_multipart(call.request):
        return {"entry": render.entry(call, content.upload(call, parent))}
    return call.each(lambda sent: render.entry(call, _create(call, parent, sent)))


@route("PUT /nodes/{id}")
def update_node(call: Call, node_id: str) -> Json:
    repo, node, body = call.repo, call.node(node_id), call.body(**fields.NODE_FIELDS)
    if not _is_ordinary(repo, node.type):
        raise Refusal(400, f"Invalid type: {node.type}")
    if body.get("parentId", node.parent) != node.parent:
        raise Refusal(400, "Cannot update parentId: use the move operation")
    values = fields.values(repo, body.get("properties", {}))
    name = (values.pop("cm:name") or node.id) if "cm:name" in values else None  # a nameless node goes by its id
    name = body.get("name") or name
    if values or name or "aspectNames" in body or "nodeType" in body:
        locks.require_writable(repo, node)
    if values.get("cm:owner", node.props.get("cm:owner")) != node.props.get("cm:owner"):
        access.require(repo, node, "SetOwner")
    kind = repo.dictionary.known_class(body.get("nodeType", node.type), aspect=False)
    if not repo.dictionary.is_a(kind, node.type) or not _is_ordinary(repo, kind):
        raise Refusal(400, f"Failed to change (specialise) node type - from {node.type} to {kind}")
    rules.specialise(repo, node, kind)
    if "aspectNames" in body:
        fields.replace_aspects(repo, node, body["aspectNames"])
    tree.rename(repo, node, name or node.name)
    edits.set_properties(repo, node, values)
    if "permissions" in body:
        fields.set_permissions(repo, node, body["permissions"])
    versions.settle(repo)
    return {"entry": render.entry(call, node)}


@route("DELETE /nodes/{id}")
def delete_node(call: Call, node_id: str) -> None:
    node = call.node(node_id)
    if "sys:undeletable" in node.aspects or node.parent is None:
        raise access.denied()
    removal.delete(call.repo, node, permanent=bool(flag(call.query, "permanent")))


def _destination(call: Call, node: Node) -> tuple[Node, str]:
    body = call.body("targetParentId", targetParentId=str, name=str)
    return call.node(body["targetParentId"]), body.get("name") or node.name


@route("POST /nodes/{id}/move")
def move_node(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    tree.move(call.repo, node, *_destination(call, node))
    return {"entry": render.entry(call, node)}


@route("POST /nodes/{id}/copy", 201)
def copy_node(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    return {"entry": render.entry(call, copies.copy(call.repo, node, *_destination(call, node)))}
