"""Limits on one system's requests and bytes per second, shared by all its routes in a process."""

import asyncio
from collections.abc import AsyncIterator

# An idle system may be sent this many seconds' worth at once.
_BURST = 0.1
# Bytes pass in pieces of about this many seconds' worth, so that a slow transfer never looks like a dead one.
_PIECE = 0.25


class _Rate:
    """Callers pass in order of arrival, each once the allowance has caught up with what it takes."""

    def __init__(self, per_second: float | None) -> None:
        self._per_second = per_second
        self._spent_until = float("-inf")

    async def take(self, amount: int) -> None:
        if self._per_second and amount:
            now = asyncio.get_running_loop().time()
            self._spent_until = max(self._spent_until, now - _BURST) + amount / self._per_second
            if self._spent_until > now:
                await asyncio.sleep(self._spent_until - now)


class Pace:
    def __init__(self, requests: float | None = None, bytes: int | None = None) -> None:
        self._requests, self._bytes = _Rate(requests), _Rate(bytes)
        self._piece = max(int(bytes * _PIECE), 1) if bytes else None

    async def request(self, size: int = 0) -> None:
        await self._requests.take(1)
        await self._bytes.take(size)

    def flow(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        return self._slowed(body, self._piece) if self._piece else body

    async def _slowed(self, body: AsyncIterator[bytes], piece: int) -> AsyncIterator[bytes]:
        async for chunk in body:
            for start in range(0, len(chunk), piece):
                await self._bytes.take(len(part := chunk[start : start + piece]))
                yield part
