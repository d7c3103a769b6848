"""Requests and responses, as plain values."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from .core.blobs import EMPTY, Blob

JSON = "application/json;charset=UTF-8"
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


@dataclass(slots=True)
class Request:
    method: str
    target: str  # path and query, still percent-encoded
    headers: dict[str, str]  # by lower-case name
    body: Blob = EMPTY
    has_certificate: bool = False


@dataclass(slots=True)
class Response:
    status: int
    body: Blob = EMPTY
    headers: dict[str, str] = field(default_factory=dict)
    # The connection drops before anything is sent, or halfway through the body.
    broken: Literal["dropped", "truncated"] | None = None

    @property
    def sent(self) -> Blob:
        return self.body.slice(0, self.body.size // 2) if self.broken else self.body


def to_json(value: Any) -> str:
    return _encode(value)


def text_response(status: int, text: str, kind: str = "text/html;charset=UTF-8") -> Response:
    return Response(status, Blob.of(text.encode()), {"Content-Type": kind})


def json_response(value: Any, status: int = 200) -> Response:
    return text_response(status, _encode(value), JSON)
