"""Text with fields in it: "{customer}-{number}", or with a format, "{cm:created|%Y}" and "{number|05d}"."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from bothways.mapping.dates import to_date
from bothways.mapping.numbers import to_integer, to_number
from bothways.mapping.records import NOTHING, PATH, as_text, quoted

_PIECE = re.compile(r"\{\{|\}\}|\{([^{}|]+)(?:\|([^{}]+))?\}|[^{}]+|.")
_NUMBER_FORMAT = re.compile(r"0?\d{0,2},?(d|\.\d\d?f)")
# What some file system or repository forbids in a name, and its last character.
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_BAD_END = re.compile(r"[. ]$")
LONGEST_NAME, DEEPEST = 255, 64


class _Field(NamedTuple):
    name: str
    format: str | None

    def text(self, record: Mapping[str, Any]) -> str:
        value = record.get(self.name)
        if isinstance(value, tuple | list) and len(value) == 1:
            value = value[0]
        if value in NOTHING:
            raise ValueError(f"{self.name} has no value. Give it one with a default step")
        if isinstance(value, tuple | list):
            raise ValueError(f"{self.name} has several values. Make them one with a join step")
        try:
            if self.format is None:
                return as_text(value)
            if "%" in self.format:
                return to_date(value).strftime(self.format)
            return format(to_integer(value) if self.format.endswith("d") else to_number(value), self.format)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None


class Template:
    """Raises ValueError, both for a faulty template and for a record that cannot fill it."""

    def __init__(self, text: str) -> None:
        self.pieces: list[str | _Field] = []
        for match in _PIECE.finditer(text):
            if match[0] in "{}":
                raise ValueError(f"a brace in {text!r} has no partner. Write {{field}}, or double a brace that is text")
            if match[2] and "%" not in match[2] and not _NUMBER_FORMAT.fullmatch(match[2]):
                raise ValueError(f"{match[2]!r} is no format. Use one for a date, such as %Y, or a number, such as 05d")
            literal = match[0][0] if match[0] in ("{{", "}}") else match[0]
            self.pieces.append(_Field(match[1].strip(), match[2]) if match[1] else literal)
        self.fields = [piece.name for piece in self.pieces if isinstance(piece, _Field)]

    def __call__(self, record: Mapping[str, Any]) -> str:
        return "".join([piece if isinstance(piece, str) else piece.text(record) for piece in self.pieces])


class PathTemplate:
    """Folder names. Only the template's own slashes part them, so no value can add a level or leave one."""

    def __init__(self, text: str) -> None:
        # A slash inside braces belongs to a date's format.
        levels = [level for level in re.split(r"/(?![^{}]*\})", text) if level]
        if {".", ".."} & set(levels):
            raise ValueError("a path cannot hold '.' or '..'")
        self.levels = [None if level == f"{{{PATH}}}" else Template(level) for level in levels]

    def __call__(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        names: list[str] = []
        for level in self.levels:
            names += record.get(PATH, ()) if level is None else [level(record)]
        return safe_path(names)


def safe_name(text: str) -> str:
    """A name that any target takes, and that means nothing but itself."""
    name = _BAD_END.sub("_", _FORBIDDEN.sub("_", unicodedata.normalize("NFC", text).strip())) or "_"
    if len(name) > LONGEST_NAME:
        raise ValueError(f"the name {quoted(name)} is longer than the limit of {LONGEST_NAME} characters")
    return name


def safe_path(names: list[str] | tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > DEEPEST:
        raise ValueError(f"the path is deeper than the limit of {DEEPEST} folders")
    return tuple(safe_name(as_text(name)) for name in names)
