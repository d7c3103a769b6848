"""The cells of an Excel workbook, as their sheet shows them. All of it blocks."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

import openpyxl
from openpyxl.utils.cell import range_boundaries

from bothways.errors import ConfigError

# A row's number as an editor shows it, and its cells.
Line = tuple[int, list[Any]]
Lines = Callable[[], Iterator[Line]]
# By their first row: the column and the last row of cells that are merged downwards.
Merges = dict[int, list[tuple[int, int]]]

# How a workbook spells a control character. The library leaves it so.
_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
# In a number's format: a digit, or text that is shown as it is.
_FORMAT_PIECE = re.compile(r'0|"([^"]*)"|\\(.)|([-() ])')


def sheets(path: Path, only: str | None, stack: ExitStack) -> dict[str, Lines]:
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
    return {
        name: partial(_lines, path, values[name], formulas[name], cache(partial(_merges, values[name])))
        for name in ([only] if only else names)
    }


def _merges(sheet: Any) -> Merges:
    """The library tells of them only if it may hold the whole sheet in memory."""
    found: Merges = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            column, first, _, last = range_boundaries(attributes["ref"])
            if column and first and last and last > first:
                found.setdefault(first, []).append((column - 1, last))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with sheet._get_source() as source:
        parser.ParseFile(source)
    return found


def _lines(path: Path, values: Any, formulas: Any, merges: Callable[[], Merges]) -> Iterator[Line]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a wrong size, and rows past it would be left out
    merged: list[tuple[int, int, object]] = []
    try:
        for number, rows in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1):
            cells = [_shown(cell, formula) for cell, formula in zip(*rows, strict=True)]
            merged = [each for each in merged if number <= each[1]]
            # Only the first row holds the value of a merged cell. One with nothing else in it stays blank.
            for column, _, value in merged if any(cell != "" for cell in cells) else ():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = value
            merged += [(column, last, cells[column]) for column, last in merges().get(number, ()) if cells[column:]]
            yield number, cells
    except (zipfile.BadZipFile, SyntaxError, expat.ExpatError) as error:
        raise ConfigError(f"{path} is damaged ({error}). Save it again") from None


def _shown(cell: Any, formula: Any) -> object:
    """A ValueError stands for a cell that has no usable value."""
    value = cell.value
    if value is None and formula.data_type == "f" and cell.data_type not in ("s", "str"):
        return ValueError("holds a formula that was never worked out. Open the workbook in Excel, and save it")
    if cell.data_type == "e":
        return ValueError(f"shows the error {value}")
    if type(value) is int and value >= 0 and (code := _code(cell.number_format)):
        digits = f"{value:0{code[1]}}"
        extra = len(digits) - code[1] + 1
        return code[0].format(digits[:extra], *digits[extra:])
    if isinstance(value, str):
        return _CONTROL.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n").strip()
    return "" if value is None else value


@lru_cache(256)
def _code(format: str) -> tuple[str, int] | None:
    """For a format that shows a number as a code, such as 00000 or "INV-"0000: a template, and its count of digits."""
    pieces = list(_FORMAT_PIECE.finditer(format))
    digits = sum(piece[0] == "0" for piece in pieces)
    if digits < 2 or "".join(piece[0] for piece in pieces) != format:
        return None
    texts = ("{}" if piece[0] == "0" else re.sub("[{}]", r"\g<0>\g<0>", "".join(piece.groups(""))) for piece in pieces)
    return "".join(texts), digits
