"""CSV: a list of records, under a line of headings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from bothways.chains.codecs.formats import Format, plain, text_of
from bothways.chains.parts import LARGEST, PartSettings
from bothways.mapping.records import as_text
from bothways.mapping.settings import Several

DELIMITERS, HEADING_WITHIN = ",;\t|", 50
# A spreadsheet takes such a text for a formula unless an apostrophe comes first. Reading takes that off again.
_FORMULA = re.compile(r"'*\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,' \xa0]*\W{0,2}")
_TOTAL = re.compile(r"(?:(?:sub|grand)[ -]?)?(?:totals?|sum)\s*:?", re.IGNORECASE)


class CsvSettings(PartSettings):
    delimiter: str | None = Field(
        None, min_length=1, max_length=1, description="Without it: a comma to send, and the text's own on receiving."
    )
    columns: Several[str] = Field((), description="The columns to send, and to look for on receiving. Else all.")
    remarks: Literal["refuse", "skip", "keep"] = Field(
        "refuse", description="What to do with a row that looks like units or a total, and so may be no record."
    )


def _cell(value: object) -> str:
    if isinstance(value, list | tuple | dict):
        raise ValueError("a cell takes one value, not several. Make them one with a join step")
    text = "" if value is None else as_text(value) if isinstance(value, str | int | float) else plain(value)
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _value(cell: str) -> str:
    if match := _KEPT_AS_TEXT.fullmatch(cell):
        return match[1]
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST))
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            if any(cells := [cell.lstrip("\ufeff").strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}. Mend the quotes there") from None


def _remarks(records: dict[int, dict[str, str]]) -> Iterator[tuple[int, str]]:
    """The lines that a spreadsheet has for its reader, and what each is."""
    for at, (line, record) in enumerate(records.items()):
        label, *others = record.values()
        if at and others and _TOTAL.fullmatch(label) and all(map(_AMOUNT.fullmatch, others)):
            yield line, "a total"
        elif not at and not any(map(_AMOUNT.fullmatch, record.values())):
            # It has no number, and stands above nothing else.
            below = [each for other in islice(records.values(), 1, None) for each in other.items() if each[0] in record]
            if len(dict(below)) == len(record) and all(_AMOUNT.fullmatch(cell) for _, cell in below):
                yield line, "units"


class Csv(Format):
    Settings = CsvSettings
    mime = "text/csv"

    def write(self, payload: Any) -> str:
        records = [payload] if isinstance(payload, dict) else payload
        columns = self.settings.columns or list(dict.fromkeys(name for record in records for name in record))
        writer = csv.writer(out := io.StringIO(), delimiter=self.settings.delimiter or ",")
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(record.get(name)) for name in columns] for record in records)
        return out.getvalue()

    def read(self, payload: Any) -> list[dict[str, str]]:
        text = text_of(payload)
        readings = [found for each in self.settings.delimiter or DELIMITERS if (found := self._heading(text, each))]
        if not readings:
            wanted = ", ".join(self.settings.columns) or "headings. List them under columns:"
            raise ValueError(f"none of the first {HEADING_WITHIN} rows has {wanted}")
        _, delimiter, first, written = max(readings, key=lambda reading: reading[0])
        spelt = {name.casefold(): name for name in self.settings.columns}
        names = [spelt.get(name.casefold(), name) for name in map(_value, written)]
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise ValueError(f"two columns are headed {twice[0]!r}")
        records = {}
        for line, cells in _rows(text, delimiter, strict=True):
            if line <= first or cells == written:  # texts that were joined repeat their headings
                continue
            if any(cell and not (at < len(names) and names[at]) for at, cell in enumerate(cells)):
                raise ValueError(f"line {line} has a cell under no heading. Put quotes round a text with {delimiter!r}")
            records[line] = {name: _value(cell) for name, cell in zip(names, cells, strict=False) if cell}
        for line, kind in [] if self.settings.remarks == "keep" else list(_remarks(records)):
            if self.settings.remarks == "refuse":
                raise ValueError(f"line {line} looks like {kind}. Set remarks: skip, or keep if it is a record")
            records.pop(line, None)
        return list(records.values())

    def _heading(self, text: str, delimiter: str) -> tuple[tuple[int, int], str, int, list[str]] | None:
        """How well the delimiter fits, and the row of headings that it gives. A title may stand above that."""
        rows = list(islice(_rows(text, delimiter, strict=False), HEADING_WITHIN))
        wanted = {name.casefold() for name in self.settings.columns}
        several = any(len(cells) > 1 for _, cells in rows)
        for at, (line, cells) in enumerate(rows):
            filled = sum(map(bool, cells))
            if wanted <= set(map(str.casefold, cells)) and (wanted or filled > 1 or not several):
                alike = sum(len(other) == len(cells) for _, other in rows[at:]) if filled > 1 else 0
                # One column whose values hold this delimiter is no title above a table.
                return (alike if alike > 1 or not at else -1, filled), delimiter, line, cells
        return None
