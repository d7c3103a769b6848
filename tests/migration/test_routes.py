"""Whole migrations from a table, and their reports."""

import csv
import hashlib

import pytest

from bothways.cli.reporting import cell
from bothways.operations.progress import Pace
from bothways.operations.status import Health
from tests.migration.conftest import configure, parked, write
from tests.migration.test_bulk_import import TREE, contents
from tests.operations.world import ended, until

MAPPING = [{"rename": {"title": "cm:title"}}, {"path": "{year}"}, {"drop": ["id", "year"]}]


def fill(db, folder, count):
    db.run("CREATE TABLE docs (id int PRIMARY KEY, year int, title text, changed bigint)")
    rows = [{"id": id, "year": 2000 + id % 2} for id in range(count)]
    db.run("INSERT INTO docs VALUES (:id, :year, 'first', 1)", rows)
    write(folder / "files", {f"{id}.txt": f"text {id}" for id in range(count)})
    return db.system(file="{id}.txt", files="files")


@pytest.mark.parametrize("how", [{"watermark": "changed"}, {"columns": ["id", "year", "title"]}])
async def test_rows_reach_alfresco_and_stay_in_step(world, db, how):
    configure(world, fill(db, world.folder, 4) | how, mapping=MAPPING)
    london = world.london
    assert (await world.sync()).health is Health.IN_STEP
    assert london.tree() == {"/2000": None, "/2001": None} | {
        f"/{2000 + id % 2}/{id}.txt": b"text %d" % id for id in range(4)
    }
    moved = london.id("2001/1.txt")

    world.count_from_here()
    await world.sync()
    assert london.sim.stats["downloads"] == 0 and await world.differences() == {}

    db.run("UPDATE docs SET title = 'second', year = 2000, changed = 2 WHERE id = 1")
    db.run("DELETE FROM docs WHERE id = 2")
    db.run("INSERT INTO docs VALUES (9, 2001, 'new', 2)")
    write(world.folder / "files", {"9.txt": "nine", "1.txt": "edited"})
    assert (await world.sync()).health is Health.IN_STEP
    assert {path: data for path, data in london.tree().items() if data} == {
        "/2000/0.txt": b"text 0",
        "/2000/1.txt": b"edited",
        "/2001/3.txt": b"text 3",
        "/2001/9.txt": b"nine",
    }
    assert (london.id("2000/1.txt"), london.title("2000/1.txt")) == (moved, "second")
    assert await world.differences() == {}


async def test_a_lost_file_parks_its_row_and_an_emptied_table_waits_for_approval(world, lite):
    configure(world, fill(lite, world.folder, 30), mapping=[{"keep": "cm:*"}])
    await world.sync()
    (world.folder / "files/3.txt").unlink()
    await world.sync()
    assert "'3.txt' is not in" in (await parked(world))[0]
    write(world.folder / "files", {"3.txt": "back"})
    assert (await world.sync()).health is Health.IN_STEP
    lite.run("DELETE FROM docs")
    assert (await world.sync()).held[0].nodes == 30
    assert len(world.london.tree()) == 30


@pytest.mark.parametrize("target", [None, TREE])
async def test_a_killed_migration_is_finished_by_the_next_run(world, lite, target):
    count = 3000 if target else 500
    configure(world, fill(lite, world.folder, count) | {"watermark": "changed"}, target, mapping=MAPPING)
    process = await world.start("sync")
    if target:
        await until(lambda: any((world.folder / "tree").glob("2*/*.txt")))
    else:
        await until(lambda: world.london.at("2000") and world.london.at("2000").children)
    process.kill()
    await ended(process, -9)
    await world.cli("sync")
    found = contents(world.folder / "tree") if target else {k[1:]: v for k, v in world.london.tree().items() if v}
    assert found == {f"{2000 + id % 2}/{id}.txt": b"text %d" % id for id in range(count)}
    totals = (await world.cli("report", "--json", "--failures")).json["routes"][0]
    assert (totals["documents"]["equal"], totals["proven_bytes"]) == (count, sum(map(len, found.values())))


@pytest.mark.parametrize("target", [None, TREE])
async def test_the_report_accounts_for_every_document(world, lite, target):
    configure(world, fill(lite, world.folder, 4) | {"watermark": "changed"}, target, mapping=MAPPING)
    lite.run("INSERT INTO docs VALUES (-5, 2000, 'no file', 1)")
    await world.sync()
    lite.run("DELETE FROM docs WHERE id = 2")
    lite.run("INSERT INTO docs VALUES (6, 2005, 'not synced yet', 1)")
    write(world.folder / "files", {"6.txt": "six"})
    if target:
        write(world.folder / "tree", {"2001/1.txt": "TEXT 1"})
    else:
        world.london.save("2001/1.txt", b"TEXT 1")

    report = (await world.cli("report", "--json", "--csv", "report.csv", status=1)).json
    lines = {line["outcome"] + str(line["source_id"]): line for line in report["nodes"] if line["kind"] == "document"}
    assert sorted(lines) == ["differs1", "equal0", "equal3", "extraNone", "failed-5", "missing6"]
    assert lines["equal0"]["source_sha256"] == lines["equal0"]["target_sha256"] == hashlib.sha256(b"text 0").hexdigest()
    assert lines["differs1"]["target_sha256"] == hashlib.sha256(b"TEXT 1").hexdigest()
    assert (lines["equal0"]["path"], lines["differs1"]["detail"]) == ("/2000/0.txt", "differs in content")
    assert "'-5.txt' is not in" in lines["failed-5"]["detail"]
    [totals] = report["routes"]
    assert totals["documents"] == {"equal": 2, "missing": 1, "extra": 1, "differs": 1, "failed": 1}
    assert (totals["source_bytes"], totals["proven_bytes"], report["equal"]) == (21, 12, False)

    with (world.folder / "report.csv").open(encoding="utf-8-sig", newline="") as file:
        *rows, total = csv.DictReader(file)
    assert len(rows) == len(report["nodes"]) and "'-5" in [row["source_id"] for row in rows]
    assert (total["kind"], total["source_bytes"]) == ("total", "21") and "6 documents: 2 equal" in total["detail"]
    assert "is no report" in (await world.cli("report", "--csv", "bothways.yaml", status=2)).err


async def test_the_report_lists_all_below_a_missing_folder_of_a_two_way_route(world):
    world.sydney.save("a.txt")
    await world.sync()
    world.sydney.save("New/Deep/b.txt")
    world.london.save("c.txt")
    lines = (await world.cli("report", "--json", status=1)).json["nodes"]
    assert {line["path"]: line["outcome"] for line in lines} == {
        "/a.txt": "equal",
        "/New": "missing",
        "/New/Deep": "missing",
        "/New/Deep/b.txt": "missing",
        "/c.txt": "extra",
    }
    await world.sync()
    assert "3 documents: 3 equal" in (await world.cli("report")).out


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-A1", "@SUM(1)", " =1", "\t=1", "007", "1e5", "1/2", "TRUE", "MAR1", "1" * 16]
)
def test_text_that_a_spreadsheet_would_change_is_marked_as_text(text):
    assert cell(text) in (f"'{text}", "'\t'=1")


def test_other_cells_are_left_alone():
    assert [cell(each) for each in ("/a=b", "42", "", None, 7, "/")] == ["/a=b", "42", "", None, 7, "/"]
    assert cell("/a;=1+1") == "/a;'=1+1"


def test_time_left_is_not_misled_by_echoes():
    pace = Pace()
    pace.note(0, 0, 1)
    assert pace.seconds is None
    for second in range(1, 51):  # 10,000 nodes at 100 a second, each of which queues two echoes
        pace.note(second, 100 * second, 10_000 + 200 * second)
    assert pace.seconds == pytest.approx(50, rel=0.1)
