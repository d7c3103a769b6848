"""`bothways report`."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, fields
from datetime import UTC, datetime
from pathlib import Path

from bothways.cli import terminal, wording
from bothways.cli.exits import Exit
from bothways.cli.opening import deployed
from bothways.cli.options import Options
from bothways.cli.terminal import count, say
from bothways.errors import ConfigError
from bothways.operations.report import Line, Outcome, Totals, reconcile, totals_for

HEADINGS = [field.name for field in fields(Line)]
SHOWN = 20
# Where a spreadsheet would start a formula: it may also part a cell at these, if they are its own separator.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
# What it would turn into a number, a date or a truth value, unless that looks the same.
_CONVERTED = re.compile(
    r"(?![1-9]\d{0,10}$|0$)([\d.,:/ %()$-]+(e[+-]?\d+)?|true|false|"
    r"(\d+[ /-]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]?\d*)",
    re.IGNORECASE,
)


def cell(value: object) -> object:
    """Text that a spreadsheet would not keep as it is gets an apostrophe in front."""
    if not isinstance(value, str):
        return value
    return f"'{value}" if value != "/" and _CONVERTED.fullmatch(value) else _FORMULA.sub(r"\1'", value)


@contextmanager
def _sheet(file: Path | None) -> Iterator[Callable[[Sequence[object]], object]]:
    """The file appears only once it is complete."""
    if file is None:
        yield lambda _: None
        return
    unfinished = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        if file.exists():
            with file.open(encoding="utf-8-sig", errors="replace") as old:
                if old.readline(1000).rstrip() not in ("", ",".join(HEADINGS)):
                    raise ConfigError(f"{file} is there already, and is no report. Name another file.")
        # Without the mark at its start, Excel would not read it as UTF-8.
        with unfinished.open("x", encoding="utf-8-sig", errors="backslashreplace", newline="") as out:
            rows = csv.writer(out)
            rows.writerow(HEADINGS)
            yield lambda row: rows.writerow(map(cell, row))
        unfinished.replace(file)
    except OSError as error:
        raise ConfigError(f"{file} cannot be written: {error.strerror}.") from None
    finally:
        unfinished.unlink(missing_ok=True)


async def report(options: Options, file: Path | None, hashes: bool, only_failures: bool) -> int:
    started, results = datetime.now(UTC), list[Totals]()

    def write(line: Line) -> None:
        if line.outcome is Outcome.EQUAL and only_failures:
            return
        add_row(list(vars(line).values()))
        if options.json:
            listing.add(vars(line))
        elif line.outcome is not Outcome.EQUAL and results[-1].failures <= SHOWN:
            say(f"{line.route}: {line.outcome}  {line.path}  {line.detail}".rstrip())

    async with deployed(options) as (deployment, routes):
        with _sheet(file) as add_row, terminal.JsonList("nodes", options.json) as listing:
            for route in routes:
                results.append(totals := totals_for(route))
                async with terminal.bar(f"Comparing {route.name}", lambda: (results[-1].nodes, None)):
                    await reconcile(deployment, route, totals, write, hashes)
                total = Line(route.name, Outcome.EQUAL if _proven(totals) else Outcome.DIFFERS, "total", "")
                total.source_bytes, total.target_bytes = totals.source_bytes, totals.target_bytes
                total.detail = " ".join(_summary(totals))
                add_row(astuple(total))
                if not options.json:
                    _show(totals, file)
            equal = all(map(_proven, results))
            if options.json:
                listing.finish({"equal": equal, "started": started, "hashed": hashes, "routes": results})
    return Exit.OK if equal else Exit.ATTENTION


def _proven(totals: Totals) -> bool:
    return not (totals.failures or totals.not_compared)


def _summary(totals: Totals) -> Iterator[str]:
    if totals.not_compared:
        yield f"{totals.not_compared}, so only failures are listed."
    for noun, counts in (("document", totals.documents), ("folder", totals.folders)):
        parts = ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items() if number)
        yield f"{count(sum(counts.values()), noun)}{parts and ': '}{parts}."
    sizes = [wording.size(each) for each in (totals.source_bytes, totals.target_bytes, totals.proven_bytes)]
    yield "{} on the source, {} on the target, {} proven equal by SHA-256.".format(*sizes)


def _show(totals: Totals, file: Path | None) -> None:
    if totals.failures > SHOWN:
        say(f"... and {totals.failures - SHOWN:,} more. {f'All are in {file}' if file else 'For all, add --csv FILE'}.")
    say(f"{totals.route}: {totals.source} against {totals.target}", "green" if _proven(totals) else "yellow")
    for line in _summary(totals):
        say(f"  {line}")
