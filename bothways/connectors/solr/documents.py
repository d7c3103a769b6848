"""From a node to its Solr document, less the text of its content. Pure."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from bothways.connectors.sink import Item
from bothways.connectors.solr import geometry, schema, tokens
from bothways.connectors.solr.client import Json
from bothways.connectors.solr.settings import SolrRules
from bothways.errors import ConfigError, Rejected
from bothways.lenses.lens import original
from bothways.mapping import compile_mapping
from bothways.mapping.numbers import to_boolean
from bothways.mapping.records import as_text
from bothways.nodes import Node, Ref, Value

NAMED = {"title": "cm:title", "description": "cm:description", "author": "cm:author"}
INDEX_CONTROL = "cm:isIndexed", "cm:isContentIndexed"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Documents:
    def __init__(self, route: str, source: str, rules: SolrRules, secured: bool) -> None:
        self._route, self._source, self._rules, self._secured = route, source, rules, secured
        for name in rules.fields:
            if name in (*schema.built_in(), "score") or name.startswith(schema.BIRTHMARK):
                raise ConfigError(f"fields: every collection has a field '{name}' already. Choose another name.")
        kinds = {name: "text" if field.type == "string" else field.type for name, field in rules.fields.items()}
        self._convert = compile_mapping({"convert": {"field": name, "to": kind}} for name, kind in kinds.items())
        self._degrees = compile_mapping([{"convert": {"field": ["latitude", "longitude"], "to": "number"}}])
        self._unlisted = {"cm:title", "cm:description", *INDEX_CONTROL, *rules.location.shape}

    def id(self, node: str) -> str:
        return f"{self._route}/{node}"

    def build(self, item: Item) -> Json | None:
        """None if the node must stay out of the index. Raises Rejected for a value that does not fit its field."""
        node, properties = item.node, item.node.properties
        if _forbids(node, "cm:isIndexed") or (access := self._access(item)) is None:
            return None
        audit = node.audit
        document: Json = {
            "id": self.id(node.id),
            "route": self._route,
            "node": node.id,
            "name": node.name,
            "path": "/" + "/".join(item.public_path or item.path),
            "ancestors": list(item.folders),
            "folder": node.folder,
            "type": node.type,
            "aspects": sorted(node.aspects),
            "version": node.label,
            "creator": audit.creator,
            "created": (audit.created and _date(audit.created)) or None,
            "modifier": audit.modifier,
            "modified": (audit.modified and _date(audit.modified)) or None,
            **access,
        }
        if not node.folder:
            document["mime"], document["size"] = node.content.mime, node.content.size
        if node.content.size and self._rules.text != "none" and not _forbids(node, "cm:isContentIndexed"):
            document["text_wanted"] = item.content_mark
        for field, name in NAMED.items():
            if name in properties:
                document[field] = " ".join(_texts(properties[name]))
        document["tags"] = sorted(key[4:] for key in node.extras if key.startswith("tag/"))
        words = [text for name, value in properties.items() if name not in self._unlisted for text in _texts(value)]
        words += [text for texts in node.translations.values() for text in texts.values()]
        document["properties"] = sorted(words + document["tags"])
        document["location"] = self._location(node)
        if self._rules.fields:
            document |= self._own(node)
        return {field: value for field, value in document.items() if value or value == 0}

    def _access(self, item: Item) -> Json | None:
        if self._rules.export_restricted or (not self._secured and item.readers and item.readers.public):
            return {"readers": [tokens.PUBLIC]}
        if not self._secured:
            return None
        owner = {"owner": item.node.owner and tokens.token(self._source, item.node.owner)}
        if item.node.acl:
            return owner | {"acl": self.id(item.node.acl)}
        # Permissions that could not be read let nobody in.
        return owner | tokens.reader_fields(self._source, item.readers) if item.readers else {}

    def _own(self, node: Node) -> Json:
        fields = self._rules.fields
        values = {
            name: node.properties[each.property] for name, each in fields.items() if each.property in node.properties
        }
        found = {}
        for name, value in self._convert.forward({name: _plain(value) for name, value in values.items()}).items():
            several = [_json(each) for each in (value if isinstance(value, tuple | list) else [value])]
            if len(several) > 1 and not fields[name].multiple:
                raise Rejected(f"{fields[name].property} has several values, and the field {name} is not `multiple`")
            found[name] = [each for each in several if each is not None]
        return found

    def _location(self, node: Node) -> str | None:
        where, properties = self._rules.location, node.properties
        name = next((name for name in where.shape if name in properties), None)
        try:
            if name:
                if len(texts := list(_texts(properties[name]))) != 1:
                    raise ValueError("it must be one text, of WKT or GeoJSON")
                return geometry.shape(texts[0])
            if where.latitude in properties and where.longitude in properties:
                given = {"latitude": properties[where.latitude], "longitude": properties[where.longitude]}
                degrees = self._degrees.forward(given)
                return geometry.point(float(degrees["latitude"]), float(degrees["longitude"]))
        except (ValueError, TypeError, KeyError) as error:
            raise Rejected(f"{name or f'{where.latitude} and {where.longitude}'}: {error}") from error
        return None


def _forbids(node: Node, name: str) -> bool:
    """Also if the mapping has dropped the property, or the source holds it as text."""
    for each in (node, original(node)):
        if name in each.properties:
            try:
                if not to_boolean(each.properties[name]):
                    return True
            except ValueError as error:
                raise Rejected(f"{name}: {error}") from error
    return False


@lru_cache(4096)
def _date(millis: int) -> str:
    return as_text(_EPOCH + timedelta(milliseconds=millis))


def _texts(value: Value) -> Iterator[str]:
    if isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif not (value is None or isinstance(value, Ref | bool)):
        yield as_text(value)


def _plain(value: Value) -> Any:
    if isinstance(value, tuple | dict):
        return tuple(map(_plain, value.values() if isinstance(value, dict) else value))
    return value.id if isinstance(value, Ref) else value


def _json(value: object) -> object:
    if isinstance(value, datetime):
        return as_text(value)
    if isinstance(value, int) and abs(value) >= 1 << 63:
        return str(value)  # for Solr to refuse, with the field's name
    return None if isinstance(value, float) and not math.isfinite(value) else value
