"""The rows of a manifest as people save it: with any separator, below a title, among other sheets. All of it blocks."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl

from bothways.connectors.manifest.settings import ManifestSettings
from bothways.errors import ConfigError
from bothways.mapping.records import as_text

# A row's number as an editor shows it, and its cells.
Line = tuple[int, list[Any]]
Lines = Callable[[], Iterator[Line]]

HEADING_WITHIN = 50  # rows
LONGEST_CELL = 800_000
SEPARATORS = ",;\t|"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# How exporters keep Excel from taking 007 for 7.
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')


class Heading(NamedTuple):
    lines: Lines
    number: int
    names: list[str]


def read(
    settings: ManifestSettings, is_heading: Callable[[set[str]], bool], wanted: str
) -> Generator[Line, None, None]:
    """The headings first, then each row that holds anything. `is_heading` is given a row's texts in lower case."""
    path = settings.url
    with ExitStack() as stack:
        with path.open("rb") as file:
            start = file.read(4)
        if start == _OLD_EXCEL:
            raise ConfigError(f"{path} is an .xls workbook, or has a password. Save it as a plain .xlsx or as CSV")
        if start == _ZIP:
            sheets = _sheets(path, settings.sheet, stack)
            found = {name: each for name, lines in sheets.items() if (each := _heading(lines, is_heading))}
            if len(found) > 1:
                raise ConfigError(f"{path}: the sheets {', '.join(found)} all list files. Choose one with `sheet`")
            headings = list(found.values())
        else:
            encoding = settings.encoding or json.detect_encoding(start)
            readings = (partial(_csv_lines, path, encoding, separator) for separator in SEPARATORS)
            headings = [each for lines in readings if (each := _heading(partial(lines, strict=False), is_heading))]
            headings = [each._replace(lines=partial(each.lines, strict=True)) for each in headings]  # type: ignore[call-arg]
        if not headings:
            raise ConfigError(f"{path}: none of its first {HEADING_WITHIN} rows has {wanted}")
        lines, first, names = max(headings, key=lambda heading: len(heading.names))
        yield first, names
        for number, cells in lines():
            # Files that were joined repeat their headings.
            if number > first and any(cell != "" for cell in cells) and _texts(cells) != names:
                yield number, cells


def _texts(cells: Sequence[Any]) -> list[str]:
    return [" ".join(as_text(cell).lstrip("\ufeff").split()) for cell in cells]


def _heading(lines: Lines, is_heading: Callable[[set[str]], bool]) -> Heading | None:
    for number, cells in islice(lines(), HEADING_WITHIN):
        if is_heading({name.casefold() for name in _texts(cells)}):
            return Heading(lines, number, _texts(cells))
    return None


def _csv_lines(path: Path, encoding: str, separator: str, strict: bool) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    with path.open(encoding=encoding) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        number = 1
        try:
            for cells in reader:
                yield number, [_unwrapped(cell.strip()) for cell in cells]
                number = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise ConfigError(f"{path}, line {number}: {error}. Mend the quotes there") from None
        except UnicodeError:
            fix = 'Save it as "CSV UTF-8", or name its encoding, as in `encoding: cp1252`'
            raise ConfigError(f"{path} is not {encoding} text. {fix}") from None


def _unwrapped(text: str) -> str:
    return match[1] if text.startswith('="') and (match := _KEPT_AS_TEXT.fullmatch(text)) else text


def _sheets(path: Path, only: str | None, stack: ExitStack) -> dict[str, Lines]:
    # Twice, since a formula that was never worked out looks just like an empty cell.
    try:
        values, formulas = [
            stack.enter_context(
                closing(openpyxl.load_workbook(stack.enter_context(path.open("rb")), True, False, data))
            )
            for data in (True, False)
        ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ConfigError(f"{path} cannot be read as an .xlsx workbook ({error}). Save it again") from None
    names = [sheet.title for sheet in values.worksheets]
    if only and only not in names:
        raise ConfigError(f"{path} has no sheet {only!r}. There are: {', '.join(names)}")
    return {name: partial(_excel_lines, path, values[name], formulas[name]) for name in ([only] if only else names)}


def _excel_lines(path: Path, values: Any, formulas: Any) -> Iterator[Line]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a wrong size, and rows past it would be left out
    try:
        for number, rows in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
            yield number, [_shown(cell, formula) for cell, formula in zip(*rows, strict=True)]
    except (zipfile.BadZipFile, SyntaxError) as error:
        raise ConfigError(f"{path} is damaged ({error}). Save it again") from None


def _shown(cell: Any, formula: Any) -> object:
    """A ValueError stands for a cell that has no usable value."""
    value = cell.value
    if value is None and formula.data_type == "f" and cell.data_type not in ("s", "str"):
        return ValueError("holds a formula that was never worked out. Open the workbook in Excel, and save it")
    if cell.data_type == "e":
        return ValueError(f"shows the error {value}")
    if type(value) is int and len(digits := cell.number_format) > 1 and not digits.strip("0"):
        return f"{value:0{len(digits)}}"
    return "" if value is None else value.strip() if isinstance(value, str) else value
