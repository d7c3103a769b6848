"""The server's content models: which types, aspects and properties exist, and which of them sync."""

import asyncio
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from bothways.connectors.alfresco import values
from bothways.connectors.alfresco.session import Json, Session
from bothways.connectors.base import Definition, Model
from bothways.connectors.gather import together
from bothways.nodes import Node

LIFETIME = 600.0  # seconds; the feed tells of a changed model sooner, but only the worker that polls it
# REST leaves this namespace out of its dictionary.
SYSTEM = ("sys:", "{http://www.alfresco.org/model/system/1.0}")
# What the server keeps by itself, what only means something there, and what `Node` has a field for.
LOCAL_PREFIXES = ("sys:", "bw:", "rn:", "rule:", "trx:", "qshare:", "fm:", "webdav:")
LOCAL_ASPECTS = frozenset({
    "app:linked", "cm:auditable", "cm:checkedOut", "cm:classifiable", "cm:cmisCreatedCheckedOut", "cm:copiedfrom",
    "cm:failedThumbnailSource", "cm:fiveStarRatingSchemeRollups", "cm:generalclassifiable",
    "cm:likesRatingSchemeRollups", "cm:lockable", "cm:mlDocument", "cm:mlEmptyTranslation", "cm:ownable",
    "cm:rateable", "cm:storeSelector", "cm:taggable", "cm:tagscope", "cm:thumbnailModification", "cm:thumbnailed",
    "cm:versionable", "cm:workingcopy",
})  # fmt: skip
LOCAL_PROPERTIES = frozenset({
    "cm:name", "cm:content", "cm:created", "cm:creator", "cm:modified", "cm:modifier", "cm:accessed",
})  # fmt: skip
LOCAL_TYPES = frozenset({"cm:systemfolder", "cm:thumbnail"})
LOCAL_ASSOCIATIONS = frozenset({
    "cm:original", "cm:workingcopylink", "cm:subcategories", "cm:member", "cm:inZone", "cm:mlChild",
    "bpm:packageContains",
})  # fmt: skip


# The aspects of ours that are for users, and sync like any other.
MARKER, CATALOGUED = "bw:selected", "bw:catalogued"
CATALOGUE_KEY = "bw:catalogueKey"
KINDS = {
    "d:text": "text", "d:mltext": "text", "d:int": "integer", "d:long": "integer", "d:float": "number",
    "d:double": "number", "d:boolean": "boolean", "d:date": "date", "d:datetime": "date",
}  # fmt: skip


def is_local(aspect: str) -> bool:
    return aspect in LOCAL_ASPECTS or (aspect.startswith(LOCAL_PREFIXES) and aspect not in (MARKER, CATALOGUED))


def is_local_association(name: str) -> bool:
    return name in LOCAL_ASSOCIATIONS or name.startswith(LOCAL_PREFIXES)


class Property(NamedTuple):
    kind: str
    multiple: bool
    syncs: bool


class Class(NamedTuple):
    """A type or aspect. Its properties include those it inherits."""

    parent: str | None
    model: str
    properties: frozenset[str]
    defaults: frozenset[str]


class Models:
    """The dictionary at one moment."""

    def __init__(self, types: list[Json], aspects: list[Json]) -> None:
        self.types = {entry["id"]: _class(entry) for entry in types}
        self.aspects = {entry["id"]: _class(entry) for entry in aspects}
        self.classes = self.types | self.aspects
        models = [entry["model"] for entry in types + aspects if "model" in entry]
        self.uris: dict[str, str] = {model["namespacePrefix"]: model["namespaceUri"] for model in models}
        local = LOCAL_PROPERTIES.union(*(aspect.properties for name, aspect in self.aspects.items() if is_local(name)))
        self.properties: dict[str, Property] = {}
        for entry in types + aspects:
            for item in entry.get("properties", ()):
                name, kind = item["id"], item["dataType"]
                own = name.startswith(LOCAL_PREFIXES) and name != CATALOGUE_KEY
                syncs = kind in values.FROM_REST and name not in local and not own
                self.properties[name] = Property(kind, item.get("isMultiValued", False), syncs)
        self.short_names = {self.long_name(name): name for name in [*self.properties, *LOCAL_PROPERTIES]}
        # For each type that syncs, whether it is a folder.
        self.folders: dict[str, bool] = {}
        for name in self.types:
            lineage = set(self.lineage(name))
            if lineage & {"cm:folder", "cm:content", "cm:link"} and not lineage & LOCAL_TYPES:
                self.folders[name] = "cm:folder" in lineage
        self.links = frozenset(name for name in self.folders if "cm:link" in self.lineage(name))
        links = [(entry["id"], link) for entry in types + aspects for link in entry.get("associations", ())]
        links = [(name, link) for name, link in links if not is_local_association(link["id"])]
        self.associations = frozenset(link["id"] for _, link in links)
        self.class_associations = frozenset((name, link["id"]) for name, link in links)
        # The types and aspects that let a node have peers. Nothing else shows whether it has any.
        peered = {name for name, link in links if not link["isChild"]}
        self.peered = frozenset(name for name in self.classes if peered.intersection(self.lineage(name)))
        # By model, the properties that the feed leaves out. Filled in as nodes of each model are met.
        self.unindexed: dict[str, frozenset[str]] = {}

    def long_name(self, name: str) -> str:
        prefix, _, local = name.partition(":")
        return f"{{{self.uris.get(prefix, prefix)}}}{local}"

    def short_name(self, name: str) -> str:
        uri, _, local = name[1:].partition("}")
        return next((f"{prefix}:{local}" for prefix, each in self.uris.items() if each == uri), name)

    def lineage(self, name: str | None) -> Iterator[str]:
        while name and name in self.classes:
            yield name
            name = self.classes[name].parent

    def knows(self, name: str) -> bool:
        return name in self.classes or name in self.properties or name in self.short_names

    def properties_of(self, classes: Iterable[str]) -> set[str]:
        return {name for each in classes if each in self.classes for name in self.classes[each].properties}

    def own_properties(self, name: str) -> frozenset[str]:
        return self.classes[name].properties - self.properties_of([self.classes[name].parent or ""])

    def defaults(self, classes: Iterable[str]) -> list[str]:
        """The properties that the server fills in when a node gains these classes, unless they are sent as null."""
        names = {name for each in classes for name in self.classes[each].defaults}
        return sorted(name for name in names if self.properties[name].syncs)

    def missing(self, node: Node) -> list[str]:
        return [
            *([] if node.type in self.types else [f"type {node.type}"]),
            *(f"aspect {name}" for name in sorted(node.aspects) if name not in self.aspects),
            *(f"property {name}" for name in node.properties if name not in self.properties),
            *(f"association {name}" for name in sorted({each.type for each in node.associations} - self.associations)),
        ]

    @cached_property
    def synced(self) -> Model:
        aspects = frozenset(name for name in self.aspects if not is_local(name))
        properties = frozenset(name for name, definition in self.properties.items() if definition.syncs)
        owners = {name: aspect for aspect in aspects for name in self.own_properties(aspect)}
        definitions = {
            name: Definition(KINDS.get(each.kind, each.kind), each.multiple, owners.get(name))
            for name, each in self.properties.items()
            if each.syncs
        }
        supers = {name: tuple(self.lineage(self.classes[name].parent)) for name in (*self.folders, *aspects)}
        return Model(self.uris, frozenset(self.folders), aspects, properties, self.associations, definitions, supers)


def _class(entry: Json) -> Class:
    properties = entry.get("properties", ())
    return Class(
        entry.get("parentId"),
        entry.get("model", {}).get("id", ""),
        frozenset(item["id"] for item in properties),
        frozenset(item["id"] for item in properties if "defaultValue" in item),
    )


class Dictionary:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._models: Models | None = None
        self._loaded = 0.0
        self._loads = 0
        self._loading = asyncio.Lock()
        # Names that nodes carry though no model defines them, and that no reload would explain.
        self._strays: set[str] = set()

    def forget(self) -> None:
        self._models = None
        self._strays.clear()

    async def models(self, names: Iterable[str] = ()) -> Models:
        """The dictionary, read again if it lacks one of `names`, which the server has just used."""
        if abs(self._session.clock() - self._loaded) > LIFETIME:
            self._models = None
        models = self._models or await self._load(self._loads - 1)
        unknown = [name for name in names if not (name.startswith(SYSTEM) or models.knows(name))]
        if not self._strays.issuperset(unknown):
            models = await self.reload()
            self._strays.update(name for name in unknown if not models.knows(name))
        return models

    async def reload(self) -> Models:
        """The dictionary, from requests sent after this call began."""
        return await self._load(self._loads)

    async def _load(self, too_old: int) -> Models:
        async with self._loading:
            if self._models is None or self._loads <= too_old:
                self._models = None
                self._loads += 1
                types, aspects = await together(map(self._list, ("/types", "/aspects")))
                if not (types and aspects):
                    raise self._session.http.outage("its list of types or aspects is empty")
                self._models, self._loaded = Models(types, aspects), self._session.clock()
            return self._models

    async def _list(self, path: str) -> list[Json]:
        return [entry async for entry in self._session.entries(path, include="properties,associations")]
