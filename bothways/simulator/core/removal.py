"""Taking things away: nodes, to the trashcan or for good, and aspects with all that hangs on them."""

from . import access, acls, edits, locks, tree
from .errors import Refusal
from .repository import Repository
from .state import LIVE, TRASH, Node

_NEVER_TRASHED = ("cm:workingcopy", "sys:temporary", "sys:hidden")


def delete(repo: Repository, top: Node, *, permanent: bool = False) -> None:
    """A user's delete, with its checks."""
    access.require(repo, top, "DeleteNode")
    if permanent and top.owner != repo.work.user:
        access.require_admin(repo)
    for node in repo.subtree(top):
        if "cm:checkedOut" not in node.aspects or not access.is_admin(repo):
            locks.check(repo, node)
    tree.notify_parent(repo, top, "outbound")
    kept = repo.dictionary.shapes[top.type].archive and not any(mark in top.aspects for mark in _NEVER_TRASHED)
    (_trash if kept and not permanent else destroy)(repo, top)


def _cut_links(repo: Repository, subtree: list[Node]) -> None:
    nodes, leaving = repo.state.nodes, {node.id for node in subtree}
    for node in subtree:
        for other, kind in list(node.sources):
            tree.unlink_peers(repo, nodes[other], node, kind)
            if kind == "cm:workingcopylink":  # deleting a working copy cancels its check-out
                edits.strip_aspect(repo, nodes[other], "cm:checkedOut")
                edits.strip_aspect(repo, nodes[other], "cm:lockable")
        for other, kind in list(node.targets):
            tree.unlink_peers(repo, node, nodes[other], kind)
        for other, kind in list(node.secondary_parents):
            tree.unlink_secondary(repo, nodes[other], node, kind)
        for other, kind in list(node.secondary_children):
            (tree.unlink_secondary if other in leaving else tree.remove_secondary)(repo, node, nodes[other], kind)
        if node.id in repo.state.models:
            repo.work.models[node.id] = node


def destroy(repo: Repository, top: Node) -> None:
    subtree = repo.subtree(top)
    _cut_links(repo, subtree)
    tree.detach(repo, top)
    for node in reversed(subtree):
        _drop_history(repo, node)
        acls.discard(repo, node)
        repo.bury(node)
        repo.pop(repo.state.nodes, node.id)


def _drop_history(repo: Repository, node: Node) -> None:
    for version in node.versions:
        repo.bury(version.frozen)
    repo.set(node, "versions", ())


def _change_store(repo: Repository, top: Node, parent: Node, via: str) -> None:
    tree.detach(repo, top)
    tree.attach(repo, top, parent, via)
    for node in repo.subtree(top):
        repo.bury(node)
        repo.set(node, "store", parent.store)
        repo.insert(node)
        if parent.store == TRASH:
            repo.set(node, "props", edits.reissued(repo, node.props))
        elif node.type == "cm:dictionaryModel":
            repo.work.models[node.id] = node
    acls.inherit(repo, top, acls.for_children(repo, parent), renew=True)


def association_text(repo: Repository, parent: str, via: str, node: Node) -> str:
    """A child association as Alfresco prints it."""
    long, primary = repo.dictionary.long, str((parent, via) == (node.parent, node.via)).lower()
    return f"{repo.state.nodes[parent].ref}|{node.ref}|{long(via)}|{long(node.step)}|{primary}|-1"


def _trash(repo: Repository, top: Node) -> None:
    _cut_links(repo, repo.subtree(top))
    marks = {
        "sys:archivedBy": repo.work.user,
        "sys:archivedDate": repo.work.now,
        "sys:archivedOriginalParentAssoc": association_text(repo, top.parent or "", top.via, top),
        "sys:archivedOriginalOwner": top.props.get("cm:owner"),
        "cm:owner": repo.work.user,
    }
    _change_store(repo, top, repo.place("trash"), "sys:children")
    edits.set_properties(repo, top, marks, audit=False)


def restore(repo: Repository, top: Node, parent: Node | None, via: str | None) -> None:
    if "sys:archived" not in top.aspects:
        raise Refusal(500, f"Only the top of a deleted tree can be restored: {top.id}")
    former_parent, _, former_via, *_ = top.props["sys:archivedOriginalParentAssoc"].split("|")
    parent = parent or repo.get(former_parent, LIVE)
    tree.require_folder(repo, parent)
    if owner := top.props["sys:archivedOriginalOwner"]:
        edits.set_properties(repo, top, {"cm:owner": owner}, audit=False)
    else:
        edits.strip_aspect(repo, top, "cm:ownable")
    edits.strip_aspect(repo, top, "sys:archived")
    _change_store(repo, top, parent, via or repo.dictionary.short(former_via))


def remove_aspect(repo: Repository, node: Node, aspect: str) -> None:
    """Its properties, associations and children go with it; with cm:versionable, the whole history."""
    if aspect not in node.aspects:
        return
    repo.modify(node)
    edits.strip_aspect(repo, node, aspect)
    nodes = repo.state.nodes
    kinds = [link.name for link in repo.dictionary.classes[aspect].associations]
    for other, kind in [link for link in node.targets if link[1] in kinds]:
        tree.unlink_peers(repo, node, nodes[other], kind)
    for other, kind in [link for link in node.secondary_children if link[1] in kinds]:
        tree.remove_secondary(repo, node, nodes[other], kind)
    for child in repo.children(node) if kinds else ():
        if child.via in kinds:
            destroy(repo, child)
    if aspect == "cm:versionable":
        _drop_history(repo, node)
