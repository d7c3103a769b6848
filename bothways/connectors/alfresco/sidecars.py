"""The metadata files of Alfresco's bulk importer, and the names that go with them. No I/O."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from xml.etree import ElementTree

from bothways.connectors.alfresco import values
from bothways.connectors.alfresco.package import ILLEGAL, NOT_XML
from bothways.errors import Rejected
from bothways.nodes import Audit, Node, Ref, Value

SUFFIX, OLD_SUFFIX = ".metadata.properties.xml", ".metadata.properties"
# A file's name as that of its document, whether it is metadata, and its version's number.
PARTS = re.compile(r"(.*?)(\.metadata\.properties(?:\.xml)?)?(?:\.v([0-9]+))?", re.DOTALL)
# In bytes, leaving room for the endings above.
LONGEST_NAME = 255 - len(SUFFIX) - len(".v999999")

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE properties SYSTEM "http://java.sun.com/dtd/properties.dtd">\n<properties>\n'
)
_KEY = re.compile(r"[^\W\d][\w.-]*:[\w.-]+")
_SPECIAL = re.compile("[&<>\0-\x08\x0b-\x1f\ud800-\udfff\ufffe-\U0010ffff]")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_PAIR = re.compile(rb"&#x(d[89ab][0-9a-f]{2});&#x(d[c-f][0-9a-f]{2});", re.IGNORECASE)
_TAKEN_FOR_A_PART = re.compile(r"\.(v[0-9]+|metadata\.properties(\.xml)?)\Z")
_UNSAFE_ON_DISK = re.compile(r"[^A-Za-z0-9-]")


def entries_of(node: Node) -> dict[str, str]:
    """Raises Rejected, naming each value that the format cannot hold."""
    entries, faults = {"type": node.type}, []
    if node.aspects:
        entries["aspects"] = ",".join(sorted(node.aspects))
    if not node.name or ILLEGAL.search(node.name):
        faults.append("Alfresco forbids its name, so the importer would skip it")
    # Without an entry the importer takes the name on disk for the title.
    entries |= {"cm:name": node.name, "cm:title": "", **audit_entries(node.audit)}
    if node.owner and node.owner != node.audit.creator:
        entries["cm:owner"] = node.owner
    for name, value in node.properties.items():
        try:
            if not _KEY.fullmatch(name):
                raise ValueError("is no name such as cm:title. Rename or drop it in the route's mapping")
            entries[name] = value if type(value) is str else _text(value)
        except ValueError as error:
            faults.append(f"{name} {error}")
    if NOT_XML.search("".join(entries.values())):
        faults += [f"{name} holds a character that XML cannot" for name in entries if NOT_XML.search(entries[name])]
    if faults:
        raise Rejected(f"the bulk import format cannot hold it: {'; '.join(faults)}")
    return entries


def audit_entries(audit: Audit) -> dict[str, str]:
    times = [when and values.write_time(values.moment(when)) for when in (audit.created, audit.modified)]
    found = {
        "cm:creator": audit.creator,
        "cm:created": times[0],
        "cm:modifier": audit.modifier,
        "cm:modified": times[1],
    }
    return {name: text for name, text in found.items() if text}


def _text(value: Value) -> str:
    if isinstance(value, tuple):
        texts = [_text(item) for item in value]
        if any("," in text for text in texts):
            raise ValueError("has a comma in one of its values, and commas part them")
        if "" in texts:
            raise ValueError("has an empty value among its values")
        return ",".join(texts)
    if isinstance(value, Ref):
        raise ValueError("refers to another node")
    if not isinstance(value, str | int | float | datetime | None):
        raise ValueError("is a mapping")
    return "" if value is None else values.to_text(value)


def _escape(match: re.Match[str]) -> str:
    # Java 17 reads a character beyond U+FFFF only as it writes one: as a reference to each half.
    units = match[0].encode("utf-16-be").hex()
    return _ESCAPES.get(match[0]) or f"&#x{units[:4]};&#x{units[4:]};"


def dump(entries: Mapping[str, str], comment: str = "") -> bytes:
    """The keys and the comment need no escaping."""
    lines = [f'<entry key="{key}">{_SPECIAL.sub(_escape, text)}</entry>\n' for key, text in entries.items()]
    return "".join([_HEAD, comment and f"<comment>{comment}</comment>\n", *lines, "</properties>\n"]).encode()


def load(data: bytes) -> tuple[dict[str, str], str]:
    """The entries and the comment of an XML file. Raises ValueError."""

    def joined(match: re.Match[bytes]) -> bytes:
        return b"&#%d;" % ord(bytes.fromhex((match[1] + match[2]).decode()).decode("utf-16-be"))

    try:
        # The parser fetches no DTD, and refuses entities that are external or that multiply.
        root = ElementTree.fromstring(_PAIR.sub(joined, data).lstrip(b" \t\r\n"))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from None
    entries = [child for child in root if child.tag != "comment"]
    if root.tag != "properties" or any(
        child.tag != "entry" or "key" not in child.attrib or len(child) for child in entries
    ):
        raise ValueError('it must hold only <entry key="...">text</entry>, inside <properties>')
    return unique((entry.attrib["key"], entry.text or "") for entry in entries), root.findtext("comment") or ""


def unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Java would keep the last of two entries, and lose the other."""
    found: dict[str, str] = {}
    for key, text in pairs:
        if found.setdefault(key.strip(), text) != text:
            raise ValueError(f"it has two values for {key.strip()}")
    return found


def name_on_disk(name: str) -> str:
    """One that the importer takes for a document or folder. `cm:name` gives it the real one."""
    raw = name.encode(errors="replace")
    if (
        not _TAKEN_FOR_A_PART.search(name)
        and not name.startswith(".")
        and len(raw) <= LONGEST_NAME
        and name.isprintable()
    ):
        return name.replace("/", "_").replace("\\", "_") or "_"
    stem, ending = os.path.splitext(name)
    if not re.fullmatch(r"\.(?!v\d|properties$)[A-Za-z0-9]{1,10}", ending):
        stem, ending = name, ""
    return f"{_UNSAFE_ON_DISK.sub('_', stem[:60])}-{hashlib.sha256(raw).hexdigest()[:12]}{ending}"
