"""The dictionary over REST."""

from ..core.dictionary import Class
from ..core.errors import Refusal
from . import render
from .call import Call, Json, compact
from .routing import route


def _entry(call: Call, cls: Class, *, full: bool) -> Json:
    dictionary = call.repo.dictionary
    shape, prefix = dictionary.shapes[cls.name], cls.name.partition(":")[0]
    links = [link for name in shape.lineage for link in dictionary.classes[name].associations]
    shown = compact(id=cls.name, title=cls.title, parentId=cls.parent)
    shown["model"] = {"id": cls.model, "namespaceUri": dictionary.uris[prefix], "namespacePrefix": prefix}
    shown |= {"isContainer": any(link.is_child for link in links), "includedInSupertypeQuery": True}
    if shape.archive:
        shown["isArchive"] = True
    details = {
        "properties": render.definitions(list(shape.properties)),
        "mandatoryAspects": list(shape.mandatory_aspects),
        "associations": [
            {
                "id": link.name,
                "isChild": link.is_child,
                "isProtected": False,
                "source": {"cls": link.owner, "isMany": link.many_sources, "isMandatory": False},
                "target": {"cls": link.target, "isMany": link.many_targets, "isMandatory": False},
            }
            for link in links
        ],
    }
    return shown | {key: value for key, value in details.items() if full or key in call.include}


def _one(call: Call, name: str, *, aspect: bool) -> Json:
    cls = call.repo.dictionary.classes.get(name)
    if cls is None or cls.is_aspect != aspect:
        raise Refusal(404, f"The entity with id: {name} was not found")
    return {"entry": _entry(call, cls, full=True)}


def _all(call: Call, *, aspect: bool) -> Json:
    classes = [cls for cls in call.repo.dictionary.classes.values() if cls.is_aspect == aspect]
    return call.page(classes, lambda cls: _entry(call, cls, full=False))


@route("GET /types")
def list_types(call: Call) -> Json:
    return _all(call, aspect=False)


@route("GET /aspects")
def list_aspects(call: Call) -> Json:
    return _all(call, aspect=True)


@route("GET /types/{name}")
def get_type(call: Call, name: str) -> Json:
    return _one(call, name, aspect=False)


@route("GET /aspects/{name}")
def get_aspect(call: Call, name: str) -> Json:
    return _one(call, name, aspect=True)
