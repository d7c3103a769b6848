"""Reading a folder in the importer's layout. All of it blocks."""

import os
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import javaproperties

from bothways.connectors.alfresco import sidecars, values
from bothways.connectors.alfresco.dictionary import LOCAL_PROPERTIES
from bothways.connectors.alfresco.sidecars import OLD_SUFFIX, PARTS, SUFFIX
from bothways.connectors.mime import mime_of
from bothways.connectors.rows.layout import below, faulty
from bothways.connectors.rows.shelf import File, View, read_piece
from bothways.errors import BothwaysError, Rejected
from bothways.mapping.dates import to_date
from bothways.nodes import DOCUMENT, FOLDER, Audit, Content, Listable, Node, Version

# Where the target keeps what it has replaced. The importer passes over names that start with a dot.
WORK = ".bothways"
LARGEST_SIDECAR = 4 << 20
_FOLDERS_KEPT = 256
# What a node has fields of its own for, and what the importer ignores or the server keeps by itself.
_NO_PROPERTIES = LOCAL_PROPERTIES | {
    "type", "aspects", "separator", "namespaceSeparator", "cm:owner", "cm:versionLabel", "cm:versionType",
    "cm:initialVersion", "cm:autoVersion", "cm:autoVersionOnUpdateProps",
}  # fmt: skip
_NO_ASPECTS = ("cm:auditable", "cm:ownable", "cm:versionable")

# By a document's name, the endings of its versions' files: ".v1".
Endings = dict[str, set[str]]


class Step(NamedTuple):
    version: Version
    file: File | None


class Tree:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._endings: dict[str, tuple[int, Endings]] = {}

    def id_of(self, path: str) -> str:
        # As text that a table's key can hold, whatever bytes the name has.
        return os.fsencode(path.replace("\\", "\\x5c")).decode(errors="backslashreplace") or self._root.id

    def path_of(self, id: str) -> str:
        first, *rest = ("" if id == self._root.id else id).encode().split(b"\\x")
        return os.fsdecode(first + b"".join(bytes.fromhex(part[:2].decode()) + part[2:] for part in rest))

    def find(self, view: View, id: str, folders: dict[str, Node | None]) -> Node | None:
        """`folders` keeps those that were read on the way, for the next call."""
        if id == self._root.id:
            return self._root
        above, _, name = self.path_of(id).rpartition("/")
        if (parent := self.id_of(above)) not in folders:
            folders[parent] = self.find(view, parent, folders)
        folder = folders[parent]
        if folder and isinstance(folder.local, BothwaysError):
            raise type(folder.local)(f"its folder {folder.name}: {folder.local}")
        if folder is None or not folder.folder or name in ("", ".", ".."):
            return None
        return self._entry(view, folder, above, name, self._versions(view.inside(above)))

    def names(self, view: View, folder: Node) -> Generator[str, None, None]:
        with os.scandir(view.inside(self.path_of(folder.id))) as entries:
            yield from (entry.name for entry in entries)

    def children(self, view: View, folder: Node, names: list[str]) -> list[Node]:
        above = self.path_of(folder.id)
        endings = self._versions(view.inside(above))
        return [node for name in names if (node := self._entry(view, folder, above, name, endings))]

    def _versions(self, real: str) -> Endings:
        """Numbers may have gaps, so only a listing shows them. It is kept for as long as the folder stays the same."""
        changed = os.stat(real).st_mtime_ns
        if self._endings.get(real, (None,))[0] == changed:
            return self._endings[real][1]
        found: Endings = {}
        settled = abs(time.time_ns() - changed) > 2e9  # or a second change might leave the time as it is
        with os.scandir(real) as entries:
            for entry in entries:
                if ".v" in entry.name and (parts := PARTS.fullmatch(entry.name)) and parts[3]:
                    found.setdefault(parts[1], set()).add(f".v{parts[3]}")
        if len(self._endings) >= _FOLDERS_KEPT:
            self._endings.clear()
        if settled:
            self._endings[real] = changed, found
        return found

    def _entry(self, view: View, folder: Node, above: str, name: str, endings: Endings) -> Node | None:
        """None for a name that is not there, or that is part of another node."""
        path = f"{above}/{name}" if above else name
        id, parts, kind = self.id_of(path), PARTS.fullmatch(name), view.kind(path)
        assert parts is not None
        if kind is None or name == WORK:
            return None
        if kind != "folder" and parts[1] != name and parts[1]:
            owner = view.kind(path.removesuffix(name) + parts[1])
            if owner == "file" or (owner and not parts[3]):
                return None
            if parts[2]:
                return faulty(folder, id, name, f"it is the metadata of {parts[1]!r}, which is not there")
        try:
            if kind == "folder":
                if not os.access(view.inside(path), os.R_OK | os.X_OK):
                    raise Rejected("this user may not list it")
                return _node(folder, id, name, _metadata(view, path, ""), None)
            return _document(view, folder, id, path, sorted(endings.get(name, ()), key=lambda end: int(end[2:])))
        except (BothwaysError, ValueError) as reason:
            return replace(faulty(folder, id, self.id_of(name), reason), folder=kind == "folder")


def _metadata(view: View, path: str, ending: str) -> dict[str, str]:
    for suffix in (SUFFIX, OLD_SUFFIX):
        if view.kind(name := path + suffix + ending):
            try:
                if (file := view.find(name)).size > LARGEST_SIDECAR:
                    raise ValueError(f"it is larger than the limit of {LARGEST_SIDECAR >> 20} MiB")
                data = read_piece(file, 0, file.size)
                return sidecars.load(data)[0] if suffix == SUFFIX else _load_old(data)
            except ValueError as error:
                raise Rejected(f"{os.path.basename(name)} cannot be read: {error}") from None
    return {}


def _load_old(data: bytes) -> dict[str, str]:
    """As Java reads a resource bundle: UTF-8, or else the format's first encoding."""
    text = data.decode("latin-1")
    with suppress(UnicodeDecodeError):
        text = data.decode("utf-8-sig")
    pairs: list[tuple[str, str]] = javaproperties.loads(text, object_pairs_hook=list)
    if any(":" not in key and "=" in value and key not in _NO_PROPERTIES for key, value in pairs):
        raise ValueError(r"a colon ends a key in this format. Write cm\:title for cm:title")
    return sidecars.unique(pairs)


def _document(view: View, folder: Node, id: str, path: str, endings: list[str]) -> Node:
    """Each version starts from the metadata and the bytes of the one before."""
    entries: dict[str, str] = {}
    steps: list[Step] = []
    file = None
    for ending in (*endings, ""):
        own = _metadata(view, path, ending)
        entries |= own
        file = view.find(path + ending) if not ending or view.kind(path + ending) else file
        time = _time(own, "cm:modified") or (file.modified if file else 0)
        size = file.size if file else 0
        steps.append(Step(Version(f"{len(steps) + 1}.0", "", entries.get("cm:modifier", ""), time, size), file))
    node = _node(folder, id, os.path.basename(path), entries, file)
    versioned = endings or "cm:versionable" in _aspects(entries)
    audit = node.audit._replace(created=_time(entries, "cm:created") or steps[0].version.time, modified=time)
    return replace(node, label=steps[-1].version.label if versioned else None, audit=audit, local=tuple(steps))


def _aspects(entries: dict[str, str]) -> set[str]:
    return {name.strip() for name in entries.get("aspects", "").split(entries.get("separator") or ",")} - {""}


def _time(entries: dict[str, str], key: str) -> int:
    try:
        return values.millis(to_date(entries[key])) if entries.get(key, "").strip() else 0
    except ValueError:
        raise Rejected(f"{key} is {entries[key]!r}, and not a time such as 2020-12-31T14:30:00+01:00") from None


def _node(folder: Node, id: str, name: str, entries: dict[str, str], file: File | None) -> Node:
    separator = entries.get("separator") or ","
    properties = {
        key: Listable(text, separator)
        for key, text in entries.items()
        if text and key not in _NO_PROPERTIES and not key.startswith("sys:")
    }
    if values.fault(name := entries.get("cm:name") or name):
        raise Rejected("its name on disk is not UTF-8. Rename it, or give it a cm:name")
    created, modified = _time(entries, "cm:created"), _time(entries, "cm:modified")
    return below(
        folder,
        id,
        name,
        folder=file is None,
        type=entries.get("type", "").strip() or (DOCUMENT if file else FOLDER),
        aspects=frozenset(
            each for each in _aspects(entries) if each not in _NO_ASPECTS and not each.startswith("sys:")
        ),
        properties=properties,
        content=Content(file.size, mime_of(name), None, file.token) if file and file.size else Content(),
        owner=entries.get("cm:owner") or None,
        audit=Audit(entries.get("cm:creator", ""), created, entries.get("cm:modifier", ""), modified),
    )
