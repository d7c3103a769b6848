"""Reading an uploaded content model, and writing a stock one in the same XML."""

from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, indent, tostring

from .dictionary import DATA_TYPES, Association, Class, Constraint, Dictionary, Model, Property
from .errors import Refusal

NAMESPACE = "http://www.alfresco.org/model/dictionary/1.0"
_CONSTRAINT_DEFAULTS: dict[str, dict[str, Any]] = {
    "LIST": {"caseSensitive": True, "sorted": False},
    "REGEX": {"requiresMatch": True},
}


def read_model(xml: bytes, dictionary: Dictionary) -> Model:
    try:
        return _Reader(fromstring(xml), dictionary).model(xml)
    except (ParseError, KeyError, ValueError) as error:
        raise Refusal(500, f"The model does not compile: {error}") from error


def _text(element: Element, path: str) -> str | None:
    text = element.findtext(path)
    return None if text is None else text.strip()


class _Reader:
    def __init__(self, root: Element, dictionary: Dictionary) -> None:
        if root.tag != f"{{{NAMESPACE}}}model":
            raise ValueError("the top element is not a model")
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        self.root = root
        self.own = {item.attrib["prefix"]: item.attrib["uri"] for item in root.iterfind("namespaces/namespace")}
        # A model may import a namespace under any prefix it likes.
        self.prefixes = {prefix: prefix for prefix in self.own} | {
            item.attrib["prefix"]: dictionary.prefixes[item.attrib["uri"]] for item in root.iterfind("imports/import")
        }
        self.constraints = {rule.name: rule for prop in dictionary.properties.values() for rule in prop.constraints}
        for item in root.iterfind("constraints/constraint"):
            rule = self.constraint(item, "")
            self.constraints[rule.name] = rule

    def name(self, written: str | None) -> str:
        prefix, _, local = (written or "").strip().partition(":")
        return f"{self.prefixes[prefix]}:{local}"

    def declared(self, element: Element) -> str:
        name = self.name(element.attrib["name"])
        if name.partition(":")[0] not in self.own:
            raise ValueError(f"{name} is not in a namespace of this model")
        return name

    def model(self, xml: bytes) -> Model:
        name = self.declared(self.root)
        elements = self.root.findall("types/type") + self.root.findall("aspects/aspect")
        classes = [self.cls(element, name) for element in elements]
        for names in ([cls.name for cls in classes], [prop.name for cls in classes for prop in cls.properties]):
            if len(set(names)) < len(names):
                raise ValueError("a name is defined twice")
        return Model(name, self.own, classes, xml)

    def cls(self, element: Element, model: str) -> Class:
        name, parent, archive = self.declared(element), _text(element, "parent"), _text(element, "archive")
        return Class(
            name,
            model,
            is_aspect=element.tag == "aspect",
            parent=self.name(parent) if parent else None,
            title=_text(element, "title"),
            archive=None if archive is None else archive == "true",
            properties=[self.prop(item, name) for item in element.iterfind("properties/property")],
            associations=[self.association(item, name) for item in element.iterfind("associations/*")],
            mandatory_aspects=[self.name(item.text) for item in element.iterfind("mandatory-aspects/aspect")],
        )

    def prop(self, element: Element, owner: str) -> Property:
        name, kind = self.declared(element), self.name(_text(element, "type")).removeprefix("d:")
        if kind not in DATA_TYPES:
            raise ValueError(f"{name} has an unknown data type")
        mandatory = _text(element, "mandatory") == "true"
        return Property(
            name,
            owner,
            kind,
            multiple=_text(element, "multiple") == "true",
            mandatory=mandatory,
            enforced=mandatory and element.find("mandatory[@enforced='true']") is not None,
            protected=_text(element, "protected") == "true",
            indexed=element.find("index[@enabled='false']") is None,
            default=element.findtext("default") or None,
            title=_text(element, "title"),
            constraints=tuple(self.constraint(item, name) for item in element.iterfind("constraints/constraint")),
        )

    def association(self, element: Element, owner: str) -> Association:
        return Association(
            self.declared(element),
            owner,
            self.name(_text(element, "target/class")),
            is_child=element.tag == "child-association",
            many_targets=_text(element, "target/many") != "false",
            many_sources=_text(element, "source/many") != "false",
        )

    def constraint(self, element: Element, prop: str) -> Constraint:
        if "ref" in element.attrib:
            return self.constraints[self.name(element.attrib["ref"])]
        kind = element.attrib["type"]
        parameters = dict(_CONSTRAINT_DEFAULTS.get(kind, {}))
        for item in element.iterfind("parameter"):
            key, values = item.attrib["name"], [value.text or "" for value in item.iter("value")]
            if item.find("list") is not None:
                parameters[key] = values
            elif key.endswith(("Length", "Value")):
                parameters[key] = (int if key.endswith("Length") else float)("".join(values))
            else:
                parameters[key] = {"true": True, "false": False}.get("".join(values).strip(), "".join(values))
        name = self.name(element.attrib["name"]) if "name" in element.attrib else f"{prop}_anon_0"
        return Constraint(name, kind, parameters)


def _add(parent: Element, tag: str, value: str | bool | None, **attributes: str) -> None:
    if value is not None:
        SubElement(parent, tag, attributes).text = str(value).lower() if isinstance(value, bool) else value


def _write_class(parent: Element, cls: Class) -> None:
    element = SubElement(parent, "aspect" if cls.is_aspect else "type", name=cls.name)
    _add(element, "parent", cls.parent)
    _add(element, "archive", cls.archive)
    properties, associations = SubElement(element, "properties"), SubElement(element, "associations")
    for prop in cls.properties:
        item = SubElement(properties, "property", name=prop.name)
        _add(item, "type", f"d:{prop.kind}")
        _add(item, "protected", prop.protected)
        _add(item, "mandatory", prop.mandatory, enforced=str(prop.enforced).lower())
        _add(item, "multiple", prop.multiple)
        _add(item, "default", prop.default)
    for link in cls.associations:
        item = SubElement(associations, "child-association" if link.is_child else "association", name=link.name)
        _add(SubElement(item, "source"), "many", link.many_sources)
        target = SubElement(item, "target")
        _add(target, "class", link.target)
        _add(target, "many", link.many_targets)
    aspects = SubElement(element, "mandatory-aspects")
    for aspect in cls.mandatory_aspects:
        _add(aspects, "aspect", aspect)


def write_model(model: Model, dictionary: Dictionary) -> bytes:
    if model.xml is not None:
        return model.xml
    root = Element("model", xmlns=NAMESPACE, name=model.name)
    used = ["d:"]
    for cls in model.classes:
        used += [cls.parent or cls.name, *cls.mandatory_aspects, *(link.target for link in cls.associations)]
    imports, namespaces = SubElement(root, "imports"), SubElement(root, "namespaces")
    for prefix in sorted({name.partition(":")[0] for name in used} - set(model.namespaces)):
        SubElement(imports, "import", uri=dictionary.uris[prefix], prefix=prefix)
    for prefix, uri in model.namespaces.items():
        SubElement(namespaces, "namespace", uri=uri, prefix=prefix)
    types, aspects = SubElement(root, "types"), SubElement(root, "aspects")
    for cls in model.classes:
        _write_class(aspects if cls.is_aspect else types, cls)
    indent(root)
    return bytes(tostring(root, encoding="UTF-8", xml_declaration=True))
