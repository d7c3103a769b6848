"""Codecs between fields and the bytes of a format. An empty payload stays empty either way."""

import base64
import codecs
import json
import re
from datetime import date
from typing import Annotated, Any, Self
from xml.parsers.expat import ExpatError

import msgpack
import xmltodict
from pydantic import AfterValidator, Field, model_validator

from bothways.chains.parts import Codec, Message, PartSettings
from bothways.connectors.prolog import refuse_declarations
from bothways.mapping import Template
from bothways.mapping.records import as_text
from bothways.mapping.settings import Several
from bothways.nodes import Ref

CONTENT_TYPE = "header.content-type"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XML_NAME = re.compile(r"#text|@?[^\W\d][\w.:-]*")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("is no known encoding. Western Windows uses cp1252") from None


Encoding = Annotated[str, AfterValidator(_encoding)]


def plain(value: object) -> str:
    """For what a format has no type of its own."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Ref):
        return value.id
    if isinstance(value, date):
        return as_text(value)
    raise ValueError(f"a {type(value).__name__} cannot be written")


def text_of(payload: object, encoding: str | None = None) -> str:
    if isinstance(payload, str):
        return payload.removeprefix("\ufeff")
    if not isinstance(payload, bytes):
        raise ValueError(f"it is given a {type(payload).__name__}, and needs text or bytes")
    encoding = encoding or json.detect_encoding(payload)
    try:
        return payload.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(f"this is not {encoding} text. Name its encoding in a string codec below") from None


class Format(Codec):
    """Subclasses give `write` and `read`."""

    mime = ""

    def encode(self, message: Message) -> None:
        if message.payload is not None:
            message.payload = self.write(message.payload)
            if self.mime:
                message.metadata.setdefault(CONTENT_TYPE, self.mime)
        if self.mime:
            message.metadata.setdefault("header.accept", self.mime)

    def decode(self, message: Message) -> None:
        message.payload = self.read(message.payload) if message.payload else None

    def write(self, payload: Any) -> str | bytes:
        raise NotImplementedError

    def read(self, payload: Any) -> Any:
        raise NotImplementedError


class Json(Format):
    mime = "application/json"
    _write = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain).encode
    _read = json.JSONDecoder().decode

    def write(self, payload: Any) -> str:
        return Json._write(payload)

    def read(self, payload: Any) -> Any:
        try:
            return Json._read(text_of(payload))
        except json.JSONDecodeError as error:
            raise ValueError(f"this is not JSON: {error}") from None


class Msgpack(Format):
    mime = "application/msgpack"

    def write(self, payload: Any) -> bytes:
        return bytes(msgpack.packb(payload, datetime=True, default=plain))

    def read(self, payload: Any) -> Any:
        try:
            return msgpack.unpackb(payload, timestamp=3)
        except (ValueError, TypeError) as error:
            raise ValueError(f"this is not msgpack ({type(error).__name__})") from None


class StringSettings(PartSettings):
    encoding: Encoding = Field("utf-8", description="Of the bytes on the transport's side.")


class String(Codec):
    Settings = StringSettings

    def encode(self, message: Message) -> None:
        if message.payload is None:
            return
        if not isinstance(message.payload, str):
            raise ValueError(f"it is given a {type(message.payload).__name__}, and needs text")
        message.payload = message.payload.encode(self.settings.encoding)
        mime = message.metadata.get(CONTENT_TYPE, "text/plain").partition(";")[0]
        message.metadata[CONTENT_TYPE] = f"{mime}; charset={self.settings.encoding}"

    def decode(self, message: Message) -> None:
        if message.payload is not None:
            message.payload = text_of(message.payload, self.settings.encoding)


class XmlSettings(PartSettings):
    root: str | None = Field(None, description="The outer element, which is added on sending and taken off again.")
    lists: Several[str] = Field((), description="Elements that are a list even when there is only one.")


class Xml(Format):
    """An element is a field, an attribute is "@name", and text beside attributes is "#text"."""

    Settings = XmlSettings
    mime = "application/xml"

    def write(self, payload: Any) -> str:
        document = {self.settings.root: payload} if self.settings.root else payload
        if not (isinstance(document, dict) and len(document) == 1):
            raise ValueError("XML has one outer element. Name it under root:")
        # Without a declaration, so that a string codec may choose another encoding.
        return xmltodict.unparse(_for_xml(document), full_document=False).replace("\r", "&#13;")

    def read(self, payload: Any) -> Any:
        refuse_declarations(payload)
        try:
            document = xmltodict.parse(payload, disable_entities=True, force_list=self.settings.lists)
        except ExpatError as error:
            raise ValueError(f"this is not XML: {error}") from None
        if (root := self.settings.root) and root not in document:
            raise ValueError(f"the outer element is {next(iter(document))}, not {root}")
        return document[root] if root else document


def _for_xml(value: object) -> Any:
    if isinstance(value, dict):
        for name in value:
            if not _XML_NAME.fullmatch(str(name)):
                raise ValueError(f"{name!r} cannot be the name of an element. Rename it in a mapper")
        return {name: _for_xml(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_xml(item) for item in value]
    if value is None:
        return None
    text = as_text(value) if isinstance(value, str | int | float) else plain(value)
    if found := _NOT_IN_XML.search(text):
        raise ValueError(f"XML cannot hold the character {found[0]!r}")
    return text


class RegexSettings(PartSettings):
    pattern: re.Pattern[str] = Field(description="What the whole text must match. Its named groups are the fields.")
    template: str | None = Field(None, description='The text to send, with each field in braces: "{code} {name}".')

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.pattern.groupindex:
            raise ValueError("the pattern needs a named group, such as (?P<code>\\d+)")
        Template(self.template or "")
        return self


class Regex(Format):
    Settings = RegexSettings

    def encode(self, message: Message) -> None:
        if self.settings.template:
            super().encode(message)

    def write(self, payload: Any) -> str:
        template = Template(self.settings.template)
        text = template(payload)
        # A value that holds the template's own separators would be read as other fields.
        if match := self.settings.pattern.fullmatch(text):
            for piece in template.pieces:
                if not isinstance(piece, str) and match.groupdict().get(piece.name) not in (None, piece.text(payload)):
                    raise ValueError(f"{piece.name} would not be read back as it was written")
        elif set(template.fields) <= self.settings.pattern.groupindex.keys():
            raise ValueError("the values give a text that does not match the pattern")
        return text

    def read(self, payload: Any) -> Any:
        if not (match := self.settings.pattern.fullmatch(text_of(payload).rstrip("\r\n"))):
            raise ValueError("the text does not match the pattern")
        return {name: value for name, value in match.groupdict().items() if value is not None}
