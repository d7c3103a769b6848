"""Checks one section of the config against its settings model, and words each failure for an operator."""

from collections.abc import Iterable
from math import isfinite
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bothways.forms import anchored, fields_of, section_model
from bothways.settings.mistakes import Mistakes, Place, suggest

Model = TypeVar("Model", bound=BaseModel)

SECTION = "must hold 'key: value' lines, indented below it."
LIST = "must be a list, such as [first, second]."
EXPECTED = {
    "int": "must be a whole number, without a unit.",
    "float": "must be a number such as 30 or 0.5, without a unit.",
    "bool": "must be true or false.",
    "string": "must be text. Put it in quotes if it holds ': ' or starts with a bracket.",
    "dict": SECTION,
    "model": SECTION,
    "list": LIST,
    "tuple": LIST,
}


def validate(
    model: type[Model], data: Any, place: Place, mistakes: Mistakes, other_keys: Iterable[str] = ()
) -> Model | None:
    """None if it does not fit. `other_keys` share the section, and are suggested for misspellings too."""
    try:
        folder = mistakes.file_of(place).absolute().parent
        settings = model.model_validate(anchored(model, data, folder), context={"folder": folder, **mistakes.context})
    except ValidationError as failure:
        _report(model, failure.errors(), place, mistakes, other_keys)
        return None
    for key, value in settings:
        if isinstance(value, float) and not isfinite(value):
            mistakes.add((*place, key), "must be a finite number.")
    return settings


def _report(
    model: type[BaseModel], errors: list[ErrorDetails], place: Place, mistakes: Mistakes, other_keys: Iterable[str]
) -> None:
    # A misspelt key is one mistake, not an unknown key and a missing one.
    fixes = {error["loc"]: _explain(model, error, other_keys) for error in errors}
    for error in errors:
        where = error["loc"]
        if error["type"] != "missing" or not any(f"mean '{where[-1]}'?" in fix for fix in fixes.values()):
            mistakes.add((*place, *where), fixes[where])


def _explain(model: type[BaseModel], error: ErrorDetails, other_keys: Iterable[str]) -> str:
    kind, where = error["type"], error["loc"]
    for step in where[:-1]:
        if (field := fields_of(model).get(str(step))) and (inner := section_model(field)):
            model, other_keys = inner, ()
    known = fields_of(model)
    if kind == "extra_forbidden":
        return f"unknown key. {suggest(str(where[-1]), [*other_keys, *known])}"
    if kind == "missing":
        field = known.get(str(where[-1]))
        return f"add '{where[-1]}:'. {field.description or ''}".strip() if field else "has too few items."
    if error["input"] is None:
        return "has no value. Give it one, or remove the line."
    if kind.endswith(("_type", "_parsing")) and (expected := EXPECTED.get(kind.partition("_")[0])):
        return expected
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must").rstrip(".") + "."
