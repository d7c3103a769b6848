"""Version histories, and the versions that Alfresco makes unasked."""

from . import edits, locks, removal, tree
from .errors import Refusal
from .repository import Repository
from .state import AUDIT, HISTORY, Node, Version

# What belongs to the node itself, and not to one state of it.
_OWN_ASPECTS = (
    *("sys:", "cm:auditable", "cm:versionable", "cm:lockable", "cm:checkedOut", "cm:workingcopy"),
    *("cm:copiedfrom", "fm:discussable", "fm:commentsRollup", "rn:renditioned", "cm:thumbnailModification"),
)


def history(node: Node) -> tuple[Version, ...]:
    if node.versions and node.versions[0].label is None:
        raise Refusal(400, f"The version history of {node.id} holds a version without a label")
    return node.versions


def find(node: Node, label: str) -> Version:
    for version in history(node):
        if version.label == label:
            return version
    raise Refusal(404, f"The entity with id: {node.id}-{label} was not found")


def _next_label(node: Node, major: bool) -> str:
    labels = [version.label or "" for version in history(node)]
    if labels and (claimed := node.props.get("cm:versionLabel")) != labels[-1]:
        raise Refusal(500 if claimed in labels else 400, f"The label {claimed} is not the head of the version history")
    first, _, second = (labels[-1] if labels else "0.0").partition(".")
    if not (first + second).isdecimal():
        raise Refusal(400, f"Invalid version label: {labels[-1]}")
    return f"{int(first) + 1}.0" if major else f"{first}.{int(second or 0) + 1}"


def freeze(repo: Repository, node: Node, comment: str | None = None) -> None:
    """Add the node's present state to its history, under the label that it now has."""
    frozen = Node(repo.new_uuid(), HISTORY, node.type, dict(node.props), dict(node.aspects), version_of=node.id)
    if "cm:lockable" in node.aspects or locks.ephemeral(repo, node):  # a version keeps the aspect, but not the lock
        frozen.aspects["cm:lockable"] = None
        for prop in repo.dictionary.shapes["cm:lockable"].properties:
            frozen.props.pop(prop.name, None)
    repo.insert(frozen)
    repo.set(node, "versions", (*node.versions, Version(node.props.get("cm:versionLabel"), comment, frozen)))
    repo.work.versioned[node.id] = node


def create(repo: Repository, node: Node, major: bool, comment: str | None = None) -> None:
    label = {"cm:versionLabel": _next_label(node, major), "cm:versionType": "MAJOR" if major else "MINOR"}
    edits.set_properties(repo, node, label, audit=False)
    freeze(repo, node, comment)


def ensure(repo: Repository, node: Node) -> None:
    """Start a history unless there is one, as Share does before a check-out."""
    if "cm:versionable" not in node.aspects:
        edits.add_aspect(repo, node, "cm:versionable", audit=False)
        edits.set_properties(repo, node, {"cm:autoVersion": True, "cm:autoVersionOnUpdateProps": False}, audit=False)
    if not node.versions:
        create(repo, node, major=True)


def take_state(repo: Repository, node: Node, source: Node) -> None:
    """Give `node` the aspects, properties and bytes of `source`, which is a version or a working copy."""
    repo.modify(node)
    for aspect in list(node.aspects):
        if aspect not in source.aspects and not aspect.startswith(_OWN_ASPECTS):
            removal.remove_aspect(repo, node, aspect)
    for aspect in source.aspects:
        if not aspect.startswith(_OWN_ASPECTS) and aspect in repo.dictionary.classes:
            edits.add_aspect(repo, node, aspect)
    wanted = edits.reissued(repo, source.props)
    for name in node.props | wanted:
        prop = repo.dictionary.properties.get(name)
        if prop is None or name in (*AUDIT, "cm:name") or prop.owner.startswith(_OWN_ASPECTS):
            continue
        if name in wanted:
            repo.put(node.props, name, wanted[name])
        else:
            repo.pop(node.props, name)


def _go_back(repo: Repository, node: Node, version: Version) -> None:
    tree.rename(repo, node, version.frozen.name)
    take_state(repo, node, version.frozen)
    repo.work.versioned[node.id] = node


def revert(repo: Repository, node: Node, version: Version, major: bool, comment: str | None) -> None:
    # Alfresco reverts by way of a working copy, whose tombstone the feed then shows.
    scratch = Node(repo.new_uuid(), node.store, node.type)
    repo.insert(scratch)
    repo.bury(scratch)
    _go_back(repo, node, version)
    create(repo, node, major, comment)


def delete(repo: Repository, node: Node, version: Version) -> None:
    if len(node.versions) == 1:
        raise Refusal(422, "Cannot delete the last version")
    was_newest = version is node.versions[-1]
    repo.set(node, "versions", tuple(other for other in node.versions if other is not version))
    repo.bury(version.frozen)
    if was_newest:
        newest = node.versions[-1]
        _go_back(repo, node, newest)
        edits.set_properties(
            repo, node, {name: newest.frozen.props.get(name) for name in ("cm:versionLabel", "cm:versionType")}
        )


def settle(repo: Repository) -> None:
    """Make the automatic versions that this transaction has earned: at most one for each node."""
    work = repo.work
    for node in list((work.newly_versionable | work.new_content | work.new_properties).values()):
        props = node.props
        if "cm:versionable" not in node.aspects or node.id in work.versioned or not repo.find(node.id):
            continue
        if node.id in work.newly_versionable:
            if props.get("cm:initialVersion") and not node.versions:
                create(repo, node, props.get("cm:versionType") != "MINOR")
        elif props.get("cm:autoVersion") and (node.id in work.new_content or props.get("cm:autoVersionOnUpdateProps")):
            create(repo, node, major=False)
