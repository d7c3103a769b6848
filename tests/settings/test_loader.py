from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bothways.errors import ConfigError
from bothways.settings import load
from bothways.settings.document import read_document
from bothways.settings.mistakes import Mistakes
from bothways.settings.variables import REFERENCE

GOOD = """\
systems:
  sydney:
    type: alfresco
    url: http://sydney.test
    user: admin
    password: hunter2
  london: {type: alfresco, url: "http://london.test", user: admin, password: "hunter2"}
routes:
  projects:
    between: ["sydney:/Shared/Projects", "london:/Shared//Work/"]
    poll: 2
"""
SEEDED = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "bothways.yaml"


def refusal(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ConfigError) as caught:
        load(file)
    return str(caught.value)


def values(file, content):
    file.write_text(content)
    return read_document(Mistakes(file))[0]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_config_becomes_routes(file, encoding, newline):
    file.write_text(GOOD, encoding=encoding, newline=newline)
    config = load(file)
    [route] = config.routes
    assert [str(end) for end in route.ends] == ["sydney:/Shared/Projects", "london:/Shared/Work"]
    assert [end.system for end in route.ends] == [config.systems["sydney"], config.systems["london"]]
    assert (route.name, route.rules.poll) == ("projects", 2.0)
    assert all(end.writable for end in route.ends)


@pytest.mark.parametrize(("line", "folder"), [("", "state"), ("state: ./a/b\n", "a/b"), ("state: /var/x\n", "/var/x")])
def test_state_is_relative_to_the_config(file, line, folder):
    file.write_text(line + GOOD)
    assert load(file).state == file.parent / folder


@pytest.mark.parametrize(
    ("old", "new", "line", "fix"),
    [
        ("    password: hunter2", "    pasword: hunter2", 6, "Did you mean 'password'?"),
        ("    url: http://sydney.test\n", "", 2, "add 'url:'"),
        ("    type: alfresco\n", "", 2, "add 'type:'"),
        ("    type: alfresco", "    type: Alfreso", 3, "Did you mean 'alfresco'?"),
        ("    user: admin", "    user: admin\n    user: bob", 6, "already set on line 5"),
        ("    user: admin", "    user: admin\n    connections: many", 6, "whole number"),
        ("    password: hunter2", "\tpassword: hunter2", 6, "tab"),
        ("    password: hunter2", "    password:hunter2", 6, "space after the colon"),
        ("    password: hunter2", "      password: hunter2", 6, "Line this key up"),
        ("    password: hunter2", "   password: hunter2", 6, "indented like its neighbours"),
        ("    password: hunter2", "    password: *hunter2", 6, "in quotes"),
        ("    password: hunter2", "    password: !hunter2", 6, "in quotes"),
        ("    password: hunter2", "    password: @hunter2", 6, "in quotes"),
        ("    password: hunter2", "    password: [hunter2]", 6, "must be text"),
        ("    password: hunter2", '    password: "\\hunter2"', 6, "single quotes"),
        ("    password: hunter2", "    password: 'hunter2", 6, "never closed"),
        ("    password: hunter2", "    password: ${NOWHERE_SET}", 6, "NOWHERE_SET is not set"),
        ("    password: hunter2", "    password: ${A:-hunter2}", 6, "no default"),
        ('"hunter2"', "${PASSWORD}", 7, '"${NAME}"'),
        ('"hunter2"', "a,hunter2", 7, "quotes round a value"),
        ('password: "hunter2"', "password:hunter2", 7, "space after each ':'"),
        ("routes:", "route:", 8, "Did you mean 'routes'?"),
        ("routes:", "---\nroutes:", 8, "one document"),
        ("  projects:", "  my/projects:", 9, "letters, digits"),
        ("    between:", "    from:", 9, "either 'between:'"),
        ('"london:/', '"londn:/', 10, "Did you mean 'london'?"),
        ("sydney:/Shared/", "sydney:Shared\\\\", 10, 'Did you mean "sydney:/Shared/Projects"?'),
        ('"sydney:/Shared/Projects"', "sydney: /Shared", 10, '"system:/path"'),
        ('"sydney:/Shared/Projects", ', "", 10, "list of two"),
        ("/Shared/Projects", "/Shared/../Sites", 10, "'..'"),
        ("poll: 2", "poll: 2s", 11, "without a unit"),
        ("poll: 2", "poll: 0", 11, "greater than 0"),
        ("poll: 2", "poll: .inf", 11, "must be a number"),
        ("poll: 2", "poll: inf", 11, "finite"),
        ("poll: 2", "poll:", 11, "has no value"),
        ("poll: 2", "prefer: paris", 11, "neither end"),
    ],
)
def test_a_mistake_names_its_line_and_fix_and_no_secret(file, old, new, line, fix):
    assert old in GOOD
    message = refusal(file, GOOD.replace(old, new))
    assert message.startswith(f"{file}:{line}: ")
    assert fix in message
    assert "\n" not in message
    assert "hunter2" not in message


def test_all_mistakes_are_reported_together(file):
    message = refusal(file, GOOD.replace("    user:", "    usr:").replace("poll: 2", "poll: x"))
    assert [line.split(":")[1] for line in message.splitlines()] == ["5", "11"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "bothways init"),
        ("- a list", "bothways init"),
        ("systems: {}\nroutes: {}", "from 1 to 500"),
        (b"a: 1\nb: caf\xe9\n", ":2: this is not plain UTF-8"),
        ("#" * 300_000, "256 KiB"),
        ("a: " + "[" * 100_000, "16 levels"),
        ("a: &a [*a]", "16 levels"),
        ("a: &a {<<: *a}", "16 levels"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(10)), "20,000 values"),
        ("a: !!python/object/apply:os.getcwd []", "YAML tag"),
    ],
    ids=range(10),
)
def test_what_is_no_config_is_refused(file, content, cause):
    assert cause in refusal(file, content)


@pytest.mark.parametrize("password", ["007", "no", "1e3", "2026-01-01", "12:30", "0x1F"])
def test_a_password_stays_text(file, password):
    assert values(file, f"password: {password}") == {"password": password}


@SEEDED
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_whatever_a_variable_holds_arrives_unchanged(file, monkeypatch, secret):
    monkeypatch.setenv("SECRET", secret + "${OTHER}")
    assert values(file, "a: ${SECRET}\nb: $${SECRET} $5") == {"a": secret + "${OTHER}", "b": "${SECRET} $5"}


def test_the_environment_beats_the_env_file(file, monkeypatch):
    monkeypatch.setenv("ONE", "exported")
    (file.parent / ".env").write_bytes(b"\xef\xbb\xbfTWO='p#ss ${ONE}'\r\n# note\r\nexport ONE=filed\r\n")
    assert values(file, "a: ${ONE}\nb: ${TWO}") == {"a": "exported", "b": "p#ss ${ONE}"}


@pytest.mark.parametrize("line", ["TWO: hunter2", "hunter2", "TWO='hunter2"])
def test_a_broken_env_file_is_refused_without_its_text(file, line):
    (file.parent / ".env").write_text(f"ONE=1\n\n{line}\n")
    assert refusal(file, GOOD) == f"{file.parent / '.env'}:3: write each line as NAME='value'."


def test_own_keys_beat_merged_ones(file):
    assert values(file, "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}")["b"] == {"x": "1", "y": "3"}


@SEEDED
@given(st.integers(0, len(GOOD)), st.integers(0, 12), st.text("\t\n :-,[]{}&*!|>'\"%@`#$?<~\\ux0é", max_size=4))
def test_any_slip_either_loads_or_is_explained(file, at, removed, typed):
    file.write_text(GOOD[:at] + typed + GOOD[at + removed :])
    try:
        assert load(file).routes
    except ConfigError as error:
        assert str(error).startswith(f"{file}:")


@pytest.mark.parametrize("example", sorted((Path(__file__).parents[2] / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_every_example_loads(example, monkeypatch):
    for name in REFERENCE.findall(example.read_text()):
        monkeypatch.setenv(name, "x")
    assert load(example).routes
