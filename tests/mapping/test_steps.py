from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.errors import ConfigError, Unavailable
from bothways.mapping import Unmappable, compile_mapping

DAY = datetime(2020, 4, 3, tzinfo=UTC)
# Each step, a record, and what it becomes.
REVERSIBLE = [
    ({"rename": {"a": "b", "b": "a"}}, {"a": 1, "b": 0}, {"b": 1, "a": 0}),
    ({"convert": {"field": "a", "to": "date", "format": "%d/%m/%Y"}}, {"a": "03/04/2020"}, {"a": DAY}),
    ({"convert": {"field": "a", "to": "text", "format": "%d/%m/%Y"}}, {"a": (DAY,)}, {"a": ("03/04/2020",)}),
    ({"convert": {"field": "a", "to": "number", "decimal": ","}}, {"a": "1,234"}, {"a": 1.234}),
    ({"convert": {"field": ["a", "b"], "to": "integer"}}, {"a": "0"}, {"a": 0}),
    ({"split": {"field": "a", "by": "; "}}, {"a": "x; y"}, {"a": ("x", "y")}),
    ({"split": {"field": "a", "by": "-", "into": ["b", "c"]}}, {"a": "x-y-z"}, {"b": "x", "c": "y-z"}),
    ({"join": {"field": "a", "by": ", ", "into": "b"}}, {"a": ("x", "y")}, {"b": "x, y"}),
    ({"join": {"field": ["a", "b"], "by": "/"}}, {"b": "y"}, {"a": "/y"}),
    ({"lookup": {"field": "a", "table": {"1": "one"}}}, {"a": "1"}, {"a": "one"}),
]
ONE_WAY = [
    ({"default": {"a": "x", "b": "{c}!", "d": 5}}, {"a": 0, "b": " ", "c": 1}, {"a": 0, "b": "1!", "c": 1, "d": 5}),
    ({"set": {"a": "{b}", "c": "{b|%Y} {{}}"}}, {"b": DAY}, {"a": DAY, "b": DAY, "c": "2020 {}"}),
    ({"type": "x:y"}, {}, {"node.type": "x:y"}),
    ({"type": "x:y"}, {"node.folder": True}, {"node.folder": True}),
    ({"type": "x:y", "for": "folders"}, {}, {}),
    ({"aspects": "x:b"}, {"node.aspects": ("x:a",)}, {"node.aspects": ("x:a", "x:b")}),
    ({"path": "/{a|03d}/{node.path}"}, {"a": "7", "node.path": ("p",)}, {"a": "7", "node.path": ("007", "p")}),
    ({"rename": {"a": "b"}, "when": {"c": ["1", "2"]}}, {"a": 1, "c": 2.0}, {"b": 1, "c": 2.0}),
    ({"lookup": {"field": "a", "table": {"1": "x", "2": "x"}}}, {"a": (1, 2)}, {"a": ("x", "x")}),
    ({"lookup": {"field": "a", "table": {}, "unknown": "drop"}}, {"a": 1}, {}),
]


@pytest.mark.parametrize(("step", "before", "after"), REVERSIBLE)
def test_reversible_steps(step, before, after):
    mapping, given = compile_mapping([step], both_ways=True), dict(before)
    assert mapping.forward(given) == after and given == before
    assert mapping.backward(after) == before
    assert mapping.forward({}) == mapping.backward({}) == {}


@pytest.mark.parametrize(("step", "before", "after"), ONE_WAY)
def test_other_steps_are_refused_both_ways(step, before, after):
    assert compile_mapping([step]).forward(before) == after
    with pytest.raises(ConfigError, match=r"step 1 \(\w+\) cannot be reversed: "):
        compile_mapping([step], both_ways=True)


def test_drop_and_keep_spare_the_node_itself():
    record = {"exif:a": 1, "cm:title": 2, "node.name": "n"}
    for step in ({"drop": "exif:*"}, {"keep": ["cm:*"]}):
        assert compile_mapping([step]).forward(record) == {"cm:title": 2, "node.name": "n"}


@pytest.mark.parametrize(
    ("step", "record", "message"),
    [
        ({"join": {"field": "a", "by": ";"}}, {"a": ("x;y", "z")}, "holds the separator"),
        ({"lookup": {"field": "a", "table": {"1": "x"}}}, {"a": "2"}, r"step 1 \(lookup\): a: '2' is not in"),
        ({"lookup": {"field": "a", "table": {"1": "x"}, "unknown": "keep"}}, {"a": "x"}, "would return as that"),
    ],
)
def test_a_value_that_would_not_come_back_is_refused(step, record, message):
    with pytest.raises(Unmappable, match=message):
        compile_mapping([step], both_ways=True).forward(record)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({}, "needs one of"),
        ({"type": "a", "aspects": "b"}, "separate steps"),
        ({"rename": {"a": "c", "b": "c"}}, "one be lost"),
        ({"path": "../{a}"}, "cannot hold"),
        ({"set": {"a": "{b"}}, "no partner"),
        ({"set": {"a": "{b|>999999999}"}}, "no format"),
        ({"call": "nowhere.py:f"}, "cannot be loaded"),
        ({"convert": {"field": "a", "to": "date", "zone": "Mars/Base"}}, "zone"),
    ],
)
def test_faulty_steps(step, message):
    with pytest.raises(ConfigError, match=message):
        compile_mapping([step])


@settings(derandomize=True, deadline=None)
@given(st.text("./\\ a\0{}", min_size=1) | st.text(min_size=1, max_size=40))
def test_a_value_is_always_just_one_folder(value):
    top, name = compile_mapping([{"path": "top/{a}"}]).forward({"a": value})["node.path"]
    assert top == "top" and name.strip(". ") and not set(name) & set("/\\\0")


async def test_own_functions(tmp_path):
    file = tmp_path / "own.py"
    file.write_text(
        "from bothways.errors import Unavailable\n"
        "def up(record): record['a'] = record['a'].upper()\n"
        "def down(record): return {'a': record['a'].lower(), 'b': None}\n"
        "async def ask(record):\n"
        "    if not record: raise Unavailable('down')\n"
        "    return record | {'c': 1}\n"
    )
    steps = [{"call": f"{file}:up", "back": f"{file}:down"}]
    mapping = compile_mapping(steps, both_ways=True)
    assert (mapping.forward({"a": "x"}), mapping.backward({"a": "X"})) == ({"a": "X"}, {"a": "x"})
    with pytest.raises(Unmappable, match="KeyError: 'a'"):
        mapping.forward({})
    asking = compile_mapping([{"call": f"{file}:ask"}])
    assert await asking.apply({"a": 1}) == {"a": 1, "c": 1}
    with pytest.raises(Unavailable):
        await asking.apply({})

    assert compile_mapping(steps).fingerprint == mapping.fingerprint
    file.write_text(file.read_text().replace("upper", "title"))
    assert compile_mapping(steps).fingerprint != mapping.fingerprint
