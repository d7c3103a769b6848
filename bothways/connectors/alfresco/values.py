"""Property values, between `bothways.nodes` and the forms that REST, the feed and packages give them."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from bothways.connectors.alfresco.session import STORE
from bothways.nodes import Ref, Value

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# REST and the importer count earlier days by the Julian calendar. The feed and Python never do.
REFORM = datetime(1582, 10, 15, tzinfo=UTC)
DAYS_BEFORE_1970 = 719_470  # since 1 March of the Julian year 0
BITS = {"d:int": 32, "d:long": 64}
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Unclear(Exception):
    """The feed's form of a value does not say what REST would show."""


def millis(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND


def moment(milliseconds: int) -> datetime:
    return EPOCH + milliseconds * MILLISECOND


def read_time(text: str) -> datetime:
    """A time as REST writes it. Raises ValueError or OverflowError outside the years 1 to 9999."""
    if text >= "1582-10-15":
        return datetime.fromisoformat(text).astimezone(UTC)
    year, month, day = map(int, text[:10].split("-"))
    year, month = divmod(year * 12 + month - 3, 12)
    days = year * 1461 // 4 + (153 * month + 2) // 5 + day - 1 - DAYS_BEFORE_1970
    return datetime.fromisoformat("1970-01-01" + text[10:]).astimezone(UTC) + timedelta(days)


def write_time(time: datetime) -> str:
    time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    text = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if time >= REFORM:
        return text
    year, rest = divmod(4 * ((time - EPOCH).days + DAYS_BEFORE_1970) + 3, 1461)
    month, day = divmod(5 * (rest // 4) + 2, 153)
    year, month = divmod(year * 12 + month + 2, 12)
    return f"{year:04}-{month + 1:02}-{day // 5 + 1:02}{text[10:]}"


def _rest_time(text: str) -> Value:
    try:
        return read_time(text)
    except (ValueError, OverflowError):
        return text  # no datetime can hold it, and written back as it is, it means the same


def _number(raw: Any) -> Value:
    # NaN equals nothing, not even itself, and JSON has no infinity: both stay as Java spells them.
    return number if math.isfinite(number := float(raw)) else str(raw)


def _anything(raw: Any) -> Value:
    if isinstance(raw, list):
        return tuple(map(_anything, raw))
    return {key: _anything(item) for key, item in raw.items()} if isinstance(raw, dict) else raw


def _period(raw: Mapping[str, str]) -> str:
    return "|".join(filter(None, [raw["periodType"], raw.get("expression")]))


def _unclear(raw: Any) -> Value:
    raise Unclear


Readers = Mapping[str, Callable[[Any], Value]]

_EITHER: Readers = {"d:text": str, "d:int": int, "d:long": int, "d:float": _number, "d:double": _number}
# The data types that sync. Categories, further content and encrypted values mean nothing on another server.
FROM_REST: Readers = {
    **_EITHER,
    "d:mltext": str,
    "d:boolean": bool,
    "d:date": _rest_time,
    "d:datetime": _rest_time,
    "d:locale": str,
    "d:period": _period,
    "d:qname": lambda raw: f"{{{raw.get('namespaceURI', '')}}}{raw['localName']}",
    "d:noderef": lambda raw: Ref(raw.rpartition("/")[2]),
    "d:any": _anything,
}
FROM_FEED: Readers = {
    **_EITHER,
    "d:boolean": lambda raw: raw == "true",
    "d:date": datetime.fromisoformat,
    "d:datetime": datetime.fromisoformat,
    "d:locale": lambda raw: raw.rstrip("_"),
    "d:period": lambda raw: raw.rstrip("|"),
    "d:qname": str,
    "d:noderef": _unclear,  # REST hides a reference while its target is missing
    "d:any": _unclear,  # the feed turns it into text
}


def read(reader: Callable[[Any], Value], raw: Any, multiple: bool) -> Value:
    """None stands for every kind of "no value"."""
    if raw is None or raw in ("", []):
        return None
    if not multiple:
        return reader(raw)
    return tuple(None if item in (None, "") else reader(item) for item in (raw if isinstance(raw, list) else [raw]))


def languages(raw: list[dict[str, str]]) -> dict[str, str]:
    """The feed's form of a multilingual text, by locale. A language that was cleared is there, and empty."""
    return {item["locale"].rstrip("_"): item.get("value") or "" for item in raw}


def shown(texts: Mapping[str, str], language: str) -> str:
    """The one of `texts` that REST shows."""
    if language in texts:
        return texts[language]
    if len(texts) > 1:
        raise Unclear
    return next(iter(texts.values()), "")


def to_json(value: Value) -> Any:
    match value:
        case datetime():
            return write_time(value)
        case Ref():
            return STORE + value.id
        case tuple():
            return [to_json(item) for item in value]
        case Mapping():
            return {key: to_json(item) for key, item in value.items()}
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else str(value).replace("inf", "Infinity")
    return value


def to_text(value: Value) -> str:
    """A single value, as the importer and the form processor take it."""
    return str(value).lower() if isinstance(value, bool) else str(to_json(value))


def items(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def fault(value: Value, kind: str = "d:text") -> str | None:
    """Why the server must not be sent this value: it would hang on it, or silently store another."""
    if isinstance(value, Mapping):
        return fault((*value, *value.values()), kind) if kind == "d:any" else f"holds a mapping, which {kind} cannot"
    if isinstance(value, tuple):
        return next(filter(None, (fault(item, kind) for item in value)), None)
    if isinstance(value, str) and UNSTORABLE.search(value):
        return "holds a NUL or half of a surrogate pair, which Alfresco cannot store"
    if kind in BITS and isinstance(value, int | float):
        limit = 1 << BITS[kind] - 1
        return None if -limit <= value < limit and value == int(value) else f"holds {value}, which {kind} cannot"
    if kind == "d:boolean" and value is not None and to_text(value).lower() not in ("true", "false"):
        return "is neither true nor false"
    return None
