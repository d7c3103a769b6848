"""Copies of nodes, and the working copies that a check-out makes."""

from . import access, acls, edits, locks, removal, tree, versions
from .errors import Refusal
from .repository import Repository
from .state import Node

_NOT_COPIED = (
    *("sys:", "cm:auditable", "cm:lockable", "cm:checkedOut", "cm:workingcopy", "cm:copiedfrom", "cm:ownable"),
    *("fm:discussable", "fm:commentsRollup", "rn:renditioned", "cm:thumbnailModification", "qshare:shared"),
    "rule:rules",
)
_NEW_IN_A_COPY = ("cm:name", "cm:versionLabel", "cm:versionType")
_WORKING_COPY = " (Working Copy)"


def _copy_one(repo: Repository, source: Node, parent: Node, name: str) -> Node:
    owners = repo.dictionary.properties
    values = {
        key: value
        for key, value in edits.reissued(repo, source.props).items()
        if key not in _NEW_IN_A_COPY and not owners[key].owner.startswith(_NOT_COPIED)
    }
    node = tree.create(repo, parent, source.type, name, values)
    for aspect in source.aspects:
        if not aspect.startswith(_NOT_COPIED):
            edits.add_aspect(repo, node, aspect)
    for target, kind in source.targets:
        if not repo.dictionary.associations[kind].owner.startswith(_NOT_COPIED):
            tree.link_peers(repo, node, repo.state.nodes[target], kind)
    if access.may(repo, source, "ReadPermissions"):
        acls.set_permissions(repo, node, *acls.settings(repo, source))
    tree.add_peer(repo, node, source, "cm:original")
    return node


def copy(repo: Repository, source: Node, parent: Node, name: str) -> Node:
    tree.require_folder(repo, parent)
    originals = repo.subtree(source)  # listed first, as the copy may land inside them
    made = {source.id: _copy_one(repo, source, parent, name)}
    for node in originals[1:]:
        ordinary = node.via == "cm:contains" and "cm:workingcopy" not in node.aspects
        if node.parent in made and ordinary and access.may(repo, node, "Read"):
            made[node.id] = _copy_one(repo, node, made[node.parent], node.name)
    return made[source.id]


def check_out(repo: Repository, node: Node) -> Node:
    locks.require_writable(repo, node)
    if "cm:workingcopy" in node.aspects:
        raise Refusal(400, "A working copy cannot be checked out")
    stem, dot, extension = node.name.rpartition(".") if "." in node.name else (node.name, "", "")
    draft = _copy_one(repo, node, repo.get(node.parent or ""), f"{stem}{_WORKING_COPY}{dot}{extension}")
    marks = {"cm:workingCopyLabel": _WORKING_COPY[1:], "cm:workingCopyMode": "offlineEditing"}
    edits.set_properties(repo, draft, marks | dict.fromkeys(("cm:workingCopyOwner", "cm:owner"), repo.work.user))
    edits.add_aspect(repo, draft, "cm:lockable")
    edits.add_aspect(repo, node, "cm:checkedOut", audit=False)
    tree.link_peers(repo, node, draft, "cm:workingcopylink")
    locks.lock(repo, node, "READ_ONLY_LOCK")
    return draft


def end_check_out(repo: Repository, draft: Node, *, keep: bool) -> Node:
    """Check a working copy in, or throw it away. Returns the original."""
    originals = [other for other, kind in draft.sources if kind == "cm:workingcopylink"]
    if not originals:
        raise Refusal(500, f"The node {draft.id} is not the working copy of anything")
    access.require(repo, draft, "Unlock")
    node = repo.get(originals[0])
    # The original keeps its owner, or its lack of one.
    edits.strip_aspect(repo, draft, "cm:ownable")
    if "cm:owner" in node.props:
        edits.set_properties(repo, draft, {"cm:owner": node.props["cm:owner"]})
    tree.notify_parent(repo, draft)
    removal.destroy(repo, draft)
    if keep:
        tree.rename(repo, node, draft.name.replace(_WORKING_COPY, ""))
        versions.take_state(repo, node, draft)
        if "cm:versionable" in node.aspects:
            versions.create(repo, node, major=False)
    return node
