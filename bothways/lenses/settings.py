"""A route's options for what syncs, in what shape, and when."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, field_validator, model_validator

from bothways.lenses.authorities import check_names
from bothways.mapping import Step
from bothways.mapping.dates import to_date
from bothways.mapping.numbers import to_number
from bothways.mapping.settings import Section, Several

_WINDOW = re.compile(r"([01]?\d|2[0-3]):([0-5]\d) ?[-\u2013] ?([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)")


def bound_of(text: str) -> float | datetime:
    return to_date(text) if re.match(r"\d{4}-\d\d-\d\d", text) else to_number(text)


def _bound(text: str) -> str:
    try:
        bound_of(text)
    except ValueError:
        raise ValueError("must be a plain number, or a date such as 2020-12-31") from None
    return text


def minutes_of(window: str) -> tuple[int, int]:
    """Since midnight: when it opens and when it shuts."""
    if not (match := _WINDOW.fullmatch(window.strip())):
        raise ValueError('write two times of day, such as "22:00-06:00"')
    return int(match[1]) * 60 + int(match[2]), int(match[3]) * 60 + int(match[4])


Bound = Annotated[str, AfterValidator(_bound)]


class Range(Section):
    least: Bound | None = Field(None, alias="from", description="The lowest number, or first date.")
    before: Bound | None = Field(None, description="The first number or date that is too high.")

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if len({type(bound_of(text)) for text in (self.least, self.before) if text is not None}) != 1:
            raise ValueError("needs 'from:' or 'before:'. With both, they must both be numbers or both dates")
        return self


class Filter(Section):
    """A key matches if any of its values does. Names and values may hold *."""

    site: Several[str] = Field((), description="Short names of sites.")
    path: Several[str] = Field((), description="Patterns from the route's root, as in a .gitignore file.")
    type: Several[str] = Field((), description="Types.")
    aspect: Several[str] = Field((), description="Aspects.")
    property: dict[str, Several[str]] = Field({}, description="Values, by property.")
    range: dict[str, Range] = Field({}, description="Ranges of numbers or dates, by property.")

    @field_validator("path")
    @classmethod
    def _patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if any("\\" in re.sub(r"\\[][*?#!]", "", each) or {".", ".."} & set(each.split("/")) for each in patterns):
            raise ValueError("write a pattern from the route's root, with / between folders and no '.' or '..'")
        return patterns

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        given = [getattr(self, name) for name in self.model_fields_set]
        if not (given and all(given) and all(self.property.values())):
            raise ValueError("an empty filter could mean everything or nothing. Fill it in, or remove it")
        return self


class LensRules(Section):
    select: Literal["all", "aspect"] = Field(
        "all", description="With `aspect`, only what users mark with bw:selected syncs, and all below it."
    )
    include: Filter | None = Field(None, description="Sync only what matches every key of this.")
    exclude: Filter | None = Field(None, description="Sync nothing that matches any key of this, or lies below that.")
    authorities: Annotated[dict[str, str], AfterValidator(check_names)] = Field(
        {}, description="The second system's names for people and groups, by the first's."
    )
    missing: Literal["park", "leave-out"] = Field(
        "park", description="What to do about a type, aspect or property that the other system lacks."
    )
    mapping: tuple[Step, ...] = Field((), description="Steps that reshape nodes from the first system for the second.")
    schedule: str | None = Field(None, description='When to look for changes, as in cron: "0 2 * * *".')
    window: Several[str] = Field((), description='The only times of day at which to sync, such as "22:00-06:00".')
    zone: ZoneInfo | None = Field(None, description="The time zone of `schedule` and `window`. Without it, UTC.")

    @field_validator("schedule")
    @classmethod
    def _cron(cls, text: str | None) -> str | None:
        if text is not None:
            try:
                next(CronSim(text, datetime(2000, 1, 1)))
            except (CronSimError, StopIteration):
                raise ValueError("must be a time that comes, as: minute hour day month weekday") from None
            if len(text.split()) > 5:
                raise ValueError("has five parts: minute hour day month weekday")
        return text

    @field_validator("window")
    @classmethod
    def _windows(cls, windows: tuple[str, ...]) -> tuple[str, ...]:
        if any(opens == shuts for opens, shuts in map(minutes_of, windows)):
            raise ValueError("opens and shuts at the same time. For all day, remove the line")
        return windows


# Those that decide what ends up on each side.
SHAPING = {"select", "include", "exclude", "authorities", "missing"}
