"""ISO 2709, MARCXML and MARC-in-JSON."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any, Literal
from xml.etree import ElementTree

import pymarc

from bothways.connectors.marc import marc8
from bothways.connectors.marc.records import Field, Marc, check_sizes, clean, control
from bothways.connectors.prolog import refuse_declarations

Format = Literal["iso2709", "xml", "json"]
Charset = Literal["utf-8", "marc-8"]
# A record, or why it cannot be read.
Reading = Marc | ValueError

MIME = {"iso2709": "application/marc", "xml": "application/marcxml+xml", "json": "application/marc-in-json"}
_END, _CHUNK, _NAMESPACE = b"\x1d", 1 << 20, "http://www.loc.gov/MARC21/slim"
_AROUND = {
    "iso2709": (b"", b"", b""),
    "xml": (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<collection xmlns="{_NAMESPACE}">\n'.encode(),
        b"\n",
        b"\n</collection>\n",
    ),
    "json": (b"[\n", b",\n", b"\n]\n"),
}
_PADDING = b"\r\n \x00\x1a\xef\xbb\xbf"
_SPACE = re.compile(r"\s*")
_FAULTS = (pymarc.PymarcException, ValueError, TypeError, KeyError, IndexError, AttributeError)


def _control_field(tag: str, data: str) -> pymarc.Field:
    """Some systems have their own, such as FMT, whose data pymarc would drop."""
    field = pymarc.Field("009", data=data)
    field.tag = tag
    return field


def to_pymarc(record: Marc) -> pymarc.Record:
    made = pymarc.Record(leader=f"{record.leader[:9]}a{record.leader[10:]}")
    made.fields = [
        pymarc.Field(tag, pymarc.Indicators(*indicators), [pymarc.Subfield(*each) for each in subfields])
        if indicators
        else _control_field(tag, subfields[0][1])
        for tag, indicators, subfields in record.fields
    ]
    return made


def write(record: Marc, format: Format, charset: Charset = "utf-8") -> bytes:
    """One record, whose fields are known to be sound. Raises ValueError if it is too long for MARC-8."""
    if format == "json":
        return json.dumps(to_dict(record), ensure_ascii=False).encode()
    if format == "xml":
        element = pymarc.record_to_xml_node(to_pymarc(record), namespace=True)  # type: ignore[no-untyped-call]
        return ElementTree.tostring(element, "unicode").encode()
    if charset == "utf-8":
        return to_pymarc(record).as_marc()
    # Without `to_unicode` pymarc writes Latin-1, which lets any byte through.
    fields = [
        field._replace(subfields=tuple((code, marc8.encode(text).decode("latin-1")) for code, text in field.subfields))
        for field in record.fields
    ]
    made = to_pymarc(record._replace(fields=tuple(fields)))
    made.to_unicode, made.leader = False, pymarc.Leader(f"{str(made.leader)[:9]} {str(made.leader)[10:]}")
    check_sizes([(field.tag, len(field.as_marc("latin-1"))) for field in made.fields])
    return made.as_marc()


def collection(written: Iterable[bytes], format: Format) -> bytes:
    before, between, after = _AROUND[format]
    return before + between.join(written) + after


def to_dict(record: Marc) -> dict[str, Any]:
    """MARC-in-JSON."""
    return to_pymarc(record).as_dict()


def from_dict(record: Any, tidy: Callable[[str], str] = str) -> Marc:
    """Raises ValueError."""
    fields = []
    try:
        for tag, value in (pair for field in record["fields"] for pair in field.items()):
            if isinstance(value, str):
                fields.append(control(tag, tidy(value)))
            else:
                subfields = tuple((code, tidy("" + text)) for each in value["subfields"] for code, text in each.items())
                fields.append(Field(tag, (value.get("ind1") or " ") + (value.get("ind2") or " "), subfields))
        return Marc(record["leader"].ljust(24)[:24], tuple(fields))
    except (TypeError, KeyError, AttributeError):
        raise ValueError("this is not MARC-in-JSON: a leader, and a list of fields") from None


def read_bytes(data: bytes) -> list[Reading]:
    return list(read(BytesIO(data)))


def read(file: IO[bytes]) -> Iterator[Reading]:
    """In whichever format it is, with text made NFC. Raises ValueError if the file as a whole cannot be read."""
    start = file.read(1024)
    file.seek(0)
    encoding = json.detect_encoding(start)
    first = start.decode(encoding, "ignore").lstrip()[:1]
    if first == "<":
        readers = _xml(file)
    elif first in ("[", "{"):
        readers = _json(file.read().decode(encoding))
    elif first.isdigit() or not start:
        readers = _iso(file)
    else:
        raise ValueError("this is not ISO 2709, MARCXML or MARC-in-JSON. MARCMaker text (.mrk) must be compiled first")
    for reader in readers:
        try:
            yield reader()
        except _FAULTS as error:
            yield ValueError(str(error) or type(error).__name__)


def _iso(file: IO[bytes]) -> Iterator[Callable[[], Marc]]:
    """Records are parted at their terminator, so that one wrong length spoils no other."""
    rest = b""
    while chunk := file.read(_CHUNK):
        *whole, rest = (rest + chunk).split(_END)
        yield from (partial(_iso_record, data.lstrip(_PADDING) + _END) for data in whole)
        if len(rest) > _CHUNK:
            raise ValueError("this is not ISO 2709: no record ends within a megabyte")
    if rest.strip(_PADDING):
        yield partial(_iso_record, rest.lstrip(_PADDING))


def _iso_record(data: bytes) -> Marc:
    if not (data[:5].isdigit() and int(data[:5]) == len(data) and data.endswith(_END)):
        raise ValueError(f"it has {len(data):,} bytes, but its leader says {data[:5].decode('latin-1')!r}")
    # Many systems write UTF-8 and leave the leader saying MARC-8, whose accents never form valid UTF-8 in real text.
    unicode = data[9:10] == b"a" or (not data.isascii() and data.decode(errors="ignore").encode() == data)
    record = pymarc.Record(data, force_utf8=unicode, hide_utf8_warnings=True)
    return from_dict(record.as_dict(), clean if unicode else lambda text: clean(marc8.resolved(text)))


def _json(text: str) -> Iterator[Callable[[], Marc]]:
    """A list of records, or one after another."""
    at = 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = json.JSONDecoder().raw_decode(text, at)
        yield from (partial(from_dict, each, clean) for each in (value if isinstance(value, list) else [value]))


def _xml(file: IO[bytes]) -> Iterator[Callable[[], Marc]]:
    """Records may be inside another format, such as an OAI-PMH or SRU answer."""
    refuse_declarations(file.read(_CHUNK))
    file.seek(0)
    name, found = "", False
    try:
        for _, element in ElementTree.iterparse(file):
            if (name := element.tag.removeprefix(f"{{{_NAMESPACE}}}")) == "record" and (
                element.tag != name or element.find("leader") is not None or element.find("datafield") is not None
            ):
                found = True
                yield partial(_xml_record, element)
                element.clear()
    except ElementTree.ParseError as error:
        raise ValueError(f"this XML is damaged: {error}") from None
    if not found and name != "collection":
        raise ValueError("this XML holds no MARC records")


def _xml_record(element: ElementTree.Element) -> Marc:
    fields = []
    for each in element:
        if each.tag.endswith("controlfield"):
            fields.append(control(each.attrib["tag"], clean(each.text or "")))
        elif each.tag.endswith("datafield"):
            subfields = tuple((subfield.attrib["code"], clean(subfield.text or "")) for subfield in each)
            fields.append(Field(each.attrib["tag"], (each.get("ind1") or " ") + (each.get("ind2") or " "), subfields))
    return Marc((element.findtext("{*}leader") or "").ljust(24)[:24], tuple(fields))
