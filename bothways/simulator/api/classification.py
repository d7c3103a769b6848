"""Tags and categories. Both are cm:category nodes, which a property of the classified node refers to."""

from typing import Any

from ..core import access, edits, locks, removal, tree
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import Node
from ..wire import Response, json_response
from .call import Call, Json, shaped
from .routing import route

_BELOW = "cm:subcategories"


def annotatable(call: Call, node_id: str) -> Node:
    """A node that can take tags and comments."""
    repo, node = call.repo, call.node(node_id)
    if node.type.startswith("fm:") or not (repo.is_a(node, "cm:content") or repo.is_a(node, "cm:folder")):
        raise Refusal(405, f"Cannot tag or comment on a node of type {node.type}")
    return node


def _held(repo: Repository, node: Node, name: str) -> list[Node]:
    return [found for ref in node.props.get(name) or () if (found := repo.find(ref or ""))]


def _hold(repo: Repository, node: Node, name: str, category: Node) -> None:
    locks.require_writable(repo, node)
    if category.ref not in (refs := node.props.get(name) or ()):
        edits.set_properties(repo, node, {name: (*refs, category.ref)})


def _let_go(repo: Repository, node: Node, name: str, category: Node) -> None:
    locks.require_writable(repo, node)
    if category.ref not in (refs := node.props.get(name) or ()):
        raise Refusal(404, f"The node is not classified under {category.id}")
    edits.set_properties(repo, node, {name: tuple(ref for ref in refs if ref != category.ref)})


def _tag(repo: Repository, tag_id: str) -> Node:
    tag = repo.get(tag_id)
    if tag.parent != repo.place("Tags").id:
        raise Refusal(404, f"The entity with id: {tag_id} was not found")
    return tag


def _tag_entry(tag: Node) -> Json:
    return {"id": tag.id, "tag": tag.name}


def _tag_name(sent: Any) -> str:
    name: str = shaped(sent, "tag", tag=str)["tag"].lower()
    if "|" in name or "\n" in name:
        raise Refusal(400, "A tag cannot contain a vertical bar or a new line")
    return name


@route("GET /tags")
def list_all_tags(call: Call) -> Json:
    return call.page(sorted(call.repo.children(call.repo.place("Tags")), key=lambda tag: tag.name), _tag_entry)


@route("GET /tags/{id}")
def get_tag(call: Call, tag_id: str) -> Json:
    return {"entry": _tag_entry(_tag(call.repo, tag_id))}


@route("PUT /tags/{id}")
def rename_tag(call: Call, tag_id: str) -> Json:
    tag = _tag(call.repo, tag_id)
    access.require_admin(call.repo)
    tree.rename(call.repo, tag, _tag_name(call.json()))
    return {"entry": _tag_entry(tag)}


@route("GET /nodes/{id}/tags")
def list_tags(call: Call, node_id: str) -> Json:
    return call.page(_held(call.repo, call.node(node_id), "cm:taggable"), _tag_entry)


def _add_tag(repo: Repository, node: Node, sent: Any) -> Json:
    name, root = _tag_name(sent), repo.place("Tags")
    tag = repo.child(root, name, _BELOW) or tree.create(repo, root, "cm:category", name, via=_BELOW)
    _hold(repo, node, "cm:taggable", tag)
    return _tag_entry(tag)


@route("POST /nodes/{id}/tags", 201)
def add_tags(call: Call, node_id: str) -> Json:
    node = annotatable(call, node_id)
    return call.each(lambda sent: _add_tag(call.repo, node, sent))


@route("POST /service/api/node/workspace/SpacesStore/{id}/tags", blunt=True)
def add_tags_to_anything(call: Call, node_id: str) -> Response:
    node = call.node(node_id)
    for name in call.json():
        _add_tag(call.repo, node, {"tag": name})
    return json_response([tag.name for tag in _held(call.repo, node, "cm:taggable")])


@route("DELETE /nodes/{id}/tags/{tag}")
def remove_tag(call: Call, node_id: str, tag_id: str) -> None:
    _let_go(call.repo, call.node(node_id), "cm:taggable", _tag(call.repo, tag_id))


def _category(repo: Repository, category_id: str, *, or_root: bool = False) -> Node:
    if category_id == "-root-" and or_root:
        return repo.place("General")
    category = repo.get(category_id)
    if repo.place("General") not in repo.ancestors(category):
        raise Refusal(400, "Node id does not refer to a valid category")
    return category


def _category_entry(call: Call, category: Node) -> Json:
    repo = call.repo
    parent = "-root-" if category.parent == repo.place("General").id else category.parent
    shown = {"id": category.id, "name": category.name, "parentId": parent, "hasChildren": bool(category.children)}
    if "path" in call.include:
        shown["path"] = "".join("/" + above.name for above in list(repo.ancestors(category))[-2::-1])
    return shown


@route("GET /categories/{id}")
def get_category(call: Call, category_id: str) -> Json:
    return {"entry": _category_entry(call, _category(call.repo, category_id))}


@route("PUT /categories/{id}")
def rename_category(call: Call, category_id: str) -> Json:
    access.require_admin(call.repo)
    tree.rename(call.repo, _category(call.repo, category_id), call.body("name", name=str)["name"])
    return get_category(call, category_id)


@route("DELETE /categories/{id}")
def delete_category(call: Call, category_id: str) -> None:
    access.require_admin(call.repo)
    removal.destroy(call.repo, _category(call.repo, category_id))


@route("GET /categories/{id}/subcategories")
def list_subcategories(call: Call, category_id: str) -> Json:
    below = call.repo.children(_category(call.repo, category_id, or_root=True))
    return call.page(below, lambda category: _category_entry(call, category))


@route("POST /categories/{id}/subcategories", 201)
def create_subcategories(call: Call, category_id: str) -> Json:
    access.require_admin(call.repo)
    parent = _category(call.repo, category_id, or_root=True)

    def create(sent: Any) -> Json:
        name = shaped(sent, "name", name=str)["name"]
        return _category_entry(call, tree.create(call.repo, parent, "cm:category", name, via=_BELOW))

    return call.each(create)


@route("GET /nodes/{id}/category-links")
def list_category_links(call: Call, node_id: str) -> Json:
    held = _held(call.repo, call.node(node_id), "cm:categories")
    return call.page(held, lambda category: _category_entry(call, category))


@route("POST /nodes/{id}/category-links", 201)
def link_categories(call: Call, node_id: str) -> Json:
    node = call.node(node_id)

    def link(sent: Any) -> Json:
        category = _category(call.repo, shaped(sent, "categoryId", categoryId=str)["categoryId"])
        _hold(call.repo, node, "cm:categories", category)
        return _category_entry(call, category)

    return call.each(link)


@route("DELETE /nodes/{id}/category-links/{category}")
def unlink_category(call: Call, node_id: str, category_id: str) -> None:
    node = call.node(node_id)
    _let_go(call.repo, node, "cm:categories", _category(call.repo, category_id))
    if not node.props["cm:categories"]:
        removal.remove_aspect(call.repo, node, "cm:generalclassifiable")
