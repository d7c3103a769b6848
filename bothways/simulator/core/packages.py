"""Importing a content package (ACP): a zip with one XML file at its top, and the content files that it names."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring
from zipfile import BadZipFile, ZipFile

from . import access, acls, edits, mime, tree, versions
from .blobs import CHUNK_BYTES, Blob, collect
from .dictionary import Property
from .errors import Refusal
from .repository import Repository
from .state import Entry, Node
from .values import convert_one

_VIEW = "{http://www.alfresco.org/view/repository/1.0}"
_HIDDEN = re.compile(r"\..*|Thumbs\.db|Desktop\.ini", re.IGNORECASE | re.DOTALL)
_ASSIGNED = ("cm:name", "sys:node-uuid", "sys:node-dbid", "sys:store-protocol", "sys:store-identifier")


def import_package(repo: Repository, package: Node, destination: Node) -> None:
    content = package.content
    if content is None or content.mimetype not in (mime.PACKAGE, "application/zip"):
        return  # and the action still reports success
    try:
        with content.data.open() as file, ZipFile(file) as archive:
            if content.mimetype != mime.PACKAGE:
                _unpack(repo, archive, destination)
                return
            [index] = [name for name in archive.namelist() if name.endswith(".xml") and "/" not in name]
            _Import(repo, archive).run(fromstring(archive.read(index)), destination)
    except (BadZipFile, ParseError, KeyError, ValueError) as error:
        raise Refusal(500, f"Failed to import the package: {error}") from error


def _extract(archive: ZipFile, name: str) -> Blob:
    with archive.open(name) as file:
        return collect(iter(partial(file.read, CHUNK_BYTES), b""))


def _unpack(repo: Repository, archive: ZipFile, destination: Node) -> None:
    """A zip that is not named *.acp is taken for plain files, even if it is a package."""
    tree.require_folder(repo, destination)
    for path in archive.namelist():
        folders, _, name = path.rpartition("/")
        folder = tree.make_folders(repo, destination, folders)
        if name:
            edits.write_bytes(repo, tree.create(repo, folder, "cm:content", name), _extract(archive, path))


def _parts(element: Element, tag: str) -> Iterator[Element]:
    """The children of each `view:<tag>` in `element`."""
    return (item for part in element if part.tag == _VIEW + tag for item in part)


class _Import:
    def __init__(self, repo: Repository, archive: ZipFile) -> None:
        self.repo = repo
        self.archive = archive
        self.by_id: dict[str, Node] = {}

    def run(self, view: Element, destination: Node) -> None:
        self.add_all([item for item in view if item.tag != _VIEW + "metadata"], destination, None)

    def add_all(self, elements: list[Element], parent: Node, via: str | None) -> None:
        repo = self.repo
        for element in elements:
            if element.tag == _VIEW + "reference":
                node = self.referenced(element)
                if via and repo.dictionary.associations[via].is_child:
                    tree.add_secondary(repo, parent, node, via)
                elif via:
                    tree.add_peer(repo, parent, node, via)
            else:
                node = self.create(element, parent, via or "cm:contains")
            for link in _parts(element, "associations"):
                self.add_all(list(link), node, repo.dictionary.associations[repo.dictionary.short(link.tag)].name)

    def referenced(self, element: Element) -> Node:
        if _VIEW + "idref" in element.attrib:
            return self.by_id[element.attrib[_VIEW + "idref"]]
        return self.repo.get(element.attrib[_VIEW + "noderef"])

    def create(self, element: Element, parent: Node, via: str) -> Node:
        repo, dictionary = self.repo, self.repo.dictionary
        access.require(repo, parent, "CreateChildren")
        values = {}
        for item in _parts(element, "properties"):
            if prop := dictionary.properties.get(dictionary.short(item.tag)):  # an unknown one is dropped silently
                values[prop.name] = self.value(prop, item)
        name = values.get("cm:name") or element.attrib[_VIEW + "childName"].partition(":")[2]
        kind = dictionary.known_class(element.tag, aspect=False)
        node = tree.create(repo, parent, kind, name, {k: v for k, v in values.items() if k not in _ASSIGNED}, via=via)
        aspects = [dictionary.known_class(item.tag, aspect=True) for item in _parts(element, "aspects")]
        for aspect in aspects:
            edits.add_aspect(repo, node, aspect)
        if _HIDDEN.fullmatch(name):
            edits.add_aspect(repo, node, "sys:hidden")
        if (acl := element.find(_VIEW + "acl")) is not None:
            acls.set_permissions(repo, node, map(_entry, acl), acl.get(_VIEW + "inherit", "true") == "true")
        if "cm:versionable" in aspects:  # if only its properties bring the aspect, the label sent is overruled
            versions.freeze(repo, node)
        if _VIEW + "id" in element.attrib:
            self.by_id[element.attrib[_VIEW + "id"]] = node
        return node

    def value(self, prop: Property, element: Element) -> Any:
        if (items := element.find(_VIEW + "values")) is not None:
            if not prop.multiple and prop.kind != "any":
                raise ValueError(f"{prop.name} takes a single value")
            return tuple(self.single(prop, item) if _has_value(prop, item) else "" for item in items)
        value = self.single(prop, element)
        return (value,) if prop.multiple and value is not None else value

    def single(self, prop: Property, element: Element) -> Any:
        if len(element) and element[0].tag == _VIEW + "value":
            return self.single(prop, element[0])
        if len(element) and prop.kind == "mltext":
            return {item.attrib[_VIEW + "locale"].rstrip("_"): item.text or "" for item in element}
        if prop.kind == "content" and element.text:
            return self.content(element.text)
        return convert_one(prop, element.text, self.repo.work.language)

    def content(self, description: str) -> Any:
        fields = dict(part.split("=", 1) for part in description.strip().split("|"))
        if not fields["contentUrl"]:
            return None
        data = _extract(self.archive, fields["contentUrl"])
        locale = fields.get("locale", "").rstrip("_") or self.repo.work.language
        return edits.new_content(self.repo, data, fields["mimetype"], fields.get("encoding") or "UTF-8", locale)


def _has_value(prop: Property, item: Element) -> bool:
    """In a list of texts an empty item stays empty, where REST would make it null."""
    return prop.kind != "text" or bool(item.text) or item.get(_VIEW + "isNull") == "true"


def _entry(element: Element) -> Entry:
    authority, permission = (element.findtext(_VIEW + tag, "").strip() for tag in ("authority", "permission"))
    if not authority or permission not in access.PERMISSIONS:
        raise ValueError("an access control entry needs an authority and a known permission")
    return Entry(authority, permission, element.get(_VIEW + "access", "ALLOWED") == "ALLOWED")
