"""Dates as people type them. What could mean two things is refused, never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from bothways.mapping.records import as_text, quoted

_LONGEST = 100
# Python takes any character between date and time, even a digit.
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d($|[T ])")
_YEAR = re.compile(r"(?<![\d+])\d{4}(?!\d)|^\d{8}")
_YEAR_FIRST = re.compile(r"\d{4}")
# Whatever a text leaves out comes from one of these, and so differs between two readings of it.
_FILLERS = datetime(2000, 1, 1), datetime(2004, 3, 2)


def to_date(value: object, zone: tzinfo = UTC, order: str | None = None, format: str | None = None) -> datetime:
    """In UTC, to the millisecond. `zone` is that of times that name none."""
    if isinstance(value, datetime):
        moment = value
    elif isinstance(value, date):
        moment = datetime(value.year, value.month, value.day)
    else:
        moment = _parse(as_text(value).strip(), order, format)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if (
            zone is not UTC
            and moment.utcoffset() != moment.replace(fold=1).utcoffset()
            and any(moment.timetuple()[3:6])
        ):
            raise ValueError(f"{quoted(value)} came twice or never in {zone}, as the clocks changed. Add its offset")
    try:
        moment = moment.astimezone(UTC)
    except OverflowError:
        raise ValueError(f"{quoted(value)} is outside the years 1 to 9999") from None
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000) if moment.microsecond else moment


def _parse(text: str, order: str | None, format: str | None) -> datetime:
    if format:
        try:
            return datetime.strptime(text, format)
        except ValueError:
            raise ValueError(f"{quoted(text)} is not a date of the form {format}") from None
    if _ISO.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if len(text) > _LONGEST:
        raise ValueError(f"{quoted(text)} is not a date")
    # The library reads "GMT+2" as POSIX does, two hours behind. People mean ahead.
    plain = re.sub(r"\b(?:GMT|UTC)(?=[+-]\d)", "", text)
    try:
        month_first = parser.parse(plain, default=_FILLERS[0], tzinfos=_zone)
        refilled = parser.parse(plain, default=_FILLERS[1], tzinfos=_zone)
        day_first = month_first if _YEAR_FIRST.match(text) else parser.parse(plain, dayfirst=True, tzinfos=_zone)
    except LookupError as unknown:
        raise ValueError(f"{quoted(text)} names the zone {unknown}, which is not one place. Use an offset") from None
    except (ValueError, OverflowError):
        raise ValueError(f"{quoted(text)} is not a date") from None
    if month_first != refilled:
        raise ValueError(f"{quoted(text)} lacks a day, month or year. If all are like it, add a format: to the step")
    if not any(found.startswith(f"{month_first.year:04}") for found in _YEAR.findall(text)):
        raise ValueError(f"{quoted(text)} has no century. Add a format: with %y to the step, for 1969 to 2068")
    if order is None and month_first != day_first:
        choices = f"{day_first.day} {day_first:%B} or {month_first.day} {month_first:%B}"
        raise ValueError(f"{quoted(text)} could be {choices}. Add order: dmy or order: mdy to the step")
    moment: datetime = day_first if order == "dmy" else month_first
    if order and (numeric := re.match(r"(\d\d?)[-/. ]+\d\d?[-/. ]+\d{4}", text)):
        first = moment.day if order == "dmy" else moment.month
        if first != int(numeric[1]):
            raise ValueError(f"{quoted(text)} is not a date in the order {order}")
    return moment


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name:
        raise LookupError(name)
    return None
