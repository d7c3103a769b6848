"""Applying the fields of a REST node body: properties, aspects and permissions."""

from typing import Any

from ..core import access, acls, edits, locks, removal, rules, sites
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import AUDIT, EVERYONE, Entry, Node
from ..core.values import convert
from .call import Json, shaped

# A GET body's other fields are accepted, and ignored.
NODE_FIELDS: dict[str, type] = {
    **dict.fromkeys(("id", "name", "nodeType", "parentId", "relativePath", "createdAt", "modifiedAt"), str),
    **dict.fromkeys(("properties", "permissions", "association", "content", "path", "definition"), dict),
    **dict.fromkeys(("createdByUser", "modifiedByUser"), dict),
    **dict.fromkeys(("aspectNames", "targets", "secondaryChildren", "allowableOperations"), list),
    **dict.fromkeys(("isFile", "isFolder", "isLink", "isLocked", "isFavorite"), bool),
}


def values(repo: Repository, sent: Json) -> dict[str, Any]:
    converted = {}
    for key, value in sent.items():
        prop = repo.dictionary.properties.get(repo.dictionary.short(key))
        if prop is None:
            raise Refusal(400, f"Unknown property: {key}")
        if prop.name.startswith("sys:") or prop.name in (*AUDIT, "cm:accessed"):
            raise Refusal(400, f"The property {prop.name} cannot be written")
        if prop.kind == "noderef" and isinstance(value, list):
            raise Refusal(500, f"A list cannot be cast to a string: {prop.name}")
        if prop.name == "cm:owner" and not (value and isinstance(value, str)):
            raise Refusal(500, "cm:owner must be a user name")
        if prop.name == "cm:owner" and value.lower() not in repo.state.people:
            raise Refusal(400, f"Unknown owner: {value}")
        converted[prop.name] = convert(prop, value, repo.work.language)
    return converted


def aspects(repo: Repository, sent: list[Any]) -> list[str]:
    names = [repo.dictionary.known_class(str(name), aspect=True) for name in sent]
    if any(name.startswith("sys:") for name in names):
        raise Refusal(400, "System aspects cannot be written")
    return names


def replace_aspects(repo: Repository, node: Node, sent: list[Any]) -> None:
    wanted = aspects(repo, sent)
    kept = [*wanted, "cm:auditable", *(["rule:rules"] if rules.rule_set(repo, node) else [])]
    for aspect in list(node.aspects):
        if aspect not in kept and not aspect.startswith("sys:"):
            removal.remove_aspect(repo, node, aspect)
    for aspect in wanted:
        if aspect != "cm:lockable" or not locks.ephemeral(repo, node):
            edits.add_aspect(repo, node, aspect)


def _entry(repo: Repository, sent: Any) -> Entry:
    item = shaped(sent, "authorityId", "name", authorityId=str, name=str, accessStatus=str)
    authority, status = item["authorityId"], item.get("accessStatus", "ALLOWED")
    if authority != EVERYONE and access.authority(repo.state, authority) is None:
        raise Refusal(400, f"Cannot set permissions on this node - unknown authority: {authority}")
    if item["name"] not in access.PERMISSIONS:
        raise Refusal(400, f"Cannot set permissions on this node - unknown permission name: {item['name']}")
    if status not in ("ALLOWED", "DENIED"):
        raise Refusal(400, f"Cannot set permissions on this node - unknown access status: {status}")
    return Entry(authority, item["name"], status == "ALLOWED")


def set_permissions(repo: Repository, node: Node, sent: Json) -> None:
    given = shaped(sent, isInheritanceEnabled=bool, locallySet=list, inherited=list, settable=list)
    if given.get("inherited"):
        raise Refusal(400, "Cannot set *inherited* permissions on this node")
    access.require(repo, node, "ChangePermissions")
    before, inherited = acls.settings(repo, node)
    inherits = given.get("isInheritanceEnabled", inherited)
    entries = [_entry(repo, item) for item in given["locallySet"]] if "locallySet" in given else list(before)
    if "locallySet" in given and len({entry[:2] for entry in entries}) < len(entries):
        raise Refusal(400, "Duplicate node permissions, there is more than one permission with the same authority")
    if not inherits and (site := sites.site_of(repo, node)):
        managers = sites.role_entry(site, "SiteManager")
        entries += [entry for entry in before if entry.authority == managers.authority]
        entries += [managers] if inherited else []
    acls.set_permissions(repo, node, entries, inherits)
