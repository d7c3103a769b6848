"""Updating our fields in a record that cataloguers edit too. Pure."""

from collections.abc import Set
from hashlib import blake2b

from bothways.connectors.marc.records import SINGLE, Field, Marc, clean, control


def digest(field: Field) -> str:
    subfields = [(code, clean(text).strip()) for code, text in field.subfields if code != "9"]  # Koha links by $9
    return blake2b(ascii((field.tag, field.indicators, subfields)).encode(), digest_size=5).hexdigest()


def merge(theirs: Marc, ours: Marc, written: Set[str], perhaps: Set[str]) -> Marc:
    """Only what has changed on our side changes: a field that a cataloguer added, edited or removed stays so.

    `written` has the digests of the fields that we last gave, and `perhaps` those that we may have given since.
    """
    wanted = {digest(field): field for field in ours.fields}
    dropped = (written | perhaps) - wanted.keys()
    fields = [field for field in theirs.fields if digest(field) not in dropped or field.tag in ("008", "245")]
    present = set(map(digest, fields))
    for mark, field in wanted.items():
        if mark in present or mark in written:
            continue
        if kind := SINGLE.get(field.tag):
            rivals = [each for each in fields if SINGLE.get(each.tag) == kind]
            if rivals and kind == "008":
                field = _coded(rivals[0].subfields[0][1], field.subfields[0][1])
            fields = [each for each in fields if each not in rivals]
        place = max((at + 1 for at, each in enumerate(fields) if each.tag <= field.tag), default=0)
        fields.insert(place, field)
    if sorted(fields) == sorted(theirs.fields):
        return theirs
    return Marc(theirs.leader[:5] + theirs.leader[5:6].replace("n", "c") + theirs.leader[6:], tuple(fields))


def _coded(theirs: str, ours: str) -> Field:
    """The date entered stays, and so does each position that we leave uncoded."""
    pairs = enumerate(zip(theirs[:40].ljust(40, "|"), ours, strict=True))
    return control("008", "".join(old if at < 6 or new == "|" else new for at, (old, new) in pairs))
