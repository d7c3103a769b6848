"""Changing what one node holds: properties, aspects and content. Callers check permissions and locks."""

from typing import Any

from . import mime
from .blobs import Blob
from .repository import Repository
from .state import Content, Node
from .values import convert

_ABSENT = object()


def fill(repo: Repository, node: Node, cls: str) -> None:
    """Add what a type or aspect brings with it: defaults and mandatory aspects."""
    shape = repo.dictionary.shapes[cls]
    for prop in shape.defaulted:
        if prop.name not in node.props:
            repo.put(node.props, prop.name, convert(prop, prop.default, repo.work.language))
    for aspect in shape.mandatory_aspects:
        add_aspect(repo, node, aspect)


def add_aspect(repo: Repository, node: Node, aspect: str, *, audit: bool = True) -> None:
    if aspect in node.aspects:
        return
    (repo.modify if audit else repo.touch)(node)
    repo.put(node.aspects, aspect, None)
    fill(repo, node, aspect)
    if aspect == "cm:versionable":
        repo.work.newly_versionable[node.id] = node


def strip_aspect(repo: Repository, node: Node, aspect: str) -> None:
    """Take away an aspect and its properties, leaving cm:modified alone."""
    if aspect not in node.aspects:
        return
    repo.touch(node)
    repo.pop(node.aspects, aspect)
    for prop in repo.dictionary.shapes[aspect].properties:
        repo.pop(node.props, prop.name)


def set_properties(repo: Repository, node: Node, values: dict[str, Any], *, audit: bool = True) -> None:
    """Merge in converted values. Each brings its aspect, and an equal one changes nothing."""
    dictionary = repo.dictionary
    for name, value in values.items():
        prop, before = dictionary.properties[name], node.props.get(name, _ABSENT)
        if prop.kind == "mltext" and isinstance(value, dict) and isinstance(before, dict):
            value = before | value
        if value is not before and value != before:
            (repo.modify if audit else repo.touch)(node)
            repo.put(node.props, name, value)
            if audit:
                repo.work.new_properties[node.id] = node
        if dictionary.classes[prop.owner].is_aspect:
            add_aspect(repo, node, prop.owner, audit=audit)


def new_content(repo: Repository, data: Blob, mimetype: str, encoding: str, locale: str) -> Content:
    repo.state.last_content += 1
    return Content(repo.state.last_content, data, mimetype, encoding, locale)


def reissued(repo: Repository, props: dict[str, Any]) -> dict[str, Any]:
    """A copy of `props` whose content, if any, has a new id."""
    content = props.get("cm:content")
    return props | ({"cm:content": new_content(repo, *content[1:])} if content else {})


def set_content(repo: Repository, node: Node, data: Blob, mimetype: str, encoding: str, locale: str = "") -> None:
    before = node.content
    repo.modify(node)
    repo.put(node.props, "cm:content", new_content(repo, data, mimetype, encoding, locale or repo.work.language))
    repo.work.new_content[node.id] = node
    if data.size and not (before and before.data.size):
        repo.work.events += [("inbound", node, parent) for parent, _ in node.parents]


def write_bytes(repo: Repository, node: Node, data: Blob) -> None:
    """Store content the way an upload does, with its type and encoding guessed."""
    set_content(repo, node, data, *mime.guess(node.name, data, node.content.mimetype if node.content else None))
