"""A MARC 21 record as a plain value, and the rules that it must keep. pymarc checks none of them on writing."""

import re
import unicodedata
from typing import NamedTuple

LONGEST_FIELD, LONGEST_RECORD = 9_999, 99_999
# The code of a control field's one value.
DATA = "_"
# Tags of which a record has one at most. Those with the same value exclude each other.
SINGLE = {tag: tag for tag in ("001", "003", "005", "008", "010", "040", "245")} | dict.fromkeys(
    ("100", "110", "111", "130"), "1XX"
)
SINGLE_SUBFIELDS = {"245": "abc", "520": "a", "100": "a", "110": "a", "111": "a", "130": "a"}

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u2028\u2029]+")
_LEADER = re.compile("[ -~]{24}")
_TAG = re.compile("[0-9A-Za-z]{3}")
_INDICATORS = re.compile("[ -~]{2}")
_CODE = re.compile("[!-~]")

Subfields = tuple[tuple[str, str], ...]


class Field(NamedTuple):
    tag: str
    # Empty for a control field.
    indicators: str
    subfields: Subfields

    def texts(self, codes: str) -> list[str]:
        return [text for code, text in self.subfields if code in codes or not codes]


class Marc(NamedTuple):
    leader: str
    fields: tuple[Field, ...]

    def texts(self, tag: str, codes: str = "") -> list[str]:
        """One for each field with the tag: its subfields with these codes, or all, with spaces between."""
        return [text for field in self.fields if field.tag == tag and (text := " ".join(field.texts(codes)))]


def control(tag: str, data: str) -> Field:
    return Field(tag, "", ((DATA, data),))


def is_control(tag: str) -> bool:
    return tag < "010" and tag.isdigit()


def clean(text: str) -> str:
    """Three control characters are ISO 2709's own marks, and XML can hold few of the others."""
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", _CONTROL.sub(" ", text))


def size_of(field: Field) -> int:
    """In ISO 2709 and UTF-8, with its terminator."""
    size = 3 if field.indicators else -1
    for _, text in field.subfields:
        size += 2 + (len(text) if text.isascii() else len(text.encode()))
    return size


def check_sizes(sizes: list[tuple[str, int]]) -> None:
    """Each field's tag and bytes. Raises ValueError."""
    total = 26
    for tag, size in sizes:
        if size > LONGEST_FIELD:
            raise ValueError(f"field {tag} has {size:,} bytes, over MARC's limit of {LONGEST_FIELD:,}. Set split: true")
        total += 12 + size
    if total > LONGEST_RECORD:
        raise ValueError(f"the record has {total:,} bytes, over MARC's limit of {LONGEST_RECORD:,}")


def check(record: Marc) -> Marc:
    """For a record from elsewhere. Raises ValueError unless it can be written whole in every format."""
    if not _LEADER.fullmatch(record.leader):
        raise ValueError("the leader must be 24 characters of ASCII")
    if not record.fields:
        raise ValueError("the record has no fields")
    for tag, indicators, subfields in record.fields:
        if not _TAG.fullmatch(tag):
            raise ValueError(f"{tag!r} is no tag")
        if is_control(tag) == bool(_INDICATORS.fullmatch(indicators)):
            raise ValueError(f"field {tag} must have {'no' if is_control(tag) else 'two'} indicators")
        if not subfields or not all(_CODE.fullmatch(code) and not _CONTROL.search(text) for code, text in subfields):
            raise ValueError(f"field {tag} has no subfield, a faulty code or a control character")
    check_sizes([(field.tag, size_of(field)) for field in record.fields])
    return record


def mark_of(system: str, id: str) -> Field:
    """The field 035 by which the record of a node is known again."""
    return Field("035", "  ", (("a", clean(f"(bothways-{system}){id}")),))
