"""Values as people read them, and as JSON holds them."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from bothways.fingerprints import ACL, INHERIT
from bothways.nodes import Ref, Value

WIDEST = 200


def value(field: str, held: Value, widest: int = WIDEST) -> str:
    text = _text(field, held)
    return text if len(text) <= widest else f"{text[:widest]}... ({len(text):,} characters)"


def _text(field: str, held: Value) -> str:
    match held:
        case None | False if field == INHERIT:
            return "inherits" if held is None else "does not inherit"
        case None:
            return "(none)"
        case bool():
            return "yes" if held else "no"
        case Ref():
            return held.id
        case datetime():
            return held.isoformat()
        case (str(permission), bool(allowed)) if field.startswith(ACL):
            return permission if allowed else f"denied {permission}"
        case tuple():
            return ", ".join(_text(field, item) for item in held)
        case dict():
            return ", ".join(f"{name}: {_text(name, item)}" for name, item in held.items())
    return str(held)


def plain(value: object) -> object:
    """As JSON's own types."""
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr}
    match value:
        case tuple() if hasattr(value, "_asdict"):
            return plain(value._asdict())
        case Mapping():
            return {str(plain(key)): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted((plain(item) for item in value), key=str)
        case bytes():
            return value.hex()
        case float() if not math.isfinite(value):
            return str(value)
        case datetime():
            return value.isoformat()
        case Path():
            return str(value)
    return value
