"""A repository's types, and its values in our terms and back. Pure."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from bothways.connectors.base import Definition, Model
from bothways.connectors.cmis.session import Json
from bothways.errors import Rejected
from bothways.mapping.records import as_text
from bothways.nodes import DOCUMENT, FOLDER, Node, Ref, Value

SECONDARY = "cmis:secondaryObjectTypeIds"
_OURS = {"cmis:document": DOCUMENT, "cmis:folder": FOLDER, "cmis:description": "cm:description"}
_KINDS = {"integer": "integer", "decimal": "number", "boolean": "boolean", "datetime": "date"}
# Alfresco's bookkeeping, and what Bothways writes there by other means.
_UNSYNCED = (
    *("sys:", "alfcmis:", "bw:", "rn:", "rule:", "fm:", "cm:lock", "cm:expiryDate", "cm:own", "cm:copiedfrom"),
    *("cm:thumbnail", "cm:lastThumbnail", "cm:taggable", "cm:tagscope", "cm:categories", "cm:generalclassifiable"),
)
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


def our_name(id: str) -> str:
    """Alfresco writes D:, F: or P: before the names of its types."""
    return _OURS.get(id) or re.sub(r"^[DFP]:(?=.+:)", "", id)


def _flat(trees: Iterable[Json]) -> Iterator[Json]:
    for tree in trees:
        yield tree["type"]
        yield from _flat(tree.get("children") or ())


def _syncs(id: str, definition: Json) -> bool:
    """An id means nothing in another repository."""
    settable = definition.get("updatability", "readwrite") != "readonly" and definition["propertyType"] != "id"
    return settable and not our_name(id).startswith(("cmis:", *_UNSYNCED))


def _read(kind: str, raw: Any) -> Value:
    if kind == "date":
        try:
            return _EPOCH + int(raw) * _MILLISECOND
        except OverflowError:
            return int(raw)
    plain: Value = float(raw) if kind == "number" else raw
    return plain


def _written(name: str, value: Value) -> str:
    if isinstance(value, Ref | dict | tuple) or value is None:
        raise Rejected(f"CMIS cannot hold the value of {name}")
    return str((value - _EPOCH) // _MILLISECOND) if isinstance(value, datetime) else as_text(value)


def form(values: Mapping[str, Value]) -> dict[str, str]:
    """Properties by their ids, as fields of a request. None clears one."""
    fields = {}
    for number, (id, value) in enumerate(values.items()):
        fields[f"propertyId[{number}]"] = id
        if isinstance(value, tuple):
            fields |= {f"propertyValue[{number}][{n}]": _written(id, each) for n, each in enumerate(value)}
        elif value is not None:
            fields[f"propertyValue[{number}]"] = _written(id, value)
    return fields


class Dictionary:
    def __init__(self, system: str, trees: Iterable[Json]) -> None:
        self._system, self.types = system, {each["id"]: each for each in _flat(trees)}
        # The repository's ids of types and of properties, by our names.
        self._ids: dict[str, str] = {}
        self._properties: dict[str, str] = {}
        self._definitions: dict[str, Definition] = {}
        names: dict[bool, set[str]] = {False: set(), True: set()}
        # Secondary types last: Alfresco's repeat properties that every object has.
        for id, each in sorted(self.types.items(), key=lambda item: item[1]["baseId"] == "cmis:secondary"):
            name, secondary = our_name(id), each["baseId"] == "cmis:secondary"
            if name.startswith(_UNSYNCED) or not (secondary or each["baseId"] in _OURS):
                continue
            self._ids[name] = id
            names[secondary].add(name)
            for key, definition in (each.get("propertyDefinitions") or {}).items():
                if _syncs(key, definition):
                    self._properties.setdefault(our_name(key), key)
                    kind, several = _KINDS.get(definition["propertyType"], "text"), definition["cardinality"] == "multi"
                    self._definitions.setdefault(our_name(key), Definition(kind, several, name if secondary else None))
        types, aspects = frozenset(names[False]), frozenset(names[True])
        self.model = Model({}, types, aspects, frozenset(self._definitions), frozenset(), self._definitions)

    def knows(self, values: Json) -> bool:
        return all(id in self.types for id in (values["cmis:objectTypeId"], *(values.get(SECONDARY) or ())))

    def aspects(self, values: Json) -> frozenset[str]:
        return frozenset(map(our_name, values.get(SECONDARY) or ())) & self.model.aspects

    def properties(self, values: Json) -> dict[str, Value]:
        found: dict[str, Value] = {}
        for id, raw in values.items():
            if raw not in (None, "", []) and (definition := self._definitions.get(name := our_name(id))):
                several = isinstance(raw, list)
                found[name] = (
                    tuple(_read(definition.kind, each) for each in raw) if several else _read(definition.kind, raw)
                )
        return found

    def type_id(self, name: str) -> str:
        self._require("type", [name], self.model.types)
        return self._ids[name]

    def changes(self, old: Node | None, new: Node, values: Json) -> dict[str, Value]:
        """By id, what to send. `values` are the object's as they are now."""
        before, aspects = (old.properties, old.aspects) if old else ({}, frozenset())
        names = {name for name in {*before, *new.properties} if before.get(name) != new.properties.get(name)}
        self._require("property", names, self.model.properties)
        self._require("secondary type", new.aspects - aspects, self.model.aspects)
        changes = {self._properties[name]: new.properties.get(name) for name in sorted(names)}
        # A property can only be set together with its secondary type.
        needed = {self._definitions[name].aspect for name in names if name in new.properties} - {None}
        added = {self._ids[str(name)] for name in (new.aspects - aspects) | needed}
        present = set(values.get(SECONDARY) or ())
        wanted = (present - {self._ids.get(name) for name in aspects - new.aspects}) | added
        return changes | ({SECONDARY: tuple(sorted(wanted))} if wanted != present or needed else {})

    def _require(self, kind: str, names: Iterable[str], known: frozenset[str]) -> None:
        if lacking := sorted(set(names) - known):
            advice = "Add it there, map it, or give the route 'missing: leave-out'"
            raise Rejected(f"{self._system} has no {kind} {', '.join(lacking)}. {advice}")
