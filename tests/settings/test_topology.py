import pytest

from bothways.connectors.base import Connector
from bothways.errors import ConfigError
from bothways.settings import load
from bothways.settings.mistakes import Mistakes
from bothways.settings.routing import read_route

SYSTEMS = {"a": "a", "b": "b", "c": "c", "also-a": "a"}


def load_routes(folder, routes):
    lines = ["systems:"]
    for name, host in SYSTEMS.items():
        lines.append(f"  {name}: {{type: alfresco, url: 'http://{host}.test', user: u, password: p}}")
    lines.append("routes:")
    for number, route in enumerate(routes):
        one, arrow, other = route.split()
        ends = f"between: ['{one}', '{other}']" if arrow == "<>" else f"from: '{one}', to: '{other}'"
        lines.append(f"  r{number}: {{{ends}}}")
    (folder / "bothways.yaml").write_text("\n".join(lines))
    return load(folder / "bothways.yaml").routes


@pytest.mark.parametrize(
    "routes",
    [
        ["a:/X <> a:/XY"],
        ["a:/X <> b:/X", "b:/X <> c:/X"],
        ["a:/X <> b:/X", "a:/X <> c:/X"],
        ["a:/X > b:/X", "b:/Y > a:/Y"],
        ["a:/X > b:/X", "b:/X > c:/X"],
        ["a:/S/P <> b:/S/P", "a:/S > c", "b:/In > a:/S/In"],
    ],
    ids=str,
)
def test_sound_routes_load(tmp_path, routes):
    loaded = load_routes(tmp_path, routes)
    assert [route.ends[0].writable for route in loaded] == ["<>" in route for route in routes]


@pytest.mark.parametrize(
    ("routes", "reason"),
    [
        (["a:/X <> a:/x/Inner"], "overlap"),
        (["a:/X > a"], "overlap"),
        (["a:/X <> also-a:/X"], "same url"),
        (["a:/X > c:/X", "b:/X > c:/X/B"], "target overlaps"),
        (["a:/X > b:/X", "b:/X > a:/X"], "'r0', 'r1' form a loop"),
        (["a:/X > b:/X", "b:/X/In > also-a:/X/Back"], "loop"),
        (["a:/X <> b:/X", "a:/X <> b:/X"], "loop"),
        (["a:/X <> b:/X", "a:/X/In > b:/X/In"], "loop"),
        (["a:/X <> b:/X", "b:/X <> c:/X", "c:/X <> a:/X"], "'r0', 'r1', 'r2' form a loop"),
        (["a:/X <> b:/X", "b:/X > c:/X", "c:/X > a:/X/Back"], "loop"),
    ],
    ids=str,
)
def test_unsound_routes_are_refused_at_the_last_of_them(tmp_path, routes, reason):
    with pytest.raises(ConfigError, match=f":{len(SYSTEMS) + 2 + len(routes)}: .*{reason}"):
        load_routes(tmp_path, routes)


def test_a_system_that_only_reads_can_only_be_a_source(tmp_path):
    reader = type("Reader", (Connector,), dict.fromkeys(Connector.__abstractmethods__))("reader")
    systems = {"reader": reader, "b": load_routes(tmp_path, ["a > b"])[0].ends[1].system}
    assert read_route("r", {"from": "reader", "to": "b"}, systems, Mistakes(tmp_path))
    for section in ({"from": "b", "to": "reader"}, {"between": ["reader", "b"]}):
        mistakes = Mistakes(tmp_path)
        assert read_route("r", section, systems, mistakes) is None
        with pytest.raises(ConfigError, match="'reader' can only be read"):
            mistakes.raise_any()
