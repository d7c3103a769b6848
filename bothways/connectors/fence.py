"""A last check before a write leaves the process.

A write can wait long for a connection, and a process can be frozen at any point. So whoever holds a right to write
that can lapse puts up a fence, and a connector checks the fences just before it sends, and all through an upload.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Fences = tuple[Callable[[], None], ...]

_fences: ContextVar[Fences] = ContextVar("fences", default=())


@contextmanager
def fenced(check: Callable[[], None]) -> Iterator[None]:
    """`check` raises Unavailable to stop a write. It covers this task, and the tasks that it starts."""
    token = _fences.set((*_fences.get(), check))
    try:
        yield
    finally:
        _fences.reset(token)


def current_fences() -> Fences:
    return _fences.get()


def adopt_fences(fences: Iterable[Callable[[], None]]) -> None:
    """For a task that works for others: from now on it has their fences, and not those of whoever started it."""
    _fences.set(tuple(set(fences)))


def check_fences() -> None:
    for check in _fences.get():
        check()
