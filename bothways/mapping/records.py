"""A record is a flat dict. None, "" and an empty list all mean "no value", and no step leaves one behind."""

from datetime import UTC, datetime
from typing import Any

from bothways.errors import Rejected

Record = dict[str, Any]

# What a node has besides its properties. A mapping can change the first four, and only read the others.
NAME, TYPE, ASPECTS, PATH = "node.name", "node.type", "node.aspects", "node.path"
FOLDER = "node.folder"
RESERVED = "node."

NOTHING: tuple[object, ...] = (None, "", (), [])
_LONGEST_QUOTE = 60


class Unmappable(Rejected):
    """This record does not fit the mapping. The message names the field and the cause."""


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # spreadsheets hold every number as a float
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat().replace("+00:00", "Z")
    return str(value)


def quoted(value: object) -> str:
    text = as_text(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")
