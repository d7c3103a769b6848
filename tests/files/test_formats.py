"""Names and sidecars."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bothways.connectors.files import names, sidecars
from bothways.connectors.files.settings import FilesSettings
from bothways.fingerprints import fingerprint
from bothways.nodes import Node, Ref

NODE = Node(id="", parent="", name="a", folder=False, type="cm:content")
TEMPORARY = (".tmp",)
quick = settings(derandomize=True, max_examples=200, deadline=None)
pieces = st.sampled_from([".", "/", " ", ".tmp", ".bothways", ".json", "~$", "NUL", "._", "é" * 130, "#"])
dates = st.datetimes(timezones=st.just(UTC)).map(lambda time: time.replace(microsecond=time.microsecond // 1000 * 1000))
scalars = st.text(min_size=1) | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.booleans() | dates
values = scalars | st.lists(scalars, min_size=1).map(tuple) | st.builds(Ref, st.text())


@quick
@given(st.lists(pieces | st.text(min_size=1, max_size=3), min_size=1).map("".join), st.integers(0, 300))
def test_every_name_has_safe_names_on_disk(name, room):
    for disk in islice(names.disk_names(name, room, TEMPORARY), 2):
        assert names.is_plain(disk) and not names.is_litter(disk, TEMPORARY) and not names.is_sidecar(disk)
        assert len((disk + names.SIDECAR).encode()) <= 255
        assert not set(disk) & set('"*:<>?\\|') and disk[-1] not in ". "


@quick
@given(st.dictionaries(st.sampled_from(["a:one", "a:two"]), values, min_size=1))
def test_values_come_back_with_their_types(properties):
    back = sidecars.described(NODE, sidecars.dumps(replace(NODE, properties=properties)).encode())
    assert fingerprint(dict(back.properties)) == fingerprint(properties)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_sidecars_as_editors_save_them(encoding):
    text = '{"properties": {"cm:title ": "é", "cm:to": {"date": "2020-06-01T02:00:00+02:00"}, "cm:author": ""}}\r\n'
    found = sidecars.described(NODE, text.encode(encoding)).properties
    assert found == {"cm:title": "é", "cm:to": datetime(2020, 6, 1, tzinfo=UTC)}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"title": "x"}', "not one of"),
        (b'{"properties": {"title": "x"}}', "needs a prefix"),
        (b'{"properties": {"a:b": 1, "a:b": 2}}', "twice"),
        (b'{"properties": {"a:b": {"date": "01/02/2024"}}}', "like 2020-12-31"),
        (b'{"properties": {"a:b": {"date": "2024-02-01 10:00"}}}', "time zone"),
        (b'{"tags": "one, two"}', "must be a list"),
        (b'{"tags": ["caf\xe9"]}', "utf-8"),
        (b"", "empty"),
        (b'{"tags": ["a",]}', "not JSON"),
        (b"[]", "one object"),
    ],
)
def test_a_sidecar_that_is_unclear_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        sidecars.described(NODE, data)


@pytest.mark.parametrize("url", ["https://ann:hush@host/", "https://ann:hush/x@host/", "az://box/top?sig=hush"])
def test_an_address_may_hold_no_secret(url):
    with pytest.raises(ValidationError) as refusal:
        FilesSettings(url=url)
    said = refusal.value.errors()[0]["msg"]
    assert "appear in logs" in said and "hush" not in said
    FilesSettings(url="https://host:8443/dav/ann@example.com")
