"""Property values: how what a client sends becomes what is stored.

Stored values never change in place. Lists are tuples, times are epoch milliseconds, references are whole
(`workspace://SpacesStore/<id>`), and multilingual text is a dict by locale.
"""

import math
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from .dictionary import Property
from .errors import Refusal
from .state import LIVE
from .times import parse_time


def java_text(value: Any) -> str:
    """What Java's `toString` makes of a JSON value."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, float):
        return _java_float(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(java_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={java_text(item)}" for key, item in value.items()) + "}"
    return str(value)


def _java_float(value: float) -> str:
    if not math.isfinite(value):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(value)]
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, _, exponent = f"{Decimal(repr(value)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def _double(value: Any) -> float:
    number = float(value)
    return math.nan if math.isnan(number) else number  # one NaN object, so that it can be seen to be unchanged


def _single(value: Any) -> float:
    """The shortest decimal that names the same 32-bit float."""
    number = _double(value)
    if not math.isfinite(number):
        return number
    packed = struct.pack("<f", number)
    shorter = (float(f"{struct.unpack('<f', packed)[0]:.{digits}g}") for digits in range(1, 10))
    return next(candidate for candidate in shorter if struct.pack("f", candidate) == packed)


def _wrapping(bits: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        half: int = 2 ** (bits - 1)
        number = (int(value) + half) % (2 * half) - half
        if isinstance(value, str) and number != int(value):
            raise ValueError("out of range")
        return number

    return convert


def _reference(value: Any) -> str:
    return str(value) if "://" in value else f"{LIVE}/{value}"


def _category(value: Any) -> str:
    if "://" not in value:
        raise Refusal(500, f"Invalid node reference: {value}")
    return str(value)


def _content(_: Any) -> None:
    raise Refusal(409, "A content property cannot be written as a value")


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "int": _wrapping(32),
    "long": _wrapping(64),
    "float": _single,
    "double": _double,
    "boolean": lambda value: java_text(value).lower() == "true",
    "date": parse_time,
    "datetime": parse_time,
    "noderef": _reference,
    "category": _category,
    "content": _content,
    "locale": lambda value: value.replace("-", "_").rstrip("_"),
}


def convert_one(prop: Property, value: Any, language: str) -> Any:
    if isinstance(value, list | dict):
        raise Refusal(500, f"The property {prop.name} cannot hold a collection here")
    if isinstance(value, str) and "\0" in value:
        raise Refusal(500, f"The database cannot store the NUL character in {prop.name}")
    if prop.kind == "mltext":
        return {language: None if value in (None, "") else java_text(value)}
    if value is None or value == "":
        return None
    try:
        return _CONVERTERS[prop.kind](value) if prop.kind in _CONVERTERS else java_text(value)
    except (ValueError, TypeError, OverflowError, AttributeError) as error:
        raise Refusal(400, f"The value of {prop.name} is not a d:{prop.kind}: {value}") from error


def convert(prop: Property, value: Any, language: str) -> Any:
    if prop.kind == "any":
        return None if value == "" else tuple(value) if isinstance(value, list) else value
    if not prop.multiple:
        return convert_one(prop, value, language)
    if value is None or value == "":
        return None
    return tuple(convert_one(prop, item, language) for item in (value if isinstance(value, list) else [value]))


def in_language(texts: dict[str, str | None], language: str) -> str | None:
    """The reader's language if it was ever written, else the first that was."""
    near = (locale for locale in texts if locale.partition("_")[0] == language)
    return texts.get(language if language in texts else next(near, next(iter(texts), "")))
