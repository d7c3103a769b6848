"""Comments: fm:post nodes in a hidden forum under the node that they are about."""

from typing import Any

from ..core import access, edits, locks, removal, tree
from ..core.blobs import Blob
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import Node
from ..core.times import rest_time
from .call import Call, Json, shaped
from .classification import annotatable
from .people import person_entry
from .routing import route

_EDITED_AFTER_MS = 100
_FIELDS: dict[str, type] = {"id": str, "title": str, "content": str, "createdBy": dict, "modifiedBy": dict}


def _topic(repo: Repository, node: Node) -> Node | None:
    forum = next((child for child in repo.children(node) if child.via == "fm:discussion"), None)
    return forum and repo.child(forum, "Comments")


def _comment(call: Call, node: Node, comment_id: str) -> Node:
    post, topic = call.repo.get(comment_id), _topic(call.repo, node)
    if topic is None or post.parent != topic.id:
        raise Refusal(400, f"{comment_id} is not a comment on this node")
    return post


def _may_change(repo: Repository, node: Node, post: Node) -> bool:
    lock = locks.current(repo, node)
    return access.may(repo, post, "DeleteNode") and (lock is None or lock["cm:lockOwner"] == repo.work.user)


def _entry(call: Call, node: Node, post: Node) -> Json:
    def author(name: str) -> Json:
        person = call.repo.state.people.get(name.lower())
        return person_entry(call, person, capabilities=False) if person else {"id": name, "displayName": name}

    props, changeable = post.props, _may_change(call.repo, node, post)
    return {
        "id": post.id,
        "content": post.content.data.read().decode(errors="replace") if post.content else "",
        "createdAt": rest_time(props["cm:created"]),
        "createdBy": author(props["cm:creator"]),
        "modifiedAt": rest_time(props["cm:modified"]),
        "modifiedBy": author(props["cm:modifier"]),
        "edited": props["cm:modified"] - props["cm:created"] > _EDITED_AFTER_MS,
        "canEdit": changeable,
        "canDelete": changeable,
    }


def _write(repo: Repository, post: Node, sent: Any) -> None:
    text = shaped(sent, "content", **_FIELDS)["content"]
    edits.set_content(repo, post, Blob.of(text.encode(errors="replace")), "text/html", "UTF-8")


def _count(repo: Repository, node: Node) -> None:
    topic = _topic(repo, node)
    edits.set_properties(repo, node, {"fm:commentCount": len(topic.children) if topic else 0})


@route("GET /nodes/{id}/comments")
def list_comments(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    topic = _topic(call.repo, node)
    return call.page(call.repo.children(topic)[::-1] if topic else [], lambda post: _entry(call, node, post))


@route("POST /nodes/{id}/comments", 201)
def add_comments(call: Call, node_id: str) -> Json:
    repo, node = call.repo, annotatable(call, node_id)
    access.require(repo, node, "CreateChildren")
    locks.require_writable(repo, node)

    def add(sent: Any) -> Json:
        topic = _topic(repo, node)
        if topic is None:
            forum = tree.create(repo, node, "fm:forum", f"{node.name} discussion", via="fm:discussion")
            forum.step = "fm:discussion"
            topic = tree.create(repo, forum, "fm:topic", "Comments")
        post = tree.create(repo, topic, "fm:post", repo.new_uuid())
        _write(repo, post, sent)
        _count(repo, node)
        return _entry(call, node, post)

    return call.each(add)


def _changeable(call: Call, node: Node, comment_id: str) -> Node:
    post = _comment(call, node, comment_id)
    locks.check(call.repo, node)
    access.require(call.repo, post, "DeleteNode")
    return post


@route("PUT /nodes/{id}/comments/{comment}")
def edit_comment(call: Call, node_id: str, comment_id: str) -> Json:
    node = call.node(node_id)
    post = _changeable(call, node, comment_id)
    _write(call.repo, post, call.json())
    return {"entry": _entry(call, node, post)}


@route("DELETE /nodes/{id}/comments/{comment}")
def delete_comment(call: Call, node_id: str, comment_id: str) -> None:
    node = call.node(node_id)
    removal.destroy(call.repo, _changeable(call, node, comment_id))
    _count(call.repo, node)
