from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.mapping.dates import to_date
from bothways.mapping.numbers import to_boolean, to_integer, to_number

APRIL = datetime(2020, 4, 23, tzinfo=UTC)


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "2020-04-23",
            " 2020/4/23 ",
            "20200423",
            "202004230000",
            "23/04/2020",
            "4/23/2020",
            "23.4.2020",
            "23-Apr-2020",
        ),
        *("23 April 2020", "April 23rd, 2020", "Thu, 23 Apr 2020 02:00:00 +0200", "2020-04-23T10:00:00+10:00"),
        *("23 April 2020 02:00 GMT+2", "23/04/2020 12:00 AM", "2020-04-23 00:00:00 UTC", date(2020, 4, 23), 20200423),
    ],
)
def test_dates_as_typed(typed):
    assert to_date(typed) == APRIL


@pytest.mark.parametrize(
    ("typed", "options", "message"),
    [
        ("03/04/2020", {}, "could be 3 April or 4 March"),
        ("23/04/20", {}, "no century"),
        ("23/04/20 10:00 +0200", {}, "no century"),
        ("April 2020", {}, "lacks a day"),
        ("2020", {}, "lacks a day"),
        ("43944", {}, "not a date|lacks"),
        ("31/02/2020", {}, "not a date"),
        ("4/23/2020", {"order": "dmy"}, "not a date in the order dmy"),
        ("23/4/2020", {"order": "mdy"}, "not a date in the order mdy"),
        ("23 April 2020 10:00 CST", {}, "zone CST"),
        ("2020-10-25 01:30", {"zone": ZoneInfo("Europe/London")}, "clocks changed"),
        ("1" * 10**6, {}, "not a date"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_doubtful_dates_get_a_message(typed, options, message):
    with pytest.raises(ValueError, match=message):
        to_date(typed, **options)


def test_options_settle_a_date():
    assert to_date("03/04/2020", order="dmy").month == to_date("2020/04/03", order="dmy").month == 4
    assert to_date("03/04/2020", order="mdy").month == 3
    assert to_date("23/04/20", format="%d/%m/%y") == APRIL
    assert to_date("2020-04-23 10:00", ZoneInfo("Australia/Sydney")) == APRIL


@pytest.mark.parametrize(
    "typed",
    ["1234.5", "1,234.5", "1.234,50", "1 234,5", "1\u00a0234,5", "1'234.5", "+1234,5", "1.2345e3", Decimal("1234.5")],
)
def test_numbers_as_typed(typed):
    assert to_number(typed) == 1234.5


def test_more_numbers():
    assert [to_number(text) for text in ("(12)", "\u22125", "0,125", ".5")] == [-12, -5, 0.125, 0.5]
    assert [to_integer(text) for text in ("007", "1,234,567", "12,34,567", "12.0", 3.0)] == [7, 1234567, 1234567, 12, 3]
    assert (to_number("1,234", "."), to_number("1,234", ",")) == (1234, 1.234)
    assert [to_boolean(text) for text in ("Yes", " n", 1, False)] == [True, False, True, False]


@pytest.mark.parametrize(
    ("read", "typed", "message"),
    [
        (to_number, "1,234", "could be 1.234 or 1234"),
        (to_integer, "1.500", "could be 1.5 or 1500"),
        (to_number, "1,23,4", "not a number"),
        (to_number, "$5", "not a number"),
        (to_number, "NaN", "not a number"),
        (to_number, "12345678901234567891", "more digits"),
        (to_integer, "2.5", "not a whole number"),
        (to_integer, "9" * 19, "64 bits"),
        (to_boolean, "maybe", "neither yes nor no"),
    ],
)
def test_doubtful_numbers_get_a_message(read, typed, message):
    with pytest.raises(ValueError, match=message):
        read(typed)


@settings(derandomize=True, deadline=None)
@given(st.dates(date(1000, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%Y.%m.%d", "%d %b %Y", "%B %d, %Y"]))
def test_a_date_is_right_or_refused(day, format):
    try:
        assert to_date(day.strftime(format)).date() == day
    except ValueError as error:
        assert "could be" in str(error) and day.day <= 12 and "/" in format


@settings(derandomize=True, deadline=None)
@given(st.text("0123456789 ,.-+/:eETZ()'", max_size=24))
def test_any_text_gives_a_value_or_a_message(text):
    for read in (to_date, to_number, to_integer):
        try:
            assert read(text) is not None
        except ValueError as error:
            assert repr(text.strip())[1:-1] in str(error)
