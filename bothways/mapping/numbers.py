"""Numbers and yes-or-no values as people type them. What could mean two things is refused, never guessed."""

import re
from decimal import Decimal
from math import isfinite

from bothways.mapping.records import as_text, quoted

_LONGEST = 100
_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})


def _pattern(mark: str, groups: str) -> re.Pattern[str]:
    # Groups of three, or the Indian twos and a three.
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<by>[{groups}])(?:(?:\d{{3}}(?P=by))*|(?:\d\d(?P=by))+)\d{{3}}"
    return re.compile(rf"(?P<whole>{whole})?(?:[{mark}](?P<part>\d*))?(?P<power>[eE][+-]?\d{{1,3}})?")


_PATTERNS = {".": _pattern(".", ", '"), ",": _pattern(",", ". '")}
_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "off", "0"), False
)


def _read(value: object, decimal: str | None) -> Decimal:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool) and isfinite(value):
        return Decimal(str(value))
    text, sign = as_text(value).translate(_TIDY).strip(), ""
    if text.startswith("(") and text.endswith(")"):  # as accountants write a loss
        text, sign = text[1:-1], "-"
    elif text.startswith(("+", "-")):
        text, sign = text[1:], text[0]
    readings = []
    for mark in decimal or ".,":
        match = _PATTERNS[mark].fullmatch(text) if len(text) <= _LONGEST else None
        if match and (match["whole"] or match["part"]):
            whole = (match["whole"] or "0").replace(match["by"] or " ", "")
            readings.append(Decimal(f"{sign}{whole}.{match['part'] or 0}{match['power'] or ''}"))
    if not readings:
        raise ValueError(f"{quoted(value)} is not a number" + (f" with {decimal!r} as decimal mark" if decimal else ""))
    if readings[0] != readings[-1]:
        first, second = (f"{reading.normalize():f}" for reading in sorted(readings, key=abs))
        raise ValueError(f'{quoted(value)} could be {first} or {second}. Add decimal: "." or decimal: "," to the step')
    return readings[0]


def to_integer(value: object, decimal: str | None = None) -> int:
    if isinstance(value, str) and len(value) < 19 and value.isdecimal():
        return int(value)
    number = _read(value, decimal)
    if number != number.to_integral_value():
        raise ValueError(f"{quoted(value)} is not a whole number")
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{quoted(value)} is beyond the limit of 64 bits. Keep it as text")
    return int(number)


def to_number(value: object, decimal: str | None = None) -> float:
    exact = _read(value, decimal)
    number = float(exact)
    if not isfinite(number) or (abs(number) >= 2**53 and Decimal(repr(number)) != exact):
        raise ValueError(f"{quoted(value)} has more digits than a number can hold. Keep it as text")
    return number


def to_boolean(value: object) -> bool:
    if (truth := _TRUTHS.get(as_text(value).strip().lower())) is None:
        raise ValueError(f"{quoted(value)} is neither yes nor no. Use a lookup step for other words")
    return truth
