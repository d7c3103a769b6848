import copy
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.chains import Message, build
from bothways.chains.transports.http import verdict_of
from bothways.errors import ConfigError, Flaky, Rejected, Unavailable

UNUSED = {"http": {"url": "http://127.0.0.1", "request": "POST /"}}


def chain(*codecs):
    return build([*codecs, UNUSED])


def down(codec, payload, **metadata):
    return chain(codec).encode(Message(payload, metadata))


def up(codec, payload, **metadata):
    return chain(codec).decode(Message(payload, metadata))


def test_the_mapper_reaches_into_payloads_and_metadata_and_leaves_its_input_alone():
    steps = [{"rename": {"a.b": "x.0.y", "id": "metadata.query.q", "metadata.old": "old"}}]
    payload = {"a": {"b": 1, "c": 2}, "id": "7", "node.name": "n"}
    before = copy.deepcopy(payload)
    result = down({"mapper": {"send": steps}}, payload, old="o")
    assert result.payload == {"a": {"c": 2}, "x": [{"y": 1}], "old": "o", "node.name": "n"}
    assert result.metadata == {"query.q": "7"} and payload == before


def test_keep_lets_out_only_what_it_names():
    steps = [{"rename": {"t": "d.t", "id": "metadata.id"}}, {"keep": ["d.t", "a.b", "node.name"]}]
    payload = {"t": "T", "id": 1, "a": {"b": 1, "c": 2}, "z": 1, "node.name": "n", "node.creator": "ann"}
    result = down({"mapper": {"send": steps}}, payload)
    assert (result.payload, result.metadata) == ({"d": {"t": "T"}, "a": {"b": 1}, "node.name": "n"}, {"id": 1})


def test_a_payload_cannot_pose_as_metadata():
    result = down({"mapper": {"send": [{"default": {"metadata.key": "1"}}]}}, {"metadata.key": "2", "metadata.x": "3"})
    assert result.metadata == {"key": "1"}


def test_one_list_of_steps_serves_both_ways_for_its_type():
    mapper = {"mapper": {"type": "A", "both": [{"rename": {"title": "doc.name"}}]}}
    assert down(mapper, [{"title": "T"}], type="A").payload == [{"doc": {"name": "T"}}]
    assert up(mapper, {"doc": {"name": "T"}}, type="A").payload["title"] == "T"
    assert down(mapper, {"title": "T"}, type="B").payload == {"title": "T"}
    assert up({"mapper": {"pick": "0"}}, [{"a": 1}]).payload == {"a": 1}


RULES = [
    {"type": "Found", "when": {"metadata.status": "200"}, "has": "id"},
    {"type": "Quota", "match": {"error": "quota.*"}, "then": "wait", "reason": "error"},
    {"type": "Absent", "when": {"metadata.status": "404"}, "then": "accept"},
    {"type": "Other"},
]


@pytest.mark.parametrize(
    ("status", "body", "kind", "error"),
    [
        (200, b'{"id": 0}', "Found", None),
        (200, b'{"error": "quota used"}', "Quota", Unavailable),
        (200, b'{"error": "no quota"}', "Other", None),
        (404, b"<html>", "Absent", None),
        (500, b"<html>", "Other", Flaky),
        (503, b"", "Other", Unavailable),
        (422, b"{}", "Other", Rejected),
    ],
)
def test_the_first_rule_that_fits_counts_and_no_error_is_hidden(status, body, kind, error):
    reply = chain({"classifier": {"rules": RULES}}, "json").decode(
        Message(body, {"status": status}, verdict_of(status, body))
    )
    assert reply.metadata["type"] == kind
    assert (reply.verdict and type(reply.verdict.error("c"))) is error


TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn", "Cf"]) | st.sampled_from("=+-@',;<&\n"), min_size=1)


@pytest.mark.parametrize("codec", ["json", "msgpack", {"csv": {"delimiter": ","}}, {"xml": {"root": "r"}}])
@settings(max_examples=60, derandomize=True, deadline=None)
@given(a=TEXT.map(str.strip).filter(bool), b=TEXT.map(str.strip).filter(bool))
def test_any_text_comes_back(codec, a, b):
    payload = [{"first": a, "second": b}] if "csv" in codec else {"first": a, "second": b}
    assert up(codec, down(codec, payload).payload).payload == payload


def test_times_bytes_and_encodings():
    payload = {"at": datetime(2020, 1, 2, tzinfo=UTC), "data": b"\xff", "name": "é"}
    sent = chain("json", {"string": {"encoding": "cp1252"}}).encode(Message(payload))
    assert sent.payload == b'{"at":"2020-01-02T00:00:00Z","data":"/w==","name":"\xe9"}'
    assert sent.metadata["header.content-type"] == "application/json; charset=cp1252"
    assert up("msgpack", down("msgpack", payload).payload).payload == payload


@pytest.mark.parametrize(
    "text",
    [
        b"id,name\n1,Ann\n2,Bo\n",
        "\ufeffid;name\r\n1;Ann\r\n;\r\n2;Bo\r\n".encode(),
        "id\tname\n1\tAnn\n2\tBo".encode("utf-16"),
        b'Staff, 2020\n\nid;name\n="1"; Ann\nid;name\n2;Bo\n',
        b"Staff,\nid,name,\n1,Ann,\n2,Bo,\n",
    ],
)
def test_csv_as_people_save_it(text):
    assert up("csv", text).payload == [{"id": "1", "name": "Ann"}, {"id": "2", "name": "Bo"}]


@pytest.mark.parametrize(
    ("text", "line"), [(b"id,mass\n,kg\na,1\nb,2.5\n", 2), (b"id,mass\na,1\nb,2.5\nTotal,3.5\n", 4)]
)
def test_csv_takes_no_row_of_units_or_total_for_a_record(text, line):
    with pytest.raises(Rejected, match=f"line {line} looks like"):
        up("csv", text)
    assert up({"csv": {"remarks": "skip"}}, text).payload == [{"id": "a", "mass": "1"}, {"id": "b", "mass": "2.5"}]
    assert len(up({"csv": {"remarks": "keep"}}, text).payload) == 3
    assert len(up("csv", b"id,mass,kind\na,n/a,x\nb,2,y\nTotal,3,oil\n").payload) == 3


@pytest.mark.parametrize("codec", ["xml", "marc"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("declared", ['<!ENTITY b "c">', '<!ATTLIST record b CDATA "c">'])
def test_xml_that_could_grow_as_it_is_read_is_refused(codec, encoding, declared):
    with pytest.raises(Rejected, match="declares entities or attributes"):
        up(codec, f"<!DOCTYPE collection [{declared}]><collection/>".encode(encoding))
    up(codec, "<!DOCTYPE collection><collection/>".encode(encoding))


def test_csv_keeps_a_formula_as_text():
    assert down("csv", {"a": "=1+1", "b": "-5"}).payload == "a,b\r\n'=1+1,-5\r\n"


REGEX = {"regex": {"pattern": r"(?P<code>\w+) (?P<name>.*)", "template": "{code} {name}"}}


def test_regex_both_ways():
    assert down(REGEX, {"code": "7", "name": "A b"}).payload == "7 A b"
    assert up(REGEX, b"7 A b\r\n").payload == {"code": "7", "name": "A b"}


@pytest.mark.parametrize(
    ("way", "codec", "payload", "reason"),
    [
        (up, "json", b"<html>", "json: this is not JSON"),
        (up, "json", b"[" * 100_000, "RecursionError"),
        (up, "msgpack", b"\xc1", "not msgpack"),
        (up, "xml", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        (up, "csv", b"a,b\n1,2,3\n", "line 2 has a cell under no heading"),
        (up, "csv", b"a,b\n\xe9,2\n", "not utf-8 text"),
        (up, REGEX, b"nospace", "does not match"),
        (down, REGEX, {"code": "7 8", "name": "x"}, "code would not be read back"),
        (down, {"xml": {"root": "r"}}, {"a><b": 1}, "cannot be the name"),
        (down, {"xml": {"root": "r"}}, {"a": "\x01"}, "cannot hold"),
    ],
    ids=range(10),
)
def test_what_does_not_fit_is_rejected_with_the_cause(way, codec, payload, reason):
    with pytest.raises(Rejected, match=reason):
        way(codec, payload)


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        (["jsno", UNUSED], "Did you mean 'json'"),
        (["json"], "cannot stand here"),
        ([{"classifier": {"rules": [{"type": "A"}, {"type": "B"}]}}, UNUSED], "must be the last"),
        ([{"mapper": {"both": [{"set": {"a": "b"}}]}}, UNUSED], "cannot be reversed"),
        ([{"http": {"url": "http://{host}/", "request": "GET /"}}], "url"),
        ([{"http": {"url": "http://127.0.0.1", "request": "GET {path}"}}], "a method and a path"),
    ],
)
def test_a_faulty_chain_is_refused(items, reason):
    with pytest.raises(ConfigError, match=reason):
        build(items)
