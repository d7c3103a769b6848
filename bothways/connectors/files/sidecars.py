"""A node's metadata as JSON that a person can read and write."""

import json
import math
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from bothways.nodes import DOCUMENT, FOLDER, Node, Ref, Value

LARGEST = 4 << 20
TAG = "tag/"
_KEYS = ("type", "aspects", "tags", "properties")


def dumps(node: Node) -> str:
    """Empty for a node with nothing to say."""
    data = {
        "type": node.type not in (FOLDER, DOCUMENT) and node.type,
        "aspects": sorted(node.aspects),
        "tags": sorted(name.removeprefix(TAG) for name in node.extras if name.startswith(TAG)),
        "properties": {name: _plain(value) for name, value in sorted(node.properties.items())},
    }
    data = {key: value for key, value in data.items() if value}
    return json.dumps(data, ensure_ascii=False, indent=2) + "\n" if data else ""


def described(node: Node, text: str | bytes) -> Node:
    """The node with a sidecar's metadata. Raises ValueError."""
    try:
        data = json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error})" if error.doc.strip() else "it is empty. Write {} in it") from None
    if not isinstance(data, dict):
        raise ValueError('it must be one object, such as {"properties": {"cm:title": "A title"}}')
    for key in sorted(data.keys() - set(_KEYS)):
        raise ValueError(f"{key!r} is not one of {', '.join(_KEYS)}")
    properties = data.get("properties") or {}
    if not isinstance(properties, dict):
        raise ValueError("'properties' must be an object")
    values = {_qualified(name): _value(name, value) for name, value in properties.items()}
    return replace(
        node,
        type=_qualified(data.get("type") or (FOLDER if node.folder else DOCUMENT)),
        aspects=frozenset(map(_qualified, _texts(data, "aspects"))),
        extras={TAG + tag.strip().lower(): True for tag in _texts(data, "tags") if tag.strip()},
        properties={name: value for name, value in values.items() if value not in (None, "", ())},
    )


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if (key := key.strip()) in found:
            raise ValueError(f"{key!r} is given twice")
        found[key] = value
    return found


def _qualified(name: object) -> str:
    if not isinstance(name, str) or not all(name.strip().partition(":")):
        raise ValueError(f"{name!r} needs a prefix, as in 'cm:title'")
    return name.strip()


def _texts(data: dict[str, Any], key: str) -> list[str]:
    texts = data.get(key) or []
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise ValueError(f'{key!r} must be a list, such as ["one", "two"]')
    return texts


def _plain(value: Value) -> Any:
    match value:
        case datetime():
            return {"date": value.isoformat(timespec="milliseconds").replace("+00:00", "Z")}
        case Ref():
            return {"node": value.id}
        case tuple():
            return [_plain(item) for item in value]
        case dict():
            return {"map": {key: _plain(item) for key, item in value.items()}}
        case float() if not math.isfinite(value):
            return {"number": str(value)}
    return value


def _value(name: str, plain: Any) -> Value:
    match plain:
        case list():
            return tuple(_value(name, item) for item in plain)
        case {"date": str(text), **rest} if not rest:
            return _date(name, text.strip())
        case {"node": str(id), **rest} if not rest:
            return Ref(id)
        case {"number": str(text), **rest} if not rest:
            return float(text)
        case {"map": dict(items), **rest} if not rest:
            return {key: _value(name, item) for key, item in items.items()}
        case dict():
            raise ValueError(f'{name} must be text, a number, true, false, a list or {{"date": "2020-12-31"}}')
        case int() if not -(2**63) <= plain < 2**63:
            raise ValueError(f"{name} is too large a number. Put it in quotes")
    value: Value = plain
    return value


def _date(name: str, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{name}: write {text!r} like 2020-12-31 or 2020-12-31T23:59:00+01:00") from None
    if time.tzinfo is None and len(text) > len("2020-12-31"):
        raise ValueError(f"{name}: {text!r} could be in any time zone. Add Z, or an offset such as +01:00")
    time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
