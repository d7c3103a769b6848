"""Manifests as people save them."""

import csv
import io
from contextlib import aclosing
from datetime import UTC, datetime

import openpyxl
import pytest

from bothways.connectors.manifest import Manifest, index
from bothways.errors import ConfigError, Rejected, Unavailable
from tests.connectors.conformance import read
from tests.migration.conftest import configure, everything, write

ROWS = [["File", "cm:title", "ref"], ["a.txt", 'Café, "new"; two\nlines', "007"], ["Plans/Old/b.txt", "", "8"]]
EXPECTED = {
    "a.txt": {"cm:title": 'Café, "new"; two\nlines', "ref": "007"},
    "Plans": {},
    "Plans/Old": {},
    "Plans/Old/b.txt": {"ref": "8"},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "PAGE", 1)
    return write(tmp_path, {"a.txt": "a", "Plans/Old/b.txt": "b"})


def text(rows=ROWS, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


async def listed(folder, data, **settings):
    """By path: the properties, or why the document is refused."""
    write(folder, {"list": data})
    async with aclosing(Opened(Manifest("list", Manifest.Settings(url=folder / "list", **settings)))) as opened:
        found = {}
        for path, node in (await everything(opened.source)).items():
            try:
                assert await opened.source.get(node.id) == node
                assert node.folder or await read(opened.source.read(node)) == (folder / path).read_bytes()
                found[path] = node.properties
            except Rejected as reason:
                found[path] = str(reason)
        return found


class Opened:
    def __init__(self, source):
        self.source, self.aclose = source, source.close


SAVED = {
    "plain": text(),
    "marked as UTF-8": text().encode("utf-8-sig"),
    "Excel's Unicode text": text(delimiter="\t").encode("utf-16"),
    "semicolons": "sep=;\r\n" + text(delimiter=";"),
    "old Mac": text(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "title and gaps": text([["Files to move"], [], ["", "", ""], ROWS[0], [], ROWS[1], ["", "", ""], ROWS[2]]),
    "padded": text([[f" {cell}\xa0" for cell in row] + ["", ""] for row in ROWS]),
    "joined": text([ROWS[0], ROWS[1], ROWS[0], ROWS[2]]),
    "Windows paths": text().replace("Plans/Old/", ".\\Plans\\Old\\"),
    "kept as text": text().replace("007", '="007"'),
    "workbook": saved(workbook(Notes=[["Read me"]], Files=[["Title"], [], *ROWS])),
}


@pytest.mark.parametrize("how", SAVED)
async def test_every_way_of_saving_gives_the_same(folder, how):
    assert await listed(folder, SAVED[how]) == EXPECTED


async def test_another_encoding_is_asked_for_and_not_guessed(folder):
    with pytest.raises(ConfigError, match="encoding: cp1252"):
        await listed(folder, text().encode("cp1252"))
    assert await listed(folder, text().encode("cp1252"), encoding="cp1252") == EXPECTED
    assert await listed(folder, text().encode("utf-8-sig"), encoding="cp1252") == EXPECTED  # saved again since


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "headings 'file'"),
        ("name,title\na.txt,x", "headings 'file'"),
        ("file,path\na.txt,x", "file or path"),
        ("file,x,x\na.txt,1,2", "two columns are headed 'x'"),
        ('file,x\na.txt,"open\nPlans/Old/b.txt,y\n', "line 2"),
        (b"\xd0\xcf\x11\xe0", "an .xls workbook"),
        (SAVED["workbook"][:500], "Save it again"),
        (saved(workbook(One=ROWS, Two=ROWS)), "One, Two all list files"),
    ],
)
async def test_what_is_unclear_is_named(folder, data, words):
    with pytest.raises(ConfigError, match=words):
        await listed(folder, data)


async def test_a_bad_row_fails_alone_and_names_its_line(folder):
    rows = f"file,x\n{folder}/a.txt,1\nb,1,2\n,1\n../up,1\nc,1\nc,2\ngone,1\n/etc/hostname,1"
    found = await listed(folder, rows)
    assert found.pop("a.txt") == {"x": "1"}
    causes = ["3: has more cells", "4: has no file", "5: '../up' leads out", "6 and 7", "8: the file 'gone'", "9: "]
    assert [cause for cause, reason in zip(causes, found.values(), strict=True) if cause not in reason] == []


async def test_excel_cells_keep_what_they_show(folder):
    write(folder, {"00042.txt": "x", "00043.txt": "x", "00044.txt": "x"})
    book = workbook(Files=[["id", "when", "size"], [42, datetime(2020, 1, 2, 3, 4), 1.5], [43, "=NOW()"], [44, "#N/A"]])
    for (cell,) in book["Files"]["A2:A4"]:
        cell.number_format = "00000"
    found = await listed(folder, saved(book), file="{id}.txt", key="ID")
    assert found["00042.txt"] == {"id": "00042", "when": datetime(2020, 1, 2, 3, 4, tzinfo=UTC), "size": 1.5}
    assert "never worked out" in found["00043.txt"] and "#N/A" in found["00044.txt"]


@pytest.mark.parametrize("column", ["cm:title", "cm:creator", "cm:created"])
@pytest.mark.parametrize("save", [text, lambda rows: saved(workbook(Files=rows))])
async def test_an_error_in_a_cell_is_never_taken_for_its_value(folder, save, column):
    reason = (await listed(folder, save([["file", column], ["a.txt", "#N/A"]])))["a.txt"]
    assert f"line 2: {column}" in reason and "#N/A" in reason


async def test_merged_cells_codes_and_line_breaks_of_a_workbook(folder):
    rows = [["a.txt", "Acme", 42, 21340001, "two_x000D_\nlines"], [], ["Plans/Old/b.txt", None, 123456, 5]]
    book = workbook(Files=[["file", "customer", "invoice", "zip", "note"], *rows, ["c.txt"]])
    sheet = book["Files"]
    sheet.merge_cells("B2:B4")
    sheet["C2"].number_format = sheet["C4"].number_format = '"INV"\\-0000'
    sheet["D2"].number_format, sheet["D4"].number_format = "00000\\-0000", "0.00"
    assert await listed(write(folder, {"c.txt": "c"}), saved(book)) == EXPECTED | {
        "a.txt": {"customer": "Acme", "invoice": "INV-0042", "zip": "02134-0001", "note": "two\nlines"},
        "Plans/Old/b.txt": {"customer": "Acme", "invoice": "INV-123456", "zip": 5},
        "c.txt": {},
    }


async def test_accents_in_either_spelling_and_dates_in_the_order_named(folder):
    write(folder, {"cafe\u0301": "x", "list": "file,cm:created\ncaf\xe9,03/04/2020"})
    assert "3 April or 4 March" in (await listed(folder, (folder / "list").read_bytes()))["caf\xe9"]
    async with aclosing(Opened(Manifest("list", Manifest.Settings(url=folder / "list", order="dmy")))) as opened:
        node = await opened.source.get("caf\xe9")
        assert node.audit.created == datetime(2020, 4, 3, tzinfo=UTC).timestamp() * 1000
        assert await read(opened.source.read(node)) == b"x"


async def test_a_missing_manifest_is_an_outage(folder):
    async with aclosing(Opened(Manifest("list", Manifest.Settings(url=folder / "none.csv")))) as opened:
        with pytest.raises(Unavailable):
            await opened.source.get("a.txt")


async def test_a_route_follows_edits_of_the_manifest(world, folder):
    write(folder, {"list.csv": "id,file,cm:title,cm:sentdate\n1,a.txt,A,2020-01-02\n2,Plans/Old/b.txt,B,"})
    configure(world, {"type": "manifest", "url": "list.csv", "key": "id"}, mapping=[{"drop": "id"}])
    await world.sync()
    london = world.london
    assert london.tree() == {"/a.txt": b"a", "/Plans": None, "/Plans/Old": None, "/Plans/Old/b.txt": b"b"}
    assert london.node(id := london.id("a.txt"))["properties"]["cm:sentdate"].startswith("2020-01-02T00:00")
    write(folder, {"New/c.txt": "a", "list.csv": "id,file,cm:title\n1,New/c.txt,C"})
    await world.sync()
    assert london.tree() == {"/New": None, "/New/c.txt": b"a"}
    assert (london.id("New/c.txt"), london.title("New/c.txt")) == (id, "C")
    assert await world.differences() == {}
