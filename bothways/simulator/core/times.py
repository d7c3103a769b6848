"""Times are epoch milliseconds. REST spells those before October 1582 in the Julian calendar; the feed does not."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1)
_GREGORIAN_START = datetime(1582, 10, 15)
_FIRST_GREGORIAN_MS = (_GREGORIAN_START - _EPOCH) // timedelta(milliseconds=1)
_YEAR_ONE_MS = (datetime.min - _EPOCH) // timedelta(milliseconds=1)
_DAY_MS = 86_400_000
_FOUR_YEARS = 1461
# Days from the Julian 1 March of year 0 to the Unix epoch. Counting from March puts the leap day last.
_JULIAN_TO_EPOCH = 719_470


def parse_time(text: str | int) -> int:
    if isinstance(text, int):
        _gregorian(text)  # refuses a time that could not be shown again
        return text
    if not re.match(r"\d{4}-\d\d-\d\d(T|$)", text):
        raise ValueError(f"not an ISO 8601 date: {text}")
    if text < "1582" and text[2:10] == "00-02-29":  # a leap day that only the Julian calendar may have
        return parse_time(text.replace("-02-29", "-02-28")) + _DAY_MS
    moment = datetime.fromisoformat(text)
    ms = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH.replace(tzinfo=UTC)) // timedelta(milliseconds=1)
    if moment.replace(tzinfo=None) < _GREGORIAN_START:
        year, month = divmod(moment.year * 12 + moment.month - 3, 12)
        julian = year * _FOUR_YEARS // 4 + (153 * month + 2) // 5 + moment.day - 1 - _JULIAN_TO_EPOCH
        return ms + (julian - (moment.date() - date(1970, 1, 1)).days) * _DAY_MS
    return parse_time(ms)


@lru_cache(maxsize=4096)
def _gregorian(ms: int) -> str:
    return (_EPOCH + timedelta(milliseconds=ms)).isoformat(timespec="milliseconds")


def feed_time(ms: int) -> str:
    if ms < _YEAR_ONE_MS:  # the Julian year 1 starts two days before the Gregorian; the calendar repeats in 400 years
        return "0000" + feed_time(ms + 146_097 * _DAY_MS)[4:]
    return _gregorian(ms) + "Z"


def rest_time(ms: int) -> str:
    if ms >= _FIRST_GREGORIAN_MS:
        return _gregorian(ms) + "+0000"
    days, time_of_day = divmod(ms, _DAY_MS)
    days += _JULIAN_TO_EPOCH
    year = (4 * days + 3) // _FOUR_YEARS
    days -= year * _FOUR_YEARS // 4
    month = (5 * days + 2) // 153
    day = days - (153 * month + 2) // 5 + 1
    year, month = divmod(year * 12 + month + 2, 12)
    return f"{year:04}-{month + 1:02}-{day:02}{_gregorian(time_of_day)[10:]}+0000"
