"""Limits for a system whose connector does not keep them itself. Each call then counts as one request."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

from bothways.connectors.base import Connector
from bothways.connectors.pace import Pace
from bothways.connectors.sink import Item, Outlet
from bothways.lenses.wrapper import Wrapper

# They seldom reach the system, or must not wait: a late renewal would lose a lease.
_FREE = ("close", "model", "position", "generation", "terms", "open_term", "extend_term", "drop_term")
_BODIES = ("read", "read_version")


def throttled(system: Connector, pace: Pace) -> Connector:
    return system if system.keep_pace(pace) else cast(Connector, _Throttled(system, pace))


class _Throttled(Wrapper):
    def __init__(self, inner: Connector | Outlet, pace: Pace) -> None:
        super().__init__(inner)
        self._pace = pace

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.inner, name)
        if name == "outlet" and callable(found):
            return lambda route: _Throttled(found(route), self._pace)
        if name == "as_source":
            return lambda: (source := found()) and _Throttled(source, self._pace)
        if name in (*_BODIES, "children"):
            return lambda *arguments: self._stream(found, arguments, name in _BODIES)
        return self._call(found) if inspect.iscoroutinefunction(found) and name not in _FREE else found

    def _call(self, method: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        async def call(*arguments: Any, **options: Any) -> Any:
            await self._pace.request(sum(map(_size, arguments)))
            slowed = [self._pace.flow(each) if isinstance(each, AsyncIterator) else each for each in arguments]
            return await method(*slowed, **options)

        return call

    async def _stream(self, method: Callable[..., Any], arguments: tuple[Any, ...], body: bool) -> AsyncIterator[Any]:
        await self._pace.request()
        async for item in self._pace.flow(method(*arguments)) if body else method(*arguments):
            yield item


def _size(argument: object) -> int:
    if isinstance(argument, Item):
        return argument.node.content.size
    return len(argument) if isinstance(argument, bytes) else 0
