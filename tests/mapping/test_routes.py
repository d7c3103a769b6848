"""A route's options, as the config and the commands show them."""

import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bothways.connectors.base import Versioned, Writable
from bothways.errors import ConfigError
from bothways.lenses.settings import LensRules
from bothways.lenses.timetable import Timetable
from bothways.nodes import DOCUMENT, Node
from bothways.operations import kinds
from bothways.operations.deployment import Host, open_deployment
from bothways.operations.planning import Surveyed
from bothways.settings import load
from tests.operations.conftest import world  # noqa: F401
from tests.operations.world import ONE_WAY, TWO_WAY
from tests.simulation.clock import VirtualLoop

LOGIN = 'type: alfresco, url: "http://127.0.0.1:{}", user: u, password: p'


def config(folder, option):
    file = folder / "bothways.yaml"
    file.write_text(
        f"systems:\n  a: {{{LOGIN.format(1)}}}\n  b: {{{LOGIN.format(2)}}}\n"
        f'routes:\n  r:\n    between: ["a:/x", "b:/x"]\n    {option}\n'
    )
    return file


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("mapping: [{default: {a: b}}]", r"step 1 \(default\) cannot be reversed.*use 'from:' and 'to:'"),
        ("mapping: [{renam: {a: b}}]", "Did you mean 'rename'"),
        ("mapping: [{call: 'own.py:f'}]", "own.py cannot be loaded"),
        ("authorities: {ann: x, bob: X}", "named twice"),
        ("authorities: {ann: GROUP_x}", "a person and the other a group"),
        ("authorities: {GROUP_x: GROUP_EVERYONE}", "cannot be renamed"),
        ("include: {}", "everything or nothing"),
        ("include: {type: []}", "everything or nothing"),
        ("exclude: {path: 'a\\b'}", "with / between"),
        ("include: {range: {node.modified: {from: 2020-01-01}}}", "only a one-way route"),
        ("include: {range: {a: {from: 03/04/2020}}}", "a date such as"),
        ("include: {range: {a: {from: 1, before: 2020-01-01}}}", "both be numbers or both dates"),
        ("schedule: '0 0 31 2 *'", "a time that comes"),
        ("window: 10pm-6am", "two times of day"),
    ],
)
def test_mistakes(tmp_path, option, message):
    with pytest.raises(ConfigError, match=message):
        load(config(tmp_path, option))


def test_a_function_is_found_beside_the_config(tmp_path):
    (tmp_path / "own.py").write_text("def f(record): pass")
    assert load(config(tmp_path, "mapping: [{call: 'own.py:f', back: 'own.py:f'}]")).routes


def test_times_follow_the_wall_clock():
    zone = ZoneInfo("Europe/London")
    timetable = Timetable(LensRules(window="22:00-06:00", schedule="30 1 * * *", zone=zone))

    def at(day, hour, minute=0):
        return datetime(2026, 3, day, hour, minute, tzinfo=zone).timestamp()

    assert timetable.opens(at(29, 5, 59)) == at(29, 5, 59) and timetable.opens(at(29, 6)) == at(29, 22)
    assert timetable.due(at(28, 12)) == at(29, 2)  # that night has no 01:30


def test_limits_hold_for_any_connector(tmp_path):
    (tmp_path / "in").mkdir()
    (file := tmp_path / "bothways.yaml").write_text(
        "systems:\n  a: {type: files, url: ./in, requests_per_second: 2, bytes_per_second: 10kB}\n"
        "  b: {type: files, url: ./out}\nroutes:\n  r: {from: a, to: b}\n"
    )
    system = load(file).systems["a"]
    assert isinstance(system, Writable) and not isinstance(system, Versioned)

    async def stream(_):
        yield bytes(50_000)

    async def work():
        # On virtual time, which threads would not keep.
        system.inner.read = stream
        start = asyncio.get_running_loop().time()
        node = Node(id="", parent="", name="", folder=False, type=DOCUMENT)
        sizes = [len(chunk) async for chunk in system.read(node)]
        return sizes, asyncio.get_running_loop().time() - start

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        sizes, seconds = runner.run(work())
    assert sum(sizes) == 50_000 and max(sizes) == 2500 and seconds == pytest.approx(5.3, abs=0.11)


async def planned(world):  # noqa: F811
    config = load(world.file)
    async with open_deployment(config, Host.EMBEDDED) as deployment:
        steps = [step async for step in kinds.plan(deployment, config.routes[0], Surveyed())]
    await config.aclose()
    return {
        (str(step.action), step.path): step.detail for step in steps if step.action != "expose" and step.path != "/"
    }


async def test_plan_shows_samples_and_what_would_be_rejected(world):  # noqa: F811
    steps = [
        {"rename": {"cm:title": "cm:from"}},
        {"set": {"acme:code": "x"}, "when": {"node.name": "odd.txt"}},
        {"path": "all"},
    ]
    world.configure(ONE_WAY | {"mapping": steps})
    for name, title in (("good.txt", "23 April 2020"), ("unclear.txt", "3/4/2020"), ("odd.txt", "2020-04-23")):
        world.sydney.save(f"x/{name}")
        world.sydney.retitle(f"x/{name}", title)
    found = await planned(world)
    assert "cm:from=2020-04-23T00:00:00Z" in found["sample", "/all/good.txt"]
    assert "could be 3 April or 4 March" in found["reject", "/x/unclear.txt"]
    assert found["reject", "/all/odd.txt"] == "london lacks the property acme:code"
    assert [path for action, path in found if action == "create"] == ["/all/good.txt"]
    await world.sync()
    assert {action for action, _ in await planned(world)} == {"sample", "reject"}


async def test_plan_keeps_to_the_selection(world):  # noqa: F811
    world.configure(TWO_WAY | {"include": {"path": "*.pdf"}})
    for path in ("x/a.pdf", "x/b.txt", "y/c.txt"):
        world.sydney.save(path)
    assert await planned(world) == {("create", "/x"): "as a bare container", ("create", "/x/a.pdf"): ""}
    await world.sync()
    assert await planned(world) == {}
