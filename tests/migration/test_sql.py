"""Reading rows, on SQLite and on a real PostgreSQL."""

from datetime import UTC, datetime

import pytest
import sqlalchemy
from sqlalchemy.dialects import oracle

from bothways.connectors.sql import Sql, connector, table
from bothways.errors import ConfigError, Flaky, Rejected, Stale, Unavailable
from bothways.nodes import Audit
from tests.connectors.conformance import read
from tests.migration.conftest import everything, write
from tests.postgresql import PASSWORD


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(table, "PAGE", 3)
    monkeypatch.setattr(connector, "PIECE", 8)


async def refusal(source, id, kind=Rejected):
    with pytest.raises(kind) as raised:
        await source.get(id)
    return str(raised.value)


async def test_a_row_and_its_file_are_one_document(db, tmp_path):
    db.run('CREATE TABLE docs (id int, year int, "cm:title" text, made timestamp, who text, note text)')
    db.run("INSERT INTO docs VALUES (7, 2019, 'Plan é', '2019-05-04 10:15:00', 'ann', '')")
    files = write(tmp_path / "files", {"2019/00007.pdf": b"%PDF"})
    settings = {"file": "{YEAR}/{id|05d}.pdf", "created": "Made", "modified": "made", "creator": "who"}
    source = db.connect(files=files, zone="Australia/Adelaide", **settings)
    [node] = (await everything(source)).values()
    assert node == await source.get("7")
    assert (node.name, node.content.mime, await read(source.read(node))) == ("00007.pdf", "application/pdf", b"%PDF")
    assert node.properties == {"id": 7, "year": 2019, "cm:title": "Plan é"}
    made = datetime(2019, 5, 4, 0, 45, tzinfo=UTC).timestamp() * 1000
    assert node.audit == Audit("ann", made, "ann", made)
    assert [await source.get(id) for id in ("8", "07", "x", "7/1", str(10**30))] == [None] * 5
    write(files, {"2019/00007.pdf": b"longer"})
    with pytest.raises(Stale):
        await read(source.read(node))


async def test_keys_of_several_columns_and_any_text(db):
    db.run("CREATE TABLE docs (a text, b int)")
    keys = [(a, b) for a in ("", "%", "%2F", "/", "a'b", "A", "é :x", "007") for b in (-1, 2**31 - 1)]
    db.run("INSERT INTO docs VALUES (:a, :b)", [{"a": a, "b": b} for a, b in keys])
    source = db.connect(key=["a", "b"])
    nodes = [node async for node in source.children(source.root)]
    assert sorted((node.properties.get("a", ""), node.properties["b"]) for node in nodes) == sorted(keys)
    assert [await source.get(node.id) for node in nodes] == nodes


async def test_a_query_may_hold_colons_percent_signs_and_comments(db):
    db.run("CREATE TABLE docs (id int, t text)")
    db.run("INSERT INTO docs VALUES (1, 'ab'), (2, 'cd')")
    query = f"SELECT id, ' :x 12:30 100%' AS \"cm:title\" FROM {db.table} WHERE t LIKE 'a%' -- only these"
    source = db.connect(table=None, query=query)
    assert (await source.get("1")).properties["cm:title"] == " :x 12:30 100%"
    assert list(await everything(source)) == ["1"]


@pytest.mark.parametrize("data", [b"", b"short", b"\0\xff" * 4, bytes(range(21))])
async def test_a_blob_is_read_in_pieces(db, data):
    db.run("CREATE TABLE docs (id int, data BLOB, text text)")
    db.run("INSERT INTO docs VALUES (1, :data, :text)", {"data": data, "text": "é" * len(data)})
    for column, expected in (("data", data), ("text", "é".encode() * len(data))):
        source = db.connect(blob=column, columns="id")
        node = await source.get("1")
        assert (node.content.size, await read(source.read(node))) == (len(expected), expected)


async def test_a_blob_that_changes_under_a_read_is_not_passed_on(db):
    db.run("CREATE TABLE docs (id int, data BLOB)")
    db.run("INSERT INTO docs VALUES (1, :data)", {"data": b"a" * 20})
    source = db.connect(blob="data")
    body = source.read(await source.get("1"))
    await anext(body)
    db.run("UPDATE docs SET data = :data", {"data": b"b" * 20})
    with pytest.raises(Stale):
        await read(body)


async def test_bad_rows_are_listed_and_refused_one_by_one(db, tmp_path):
    files = write(tmp_path / "files", {"a.txt": "a", "../secret": "secret"})
    (files / "link").symlink_to(tmp_path / "secret")
    (files / "up").symlink_to(tmp_path)
    paths = ["a.txt", "gone.txt", "../secret", "link", "up/secret", str(tmp_path / "secret"), None, ".", "a.txt"]
    db.run("CREATE TABLE docs (id int, path text)")
    db.run("INSERT INTO docs VALUES (:id, :path)", [{"id": id, "path": path} for id, path in enumerate(paths)])
    db.run("INSERT INTO docs VALUES (8, 'a.txt'), (NULL, 'a.txt')")
    source = db.connect(file="path", files=files)
    listed = [node.id async for node in source.children(source.root)]
    assert listed == [*"012345678", table.KEYLESS]
    assert (await source.get("0")).name == "a.txt"
    reasons = [await refusal(source, id) for id in listed[1:]]
    causes = [
        "is not in",
        *["leads out of"] * 4,
        "has no file",
        "not a plain file",
        "more than one row",
        "1 have no id",
    ]
    assert [cause for cause, reason in zip(causes, reasons, strict=True) if cause not in reason] == []
    assert (await db.connect(file="path", files=files, without_content="create").get("6")).content.size == 0


async def test_a_value_that_the_driver_cannot_read_fails_only_its_row(db):
    db.run("CREATE TABLE docs (id int, at timestamp)")
    bad = "'infinity'" if db.kind == "postgresql" else "CAST(x'ff' AS text)"
    db.run(f"INSERT INTO docs VALUES (1, NULL), (2, {bad}), (3, NULL), (4, NULL)")
    source = db.connect()
    assert {name: node.partial for name, node in (await everything(source)).items()} == {
        "1": False,
        "2": True,
        "3": False,
        "4": False,
    }
    assert await refusal(source, "2", Flaky)


async def test_the_types_of_postgresql(pg):
    pg.run(
        "CREATE TABLE docs (id uuid, exact numeric, whole numeric(30), long numeric, day date, at timestamptz,"
        " tags text[], extra jsonb, yes boolean, area polygon)"
    )
    pg.run(
        "INSERT INTO docs VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 1.25, 12, 0.1234567890123456789012,"
        " '2020-02-29', '2020-01-01 10:00:00.123456+02', '{a,\"b,c\"}', '{\"k\"\\: 1}', false, '((0,0),(0,1),(1,1))')"
    )
    node = await pg.connect(geometry="area").get("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
    assert node.properties == {
        "id": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "exact": 1.25,
        "whole": 12,
        "long": "0.1234567890123456789012",
        "day": datetime(2020, 2, 29, tzinfo=UTC),
        "at": datetime(2020, 1, 1, 8, 0, 0, 123000, tzinfo=UTC),
        "tags": ("a", "b,c"),
        "extra": '{"k": 1}',
        "yes": False,
        "area": "POLYGON ((0 0, 0 1, 1 1, 0 0))",
    }


@pytest.mark.parametrize(
    ("shape", "crs", "expected"),
    [
        ("point(138.6 -34.9)", None, "POINT (138.6 -34.9)"),
        ("POINT Z (1 2 3)", None, "POINT (1 2)"),
        ('{"type": "Point", "coordinates": [1, 2]}', None, "POINT (1 2)"),
        (bytes.fromhex("0101000000000000000000F03F0000000000000040"), None, "POINT (1 2)"),
        ("0101000020E6100000000000000000F03F0000000000000040", "EPSG:3857", "POINT (1 2)"),
        ("POINT (500000 0)", "EPSG:32631", "POINT (3 0)"),
        ("SRID=32631;POINT (500000 0)", None, "POINT (3 0)"),
        ("POINT (500000 0)", None, "Name its coordinate system"),
        ("POLYGON ((0 0, 1 1, 1 0, 0 1, 0 0))", None, "Self-intersection"),
        ("CIRCULARSTRING (0 0, 1 1, 2 0)", None, "densified"),
        ("somewhere", None, "no shape"),
    ],
)
async def test_geometry_becomes_wkt_or_fails_its_row(lite, shape, crs, expected):
    lite.run("CREATE TABLE docs (id int, shape)")
    lite.run("INSERT INTO docs VALUES (1, :shape)", {"shape": shape})
    source = lite.connect(geometry="shape", crs=crs)
    if expected.startswith("POINT"):
        assert (await source.get("1")).properties["shape"] == expected
    else:
        assert expected in await refusal(source, "1")


async def test_mistakes_in_the_settings_are_named(db, tmp_path):
    db.run("CREATE TABLE docs (id int, title text)")
    for changes, words in [
        ({"name": "titel"}, "Did you mean 'title'"),
        ({"table": "nothing"}, "nothing"),
        ({"geometry": "title", "crs": "EPSG:1"}, "no known coordinate system"),
    ]:
        with pytest.raises(ConfigError, match=words):
            await db.connect(**changes).identity()
    with pytest.raises(Unavailable, match="Mount it"):
        await db.connect(file="title", files=tmp_path / "unmounted").identity()


async def test_a_missing_database_is_not_made(lite, tmp_path):
    with pytest.raises(Unavailable, match="there is no file"):
        await lite.connect().identity()
    assert not (tmp_path / "legacy.db").exists()


async def test_an_outage_or_a_dropped_table_is_never_a_missing_row(pg, postgresql):
    pg.run("CREATE TABLE docs AS SELECT 1 AS id")
    source = pg.connect()
    assert await source.get("1")
    postgresql.stop()
    try:
        with pytest.raises(Unavailable) as raised:
            await source.get("1")
    finally:
        postgresql.start()
    assert PASSWORD not in str(raised.value)
    assert await source.get("1")
    pg.engine.dispose()
    pg.run("DROP TABLE docs")
    with pytest.raises(ConfigError, match="does not exist"):
        await source.get("1")


async def test_a_query_cannot_write(pg):
    pg.run("CREATE SEQUENCE docs")
    with pytest.raises(ConfigError, match="read-only"):
        await everything(pg.connect(table=None, query=f"SELECT nextval('{pg.table}') AS id"))


async def test_oracle_is_asked_for_timestamps_with_their_fractions(monkeypatch):
    """No Oracle is run: this only looks at the statement."""
    source = Sql("legacy", Sql.Settings(url="oracle+oracledb://u@127.0.0.1/?service_name=x", table="a.b", key="ID"))
    monkeypatch.setattr(table.Table, "probe", lambda _: ["id", "changed"])
    known = await source._table()
    query = known.following([sqlalchemy.column("changed"), *known.key], (datetime(2020, 1, 1, 0, 0, 0, 5), 1))
    compiled = query.compile(dialect=oracle.dialect())
    await source.close()
    assert "FROM a.b" in str(compiled) and "OFFSET" not in str(compiled)
    assert {type(bind.type) for bind in compiled.binds.values() if isinstance(bind.value, datetime)} == {
        sqlalchemy.TIMESTAMP
    }


async def test_limits_count_every_query_and_byte(lite):
    class Counting:
        requests = flowed = 0

        async def request(self):
            self.requests += 1

        async def flow(self, body):
            async for chunk in body:
                self.flowed += len(chunk)
                yield chunk

    lite.run("CREATE TABLE docs (id int, data BLOB)")
    lite.run("INSERT INTO docs VALUES (:id, 'text')", [{"id": id} for id in range(7)])
    source, queries = lite.connect(blob="data"), []
    sqlalchemy.event.listen(source._db._engine, "before_execute", lambda *_: queries.append(1))
    assert source.keep_pace(pace := Counting())
    await source.poll(None)
    await read(source.read(await source.get("1")))
    assert (pace.requests, pace.flowed) == (len(queries), 4) and len(queries) > 5


async def test_two_rows_with_one_key_are_noticed_at_the_end_of_a_page_too(db):
    db.run("CREATE TABLE docs (id int)")
    db.run("INSERT INTO docs VALUES (1), (2), (3), (3), (4)")
    nodes = await everything(db.connect())
    assert sorted(nodes) == ["1", "2", "3", "4"]
    assert "more than one row" in str(nodes["3"].local)


@pytest.mark.parametrize("password", ["one@two", "one@two/three", "one@two?three=four"])
def test_a_password_is_never_taken_for_a_host(password):
    with pytest.raises(ValueError, match="Put that under `password`"):
        Sql.Settings(url=f"postgresql://ann:{password}@127.0.0.1/records", table="docs", key="id")
    Sql.Settings(url="postgresql://ann@server:one%40two@127.0.0.1/records", table="docs", key="id")
