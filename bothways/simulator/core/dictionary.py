"""The data dictionary: which types, aspects, properties and associations exist.

Names are held in prefixed form (`cm:name`). A dictionary never changes; installing a model makes a new one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from .errors import Refusal

DATA_TYPES = (
    *("any", "text", "mltext", "content", "int", "long", "float", "double", "date", "datetime", "boolean"),
    *("qname", "noderef", "childassocref", "assocref", "path", "category", "locale", "version", "period", "encrypted"),
)


@dataclass(frozen=True, slots=True)
class Constraint:
    name: str
    kind: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Property:
    name: str
    owner: str
    kind: str  # a data type without its prefix
    multiple: bool = False
    mandatory: bool = False
    enforced: bool = False
    protected: bool = False
    indexed: bool = True
    default: str | None = None
    title: str | None = None
    constraints: tuple[Constraint, ...] = ()


@dataclass(frozen=True, slots=True)
class Association:
    name: str
    owner: str
    target: str
    is_child: bool
    many_targets: bool = True
    many_sources: bool = True


@dataclass(slots=True)
class Class:
    """A type or an aspect, with what it declares itself."""

    name: str
    model: str
    is_aspect: bool
    parent: str | None = None
    title: str | None = None
    archive: bool | None = None
    properties: list[Property] = field(default_factory=list)
    associations: list[Association] = field(default_factory=list)
    mandatory_aspects: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Model:
    name: str
    namespaces: dict[str, str]  # URI by prefix
    classes: list[Class]
    xml: bytes | None = None  # as uploaded; stock models are written on demand


@dataclass(frozen=True, slots=True)
class Shape:
    """A class together with all that it inherits."""

    lineage: tuple[str, ...]
    properties: tuple[Property, ...]
    defaulted: tuple[Property, ...]
    checked: tuple[Property, ...]
    mandatory_aspects: tuple[str, ...]
    archive: bool


class Dictionary:
    def __init__(self, models: Iterable[Model]) -> None:
        self.models = {model.name: model for model in models}
        self.uris = {prefix: uri for model in self.models.values() for prefix, uri in model.namespaces.items()}
        self.prefixes = {uri: prefix for prefix, uri in self.uris.items()}
        self.classes = {cls.name: cls for model in self.models.values() for cls in model.classes}
        self.properties = {prop.name: prop for cls in self.classes.values() for prop in cls.properties}
        self.associations = {link.name: link for cls in self.classes.values() for link in cls.associations}
        self.shapes = {name: self._shape(name) for name in self.classes}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _shape(self, name: str) -> Shape:
        line = [self.classes[name]]
        while parent := line[-1].parent:
            if parent not in self.classes or len(line) > len(self.classes):
                raise Refusal(500, f"The parent {parent} of {name} cannot be resolved")
            line.append(self.classes[parent])
        properties = tuple(prop for cls in reversed(line) for prop in cls.properties)
        aspects = tuple(aspect for cls in reversed(line) for aspect in cls.mandatory_aspects)
        for needed in (*aspects, *(link.target for link in line[0].associations)):
            if needed not in self.classes:
                raise Refusal(500, f"{name} refers to {needed}, which is not defined")
        return Shape(
            lineage=tuple(cls.name for cls in line),
            properties=properties,
            defaulted=tuple(prop for prop in properties if prop.default is not None),
            checked=tuple(prop for prop in properties if prop.enforced or prop.constraints),
            mandatory_aspects=aspects,
            archive=next((cls.archive for cls in line if cls.archive is not None), False),
        )

    def is_a(self, name: str, ancestor: str) -> bool:
        return ancestor in self.shapes[name].lineage

    def long(self, name: str) -> str:
        """`cm:name` as `{uri}name`."""
        prefix, _, local = name.partition(":")
        return f"{{{self.uris.get(prefix, '')}}}{local}"

    def short(self, name: str) -> str:
        """Either form of a name, as `cm:name`. One in an unknown namespace is left as it is."""
        if name.startswith("{"):
            uri, _, local = name[1:].partition("}")
            if uri in self.prefixes:
                return f"{self.prefixes[uri]}:{local}"
        return name

    def known_class(self, name: str, *, aspect: bool) -> str:
        cls = self.classes.get(self.short(name))
        if cls is None or cls.is_aspect != aspect:
            raise Refusal(400, f"Unknown {'aspect' if aspect else 'type'}: {name}")
        return cls.name

    def known_association(self, name: str, *, child: bool) -> Association:
        link = self.associations.get(self.short(name))
        if link is None or link.is_child != child or link.name.startswith("sys:"):
            raise Refusal(400, f"Unknown assocType: {name}")
        return link
