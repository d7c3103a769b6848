"""The stored form of records and events: msgpack of [format, kind, the fields that differ from their defaults]."""

from dataclasses import dataclass
from typing import Any, TypeVar, cast, dataclass_transform

import msgpack
from pydantic import TypeAdapter

from bothways.errors import BothwaysError

FORMAT = 1

T = TypeVar("T")
_classes: dict[str, type] = {}
_adapters: dict[str, TypeAdapter[Any]] = {}


class Unreadable(BothwaysError):
    pass


@dataclass_transform()
def stored(cls: type[T]) -> type[T]:
    """Make a dataclass that can be encoded. Its name and its fields' names and defaults become part of the format."""
    _classes[cls.__name__] = cls = dataclass(slots=True)(cls)
    return cls


def _adapter(kind: str) -> TypeAdapter[Any]:
    if kind not in _adapters:
        _adapters[kind] = TypeAdapter(_classes[kind])
    return _adapters[kind]


def encode(item: object) -> bytes:
    kind = type(item).__name__
    fields = _adapter(kind).serializer.to_python(item, exclude_defaults=True)
    return cast(bytes, msgpack.packb((FORMAT, kind, fields)))


def start_of(cls: type) -> bytes:
    """What every encoded item of the class begins with."""
    return cast(bytes, msgpack.packb((FORMAT, cls.__name__, None)))[:-1]


def decode(data: bytes) -> object:
    try:
        version, kind, fields = msgpack.unpackb(data)
        if version != FORMAT:
            raise Unreadable(f"stored in format {version!r}, but this release reads format {FORMAT}: upgrade Bothways")
        return _adapter(kind).validator.validate_python(fields)
    except (ValueError, TypeError, KeyError) as error:
        raise Unreadable(f"not a Bothways record or event ({type(error).__name__})") from error
