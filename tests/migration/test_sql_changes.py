"""Following a table: by its watermark, and by comparison."""

import msgpack
import pytest

from bothways.connectors.sql import table, watermark
from tests.migration.conftest import write


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    for module in (table, watermark):
        monkeypatch.setattr(module, "PAGE", 3)


class Follower:
    def __init__(self, db, **settings):
        self.db, self.source, self.cursor = db, db.connect(**settings), None

    async def after(self, seconds):
        """The ids reported, and whether a comparison was called for."""
        self.db.clock.now += seconds
        ids, recheck = [], False
        while True:
            page = await self.source.poll(self.cursor)
            self.cursor = msgpack.unpackb(msgpack.packb(page.cursor))
            ids, recheck = ids + [int(change.id) for change in page.changes], recheck or page.recheck
            if not page.more:
                return ids, recheck


def at(minute):
    return f"'2020-01-01 10:{minute:02}:00.000500'"


def fill(db, *rows):
    db.run("INSERT INTO docs VALUES " + ", ".join(f"({id}, {at(minute)})" for id, minute in rows))


@pytest.fixture
async def feed(db):
    db.run("CREATE TABLE docs (id int PRIMARY KEY, changed timestamp)")
    fill(db, *((id, id) for id in range(1, 6)))
    feed = Follower(db, watermark="changed", overlap=100, rescan=10_000)
    assert await feed.after(0) == ([], False)
    await feed.after(200)
    return feed


async def test_a_quiet_table_is_asked_seldom_and_for_little(feed):
    assert await feed.after(1) == ([], False)
    assert await feed.after(10) == ([5], False)


async def test_ties_across_pages_and_rounds(db, feed):
    fill(db, *((id, 9) for id in range(10, 18)))
    assert (await feed.after(10))[0] == [5, *range(10, 18)]
    for _ in range(3):
        await feed.after(200)
    assert await feed.after(200) == ([], False), "a load with one stamp is not read for ever"
    fill(db, (6, 9))
    assert 6 in (await feed.after(10))[0]


async def test_a_late_commit_behind_the_watermark(pg):
    pg.run("CREATE TABLE docs (id int PRIMARY KEY, changed bigserial)")
    pg.run("INSERT INTO docs VALUES (1), (2), (3), (4)")
    feed = Follower(pg, watermark="changed", overlap=100, rescan=1e9)
    await feed.after(0)
    await feed.after(200)
    with pg.engine.begin() as slow:
        slow.execute(pg.statement("UPDATE docs SET changed = DEFAULT WHERE id = 1"))
        pg.run("INSERT INTO docs SELECT generate_series(10, 20)")
        for _ in range(9):
            assert 1 not in (await feed.after(10))[0]
    # However long it is until the next round.
    assert 1 in (await feed.after(86_400))[0]
    assert (await feed.after(10))[0] == [20]


async def test_a_row_dated_far_ahead_hides_no_later_edit(db, feed):
    db.run("INSERT INTO docs VALUES (99, '2999-01-01 00:00:00')")
    for _ in range(3):
        await feed.after(200)
    db.run(f"UPDATE docs SET changed = {at(30)} WHERE id = 2")
    assert 2 in (await feed.after(10))[0]


async def test_only_a_delete_calls_for_a_comparison(db, feed):
    fill(db, (6, 6))
    assert not (await feed.after(10_000))[1]
    for id in (3, 7):
        fill(db, (id + 4, 7))
        db.run(f"DELETE FROM docs WHERE id = {id}")
        assert (await feed.after(10_000))[1]
        assert not (await feed.after(10_000))[1]


async def test_a_new_process_looks_at_once(db, feed):
    db.run("DELETE FROM docs WHERE id = 1")
    fill(db, (6, 6))
    db.clock.now += 1
    feed.source = db.connect(watermark="changed")
    assert await feed.after(0) == ([5, 6], True)


async def test_comparison_notices_every_kind_of_change(db, tmp_path):
    files = write(tmp_path / "files", {"1": "one", "2": "two"})
    db.run("CREATE TABLE docs (id int, title text)")
    db.run("INSERT INTO docs VALUES (1, 'a'), (2, 'b'), (3, 'no file yet')")
    feed = Follower(db, file="{id}", files=files, rescan=60)
    await feed.after(0)
    for change in (
        lambda: db.run("UPDATE docs SET title = 'c' WHERE id = 1"),
        lambda: write(files, {"2": "longer"}),
        lambda: write(files, {"3": "three"}),
        lambda: db.run("DELETE FROM docs WHERE id = 2"),
    ):
        assert await feed.after(60) == ([], False)
        change()
        assert await feed.after(1) == ([], False)
        assert await feed.after(60) == ([], True)
