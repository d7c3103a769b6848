"""Paths, and JCR nodes as the remoting's JSON shows them. Pure."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

from bothways.nodes import Ref, Value

POLICY, CONTENT, DATA, SYSTEM = "rep:policy", "jcr:content", "jcr:data", "/jcr:system"


class Item(NamedTuple):
    properties: dict[str, Any]
    # The lengths of each binary property's values: one number, or a list.
    binaries: dict[str, int | list[int]]
    # Those past the depth that was asked for are empty.
    children: dict[str, "Item"]

    @property
    def type(self) -> str:
        return str(self.properties.get("jcr:primaryType", ""))

    @property
    def mixins(self) -> tuple[str, ...]:
        return tuple(self.properties.get("jcr:mixinTypes", ()))

    @property
    def uuid(self) -> str | None:
        return self.properties.get("jcr:uuid")


ABSENT = Item({}, {}, {})


def parse(data: bytes) -> Item:
    """Raises ValueError for what is not a node."""
    if not isinstance(item := json.loads(data, object_pairs_hook=_item), Item):
        raise ValueError("not a node")
    return item


def _item(pairs: list[tuple[str, Any]]) -> Item:
    """From pairs, as a property and a child can share a name."""
    if not pairs:
        return ABSENT
    item, kinds = Item({}, {}, {}), {}
    for name, value in pairs:
        if isinstance(value, Item):
            item.children[name] = value
        elif name[0] != ":":
            if value != "" and value != []:
                item.properties[name] = tuple(value) if isinstance(value, list) else value
        elif isinstance(value, str):
            kinds[name[1:]] = value
        elif name[1] != ":":
            item.binaries[name[1:]] = value
    for name, kind in kinds.items():
        if (value := item.properties.get(name)) is not None:
            several = isinstance(value, tuple)
            item.properties[name] = tuple(_typed(kind, each) for each in value) if several else _typed(kind, value)
    return item


def _typed(kind: str, value: Any) -> Value:
    """Decimals stay text, which loses no digit. So do NaN, the infinities, and dates outside the years 1 to 9999."""
    if kind == "Date":
        try:
            return datetime.fromisoformat(value).astimezone(UTC)
        except (ValueError, OverflowError):
            return str(value)
    plain: Value = Ref(value) if kind.endswith("Reference") else value
    return plain


def join(path: str, name: str) -> str:
    return f"/{name}" if path == "/" else f"{path}/{name}"


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def lineage(path: str) -> list[str]:
    """The path, and then each above it."""
    paths = [path]
    while paths[-1] != "/":
        paths.append(parent_of(paths[-1]))
    return paths
