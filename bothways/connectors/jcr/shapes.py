"""From JCR nodes to ours. A file is a document, any other node a folder, and a binary property a document in that."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from bothways.connectors.jcr.access import in_force
from bothways.connectors.jcr.items import CONTENT, DATA, POLICY, join
from bothways.connectors.jcr.tree import Place
from bothways.connectors.mime import mime_of
from bothways.nodes import DOCUMENT, FOLDER, INHERITED, Audit, Content, Node, Permissions

# Parts a node's id from the name of a binary property. No JCR name can hold it.
BINARY = "|"
_PLAIN_TYPES = {"nt:file": DOCUMENT, "nt:folder": FOLDER, "nt:unstructured": FOLDER, "rep:root": FOLDER, "": FOLDER}
_RENAMED = {"jcr:title": "cm:title", "jcr:description": "cm:description"}
# The repository's own bookkeeping, and what a node holds in fields of its own.
_NOT_PROPERTIES = frozenset(
    f"jcr:{name}"
    for names in (
        ("primaryType", "mixinTypes", "uuid", "created", "createdBy", "lastModified", "lastModifiedBy", "etag"),
        ("mimeType", "encoding", "lockOwner", "lockIsDeep", "isCheckedOut", "versionHistory", "baseVersion"),
        ("predecessors", "mergeFailed", "activity", "configuration"),
    )
    for name in names
)


class Local(NamedTuple):
    # Those in force. None if they cannot be read.
    access: Permissions | None
    childless: bool = True
    # The path of the property that holds a document's bytes, and which of its values if it has several.
    data: str = ""
    value: int | None = None


def _millis(value: object) -> int:
    return round(value.timestamp() * 1000) if isinstance(value, datetime) else 0


def _audit(values: dict[str, Any]) -> Audit:
    creator, created = str(values.get("jcr:createdBy", "")), _millis(values.get("jcr:created"))
    modifier, modified = str(values.get("jcr:lastModifiedBy", creator)), _millis(values.get("jcr:lastModified"))
    return Audit(creator, created, modifier, modified or created)


def _content(name: str, size: int, values: dict[str, Any]) -> Content:
    mime, encoding = (
        values.get("jcr:mimeType") or mime_of(name) or "application/octet-stream",
        values.get("jcr:encoding"),
    )
    return Content(size, str(mime).partition(";")[0].strip(), encoding and str(encoding))


def node_of(place: Place) -> Node:
    """A document is partial: only a hash of its bytes can tell whether they have changed."""
    item, resource, access = place.item, place.resource, None if place.rules is None else in_force(place.rules)
    values, content, own = item.properties, Content(), POLICY in item.children or place.path == "/"
    if resource is None:
        local = Local(access, not (item.binaries or item.children))
    else:
        values, size = resource.properties | values, resource.binaries.get(DATA)
        content = _content(place.name, size if isinstance(size, int) else 0, values)
        local, own = Local(access, data=f"{place.path}/{CONTENT}/{DATA}"), own or POLICY in resource.children
    return Node(
        id=place.id,
        parent=place.ancestors[-1] if place.ancestors else "",
        name=place.name,
        folder=resource is None,
        type=_PLAIN_TYPES.get(item.type, item.type),
        properties={_RENAMED.get(name, name): value for name, value in values.items() if name not in _NOT_PROPERTIES},
        aspects=frozenset(name for name in item.mixins if not name.startswith(("mix:", "rep:"))),
        content=content,
        permissions=access if own or access is None else INHERITED,
        audit=_audit(values),
        ancestors=place.ancestors,
        path=place.names,
        handle=place.path,
        partial=content.size > 0,
        local=local,
    )


def binaries_of(place: Place) -> Iterator[Node]:
    values, access = place.item.properties, None if place.rules is None else in_force(place.rules)
    for property, sizes in place.item.binaries.items() if place.resource is None else ():
        for value, size in enumerate(sizes) if isinstance(sizes, list) else [(None, sizes)]:
            name = f"{property}[{value + 1}]" if value else property
            yield Node(
                id=f"{place.id}{BINARY}{name}",
                parent=place.id,
                name=name,
                folder=False,
                type=DOCUMENT,
                content=_content(property, size, values if property == DATA else {}),
                permissions=access and INHERITED,
                audit=_audit(values),
                ancestors=(*place.ancestors, place.id),
                path=(*place.names, place.name),
                handle=place.path,
                partial=size > 0,
                local=Local(access, data=join(place.path, property), value=value),
            )
