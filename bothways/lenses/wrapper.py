"""The base of whatever stands in for a connector."""

from typing import Any


class Wrapper:
    """To `isinstance` it is the connector inside, so it has just that one's capabilities, even any added later."""

    def __init__(self, inner: object) -> None:
        self.inner: Any = inner

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind: type = self.inner.__class__
        return kind

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)
