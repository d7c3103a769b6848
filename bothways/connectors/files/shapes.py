"""Between a row of the index and a node."""

import json
import mimetypes
from collections.abc import Sequence
from pathlib import PurePosixPath

from bothways.connectors.files import sidecars
from bothways.connectors.files.index import Row
from bothways.nodes import DOCUMENT, FOLDER, Audit, Content, Node, Stamp

_OFFICE, _OPEN = "application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument."
# Python's own table lacks these, and the machine's would make two machines disagree.
_TYPES = {
    **mimetypes.MimeTypes().types_map[True],
    ".docx": _OFFICE + "wordprocessingml.document",
    ".xlsx": _OFFICE + "spreadsheetml.sheet",
    ".pptx": _OFFICE + "presentationml.presentation",
    ".odt": _OPEN + "text",
    ".ods": _OPEN + "spreadsheet",
    ".odp": _OPEN + "presentation",
    ".msg": "application/vnd.ms-outlook",
    ".rtf": "application/rtf",
    ".md": "text/x-markdown",
    ".webp": "image/webp",
}


def notes_of(node: Node) -> str:
    mime = None if node.folder else node.content.mime
    return json.dumps({"stamps": node.stamps, "notice": node.notice, "mime": mime}, separators=(",", ":"))


def node_of(row: Row, above: Sequence[Row]) -> Node:
    """`above` runs from the top down to its folder."""
    notes = json.loads(row.notes) if row.notes else {}
    mime = notes.get("mime") or _TYPES.get(PurePosixPath(row.name).suffix.lower(), "application/octet-stream")
    node = Node(
        id=row.id,
        parent=row.parent,
        name=row.name,
        folder=bool(row.folder),
        type=FOLDER if row.folder else DOCUMENT,
        content=Content() if row.folder else Content(row.size, mime, token=row.token),
        audit=Audit(created=row.modified, modified=row.modified),
        stamps={route: Stamp(origin, Audit(*audit)) for route, (origin, audit) in notes.get("stamps", {}).items()},
        notice=notes.get("notice"),
        ancestors=tuple(each.id for each in above),
        path=tuple(each.name for each in above),
        undescribed=not (row.metadata or row.listed or row.read),
        partial=bool(row.trouble) or row.listed not in ("", row.read),
    )
    return sidecars.described(node, row.metadata) if row.metadata else node
