"""The rows of a manifest as people save it: with any separator, below a title, among other sheets. All of it blocks."""

import codecs
import csv
import json
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from bothways.connectors.manifest import workbooks
from bothways.connectors.manifest.settings import ManifestSettings
from bothways.connectors.manifest.workbooks import Line, Lines
from bothways.errors import ConfigError
from bothways.mapping.records import as_text

HEADING_WITHIN = 50  # rows
LONGEST_CELL = 800_000
SEPARATORS = ",;\t|"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# How exporters keep Excel from taking 007 for 7.
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')

# What a spreadsheet saves in place of a formula's result.
_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}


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
            sheets = workbooks.sheets(path, settings.sheet, stack)
            found = {name: each for name, lines in sheets.items() if (each := _heading(lines, is_heading))}
            if len(found) > 1:
                raise ConfigError(f"{path}: the sheets {', '.join(found)} all list files. Choose one with `sheet`")
            headings = list(found.values())
        else:
            # A byte order mark outranks the setting, which may date from an earlier way of saving the file.
            marked = start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            encoding = (not marked and settings.encoding) or json.detect_encoding(start)
            readings = (partial(_csv_lines, path, encoding, separator) for separator in SEPARATORS)
            headings = [each for lines in readings if (each := _heading(partial(lines, strict=False), is_heading))]
            headings = [each._replace(lines=partial(each.lines, strict=True)) for each in headings]  # type: ignore[call-arg]
        if not headings:
            raise ConfigError(f"{path}: none of its first {HEADING_WITHIN} rows has {wanted}")
        lines, first, names = max(headings, key=lambda heading: len(heading.names))
        yield first, names
        for number, cells in lines():
            # Files that were joined repeat their headings.
            if number > first and any(cell != "" for cell in cells) and _filled(_texts(cells)) != _filled(names):
                yield number, cells


def _texts(cells: Sequence[Any]) -> list[str]:
    return [" ".join(as_text(cell).lstrip("\ufeff").split()) for cell in cells]


def _filled(texts: list[str]) -> dict[int, str]:
    return {place: text for place, text in enumerate(texts) if text}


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


def _unwrapped(text: str) -> str | ValueError:
    if text in _ERRORS:
        return ValueError(f"shows the error {text}")
    return match[1] if text.startswith('="') and (match := _KEPT_AS_TEXT.fullmatch(text)) else text
