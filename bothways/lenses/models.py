"""Two systems' content models: the same namespace under other prefixes, and names that only one of them has."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from bothways.connectors.base import Model
from bothways.lenses.pane import Pane
from bothways.nodes import DOCUMENT, FOLDER, Node

KINDS = {"type": "types", "aspect": "aspects", "property": "properties", "association": "associations"}
# The extra that stands for an association with a person: person/TYPE/NAME.
_PERSON = "person/"


def _prefixed(name: str, prefixes: Mapping[str, str]) -> str:
    prefix, colon, rest = name.partition(":")
    return f"{prefixes[prefix]}:{rest}" if colon and prefix in prefixes else name


def _renamed(node: Node, rename: Callable[[str], str]) -> Node:
    return replace(
        node,
        type=rename(node.type),
        aspects=frozenset(map(rename, node.aspects)),
        properties={rename(name): value for name, value in node.properties.items()},
        translations={rename(name): texts for name, texts in node.translations.items()},
        associations=frozenset(each._replace(type=rename(each.type)) for each in node.associations),
        extras={
            _PERSON + rename(key.removeprefix(_PERSON)) if key.startswith(_PERSON) else key: value
            for key, value in node.extras.items()
        },
    )


class Prefixes(Pane):
    """Shows the second system's names under the first's prefixes.

    Where a prefix means another namespace across the way, a name is shown as `prefix@system:name`. No system has
    such a name, so it is missing rather than mistaken.
    """

    def __init__(self, models: tuple[Model, Model], first: str, second: str) -> None:
        ours, theirs = (model.namespaces for model in models)
        by_uri = {uri: prefix for prefix, uri in ours.items()}
        shown = {
            prefix: by_uri.get(uri, f"{prefix}@{second}" if prefix in ours else prefix)
            for prefix, uri in theirs.items()
        }
        self.shown = {prefix: new for prefix, new in shown.items() if new != prefix}
        self._own = {prefix: f"{prefix}@{first}" for prefix in self.shown if prefix in ours}
        self._own |= {new: prefix for prefix, new in self.shown.items()}

    def name(self, name: str) -> str:
        return _prefixed(name, self.shown)

    def model(self, model: Model) -> Model:
        return model._replace(
            namespaces={self.shown.get(prefix, prefix): uri for prefix, uri in model.namespaces.items()},
            definitions={
                self.name(name): each._replace(aspect=each.aspect and self.name(each.aspect))
                for name, each in model.definitions.items()
            },
            supers={self.name(name): tuple(map(self.name, above)) for name, above in model.supers.items()},
            types=frozenset(map(self.name, model.types)),
            aspects=frozenset(map(self.name, model.aspects)),
            properties=frozenset(map(self.name, model.properties)),
            associations=frozenset(map(self.name, model.associations)),
        )

    async def show(self, node: Node) -> Node:
        return _renamed(node, self.name)

    async def unshow(self, node: Node) -> Node:
        return _renamed(node, lambda name: _prefixed(name, self._own))


class LeaveOut(Pane):
    """Hides what the other side's model lacks. The engine never sees it, so cannot take it for removed."""

    def __init__(self, other: Model) -> None:
        self._other = other

    async def show(self, node: Node) -> Node:
        other = self._other
        return replace(
            node,
            type=node.type if node.type in other.types else FOLDER if node.folder else DOCUMENT,
            aspects=node.aspects & other.aspects,
            properties={name: value for name, value in node.properties.items() if name in other.properties},
            translations={name: texts for name, texts in node.translations.items() if name in other.properties},
            associations=frozenset(each for each in node.associations if each.type in other.associations),
            extras={
                key: value
                for key, value in node.extras.items()
                if not key.startswith(_PERSON) or key.split("/")[1] in other.associations
            },
        )


def lacking(model: Model, node: Node) -> Iterator[str]:
    """What the node has and the model does not, each as "kind name"."""
    names = [node.type], node.aspects, node.properties, {each.type for each in node.associations}
    for (kind, field), used in zip(KINDS.items(), names, strict=True):
        yield from (f"{kind} {name}" for name in sorted(used) if name not in getattr(model, field))


def only_in(model: Model, other: Model) -> dict[str, list[str]]:
    """By namespace URI, what `other` lacks. Both must use the same prefixes."""
    found: dict[str, list[str]] = {}
    for kind, field in KINDS.items():
        for name in sorted(getattr(model, field) - getattr(other, field)):
            prefix, _, local = name.partition(":")
            found.setdefault(model.namespaces.get(prefix, prefix), []).append(f"{kind} {local}")
    return found
