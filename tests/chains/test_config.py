"""Several files, properties, templates, and the manual's own examples."""

import gzip
import json
import re
import subprocess
import sys
from contextlib import aclosing

import pytest
from aiohttp import web

from bothways.errors import ConfigError
from bothways.operations import syncing
from bothways.settings import load, load_chains
from tests.chains.conftest import CHECKOUT

BLOCKS = re.findall(r"```\w+\n(.*?)```", (CHECKOUT / "docs" / "chains.md").read_text(encoding="utf-8"), re.DOTALL)
MAIN = "properties: [a.properties, b.properties]\ninclude: parts/*.yaml\nroutes: {r: {from: books, to: out}}\n"


def block(text):
    return next(each for each in BLOCKS if text in each)


@pytest.fixture
def files(tmp_path):
    def write(**changes):
        (tmp_path / "parts").mkdir(exist_ok=True)
        contents = {
            "main.yaml": MAIN,
            "a.properties": "host = 127.0.0.1\ncrm.url: http://${host}/é  \n",
            "b.properties": "crm.url=http://second\n",
            "parts/one.yaml": "systems:\n  books: {type: marc, url: books.mrc}\n  out: {type: chain, chain: c}\n",
            "parts/two.yaml": "chains:\n  c:\n    - json\n    - http: {url: '${crm.url}', request: POST /}\n",
        }
        for name, text in contents.items():
            text = changes.get(name.removeprefix("parts/").partition(".")[0], text)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "main.yaml"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_definition_wins_and_the_environment_before_it(files, monkeypatch, encoding):
    file = files(a="host = 127.0.0.1\r\ncrm.url: http://${host}/é  \r\n".encode(encoding))
    assert load(file).chains["c"].transport.settings.url == "http://127.0.0.1/é"
    monkeypatch.setenv("host", "localhost")
    assert load(file).chains["c"].transport.settings.url == "http://localhost/é"


async def test_a_file_name_is_relative_to_the_file_that_gives_it(files):
    (files().parent / "parts" / "books.mrc").touch()
    async with aclosing(load(files())) as config:
        assert await config.routes[0].ends[0].system.reach() == "0 records"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"two": "chains:\n  c:\n    - json\n    - http: {ulr: x}\n"}, r"two.yaml:4: chains.c.http.ulr: .*mean 'url'"),
        (
            {"two": "systems:\n  books: {type: marc}\n"},
            r"two.yaml:2: systems.books: is already defined at .*one.yaml:2",
        ),
        ({"two": "state: x\n"}, "two.yaml:1: state: an included file holds only"),
        ({"two": ""}, "one.yaml:3: systems.out.chain: there is no chain named 'c'"),
        ({"main": MAIN.replace("parts", "prts")}, "main.yaml:2: include: no file matches"),
        ({"a": "", "b": ""}, "two.yaml:4: .*crm.url is not set"),
        ({"a": "# note\nx=${y}\n"}, "a.properties:2: the variable y is not set"),
        ({"a": 'x=\\"meant\\"\ny="slip"\n'}, "a.properties:2: quotes are part of a value"),
        ({"a": b"x=\xe9\n"}, "a.properties: is not UTF-8"),
    ],
)
def test_a_mistake_names_its_own_file_and_line(files, change, message):
    with pytest.raises(ConfigError, match=message):
        load(files(**change))


def test_the_manuals_first_example_loads(tmp_path):
    (tmp_path / ".env").write_text("CRM_TOKEN=x\nSYDNEY_PASSWORD=x\n")
    (file := tmp_path / "bothways.yaml").write_text(BLOCKS[0])
    assert [route.name for route in load(file).routes] == ["contracts"]


def test_chain_test_contacts_nothing_and_shows_how_far_a_message_got(tmp_path):
    def run(*words):
        config = CHECKOUT / "config" / "weather"
        command = [sys.executable, "-m", "bothways", "chain", "test", *words, "-c", config / "bothways.yaml"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        return done.returncode, done.stdout, done.stderr

    (tmp_path / "sample.json").write_text('{"cm:coverage": "a&b"}')
    (tmp_path / "reply").write_text('{"results": []}')
    status, out, err = run("place", "sample.json", "--reply", "reply")
    assert (status, "place: NoSuchPlace" in err) == (1, True)
    assert "/places?address=a%26b&key=SECRET" in out and "up classifier" in out
    status, out, err = run("weather", "sample.json")
    assert (status, "needs one value in metadata.lat" in err, "down xml" in out) == (1, True, True)


async def test_the_manuals_template(tmp_path, service):
    code = block("async def greet")
    (file := tmp_path / "bothways.yaml").write_text("chains:\n  " + re.search("`(branch.*)`", code)[1])
    service.answer = lambda _, body: web.Response(body=body)
    exec(code, names := {})
    assert await names["greet"](file, service.url) == {"text": "Hello"}
    with pytest.raises(ConfigError, match="takes just these values: url"):
        load_chains(file).make("branch")


async def test_the_manuals_own_codec_transport_and_connector(tmp_path):
    for name in ("parts.py", "own.yaml"):
        (tmp_path / name).write_text(block(f"# {name}"))
    async with aclosing(load(tmp_path / "own.yaml")) as config:
        await syncing.sync(config, config.routes, syncing.Work())
    sent = [json.loads(gzip.decompress(file.read_bytes())) for file in (tmp_path / "spool").iterdir()]
    assert sorted(each["cm:title"] for each in sent) == ["Alpha", "Beta"]
