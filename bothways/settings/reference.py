"""Writes the tables of keys in the manual from the settings models: `python -m bothways.settings.reference PAGE`."""

import re
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from bothways.forms import fields_of, section_model
from bothways.routes import RouteRules
from bothways.settings.loader import CONNECTORS, Limits, TopLevel

TABLE = re.compile(r"(<!-- keys: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def models() -> dict[str, type[BaseModel]]:
    connectors = {point.name: point.load().Settings for point in entry_points(group=CONNECTORS)}
    return {"top": TopLevel, "route": RouteRules, "limits": Limits, **connectors}


def refresh(page: str) -> str:
    """Fill in each table between `<!-- keys: NAME -->` and `<!-- end -->`."""
    known = models()
    head = "| Key | Default | Meaning |\n|---|---|---|\n"
    return TABLE.sub(lambda match: match[1] + head + "".join(_rows(known[match[2]])) + match[3], page)


def _rows(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for key, field in fields_of(model).items():
        meaning = (field.description or "").replace("|", r"\|")
        yield f"| `{prefix}{key}` | {_default(field)} | {meaning} |\n"
        if inner := section_model(field):
            yield from _rows(inner, f"{prefix}{key}.")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    match value := field.get_default(call_default_factory=True):
        case bool():
            return f"`{value}`".lower()
        case str() | int() | float() | Path() if value != "":
            return f"`{value}`"
        case list() | tuple() | frozenset() if value:
            return f"`[{', '.join(sorted(map(str, value)))}]`"
    return ""


if __name__ == "__main__":
    manual = Path(sys.argv[1])
    manual.write_text(refresh(manual.read_text(encoding="utf-8")), encoding="utf-8")
