"""Splitting a multipart/form-data body. A file part is a slice of the body, so it is never copied."""

import re
from typing import NamedTuple

from ..core.blobs import Blob
from ..core.errors import Refusal
from ..wire import Request

_MAX_HEADER_BYTES = 1 << 16
_PARAMETER = re.compile(r';\s*(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^;\s]*))')


class Part(NamedTuple):
    name: str
    filename: str | None
    data: Blob


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")


def _parameters(header: str) -> dict[str, str]:
    return {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(header)}


def parts(request: Request) -> list[Part]:
    body, found = request.body, []
    delimiter = b"\r\n--" + _parameters(request.headers["content-type"]).get("boundary", "").encode()
    position = body.find(delimiter[2:], 0) + len(delimiter) - 2
    while body.slice(position, 2).read() != b"--":
        end = body.find(delimiter, position)
        head_size = body.slice(position, _MAX_HEADER_BYTES).find(b"\r\n\r\n", 0)
        if end < 0 or not 0 <= head_size <= end - position:
            raise Refusal(400, "The multipart body is broken or ends too soon")
        disposition = _parameters(body.slice(position, head_size).read().decode(errors="replace"))
        start = position + head_size + 4
        found.append(Part(disposition.get("name", ""), disposition.get("filename"), body.slice(start, end - start)))
        position = end + len(delimiter)
    return found
