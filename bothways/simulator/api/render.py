"""A node as REST v1 shows it."""

import math
from typing import Any

from ..core import access, acls, locks, mime, people
from ..core.dictionary import Property
from ..core.repository import Repository
from ..core.state import AUDIT, LIVE, Entry, Node
from ..core.times import rest_time
from ..core.values import in_language, java_text
from .call import Call, Json, compact

_NEVER_SHOWN = {"cm:name", "cm:content", *AUDIT, "cm:accessed"}
_NEVER_SHOWN |= {"cm:autoVersion", "cm:autoVersionOnUpdateProps", "cm:initialVersion"}
_USER_PROPERTIES = ("cm:owner", "cm:lockOwner", "cm:workingCopyOwner")
_OPERATIONS = {"delete": "DeleteNode", "update": "Write", "updatePermissions": "ChangePermissions"}


def user(call: Call, name: str) -> Json:
    if name not in call.users:
        call.users[name] = {"id": name, "displayName": people.display_name(call.repo, name)}
    return call.users[name]


def _value(repo: Repository, kind: str, value: Any) -> Any:
    if value is None or kind in ("text", "any"):
        return value
    match kind:
        case "mltext":
            return in_language(value, repo.work.language)
        case "date" | "datetime":
            return rest_time(value)
        case "noderef" | "category":
            return value.rpartition("/")[2]
        case "float" | "double" if not math.isfinite(value):
            return java_text(value)
        case "period":
            unit, _, expression = value.partition("|")
            return compact(periodType=unit, expression=expression)
        case "qname":
            uri, _, local = value.removeprefix("{").rpartition("}")
            return {"namespaceURI": uri, "localName": local, "prefixString": local}
        case "content":
            return None
    return value


def properties(call: Call, stored: dict[str, Any]) -> Json:
    repo, shown = call.repo, Json()
    for name, value in stored.items():
        if value is None or name in _NEVER_SHOWN or name.startswith("sys:"):
            continue
        kind = repo.dictionary.properties[name].kind
        is_reference = kind in ("noderef", "category")  # hidden while its target is not live
        if isinstance(value, tuple):
            shown[name] = [_value(repo, kind, item) for item in value if not is_reference or repo.find(item or "")]
        elif name in _USER_PROPERTIES:
            shown[name] = user(call, value)
        elif (not is_reference or repo.find(value)) and (plain := _value(repo, kind, value)) not in (None, ""):
            shown[name] = plain
    return shown


def _entry(entry: Entry) -> Json:
    status = "ALLOWED" if entry.allowed else "DENIED"
    return {"authorityId": entry.authority, "name": entry.permission, "accessStatus": status}


def settable(repo: Repository, node: Node) -> tuple[str, ...]:
    return access.SITE_ROLES if node.type == "st:site" else access.ROLES


def _permissions(repo: Repository, node: Node) -> Json:
    own, inherits = acls.settings(repo, node)
    above = (entry for acl in access.chain(repo.state, node.acl) if acl.id != node.acl for entry in acl.entries)
    return compact(
        isInheritanceEnabled=inherits,
        inherited=[_entry(entry) for entry in dict.fromkeys(above)],
        locallySet=[_entry(entry) for entry in own],
        settable=list(settable(repo, node)),
    )


def _aspects(node: Node) -> list[str]:
    return [aspect for aspect in node.aspects if not aspect.startswith("sys:")]


def _path(repo: Repository, node: Node) -> Json:
    elements: list[Json] = []
    complete = True
    for above in repo.ancestors(node):
        if above.parent is None:
            break
        if not access.may(repo, above, "ReadProperties"):
            complete = False
            break
        elements.insert(0, compact(id=above.id, name=above.name, nodeType=above.type, aspectNames=_aspects(above)))
    if not elements:
        return {}
    return {"name": "".join("/" + step["name"] for step in elements), "isComplete": complete, "elements": elements}


def entry(call: Call, node: Node, *, full: bool = True) -> Json:
    """In lists (`full` off), properties and aspects must be asked for."""
    repo, props, include = call.repo, node.props, call.include
    lineage = repo.dictionary.shapes[node.type].lineage
    is_link = "cm:link" in lineage
    target = repo.find(props.get("cm:destination") or "") if is_link else None
    looks = repo.dictionary.shapes[target.type].lineage if target else lineage
    shown: Json = {
        "id": node.id,
        "name": node.name,
        "nodeType": node.type,
        "isFile": "cm:content" in looks or node.type == "app:filelink",
        "isFolder": ("cm:folder" in looks and "cm:systemfolder" not in looks) or node.type == "app:folderlink",
    }
    if node.parent and node.store == LIVE:
        shown["parentId"] = node.parent
    if "cm:auditable" in node.aspects:
        shown["createdAt"], shown["createdByUser"] = rest_time(props["cm:created"]), user(call, props["cm:creator"])
        shown["modifiedAt"], shown["modifiedByUser"] = rest_time(props["cm:modified"]), user(call, props["cm:modifier"])
    if content := node.content:
        shown["content"] = compact(
            mimeType=content.mimetype,
            mimeTypeName=mime.display_name(content.mimetype),
            sizeInBytes=content.data.size,
            encoding=content.encoding,
        )
    in_memory = locks.ephemeral(repo, node)
    if full or "aspectNames" in include:
        aspects = _aspects(node)
        if in_memory and "cm:lockable" not in aspects:
            aspects.append("cm:lockable")
        shown |= compact(aspectNames=aspects)
    if in_memory or "cm:lockable" in node.aspects:
        props = {"cm:lockLifetime": "PERSISTENT"} | props | (in_memory or {})
    if (full or "properties" in include) and (values := properties(call, props)):
        shown["properties"] = values
    if include:
        shown |= _extras(call, node, is_link)
    return shown


def _extras(call: Call, node: Node, is_link: bool) -> Json:
    repo, include = call.repo, call.include
    shown: Json = {}
    if "isLocked" in include:
        shown["isLocked"] = locks.current(repo, node) is not None
    if "isLink" in include:
        shown["isLink"] = is_link
    if "isFavorite" in include:
        shown["isFavorite"] = False
    if "association" in include and node.parent:
        shown["association"] = {"assocType": node.via, "isPrimary": True}
    if "path" in include:
        shown["path"] = _path(repo, node)
    if "permissions" in include and access.may(repo, node, "ReadPermissions"):
        shown["permissions"] = _permissions(repo, node)
    if "allowableOperations" in include:
        operations = _OPERATIONS | ({"create": "AddChildren"} if repo.is_a(node, "cm:folder") else {})
        allowed = [name for name, permission in operations.items() if access.may(repo, node, permission)]
        shown |= compact(allowableOperations=allowed)
    if "definition" in include:
        shapes = (repo.dictionary.shapes[cls] for cls in (node.type, *node.aspects))
        shown["definition"] = {"properties": definitions([prop for shape in shapes for prop in shape.properties])}
    return shown


def definitions(props: list[Property]) -> list[Json]:
    return [
        compact(
            id=prop.name,
            title=prop.title,
            dataType=f"d:{prop.kind}",
            defaultValue=prop.default,
            isMultiValued=prop.multiple,
            isMandatory=prop.mandatory,
            isMandatoryEnforced=prop.enforced,
            isProtected=prop.protected,
            constraints=[{"id": c.name, "type": c.kind, "parameters": c.parameters} for c in prop.constraints],
        )
        for prop in props
        if prop.name != "cm:content" and not prop.name.startswith("sys:")
    ]
