"""All output. Reports go to stdout; progress, logs and errors to stderr.

Names come from other people's repositories, so nothing here reads markup or lets a control character through.
"""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from bothways.operations.showing import plain as plain

# Control characters, line separators, marks that reverse the text after them, and undecodable bytes.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class _Console(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)
        if not self.is_terminal:
            self.width = 100_000  # one row to a line, for grep


out = _Console()
err = _Console(stderr=True)
_bars: list[Progress] = []


def visible(text: str) -> str:
    return UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(line: str = "", style: str = "") -> None:
    # Only the console that draws a bar can print above it.
    (err if _bars and out.is_terminal else out).print(Text(visible(line), style), soft_wrap=True)


def note(line: str, style: str = "") -> None:
    err.print(Text(visible(line), style), soft_wrap=True)


def complain(message: str) -> None:
    for line in message.split("\n"):
        note(line, "red")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    out.print(grid)


def _cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    return Text(f"{value:,}" if type(value) is int else "" if value is None else visible(str(value)))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@asynccontextmanager
async def bar(
    title: str, read: Callable[[], tuple[int, int | None]], remark: Callable[[], str] = str
) -> AsyncIterator[None]:
    """Shows how much is done, and of how much if that is known. On a terminal only, and it leaves nothing behind."""
    columns = TextColumn(visible(title), markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    progress = Progress(
        *columns, "{task.description}", console=err, transient=True, auto_refresh=False, redirect_stdout=False
    )
    task = progress.add_task("", total=None)

    async def refresh() -> None:
        while True:
            done, total = read()
            progress.update(task, completed=done, total=total or None, description=remark(), refresh=True)
            await asyncio.sleep(0.2)

    if not err.is_terminal:
        yield
        return
    refreshing = asyncio.create_task(refresh())
    _bars.append(progress)
    try:
        with progress:
            yield
    finally:
        _bars.remove(progress)
        refreshing.cancel()


def print_json(value: object) -> None:
    """One line of ASCII."""
    print(json.dumps(plain(value)))


class JsonList:
    """One JSON object whose first member is a list too long to hold in memory. It stays valid if the work fails."""

    def __init__(self, name: str, wanted: bool) -> None:
        self.wanted = wanted
        self._opening = f"{{{json.dumps(name)}: ["
        self._open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._open:
            self.finish({"complete": False})

    def add(self, item: object) -> None:
        print(", " if self._open else self._opening, json.dumps(plain(item)), sep="", end="")
        self._open = True

    def finish(self, rest: Mapping[str, object]) -> None:
        print("" if self._open else self._opening, "], ", json.dumps(plain(rest))[1:], sep="")
        self._open = False


class LogHandler(logging.Handler):
    """One line for each record, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        when = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="seconds")
        style = "yellow" if record.levelno >= logging.WARNING else ""
        try:
            note(f"{when} {record.levelname} {record.getMessage()}", style)
            if record.exc_info:
                for line in logging.Formatter().formatException(record.exc_info).split("\n"):
                    note(f"    {line}", style)
        except Exception:
            self.handleError(record)


class JsonFormatter(logging.Formatter):
    """One line of ASCII for each record."""

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": when, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        return json.dumps(line | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))
