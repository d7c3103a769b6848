"""Content packages (ACP): a zip of one XML file that describes new nodes, and their bytes. No I/O."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

from bothways.connectors.alfresco import stamps, values
from bothways.connectors.alfresco.dictionary import Models
from bothways.connectors.alfresco.editor import UNKNOWN_MIME, write_notice
from bothways.connectors.alfresco.session import STORE
from bothways.nodes import INHERITED, Node, Value

VIEW = "http://www.alfresco.org/view/repository/1.0"
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
PLAIN_NAME = re.compile(r"[A-Za-z_][\w.-]*:[A-Za-z_][\w.-]*", re.ASCII)
# The importer hides nodes with these names, and REST does not.
HIDDEN = re.compile(r"\..*|Thumbs\.db|Desktop\.ini|surf-config", re.DOTALL | re.IGNORECASE)
# One of these would fail a whole package, and only REST says why.
ILLEGAL = re.compile(r'["*\\><?/:|]|[. ]\Z')
NULL = '<view:value view:isNull="true"/>'


@dataclass(frozen=True, eq=False)
class Item:
    """One node, ready to go into a package."""

    node: Node
    content: bytes | None
    xml: str
    prefixes: frozenset[str]
    file: str

    @property
    def weight(self) -> int:
        return len(self.xml) + len(self.content or b"")


def item(node: Node, content: bytes | None, models: Models, language: str, born: int, serial: int) -> Item | None:
    """None if a package cannot carry the node exactly."""
    if HIDDEN.fullmatch(node.name) or ILLEGAL.search(node.name):
        return None
    for name, value in node.properties.items():
        if models.properties[name].kind == "d:any" or None in values.items(value):
            return None
    if node.folder or (not content and not node.content.size and not (node.content.mime or node.label)):
        content = None
    elif not node.content.size:
        content = content or b""
    file = f"content/{serial}.bin"
    own = dict(_own_properties(node, None if content is None else (file, len(content)), language, born))
    aspects = sorted(node.aspects | {"cm:auditable"} | {aspect for name, aspect in _ASPECTS.items() if name in own})
    properties = {**dict.fromkeys(models.defaults([node.type, *node.aspects])), **node.properties, **own}
    names = [node.type, *aspects, *properties]
    parts = [f"<{node.type} view:childName={quoteattr('cm:' + node.name)}>", *_acl(node), "<view:aspects>"]
    parts += [f"<{aspect}/>" for aspect in aspects]
    parts.append("</view:aspects><view:properties>")
    for name, value in properties.items():
        kind, multiple, _ = models.properties.get(name, ("d:text", False, False))
        if value is None:
            inner = NULL
        elif multiple:
            inner = "".join(f"<view:value>{_text(each)}</view:value>" for each in values.items(value))
            inner = f"<view:values>{inner}</view:values>"
        elif kind == "d:mltext":
            inner = _multilingual(values.items(value)[0], node.translations.get(name, {}), language)
        else:
            inner = _text(values.items(value)[0])
        parts.append(f"<{name}>{inner}</{name}>")
    parts.append(f"</view:properties></{node.type}>")
    xml = "".join(parts)
    prefixes = frozenset(name.partition(":")[0] for name in names)
    if (
        NOT_XML.search(xml)
        or not all(map(PLAIN_NAME.fullmatch, names))
        or not prefixes <= models.uris.keys() - {"view"}
    ):
        return None
    return Item(node, content, xml, prefixes, file)


_ASPECTS = {
    "cm:owner": "cm:ownable",
    "cm:versionLabel": "cm:versionable",
    stamps.STAMPS: stamps.ASPECT,
    stamps.NOTICE: stamps.NOTICE_ASPECT,
}


def _own_properties(node: Node, file: tuple[str, int] | None, language: str, born: int) -> Iterator[tuple[str, Value]]:
    """The properties that hold what `Node` has fields for."""
    audit = node.audit
    yield "cm:name", node.name
    yield from ((name, who) for name, who in [("cm:creator", audit.creator), ("cm:modifier", audit.modifier)] if who)
    for name, when in [("cm:created", audit.created), ("cm:modified", audit.modified)]:
        if when:
            yield name, values.moment(when)
    if node.owner and node.owner != audit.creator:
        yield "cm:owner", node.owner
    if node.stamps:
        yield stamps.STAMPS, stamps.write_marks(node.stamps, audit.created or None, dict.fromkeys(node.stamps, born))
    if node.notice:
        yield stamps.NOTICE, write_notice(node.notice)
    if file:
        fields = {
            "contentUrl": file[0],
            "mimetype": node.content.mime or UNKNOWN_MIME,
            "size": str(file[1]),
            "encoding": node.content.encoding or "UTF-8",
            "locale": language + "_",
        }
        yield "cm:content", "|".join(f"{key}={value.replace('|', '')}" for key, value in fields.items())
    if file and node.label:
        yield "cm:versionLabel", node.label
        yield "cm:versionType", "MAJOR" if node.label.endswith(".0") else "MINOR"


def _acl(node: Node) -> Iterator[str]:
    if node.permissions and node.permissions != INHERITED:
        yield f'<view:acl view:inherit="{_text(node.permissions.inherit)}">'
        for authority, permission, allowed in sorted(node.permissions.entries):
            yield f'<view:ace view:access="{"ALLOWED" if allowed else "DENIED"}">'
            yield f"<view:authority>{_text(authority)}</view:authority>"
            yield f"<view:permission>{_text(permission)}</view:permission></view:ace>"
        yield "</view:acl>"


def _multilingual(value: Value, others: Mapping[str, str], language: str) -> str:
    # A text in one other language is shown in ours too. A twin in ours would hide its authors' later edits from us.
    texts = others if list(others.values()) == [value] else {**others, language: value}
    return "".join(
        f"<view:mlvalue view:locale={quoteattr(key)}>{_text(text)}</view:mlvalue>" for key, text in texts.items()
    )


def _text(value: Value) -> str:
    return escape(values.to_text(value), {"\r": "&#13;"})


def build(items: list[Item], models: Models) -> bytes:
    by_parent: dict[str, list[str]] = {}
    for each in items:
        by_parent.setdefault(each.node.parent, []).append(each.xml)
    prefixes = sorted({prefix for each in items for prefix in each.prefixes})
    namespaces = "".join(f" xmlns:{prefix}={quoteattr(models.uris.get(prefix, prefix))}" for prefix in prefixes)
    references = "".join(
        f"<view:reference view:noderef={quoteattr(STORE + parent)}><view:associations><cm:contains>"
        f"{''.join(children)}</cm:contains></view:associations></view:reference>"
        for parent, children in by_parent.items()
    )
    xml = f'<?xml version="1.0" encoding="UTF-8"?><view:view xmlns:view="{VIEW}"{namespaces}>{references}</view:view>'
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(zipfile.ZipInfo("nodes.xml"), xml, zipfile.ZIP_DEFLATED, compresslevel=1)
        for each in items:
            if each.content is not None:
                archive.writestr(zipfile.ZipInfo(each.file), each.content)
    return data.getvalue()
