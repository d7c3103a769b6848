"""Looking into a settings model: its keys, its sections and its file names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo


def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """By the key that users type."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def section_model(field: FieldInfo) -> type[BaseModel] | None:
    """The model of a field that is a section of its own."""
    return next((kind for kind in _classes(field.annotation) if issubclass(kind, BaseModel)), None)


def _classes(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from _classes(argument)


def anchored(model: type[BaseModel], data: Any, folder: Path) -> Any:
    """Makes file names relative to the config, so that it means the same from any working directory."""
    if not isinstance(data, dict):
        return data
    data = dict(data)
    for key, field in fields_of(model).items():
        value = data.get(key)
        if value and isinstance(value, str) and Path in _classes(field.annotation):
            data[key] = Path.home() / value[2:] if value.startswith("~/") else folder / value
        elif value and (inner := section_model(field)):
            data[key] = anchored(inner, value, folder)
    return data
