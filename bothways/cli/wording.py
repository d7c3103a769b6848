"""Values, sizes and times as people read them."""

from datetime import datetime

from rich.filesize import decimal

from bothways.operations.showing import value as value


def size(number: int) -> str:
    return decimal(number)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z") if seconds > 0 else ""


def span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s"
