"""The importer's metadata files, as we write them and as Java does."""

import os
import random
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import javaproperties
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.connectors.alfresco import sidecars
from bothways.errors import Rejected
from bothways.nodes import Audit, Node, Ref

WHEN = datetime(2019, 5, 4, 0, 45, 0, 7000, tzinfo=UTC)


def node(name="plan.pdf", **properties):
    properties = {key.replace("_", ":"): value for key, value in properties.items()}
    return Node(id="1", parent="", name=name, folder=False, type="cm:content", properties=properties)


def test_values_of_every_type():
    values = {"x_when": WHEN, "x_whens": (WHEN, WHEN), "x_yes": True, "x_ints": (1, -2), "x_real": 0.1, "x_t": "a, b"}
    made = node(**values)
    made = Node(**{name: getattr(made, name) for name in ("id", "parent", "name", "folder", "type", "properties")},
                aspects=frozenset({"x:b", "x:a"}), audit=Audit("ann", 1000, "bob", 2000))  # fmt: skip
    assert sidecars.entries_of(made) == {
        "type": "cm:content",
        "aspects": "x:a,x:b",
        "cm:name": "plan.pdf",
        "cm:title": "",
        "cm:creator": "ann",
        "cm:created": "1970-01-01T00:00:01.000Z",
        "cm:modifier": "bob",
        "cm:modified": "1970-01-01T00:00:02.000Z",
        "x:when": "2019-05-04T00:45:00.007Z",
        "x:whens": "2019-05-04T00:45:00.007Z,2019-05-04T00:45:00.007Z",
        "x:yes": "true",
        "x:ints": "1,-2",
        "x:real": "0.1",
        "x:t": "a, b",
    }


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (node(x_a=("Smith, J.", "Jones")), "x:a has a comma"),
        (node(x_a=("a", None)), "x:a has an empty value"),
        (node(x_a="bell\a"), "x:a holds a character"),
        (node(x_a=Ref("other")), "x:a refers to another node"),
        (node(x_a={"a": 1}), "x:a is a mapping"),
        (node(type="plan"), "type is no name such as cm:title"),
        (node("a: b"), "forbids its name"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_not_altered(made, words):
    with pytest.raises(Rejected, match=words):
        sidecars.entries_of(made)


def test_java_reads_what_we_write_and_we_read_what_java_writes(tmp_path):
    if not shutil.which("javac"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a JDK")
    draw, pieces = (
        random.Random(1),
        [*" \t\r\n&<>\"'\\#=:,aé中😀\x7f\x85\u2028\ufeff", "]]>", "&amp;", "&#xd83d;&#xde00;"],
    )
    files = {}
    for number in range(40):
        texts = {f"x_p{each}": "".join(draw.choices(pieces, k=draw.randint(1, 12))) for each in range(5)}
        files[tmp_path / str(number)] = entries = sidecars.entries_of(node("é 😀 & co", **texts))
        (tmp_path / str(number)).write_bytes(sidecars.dump(entries, "a comment"))
    subprocess.run(["java", Path(__file__).with_name("LoadProperties.java"), *files], check=True)
    for file, entries in files.items():
        assert javaproperties.loads(file.with_suffix(".text").read_bytes()) == entries
        assert sidecars.load(file.read_bytes()) == (entries, "a comment")
        # Java itself writes a carriage return so that no XML parser can get it back.
        kept = {key: text for key, text in entries.items() if "\r" not in text}
        assert kept.items() <= sidecars.load(file.with_suffix(".xml").read_bytes())[0].items()


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([".", "a", "é" * 70, ".v1", ".metadata", ".properties", ".xml", ".pdf", "\n"]), min_size=1)
)
def test_the_importer_takes_every_name_on_disk_for_a_document(pieces):
    disk = sidecars.name_on_disk("".join(pieces))
    assert sidecars.PARTS.fullmatch(disk).groups() == (disk, None, None)
    assert not disk.startswith(".") and len(f"{disk}{sidecars.SUFFIX}.v100".encode()) <= 255


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE properties [<!ENTITY e SYSTEM "secret">]><properties><entry key="a">&e;</entry></properties>',
        '<properties><entry key="a">1</entry><entry key="a">2</entry></properties>',
        '<properties><entry key="a">1<b>2</b></entry></properties>',
        '<properties><entry key="a">R&D</entry></properties>',
        "",
    ],
)
def test_a_file_that_would_lose_a_value_is_refused(text):
    with pytest.raises(ValueError, match=r"^it "):
        sidecars.load(text.encode())
