"""Values, sizes and times as people read them."""

from datetime import datetime

from rich.filesize import decimal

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


def size(number: int) -> str:
    return decimal(number)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z") if seconds > 0 else ""


def span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s"
