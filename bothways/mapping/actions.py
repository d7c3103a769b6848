"""Each kind of step, as functions that change a record in place. They raise ValueError for one that does not fit."""

import fnmatch
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import UTC, date
from functools import lru_cache, partial
from typing import Any, NamedTuple

from bothways.errors import BothwaysError
from bothways.mapping import functions
from bothways.mapping.asking import asker
from bothways.mapping.dates import to_date
from bothways.mapping.numbers import to_boolean, to_integer, to_number
from bothways.mapping.records import ASPECTS, NOTHING, PATH, RESERVED, TYPE, Record, as_text, quoted
from bothways.mapping.settings import Ask, Convert, Join, Lookup, Split, Step
from bothways.mapping.templates import PathTemplate, Template

Edit = Callable[[Record], Awaitable[None] | None]


class Action(NamedTuple):
    forward: Edit
    # Its opposite, or why it has none.
    backward: Edit | str
    # True if it adds to a record rather than reshape what is there. Such steps skip folders unless told otherwise.
    adds: bool = False
    # True if its edits must be awaited. A step that asks a service about each record sets this.
    waits: bool = False
    # Whatever decides its result besides its settings.
    source: bytes = b""


def build(step: Step, exact: bool) -> Action:
    """If `exact`, a value that would not come back as it went is refused on its way out."""
    if step.call:
        return _call(step.call, step.back)
    if step.join:
        return _join(step.join, exact)
    if step.lookup:
        return _lookup(step.lookup, exact)
    return _BUILDERS[step.actions[0]](getattr(step, step.actions[0]))


def _put(record: Record, field: str, value: object) -> None:
    if value in NOTHING:
        record.pop(field, None)
    else:
        record[field] = value


def _each(fields: Iterable[str], change: Callable[[Any], Any], into: str | None = None) -> Edit:
    """Change the value of each field, or each of its values."""

    def edit(record: Record) -> None:
        for field in fields:
            value = record.get(field)
            try:
                if isinstance(value, tuple | list):
                    changed = [change(item) for item in value if not _blank(item)]
                    _put(record, into or field, tuple([item for item in changed if item not in NOTHING]))
                else:
                    _put(record, into or field, None if _blank(value) else change(value))
            except ValueError as error:
                raise ValueError(f"{field}: {error}") from None

    return edit


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _renaming(names: dict[str, str]) -> Edit:
    def edit(record: Record) -> None:
        # All at once, so that two names can be swapped.
        for new, value in [(new, record.pop(old, None)) for old, new in names.items()]:
            if value not in NOTHING:
                record[new] = value

    return edit


def _rename(names: dict[str, str]) -> Action:
    if any(name.startswith(RESERVED) for pair in names.items() for name in pair):
        return Action(_renaming(names), "a node cannot give back its own name, type or place")
    return Action(_renaming(names), _renaming({new: old for old, new in names.items()}))


def _sieve(patterns: Sequence[str], keep: bool) -> Action:
    pattern = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")

    @lru_cache(4096)
    def unwanted(field: str) -> bool:
        return bool(pattern.match(field)) != keep and not field.startswith(RESERVED)

    def edit(record: Record) -> None:
        for field in [*filter(unwanted, record)]:
            del record[field]

    return Action(edit, edit)


def _convert(step: Convert) -> Action:
    zone = step.zone or UTC

    def text(value: object) -> str:
        if step.format and isinstance(value, date):
            return to_date(value, zone).astimezone(zone).strftime(step.format)
        return as_text(value).replace(".", ",") if step.decimal == "," and isinstance(value, float) else as_text(value)

    readers: dict[str, Callable[[Any], Any]] = {
        "text": text,
        "integer": partial(to_integer, decimal=step.decimal),
        "number": partial(to_number, decimal=step.decimal),
        "boolean": to_boolean,
        "date": partial(to_date, zone=zone, order=step.order, format=step.format),
    }
    back: Edit | str = _each(step.field, text)
    if step.to == "text":
        back = _each(step.field, readers["date"]) if step.format else "text does not say what it was made from"
    elif step.to == "number" and not step.decimal:
        back = "it needs decimal: to write a number back"
    return Action(_each(step.field, readers[step.to]), back)


def _splitting(field: str, by: str, into: Sequence[str]) -> Edit:
    # People type "a;b" and "a; b" alike.
    mark = by.strip() or by

    def edit(record: Record) -> None:
        if (value := record.pop(field, None)) in NOTHING:
            return
        if isinstance(value, tuple | list) and into:
            raise ValueError(f"{field} has several values, so its parts have no one place")
        if into:
            for name, part in zip(into, as_text(value).split(mark, len(into) - 1), strict=False):
                _put(record, name, part.strip())
        else:
            text = mark.join(map(as_text, value)) if isinstance(value, tuple | list) else as_text(value)
            _put(record, field, tuple(filter(None, map(str.strip, text.split(mark)))))

    return edit


def _joining(fields: Sequence[str], by: str, into: str, exact: bool) -> Edit:
    """If `exact`, the result splits into just these values again."""
    mark, by_place = by.strip() or by, exact and len(fields) > 1

    def edit(record: Record) -> None:
        parts: list[str] = []
        for field in fields:
            value = record.pop(field, None)
            several = isinstance(value, tuple | list)
            texts = [as_text(item) for item in (value if several else [value]) if item not in NOTHING]
            if by_place and len(texts) > 1:
                raise ValueError(f"{field} has several values, which could not be told apart again")
            for text in texts if exact and not (by_place and field == fields[-1]) else ():
                if mark in text:
                    raise ValueError(f"{field}: {quoted(text)} holds the separator {mark!r}, and would come back split")
            parts += texts or [""] * by_place
        while parts and not parts[-1]:
            parts.pop()
        _put(record, into, by.join(parts))

    return edit


def _split(step: Split) -> Action:
    back = _joining(step.into or [step.field], step.by, step.field, exact=True)
    return Action(_splitting(step.field, step.by, step.into), back)


def _join(step: Join, exact: bool) -> Action:
    into = step.into or step.field[0]
    if len(step.field) > 1:
        back = _splitting(into, step.by, step.field)
    else:
        rename, split = _renaming({into: step.field[0]}), _splitting(step.field[0], step.by, ())

        def back(record: Record) -> None:
            rename(record)
            split(record)

    return Action(_joining(step.field, step.by, into, exact), back)


def _finder(table: dict[str, Any], unknown: str, taken: Iterable[str] = ()) -> Callable[[object], object]:
    results = frozenset(taken)

    def find(value: object) -> object:
        key = as_text(value).strip()
        if key in table:
            return table[key]
        if unknown == "park":
            raise ValueError(f"{quoted(value)} is not in the lookup table")
        if key in results:
            raise ValueError(
                f"{quoted(value)} is what the lookup table makes of another value, and would return as that"
            )
        return value if unknown == "keep" else None

    return find


def _lookup(step: Lookup, exact: bool) -> Action:
    inverse = {as_text(new): old for old, new in step.table.items() if new not in NOTHING}
    forward = _each([step.field], _finder(step.table, step.unknown, inverse if exact else ()), step.into)
    if step.into not in (None, step.field):
        return Action(forward, "with into: the two fields could be edited apart. Look up in place, then rename")
    if step.unknown == "drop" or len(inverse) < len(step.table):
        return Action(forward, "its table must give each value a result of its own, and drop none")
    return Action(forward, _each([step.field], _finder(inverse, step.unknown, step.table)))


def _setting(values: dict[str, Any], always: bool) -> Action:
    def maker(value: object) -> Callable[[Record], object]:
        if not isinstance(value, str):
            fixed = tuple(value) if isinstance(value, list) else value
            return lambda _: fixed
        template = Template(value)
        if [value] == [f"{{{field}}}" for field in template.fields]:
            return lambda record: record.get(value[1:-1])  # a plain copy keeps its type, and its absence
        return template

    makers = [(field, maker(value)) for field, value in values.items()]

    def edit(record: Record) -> None:
        for field, make in makers:
            if always or _blank(value := record.get(field)) or value in NOTHING:
                _put(record, field, make(record))

    return Action(edit, "the value that it gives cannot be told from one that a user gave", adds=True)


def _aspects(names: Sequence[str]) -> Action:
    def edit(record: Record) -> None:
        record[ASPECTS] = tuple(dict.fromkeys((*record.get(ASPECTS, ()), *names)))

    return Action(edit, "an aspect that it adds cannot be told from one that a user added", adds=True)


def _type(name: str) -> Action:
    why = f"the old type is lost. Use a lookup of {TYPE} instead"
    return Action(lambda record: record.update({TYPE: name}), why, adds=True)


def _path(text: str) -> Action:
    template = PathTemplate(text)
    return Action(lambda record: record.update({PATH: template(record)}), "the old place is lost", adds=True)


def _calling(function: Callable[..., Any]) -> Edit:
    """The function may change the record that it is given, or return another."""

    def failure(error: Exception) -> Exception:
        return error if isinstance(error, BothwaysError) else ValueError(f"{type(error).__name__}: {error}")

    def take(record: Record, result: object) -> None:
        if result is not None and not isinstance(result, dict):
            raise ValueError(f"the function must return a dict or None, not {type(result).__name__}")
        kept = {field: value for field, value in (record if result is None else result).items() if value not in NOTHING}
        record.clear()
        record.update(kept)

    def edit(record: Record) -> None:
        try:
            result = function(record)
        except Exception as error:
            raise failure(error) from error
        take(record, result)

    async def awaited(record: Record) -> None:
        try:
            result = await function(record)
        except Exception as error:
            raise failure(error) from error
        take(record, result)

    return awaited if inspect.iscoroutinefunction(function) else edit


def _call(there: str, back: str | None) -> Action:
    loaded = [functions.load(reference) for reference in (there, back) if reference]
    return Action(
        _calling(loaded[0].function),
        _calling(loaded[1].function) if back else "it names no function that undoes it. Add back: beside call:",
        adds=True,
        waits=any(inspect.iscoroutinefunction(each.function) for each in loaded),
        source=b"".join(each.source for each in loaded),
    )


def _ask(step: Ask) -> Action:
    why = "a service's answer cannot be told from what a user gave"
    return Action(asker(step), why, adds=True, waits=True, source=step.service.fingerprint)


_BUILDERS: dict[str, Callable[[Any], Action]] = {
    "rename": _rename,
    "drop": partial(_sieve, keep=False),
    "keep": partial(_sieve, keep=True),
    "convert": _convert,
    "split": _split,
    "default": partial(_setting, always=False),
    "set": partial(_setting, always=True),
    "type": _type,
    "aspects": _aspects,
    "path": _path,
    "ask": _ask,
}
