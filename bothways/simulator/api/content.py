"""Uploads and downloads."""

import re
from email.utils import formatdate, mktime_tz, parsedate_tz
from urllib.parse import quote

from ..core import access, edits, locks, tree, versions
from ..core.blobs import Blob
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import Node
from ..wire import Response
from . import fields, multipart, render
from .call import Call, Json, flag
from .routing import route


def stream(call: Call, node: Node) -> Response:
    if not call.repo.is_a(node, "cm:content"):
        raise Refusal(400, f"NodeId of content is expected: {node.id}")
    content, modified, asked = node.content, node.props["cm:modified"], call.request.headers
    if content is None:
        raise Refusal(404, f"Unable to locate content for node ref {node.ref}")
    if (since := parsedate_tz(asked.get("if-modified-since"))) and modified // 1000 <= mktime_tz(since):
        return Response(304)
    size = content.data.size
    headers = {
        "Content-Type": quote(f"{content.mimetype};charset={content.encoding}", safe="/;=+"),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(node.name, errors='replace')}",
        "Accept-Ranges": "bytes",
    }
    if wanted := re.fullmatch(r"bytes=(?=.*\d)(\d*)-(\d*)", asked.get("range", "")):
        first = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
        last = min(int(wanted[2]), size - 1) if wanted[1] and wanted[2] else size - 1
        if first > last:
            return Response(416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {first}-{last}/{size}"
        return Response(206, content.data.slice(first, last - first + 1), headers)
    headers |= {"ETag": f'"{modified}"', "Last-Modified": formatdate(modified / 1000, usegmt=True)}
    return Response(200, content.data, headers)


@route("GET /nodes/{id}/content")
def download(call: Call, node_id: str) -> Response:
    node = call.node(node_id)
    access.require(call.repo, node, "ReadContent")
    return stream(call, node)


def _replace(repo: Repository, node: Node, data: Blob, major: bool | None, comment: str | None) -> None:
    edits.write_bytes(repo, node, data)
    if "cm:versionable" in node.aspects or major is not None or comment is not None:
        versions.create(repo, node, not node.props.get("cm:versionLabel") if major is None else major, comment)
    repo.work.uploads[node.id] = node


@route("PUT /nodes/{id}/content")
def put_content(call: Call, node_id: str) -> Json:
    repo, node = call.repo, call.node(node_id)
    if multipart.is_multipart(call.request):
        raise Refusal(415, "Cannot update using multipart/form-data")
    if not repo.is_a(node, "cm:content"):
        raise Refusal(400, f"NodeId of content is expected: {node.id}")
    locks.require_writable(repo, node, "WriteContent")
    tree.rename(repo, node, call.query.get("name", node.name))
    _replace(repo, node, call.request.body, flag(call.query, "majorVersion"), call.query.get("comment"))
    return {"entry": render.entry(call, node)}


def first_version(repo: Repository, node: Node, major: bool, comment: str | None) -> None:
    versions.create(repo, node, major, comment)
    repo.work.uploads[node.id] = node


def upload(call: Call, parent: Node) -> Node:
    """A multipart create."""
    repo, file = call.repo, None
    options: dict[str, str] = {}
    sent: dict[str, list[str]] = {}
    for part in multipart.parts(call.request):
        if part.filename is not None:
            file = part if part.name.lower() == "filedata" else file
        elif ":" in part.name:
            sent.setdefault(part.name, []).append(part.data.read().decode(errors="replace"))
        elif (text := part.data.read().decode(errors="replace")) not in ("", "null"):
            options[part.name.lower()] = text
    if not repo.is_a(parent, "cm:folder"):
        raise Refusal(400, f"NodeId of folder is expected: {parent.id}")
    name = options.get("name") or (file and re.split(r"[/\\]", file.filename or "")[-1].strip())
    if file is None or not name:
        raise Refusal(400, "Required parameters are missing")
    kind = repo.dictionary.known_class(options.get("nodetype", "cm:content"), aspect=False)
    if not repo.dictionary.is_a(kind, "cm:content"):
        raise Refusal(400, f"Can only upload type of cm:content: {kind}")
    if flag(options, "autorename") and flag(options, "overwrite"):
        raise Refusal(400, "Both 'overwrite' and 'autoRename' should not be true when uploading a file")
    values = fields.values(repo, {key: texts[0] if len(texts) == 1 else texts for key, texts in sent.items()})
    values.pop("cm:name", None)
    major, comment = flag(options, "majorversion"), options.get("comment")
    parent = tree.make_folders(repo, parent, options.get("relativepath", ""))
    existing = repo.child(parent, name)
    if existing and flag(options, "overwrite") and "cm:versionable" in existing.aspects:
        locks.require_writable(repo, existing, "WriteContent")
        _replace(repo, existing, file.data, major, comment)
        return existing
    access.require(repo, parent, "CreateChildren")
    node = tree.create(
        repo, parent, kind, tree.free_name(repo, parent, name) if flag(options, "autorename") else name, values
    )
    edits.write_bytes(repo, node, file.data)
    if flag(options, "versioningenabled") is not False or comment is not None:
        first_version(repo, node, major is not False, comment)
    return node
