"""Between a row of the index and a node."""

import json
from collections.abc import Sequence

from bothways.connectors.files import sidecars
from bothways.connectors.files.index import Row
from bothways.connectors.mime import mime_of
from bothways.nodes import DOCUMENT, FOLDER, Audit, Content, Node, Stamp


def notes_of(node: Node) -> str:
    mime = None if node.folder else node.content.mime
    return json.dumps({"stamps": node.stamps, "notice": node.notice, "mime": mime}, separators=(",", ":"))


def node_of(row: Row, above: Sequence[Row]) -> Node:
    """`above` runs from the top down to its folder."""
    notes = json.loads(row.notes) if row.notes else {}
    mime = notes.get("mime") or mime_of(row.name) or "application/octet-stream"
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
