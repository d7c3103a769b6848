import json
import os
import shutil
import subprocess
import unicodedata

import pytest
import yaml
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bothways.chains import Message, build
from bothways.connectors.marc import formats
from bothways.connectors.marc.making import RecordMaker
from bothways.connectors.marc.records import Field, Marc, control
from bothways.connectors.marc.settings import LEADER, RecordRules
from bothways.operations.status import Health
from tests.chains.conftest import CHECKOUT, configure, parked
from tests.operations.world import ROOT

FORMS = [("iso2709", "utf-8"), ("iso2709", "marc-8"), ("xml", "utf-8"), ("json", "utf-8")]
EXAMPLE = yaml.safe_load((CHECKOUT / "config" / "catalogue.yaml").read_text())["routes"]["file"]
SCRIPTS = "Łódź café Việt Ờ ß € Война λογος 中文 שלום"


def make(fields, record, marc8=False):
    return RecordMaker(RecordRules(fields=fields), marc8)({"node.name": "a.txt"} | record)


def book(number, title):
    return Marc(LEADER, (control("001", number), Field("245", "10", (("a", title), ("c", "by Ann.")))))


def yaz(*words):
    if not shutil.which("yaz-marcdump"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs yaz-marcdump, from Debian's yaz")
    return subprocess.run(["yaz-marcdump", *map(str, words)], check=True, capture_output=True).stdout


def test_repeats_pairs_and_missing_values():
    rules = [
        {"tag": "700", "indicators": "1#", "subfields": {"a": "{who}", "e": "{role}", "4": "aut"}, "take": "rest"},
        {"tag": "100", "subfields": {"a": "{who}"}, "take": "first"},
        {"tag": "653", "subfields": {"a": "{tags}"}, "repeat": "subfield"},
        {"tag": "500", "subfields": {"a": "Note: {none}", "5": "fixed"}},
        {"tag": "008", "positions": {0: "{made|%y%m%d}", 6: "n##", 35: "eng"}},
    ]
    values = {"who": ("A", "B", "C"), "role": ("x", "y", None), "tags": ("p", "q\x1fr\n"), "made": "2020-03-04"}
    assert make(rules, values).fields == (
        control("008", "200304n  " + "|" * 26 + "eng||"),
        ("100", "  ", (("a", "A"),)),
        ("245", "00", (("a", "a.txt"),)),
        ("653", "  ", (("a", "p"), ("a", "q r"))),
        ("700", "1 ", (("a", "B"), ("e", "y"), ("4", "aut"))),
        ("700", "1 ", (("a", "C"), ("4", "aut"))),
    )


@pytest.mark.parametrize(
    ("rule", "value", "reason"),
    [
        ({"tag": "500"}, "é" * 4997 + "x", "field 500 has 10,000 bytes"),
        ({"tag": "500", "split": True}, "word " * 21_000, "the record has"),
        ({"tag": "245"}, ("a", "b"), "only one 245"),
        ({"tag": "245", "repeat": "subfield"}, ("a", "b"), r"only one \$a"),
        ({"tag": "245", "required": True}, " ", "required"),
        ({"tag": "008", "value": "{x}", "subfields": []}, "200101", "40 characters"),
    ],
    ids=range(6),
)
def test_an_invalid_record_is_refused(rule, value, reason):
    with pytest.raises(ValueError, match=reason):
        make([{"subfields": {"a": "{x}"}} | rule], {"x": value})


@pytest.mark.parametrize("rule", [{"tag": "2450"}, {"indicators": "1"}, {"tag": "001"}, {"subfields": {"ab": "x"}}])
def test_a_faulty_rule_is_refused(rule):
    with pytest.raises(ValidationError):
        RecordRules(fields=[{"tag": "245", "subfields": {"a": "x"}} | rule])


@pytest.mark.parametrize(("format", "charset"), FORMS)
@settings(max_examples=80, derandomize=True, deadline=None)
@given(text=st.text(st.characters() | st.sampled_from(SCRIPTS + "\u0301\x1d\x1e\x1f<&")) | st.just("&#x0041;"))
def test_any_text_is_read_back(format, charset, text):
    record = make([{"tag": "500", "subfields": {"a": "{x}"}}], {"x": text})
    [back] = formats.read_bytes(formats.collection([formats.write(record, format, charset)], format))
    assert back.fields == record.fields


@pytest.mark.parametrize(("format", "charset"), FORMS)
def test_yaz_reads_what_we_write_and_we_read_what_it_writes(tmp_path, format, charset):
    rules = [{"tag": "245", "subfields": {"a": "{t}"}}, {"tag": "520", "subfields": {"a": "{x}"}, "split": True}]
    record = make(rules, {"t": SCRIPTS, "x": (long := "émigré Война " * 1000).strip()}, charset == "marc-8")
    assert " ".join(record.texts("520")) == long.strip() and len(record.texts("520")) > 1
    (file := tmp_path / "ours").write_bytes(formats.write(record, format, charset))
    reading = ["-i", {"iso2709": "marc", "xml": "marcxml"}.get(format, format), "-f", charset.replace("marc-", "marc")]
    assert yaz("-n", *reading, file) == b""
    seen = formats.from_dict(json.loads(yaz(*reading, "-t", "utf-8", "-o", "json", file)), nfc)
    assert seen.fields == record.fields
    # yaz makes MARC-8 only of accents that stand apart from their letters.
    apart = unicodedata.normalize("NFD", SCRIPTS).replace("O\u031b", "Ơ") if charset == "utf-8" else SCRIPTS
    file.write_bytes(formats.write(book("1", apart), format, charset))
    for writing in (["-t", "utf-8", "-o", "marcxml"], ["-t", "marc8", "-l", "9=32", "-o", "marc"]):
        [back] = formats.read_bytes(yaz(*reading, *writing, file))
        assert back.texts("245", "a") == [SCRIPTS]


def nfc(text):
    return unicodedata.normalize("NFC", text)


def test_files_as_they_come():
    one, two = (formats.write(book(n, "Café"), "iso2709") for n in "12")
    mislabelled = one[:9] + b" " + one[10:]
    found = formats.read_bytes(mislabelled + b"\r\n" + b"00099" + two[5:] + two + b"\n" + one[:30])
    assert [each.texts("245", "a") if isinstance(each, Marc) else None for each in found] == [["Café"], None] * 2
    wrapped = b"<a><record><data>" + formats.write(book("1", "T"), "xml") + b"</data></record></a>"
    lines = b"\n".join(formats.write(book(n, "T"), "json") for n in "12")
    assert [len(formats.read_bytes(data)) for data in (wrapped, lines, b"")] == [1, 2, 0]
    for other in (b"=LDR  00000nam", b"<html></html>", b"<collection><record>", b"[{"):
        with pytest.raises(ValueError):
            formats.read_bytes(other)


def test_a_control_field_of_a_system_s_own_is_kept():
    record = Marc(LEADER, (control("FMT", "BK"),))
    assert [formats.read_bytes(formats.write(record, format)) for format in ("xml", "json")] == [[record]] * 2


def test_the_codec():
    marc = {"record": {"fields": [{"tag": "650", "subfields": {"a": "{s}"}}]}, "properties": {"s": "650a*"}}
    chain = build([{"marc": marc}, {"http": {"url": "http://127.0.0.1", "request": "POST /"}}])
    assert chain.decode(chain.encode(Message([{"node.name": "n", "s": ["a", "b"]}]))).payload == [{"s": ("a", "b")}]


async def test_a_file_is_a_source_and_a_damaged_record_deletes_nothing(world):
    def save(*records):
        (world.folder / "books.mrc").write_bytes(b"".join(records))

    one, two = (formats.write(book(n, title), "iso2709", "marc-8") for n, title in [("1", "Café /"), ("2", "A/B.")])
    configure(world, {"type": "marc", "url": "books.mrc"}, {"from": "other", "to": f"sydney:{ROOT}"})
    save(one, two)
    assert (await world.sync()).health is Health.IN_STEP
    assert world.sydney.title("Café (1).xml") == "Café"
    assert formats.read_bytes(world.sydney.at("A_B. (2).xml").content)[0].fields == book("2", "A/B.").fields
    save(one, two[:-9])
    await world.sync()
    assert len(world.sydney.tree()) == 2 and "cannot be read" in " ".join(await parked(world))
    save(one)
    await world.sync()
    assert list(world.sydney.tree()) == ["/Café (1).xml"]


async def test_the_example_keeps_a_file_in_step(world):
    file, route = world.folder / "out.mrc", EXAMPLE | {"from": f"sydney:{ROOT}", "to": "other"}
    configure(world, {"type": "marc", "url": file.name}, route)
    world.sydney.save("plain.txt")
    for name in "ab":
        world.sydney.edit(world.sydney.save(name), title=name, author="Ann; Bo", subject="x;y", publisher="P")
    await world.sync()
    assert yaz("-n", file) == b"" and len(formats.read_bytes(file.read_bytes())) == 2
    world.sydney.delete("a")
    world.sydney.retitle("b", "New")
    await world.sync()
    [record] = formats.read_bytes(file.read_bytes())
    assert [record.texts(tag) for tag in ("100", "245", "650", "700")] == [["Ann"], ["New"], ["x", "y"], ["Bo"]]
    assert await world.differences() == {}

    file.write_bytes(theirs := formats.write(book("1", "Theirs"), "iso2709"))
    world.sydney.retitle("b", "Newer")
    assert (await world.sync()).health is not Health.IN_STEP
    assert file.read_bytes() == theirs


async def test_an_id_with_loose_accents_keeps_one_record_across_restarts(world, service):
    systems = {"in": {"type": "chain", "chain": "c", "key": "id"}, "out": {"type": "marc", "url": "out.mrc"}}
    chains = {"c": ["json", {"http": {"url": service.url, "request": "GET /"}}]}
    routes = {"r": {"from": "in", "to": "out"}}
    world.file.write_text(yaml.safe_dump({"systems": systems, "chains": chains, "routes": routes}))
    for title in ("Old", "New"):
        service.answer = lambda *_, title=title: web.json_response([{"id": "cafe\u0301", "cm:title": title}])
        await world.sync()
    assert [each.texts("245") for each in formats.read_bytes((world.folder / "out.mrc").read_bytes())] == [["New"]]
