"""Where nodes hang: creating, renaming and moving them, and the associations between them."""

import re
import zlib
from typing import Any

from . import access, acls, edits, locks, mime
from .dictionary import Association
from .errors import Refusal
from .repository import Repository
from .state import LIVE, Node

_BAD_NAME = re.compile(r'["*\\><?/:|]|[. ]\Z')


def check_name(name: str) -> None:
    if "\0" in name:
        raise Refusal(409, f"Duplicate child name not allowed: {name!r}")  # how Alfresco reads the database's error
    if not name or _BAD_NAME.search(name):
        raise Refusal(422, f"Value '{name}' is not valid as a file name")


def _claim_name(repo: Repository, parent: Node, via: str, node: Node) -> None:
    key = via, node.name.lower()
    if key in parent.names:
        raise Refusal(409, f"Duplicate child name not allowed: {node.name}")
    repo.put(parent.names, key, node.id)
    forget_listing(repo, parent)


def _release_name(repo: Repository, parent: Node, via: str, node: Node) -> None:
    repo.pop(parent.names, (via, node.name.lower()))
    forget_listing(repo, parent)


def forget_listing(repo: Repository, parent: Node) -> None:
    if parent.listing:
        repo.set(parent, "listing", None)


def attach(repo: Repository, node: Node, parent: Node, via: str) -> None:
    if parent.store == LIVE:
        _claim_name(repo, parent, via, node)
    repo.put(parent.children, node.id, None)
    repo.set(node, "parent", parent.id)
    repo.set(node, "via", via)


def detach(repo: Repository, node: Node) -> None:
    parent = repo.state.nodes[node.parent or ""]
    _release_name(repo, parent, node.via, node)
    repo.pop(parent.children, node.id)


def notify_parent(repo: Repository, node: Node, trigger: str | None = None) -> None:
    """The parent's cm:modified will follow, and its rules for `trigger` will run."""
    if node.parent and node.via == "cm:contains":
        repo.work.parents[node.parent] = repo.state.nodes[node.parent]
        if trigger:
            repo.work.events.append((trigger, node, node.parent))


def _check_ends(repo: Repository, link: Association, source: Node, target: Node) -> None:
    if repo.dictionary.classes[link.owner].is_aspect:
        edits.add_aspect(repo, source, link.owner)
    if not repo.is_a(source, link.owner) or not repo.is_a(target, link.target):
        raise Refusal(422, f"{link.name} cannot lead from a {source.type} to a {target.type}")


def create(
    repo: Repository,
    parent: Node | None,
    kind: str,
    name: str | None,
    values: dict[str, Any] | None = None,
    *,
    via: str = "cm:contains",
    node_id: str = "",
    store: str = LIVE,
) -> Node:
    """Make a node. `values` are converted already, and may hold the audit fields."""
    work = repo.work
    node = Node(node_id or repo.new_uuid(), store, kind, {"sys:locale": work.language})
    if name is not None:
        check_name(name)
        node.props["cm:name"] = name
    node.step = f"cm:{node.name}"
    work.created[node.id] = work.edited[node.id] = node
    repo.put(repo.state.nodes, node.id, node)
    repo.insert(node)
    edits.fill(repo, node, kind)
    if "cm:auditable" in node.aspects:
        node.props |= {"cm:created": work.now, "cm:creator": work.user}
        node.props |= {"cm:modified": work.now, "cm:modifier": work.user}
    edits.set_properties(repo, node, values or {})
    if parent:
        _check_ends(repo, repo.dictionary.associations[via], parent, node)
        attach(repo, node, parent, via)
        acls.assign(repo, node, acls.for_children(repo, parent))
        # Inbound rules wait for a file's first bytes.
        waits = repo.is_a(node, "cm:content") and not (node.content and node.content.data.size)
        notify_parent(repo, node, None if waits else "inbound")
    return node


def free_name(repo: Repository, parent: Node, name: str) -> str:
    """`a.txt`, else `a-1.txt`, `a-2.txt` and so on."""
    stem, dot, extension = name.rpartition(".") if "." in name[1:] else (name, "", "")
    number = 0
    while repo.child(parent, name):
        number += 1
        name = f"{stem}-{number}{dot}{extension}"
    return name


def _steps(path: str) -> list[str]:
    return [step.strip() for step in path.split("/") if step.strip()]


def resolve(repo: Repository, node: Node, path: str) -> Node:
    for step in _steps(path):
        child = repo.child(node, step)
        if child is None or not access.may(repo, child, "ReadProperties"):
            raise Refusal(404, f"The entity with relativePath: {path} was not found")
        node = child
    return node


def make_folders(repo: Repository, node: Node, path: str) -> Node:
    for step in _steps(path):
        child = repo.child(node, step)
        if child is None:
            access.require(repo, node, "CreateChildren")
            child = create(repo, node, "cm:folder", step)
        elif not repo.is_a(child, "cm:folder"):
            raise Refusal(409, f"A file is in the way of the path: {step}")
        node = child
    return node


def _mark_new_path(repo: Repository, node: Node) -> None:
    """Tell an indexer that the paths below this node have changed."""
    repo.modify(node)
    checksum = zlib.crc32(repr((node.parents, node.name)).encode())
    edits.set_properties(repo, node, {"sys:cascadeTx": node.txn, "sys:cascadeCRC": checksum}, audit=False)


def rename(repo: Repository, node: Node, name: str) -> None:
    if name == node.name:
        return
    check_name(name)
    if node.type == "st:site" or "st:siteContainer" in node.aspects:
        raise Refusal(422, "Sites and their containers cannot be renamed")
    parents = [(repo.state.nodes[parent], via) for parent, via in node.parents]
    for parent, via in parents:
        _release_name(repo, parent, via, node)
    edits.set_properties(repo, node, {"cm:name": name})
    for parent, via in parents:
        _claim_name(repo, parent, via, node)
    repo.set(node, "step", f"cm:{name}")
    _mark_new_path(repo, node)
    notify_parent(repo, node)
    content = node.content
    if content and content.mimetype == mime.UNKNOWN and mime.by_name(name) != mime.UNKNOWN:
        edits.set_content(repo, node, content.data, mime.by_name(name), content.encoding, content.locale)


def _refuse_cycle(repo: Repository, parent: Node, child: Node) -> None:
    above = [parent.id]
    for node_id in above:
        above += [other for other, _ in repo.state.nodes[node_id].parents if other not in above]
    if child.id in above:
        raise Refusal(400, "Parent/child cycle detected")


def require_folder(repo: Repository, node: Node) -> None:
    if not repo.is_a(node, "cm:folder"):
        raise Refusal(400, f"NodeId of folder is expected: {node.id}")
    access.require(repo, node, "CreateChildren")


def move(repo: Repository, node: Node, parent: Node, name: str) -> None:
    if "sys:unmovable" in node.aspects:
        raise access.denied()
    if parent.id == node.parent:
        if name != node.name:
            locks.require_writable(repo, node)
        rename(repo, node, name)
        return
    require_folder(repo, parent)
    locks.require_writable(repo, node, "DeleteNode")
    _refuse_cycle(repo, parent, node)
    notify_parent(repo, node, "outbound")
    detach(repo, node)
    # The new name needs to be free only in the new place.
    repo.set(node, "parent", None)
    rename(repo, node, name)
    attach(repo, node, parent, "cm:contains")
    _mark_new_path(repo, node)
    notify_parent(repo, node, "inbound")
    acls.inherit(repo, node, acls.for_children(repo, parent))


def add_secondary(repo: Repository, parent: Node, child: Node, via: str) -> None:
    _check_ends(repo, repo.dictionary.associations[via], parent, child)
    _refuse_cycle(repo, parent, child)
    _claim_name(repo, parent, via, child)
    repo.put(parent.secondary_children, (child.id, via), None)
    repo.put(child.secondary_parents, (parent.id, via), None)
    _mark_new_path(repo, child)
    repo.work.events.append(("inbound", child, parent.id))


def unlink_secondary(repo: Repository, parent: Node, child: Node, via: str) -> None:
    _release_name(repo, parent, via, child)
    repo.pop(parent.secondary_children, (child.id, via))
    repo.pop(child.secondary_parents, (parent.id, via))


def remove_secondary(repo: Repository, parent: Node, child: Node, via: str) -> None:
    unlink_secondary(repo, parent, child, via)
    _mark_new_path(repo, child)


def link_peers(repo: Repository, source: Node, target: Node, kind: str) -> None:
    repo.put(source.targets, (target.id, kind), None)
    repo.put(target.sources, (source.id, kind), None)


def add_peer(repo: Repository, source: Node, target: Node, kind: str) -> None:
    link = repo.dictionary.associations[kind]
    if (target.id, kind) in source.targets:
        raise Refusal(409, "An association of this assoc type already exists between these two nodes")
    _check_ends(repo, link, source, target)
    for many, ends in ((link.many_targets, source.targets), (link.many_sources, target.sources)):
        if not many and any(other == kind for _, other in ends):
            raise Refusal(422, f"The multiplicity of {kind} has been violated")
    link_peers(repo, source, target, kind)
    repo.modify(source)


def unlink_peers(repo: Repository, source: Node, target: Node, kind: str) -> None:
    repo.pop(source.targets, (target.id, kind))
    repo.pop(target.sources, (source.id, kind))
