"""Turning many concurrent calls into few requests."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

from bothways.connectors.fence import Fences, adopt_fences, current_fences
from bothways.errors import Unavailable

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
W = TypeVar("W")

# After this many seconds without a call, the last round says nothing about the next.
IDLE = 0.5


class Gatherer(Generic[K, V]):
    """Answers calls for single keys from batches. A call never joins a batch that has already left.

    `fetch` gives each key its value or its own exception; one that it raises goes to the whole batch. A lone call
    waits `linger` seconds for company. The more calls the last round had, the longer the next waits, up to `longest`.
    A batch writes only while the fences of all its callers let it, and while any of them still waits for it.
    """

    def __init__(
        self,
        fetch: Callable[[list[K]], Awaitable[Mapping[K, V | BaseException]]],
        *,
        size: int,
        lanes: int,
        linger: float = 0.001,
        longest: float = 0.05,
        weigh: Callable[[K], int] = lambda key: 0,
        weight: int = 1,
    ) -> None:
        self._fetch, self._size, self._weigh, self._weight = fetch, size, weigh, weight
        self._linger, self._longest = linger, longest
        self._lanes = asyncio.Semaphore(lanes)
        self._waiting: OrderedDict[K, list[asyncio.Future[V]]] = OrderedDict()
        self._fences: dict[K, Fences] = {}
        self._waiting_weight = 0
        self._full = asyncio.Event()
        self._dispatcher: asyncio.Task[None] | None = None
        self._batches: list[asyncio.Task[None]] = []
        self._last_calls, self._last_time = 1, 0.0

    def __call__(self, key: K) -> "asyncio.Future[V]":
        future: asyncio.Future[V] = asyncio.get_running_loop().create_future()
        if key not in self._waiting:
            self._waiting[key] = []
            self._waiting_weight += self._weigh(key)
            self._note_fullness()
        self._waiting[key].append(future)
        self._fences[key] = self._fences.get(key, ()) + current_fences()
        if self._dispatcher is None or self._dispatcher.done():
            self._dispatcher = asyncio.create_task(self._dispatch())
        return future

    async def close(self) -> None:
        tasks = [*filter(None, [self._dispatcher]), *self._batches]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        _cancel(self._waiting)
        self._waiting.clear()
        self._fences.clear()

    def _note_fullness(self) -> None:
        # Batches of one wait all the same: their gain is that calls for the same key share an answer.
        if 1 < self._size <= len(self._waiting) or self._waiting_weight >= self._weight:
            self._full.set()
        else:
            self._full.clear()

    async def _dispatch(self) -> None:
        now = asyncio.get_running_loop().time
        while self._waiting:
            calls = self._last_calls if now() - self._last_time < IDLE else 1
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(self._longest, self._linger * calls)):
                    await self._full.wait()
            self._last_calls = 0
            for _ in range(max(1, len(self._waiting) // self._size)):
                await self._lanes.acquire()
                batch, fences = self._take()
                self._last_calls += sum(map(len, batch.values()))
                self._batches.append(asyncio.create_task(self._answer(batch, fences)))
                self._batches[-1].add_done_callback(self._batches.remove)
            self._last_time = now()

    def _take(self) -> tuple[dict[K, list["asyncio.Future[V]"]], list[Fences]]:
        batch: dict[K, list[asyncio.Future[V]]] = {}
        room, fences = self._weight, []
        while self._waiting and len(batch) < self._size and room > 0:
            key, futures = self._waiting.popitem(last=False)
            self._waiting_weight -= self._weigh(key)
            its_fences = self._fences.pop(key)
            if not all(future.cancelled() for future in futures):
                batch[key] = futures
                fences.append(its_fences)
                room -= self._weigh(key)
        self._note_fullness()
        return batch, fences

    async def _answer(self, batch: dict[K, list["asyncio.Future[V]"]], fences: list[Fences]) -> None:
        adopt_fences(chain([partial(_check_wanted, batch)], *fences))
        try:
            try:
                answers = await self._fetch(list(batch)) if batch else {}
            except Exception as error:
                answers = dict.fromkeys(batch, error)
            for key, futures in batch.items():
                answer = answers[key]
                for future in futures:
                    if future.done():
                        continue
                    if isinstance(answer, BaseException):
                        future.set_exception(answer)
                    else:
                        future.set_result(answer)
        finally:
            _cancel(batch)
            self._lanes.release()


def _check_wanted(batch: Mapping[K, list["asyncio.Future[V]"]]) -> None:
    # Callers are cancelled when their work goes to another process, which a late write would get in the way of.
    if all(future.cancelled() for futures in batch.values() for future in futures):
        raise Unavailable("nobody waits for this write any more")


def _cancel(batch: Mapping[K, list["asyncio.Future[V]"]]) -> None:
    for futures in batch.values():
        for future in futures:
            future.cancel()


def shared(fetch: Callable[[K], Awaitable[V]], lanes: int = 1, longest: float = 0.02) -> Gatherer[K, V]:
    """One request per key, which concurrent calls for that key share."""

    async def one(keys: list[K]) -> dict[K, V]:
        return {keys[0]: await fetch(keys[0])}

    return Gatherer(one, size=1, lanes=lanes, longest=longest)


async def together(calls: Iterable[Awaitable[V]]) -> list[V]:
    """Like `asyncio.gather`, but the first failure is raised only once every call has ended."""
    results = []
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


async def both(first: Awaitable[V], second: Awaitable[W]) -> tuple[V, W]:
    """As `together`, for results of two types."""
    calls: list[Awaitable[Any]] = [first, second]
    one, other = await together(calls)
    return one, other


async def alongside(main: Awaitable[V], *others: Awaitable[object]) -> V:
    """The result of `main`, run `together` with calls whose results are not wanted."""
    return (await both(main, together(others)))[0]
