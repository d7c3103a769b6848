"""The stored form of flags and of queued events, the same on both hosts. Records are opaque here."""

from collections.abc import Sequence
from typing import Any

import msgpack

from bothways.tables.state import Flag, Message, Status


def pack(value: object) -> bytes:
    # A reason may quote a file name that is not valid Unicode.
    packed: bytes = msgpack.packb(value, unicode_errors="backslashreplace")
    return packed


def flag_from(fields: Sequence[Any]) -> Flag:
    status, reason, due = fields
    return Flag(Status(status), reason, due)


def unpack_flag(data: bytes) -> Flag:
    return flag_from(msgpack.unpackb(data))


def unpack_message(data: bytes) -> Message:
    return Message(*msgpack.unpackb(data))
