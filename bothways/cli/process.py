"""The life of a command's process: logging, signals and the exit status."""

import asyncio
import gc
import logging
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from bothways.cli import terminal
from bothways.cli.exits import Exit
from bothways.errors import BothwaysError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# With thousands of events in flight, Python's own threshold of 700 spends a quarter of the CPU on objects still in use.
COLLECT_AFTER = 50_000


def run(work: Coroutine[Any, Any, int], *, service: bool, verbose: bool, log_json: bool = False) -> int:
    start_logging(service=service, verbose=verbose, log_json=log_json)
    gc.set_threshold(COLLECT_AFTER)
    with reporting_errors():
        return asyncio.run(_until_signalled(work, service, log_json))


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Failures that an operator can act on end in a message and a status. Only a bug shows a traceback."""
    try:
        yield
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, BothwaysError):
            terminal.complain(str(error))
            raise SystemExit(Exit.of(error)) from None
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError) and error.strerror:
            terminal.complain(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.")
            raise SystemExit(Exit.USAGE) from None
        raise


def start_logging(*, service: bool, verbose: bool, log_json: bool = False) -> None:
    handler = logging.StreamHandler() if log_json else terminal.LogHandler()
    handler.setFormatter(terminal.JsonFormatter())
    # Libraries stay at WARNING even when verbose: below that, they log URLs and headers that hold tickets.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("bothways").setLevel(logging.DEBUG if verbose else logging.INFO if service else logging.WARNING)


async def _until_signalled(work: Coroutine[Any, Any, int], service: bool, log_json: bool) -> int:
    loop = asyncio.get_running_loop()
    task = asyncio.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        # A second signal ends the process at once, which is as safe as any crash.
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        received.append(number)
        task.cancel()

    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop, number)
    try:
        return await task
    except asyncio.CancelledError:
        if not received:
            raise
        (logging.getLogger(__name__).info if log_json else terminal.note)("Stopped.")
        return Exit.OK if service else 128 + received[0]
