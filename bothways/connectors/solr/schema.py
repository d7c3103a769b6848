"""The fields of a collection: those of config/solr/, and a route's own."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from xml.etree import ElementTree

from bothways.connectors.solr.client import Json
from bothways.connectors.solr.settings import SolrRules

CONFIG = files("bothways") / "config" / "solr"
FILES = "solrconfig.xml", "managed-schema.xml"
NAME = "bothways"
# A field named so, and never filled, tells one collection from an earlier one of the same name.
BIRTHMARK = "made_"


class Kind(NamedTuple):
    type: str
    multiple: bool = False

    def __str__(self) -> str:
        return f"a list of {self.type}" if self.multiple else self.type


@cache
def built_in() -> Mapping[str, Kind]:
    fields = ElementTree.fromstring((CONFIG / FILES[1]).read_bytes()).iter("field")
    return {field.attrib["name"]: Kind(field.attrib["type"], field.get("multiValued") == "true") for field in fields}


def own(rules: SolrRules) -> dict[str, Kind]:
    return {name: Kind(field.type, field.multiple) for name, field in rules.fields.items()}


def found_in(schema: Json) -> dict[str, Kind]:
    return {field["name"]: Kind(field["type"], bool(field.get("multiValued"))) for field in schema["fields"]}


def additions(fields: Mapping[str, Kind]) -> Json:
    return {"add-field": [{"name": name, "type": k.type, "multiValued": k.multiple} for name, k in fields.items()]}
