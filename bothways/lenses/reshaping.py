"""Running a mapping on nodes: from a node to a flat record, and back."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from bothways.connectors.base import Definition, Model
from bothways.lenses.pane import Pane
from bothways.mapping import ASPECTS, FOLDER, NAME, PATH, TYPE, Mapping, Record, Unmappable
from bothways.mapping.dates import to_date
from bothways.mapping.numbers import to_boolean, to_integer, to_number
from bothways.mapping.records import NOTHING, RESERVED, as_text
from bothways.mapping.templates import safe_name, safe_path
from bothways.nodes import Listable, Node, Ref, Seen, Value

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_READERS: dict[str, Callable[[Any], Value]] = {
    "text": as_text,
    "integer": to_integer,
    "number": to_number,
    "boolean": to_boolean,
    "date": to_date,
}

Direction = Callable[[Record], Awaitable[Record]]


def _moment(milliseconds: int) -> datetime | None:
    return _EPOCH + timedelta(milliseconds=milliseconds) if milliseconds else None


def record_of(node: Node, root: str) -> Record:
    audit = node.audit
    own = {
        NAME: node.name,
        TYPE: node.type,
        ASPECTS: tuple(sorted(node.aspects)),
        PATH: node.path[node.ancestors.index(root) + 1 :] if root in node.ancestors else (),
        FOLDER: node.folder,
        "node.id": node.id,
        "node.mime": node.content.mime,
        "node.size": None if node.folder else node.content.size,
        "node.created": _moment(audit.created),
        "node.creator": audit.creator,
        "node.modified": _moment(audit.modified),
        "node.modifier": audit.modifier,
    }
    return {**node.properties, **{name: value for name, value in own.items() if value not in NOTHING}}


def _value(name: str, value: object) -> Value:
    """As a connector would give it, whatever a user's function made."""
    if isinstance(value, tuple | list):
        return tuple(_value(name, item) for item in value)
    if isinstance(value, dict):
        return {str(key): _value(name, item) for key, item in value.items()}
    if isinstance(value, date):
        return to_date(value)
    if isinstance(value, Decimal):
        return to_number(value)
    if isinstance(value, int) and not isinstance(value, bool):
        return to_integer(value)
    if value is None or isinstance(value, str | float | bool | Ref):
        return value
    raise ValueError(f"{name} holds a {type(value).__name__}, which no property can")


def _several(value: object) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list | set | frozenset) else (value,)


def _node_of(node: Node, record: Record) -> Node:
    name = as_text(record.get(NAME, node.name))
    try:
        properties = {key: _value(key, value) for key, value in record.items() if not key.startswith(RESERVED)}
        name = name if name == node.name else safe_name(name)
    except ValueError as error:
        raise Unmappable(f"mapping: {error}") from error
    return replace(
        node,
        name=name,
        type=as_text(record.get(TYPE, node.type)),
        aspects=frozenset(map(as_text, _several(record.get(ASPECTS, ())))),
        properties=properties,
        translations={
            key: texts for key, texts in node.translations.items() if properties.get(key) == node.properties.get(key)
        },
    )


def _fitted(name: str, value: Value, definition: Definition) -> Value:
    items = value.split(value.separator) if definition.multiple and isinstance(value, Listable) else _several(value)
    if len(items) > 1 and not definition.multiple:
        raise Unmappable(f"mapping: {name} takes one value, not several. Make them one with a join step")
    try:
        fitted = tuple(None if item is None else _READERS[definition.kind](item) for item in items)
    except ValueError as error:
        raise Unmappable(f"mapping: {name} needs a convert step: {error}") from error
    return fitted if definition.multiple else fitted[0]


def fitted(values: dict[str, Value], model: Model) -> dict[str, Value]:
    """Properties as that system will hold them."""
    known = {name: each for name in values if (each := model.definitions.get(name)) and each.kind in _READERS}
    return values | {name: _fitted(name, values[name], definition) for name, definition in known.items()}


def fit(node: Node, model: Model) -> Node:
    """The node as that system will hold it, so that nothing is left for the server to guess."""
    aspects = {each.aspect for name in node.properties if (each := model.definitions.get(name)) and each.aspect}
    return replace(node, properties=fitted(dict(node.properties), model), aspects=node.aspects | aspects)


class OneWay(Pane):
    def __init__(self, mapping: Mapping, root: Callable[[], str], target: Model | None, placing: bool) -> None:
        self._mapping, self._root, self._target, self._placing = mapping, root, target, placing

    async def show(self, node: Node) -> Node:
        before = record_of(node, self._root())
        record = await self._mapping.apply(before)
        mapped, path = _node_of(node, record), record.get(PATH, ())
        if self._placing:
            try:
                mapped = replace(mapped, seen=Seen(node, place=safe_path(_several(path))))
            except ValueError as error:
                raise Unmappable(f"mapping: {error}") from error
        elif path != before.get(PATH, ()):
            raise Unmappable(f'mapping: {PATH} was changed, which needs a last step of path: "{{{PATH}}}"')
        return fit(mapped, self._target) if self._target else mapped


class TwoWay(Pane):
    """Each side shows only what can make the round trip, so that nothing passes for an edit or a removal.

    After `rename: {a: b}`, the first system's own `b` and the second's own `a` are hidden, and stay as they are.
    """

    def __init__(self, mapping: Mapping, side: int) -> None:
        self._mapping, self._side = mapping, side
        self._out: Direction = mapping.revert if side else mapping.apply
        self._home: Direction = mapping.apply if side else mapping.revert

    async def show(self, node: Node) -> Node:
        record = portable(node)
        across = await self._out(record)
        returned = await self._home(across)
        if not record.keys() <= returned.keys():
            across = await self._out({name: value for name, value in record.items() if name in returned})
            returned = await self._home(across)
        if across.get(NAME) != node.name:
            raise Unmappable(f"mapping: on a two-way route, {NAME} cannot be changed")
        return _node_of(node, returned if self._side else across)

    async def unshow(self, node: Node) -> Node:
        return node if self._side else _node_of(node, await self._mapping.revert(portable(node)))


def portable(node: Node) -> Record:
    """As `record_of`, less what differs between a node and its copy."""
    return {
        **node.properties,
        NAME: node.name,
        TYPE: node.type,
        ASPECTS: tuple(sorted(node.aspects)),
        FOLDER: node.folder,
    }
