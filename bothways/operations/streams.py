"""Working through more items than fit in memory."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough for a connector to gather reads into few requests.
AT_ONCE = 256


async def concurrently(
    work: Callable[[Item], Coroutine[Any, Any, Result]], items: AsyncIterable[Item]
) -> AsyncIterator[Result]:
    """The results, in the order of the items."""
    running: deque[asyncio.Task[Result]] = deque()
    try:
        async for item in items:
            running.append(asyncio.create_task(work(item)))
            while running and (len(running) >= AT_ONCE or running[0].done()):
                yield await running.popleft()
        while running:
            yield await running.popleft()
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def batched(items: AsyncIterable[Item], size: int = 1000) -> AsyncIterator[list[Item]]:
    batch = []
    async for item in items:
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


@dataclass
class Page(Generic[Item]):
    items: list[Item]
    total: int
    # Pass this as `after` for the next page. None on the last.
    next: str | None = None


async def page_of(entries: AsyncIterable[tuple[str, Item]], after: str, limit: int) -> Page[tuple[str, Item]]:
    """Of entries in the order of their keys, those that follow `after`."""
    page: Page[tuple[str, Item]] = Page([], 0)
    async for key, item in entries:
        page.total += 1
        if key > after and len(page.items) < limit:
            page.items.append((key, item))
        elif key > after:
            page.next = page.items[-1][0]
    return page
