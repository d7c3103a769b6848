"""Routes with a mapping, and with a timetable or limits."""

from datetime import UTC, datetime

import pytest

from bothways.agents.events import Retry
from bothways.connectors.pace import Pace
from bothways.tables.state import Status
from tests.sync.conftest import simulated_only
from tests.sync.lensed import configure, differences, entries, group, install, parked, quiet

BY_YEAR = [
    {"rename": {"cm:description": "cm:from"}},
    {"convert": {"field": "cm:from", "to": "date"}},
    {"path": "{cm:title}/{cm:from|%Y}"},
]


def dated(side, path, title, date="23/04/2020"):
    side.file(path, path.encode())
    side.set(path, title=title, description=date)


def test_one_way(world, a, b):
    install(b, "target", "lenst")
    steps = [
        {"rename": {"cm:description": "lenst:words"}},
        {"split": {"field": "lenst:words", "by": ";"}},
        {"default": {"lenst:count": "1 000", "cm:title": "{node.name} of {node.size} bytes"}},
        {"type": "lenst:report"},
    ]
    configure(world, True, mapping=steps)
    a.file("x/f.txt")
    a.set("x/f.txt", description="one; two")
    quiet(world)
    copy = b.node("x/f.txt")
    assert copy["nodeType"] == "lenst:report" and b.node("x")["nodeType"] == "cm:folder"
    assert [copy["properties"].get(name) for name in ("lenst:words", "lenst:count", "cm:title", "cm:description")] == [
        ["one", "two"],
        1000,
        "f.txt of 4 bytes",
        None,
    ]


def test_both_ways(world, a, b):
    steps = [
        {"rename": {"cm:description": "cm:from"}},
        {"convert": {"field": "cm:from", "to": "date", "format": "%d/%m/%Y"}},
        {"lookup": {"field": "cm:title", "table": {"A": "Active", "C": "Closed"}}},
    ]
    configure(world, mapping=steps)
    dated(a, "f.txt", "A")
    a.update("f.txt", properties={"cm:from": "1999-01-01T00:00:00Z"})
    quiet(world)
    assert b.get("f.txt", "title") == "Active" and b.get("f.txt", "from").startswith("2020-04-23")
    b.update("f.txt", properties={"cm:from": "2021-02-03T10:00:00Z", "cm:title": "Closed", "cm:description": "Ours"})
    b.file("g.txt")
    b.set("g.txt", title="Active")
    quiet(world)
    assert [a.get("f.txt", "description"), a.get("f.txt", "title"), a.get("g.txt", "title")] == ["03/02/2021", "C", "A"]
    # What the mapping stands in front of is each side's own.
    assert a.get("f.txt", "from").startswith("1999") and b.get("f.txt", "description") == "Ours"

    group(a, "GROUP_lens_staff")
    a.set("f.txt", title="Unknown")
    a.permit("f.txt", "GROUP_lens_staff Consumer", inherit=False)
    quiet(world, outstanding=1)
    assert "'Unknown' is not in the lookup table" in parked(world) and "'Unknown'" in a.get("f.txt", "bw:notice")
    assert b.get("f.txt", "title") == "Closed" and entries(b, "f.txt") == ["GROUP_lens_staff Consumer"]
    a.set("f.txt", title="A")
    quiet(world)
    assert b.get("f.txt", "title") == "Active" and a.get("f.txt", "bw:notice") is None


def test_a_path_template(world, a, b):
    configure(world, True, mapping=BY_YEAR)
    group(a, "GROUP_lens_staff")
    dated(a, "x/one.txt", "Acme")
    dated(a, "x/y/two.txt", "../../up")
    a.permit("x/y", "GROUP_lens_staff Consumer", inherit=False)
    quiet(world)
    dated(a, "one.txt", "ACME")
    dated(a, "unclear.txt", "Acme", "03/04/2020")
    quiet(world, outstanding=1)
    assert "could be 3 April or 4 March" in parked(world)
    assert sorted(b.files().values()) == [b"one.txt", b"x/one.txt", b"x/y/two.txt"]
    assert {path.rpartition("/")[0] for path in b.files()} == {"Acme/2020", ".._.._up/2020"}
    secret = ".._.._up/2020/two.txt"
    assert (
        entries(b, secret) == ["GROUP_lens_staff Consumer"]
        and not b.node(secret)["permissions"]["isInheritanceEnabled"]
    )

    id = b.id(secret)
    a.delete("unclear.txt")
    a.delete("one.txt")
    a.set("x/y/two.txt", title="Moved")
    quiet(world)
    a.permit("x/y", "GROUP_lens_staff Editor", inherit=False)
    quiet(world)
    assert b.id("Moved/2020/two.txt") == id and len(b.files()) == 2
    assert entries(b, "Moved/2020/two.txt") == ["GROUP_lens_staff Editor"]

    a.set("x/y/two.txt", description="soon")
    quiet(world, outstanding=1)
    assert "not a date" in parked(world) and entries(b, "Moved/2020/two.txt") == ["GROUP_lens_staff Editor"]
    a.set("x/y/two.txt", description="2020-01-01")
    quiet(world)

    b.delete("Moved", permanent=True)
    quiet(world)
    assert b.read("Moved/2020/two.txt") == b"x/y/two.txt"
    a.delete("x")
    quiet(world)
    assert b.files() == {}


@pytest.mark.parametrize("one_way", [False, True])
def test_changing_the_mapping_rewrites_only_what_it_affects(world, a, b, one_way):
    configure(world, one_way)
    dated(a, "f.txt", "Title")
    a.file("other.txt")
    quiet(world)
    untouched = b.node("other.txt")["modifiedAt"]
    configure(world, one_way, mapping=[{"rename": {"cm:title": "cm:author"}}])
    quiet(world)
    assert (b.get("f.txt", "author"), a.get("f.txt", "title"), a.get("f.txt", "author")) == ("Title", "Title", None)
    assert b.node("other.txt")["modifiedAt"] == untouched


def test_a_function_may_ask_a_service(world, a, b, tmp_path):
    own = tmp_path / "own.py"
    own.write_text(
        "import asyncio\nasync def ask(r):\n    await asyncio.sleep(0.01)\n    r['cm:title'] = 1 // r['node.size']\n"
    )
    configure(world, True, mapping=[{"call": f"{own}:ask"}])
    a.file("f.txt", b"1")
    a.file("empty.txt", b"")
    quiet(world, outstanding=1)
    assert b.get("f.txt", "title") == "1" and "ZeroDivisionError" in parked(world)
    assert list(differences(world)) == ["/empty.txt"]
    world.send(next(iter(world.outstanding())), Retry())
    quiet(world, outstanding=1)


def hours_from_now(world, hours):
    return datetime.fromtimestamp(world.now() + hours * 3600, UTC)


@simulated_only
def test_nothing_is_asked_outside_the_window(world, a, b):
    configure(world, window=f"{hours_from_now(world, 0.1):%H:%M}-{hours_from_now(world, 0.15):%H:%M}", poll=5)
    a.file("f.txt")
    world.reset_counts()
    world.run(240)
    assert world.count("requests") == [0, 0] and "window to open" in world.reasons(Status.IDLE)[0]
    world.run(360)
    assert b.paths() == ["f.txt"]
    a.file("late.txt")
    world.run(120)
    assert b.paths() == ["f.txt"]


@simulated_only
def test_a_schedule(world, a, b):
    configure(world, schedule=f"{hours_from_now(world, 0.1).minute} * * * *", poll=2)
    a.file("first.txt")
    world.run(90)
    a.file("x/second.txt")
    world.run(180)
    assert b.paths() == ["first.txt"]
    world.run(150)
    assert b.paths() == ["first.txt", "x", "x/second.txt"]


@simulated_only
@pytest.mark.parametrize(
    ("pace", "what", "rate"), [({"requests": 2}, "requests", 2), ({"bytes": 20_000}, None, 20_000)]
)
def test_limits(world, a, b, pace, what, rate):
    configure(world, lease=0)
    quiet(world)
    for number in range(20):
        a.file(f"{number}.txt", bytes([number]) * 20_000)
    world.connectors[0].keep_pace(Pace(**pace))
    world.reset_counts()
    world.run(8)
    assert world.count("requests")[0] <= 8 * rate + 1 if what else len(b.files()) <= 8
    world.run(60)
    assert a.files() == b.files()
