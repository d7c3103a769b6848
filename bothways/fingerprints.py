"""A node as a flat set of fields that merge one by one, and the fingerprints by which changes are noticed.

Fingerprints are stored, so what goes into them is part of the stored format.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import Any, cast

import msgpack

from bothways.nodes import DOCUMENT, FOLDER, Association, Entry, Node, Permissions, Ref, Value

Fields = dict[str, Value]

NAME, PARENT, TYPE, OWNER, MIME, INHERIT = "name", "parent", "type", "owner", "mime", "inherit"
ACL, ASPECT, PROPERTY, ASSOCIATION, EXTRA = "acl/", "aspect/", "property/", "association/", "extra/"

_REF = 1  # msgpack extension type


def is_permission(field: str) -> bool:
    return field == INHERIT or field.startswith(ACL)


def association_field(association: Association) -> str:
    return f"{ASSOCIATION}{'parent' if association.parent else 'peer'}/{association.type}/{association.other}"


def association_of(field: str) -> Association:
    _, kind, type_, other = field.split("/", 3)
    return Association(type_, other, kind == "parent")


def permission_fields(permissions: Permissions) -> Fields:
    """One field per authority. Inheriting is the default, so only its absence is a field."""
    grants = defaultdict(list)
    for entry in sorted(permissions.entries):
        grants[ACL + entry.authority].append((entry.permission, entry.allowed))
    found: Fields = {name: tuple(pairs) for name, pairs in grants.items()}
    if not permissions.inherit:
        found[INHERIT] = False
    return found


def _plain_fields(node: Node) -> Fields:
    found: Fields = {NAME: node.name, PARENT: Ref(node.parent), TYPE: node.type}
    if node.owner:
        found[OWNER] = node.owner
    # Servers invent a type for a document without bytes, and each invents its own.
    if node.content.size and node.content.mime:
        found[MIME] = node.content.mime
    for aspect in node.aspects:
        found[ASPECT + aspect] = True
    for name, value in node.properties.items():
        found[PROPERTY + name] = value
    for association in node.associations:
        found[association_field(association)] = True
    for name, value in node.extras.items():
        found[EXTRA + name] = value
    return found


def fields_of(node: Node) -> Fields:
    """Everything that merges by field. Bytes, versions and locks have rules of their own."""
    assert node.permissions is not None, "only whole nodes are merged"
    return _plain_fields(node) | permission_fields(node.permissions)


def with_fields(node: Node, changes: Mapping[str, Value]) -> Node:
    """The node with these fields set, or removed where the value is None."""
    fields: dict[str, Any] = {
        name: value for name, value in {**fields_of(node), **changes}.items() if value is not None
    }

    def under(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}

    entries = frozenset(Entry(who, *grant) for who, grants in under(ACL).items() for grant in grants)
    return replace(
        node,
        name=fields[NAME],
        parent=fields[PARENT].id,
        type=fields[TYPE],
        owner=fields.get(OWNER),
        content=node.content._replace(mime=fields.get(MIME, node.content.mime)),
        aspects=frozenset(under(ASPECT)),
        properties=under(PROPERTY),
        permissions=Permissions(INHERIT not in fields, entries),
        associations=frozenset(association_of(name) for name in fields if name.startswith(ASSOCIATION)),
        extras=under(EXTRA),
    )


def narrowed(node: Node, keep: Callable[[str], bool]) -> Node:
    """The node without the other fields, or with their plain values where there must be one."""
    dropped: Fields = {name: None for name in fields_of(node) if not keep(name)}
    if TYPE in dropped:
        dropped[TYPE] = FOLDER if node.folder else DOCUMENT
    return with_fields(node, dropped) if dropped else node


def refs_in(value: Value) -> Iterator[str]:
    if isinstance(value, Ref):
        yield value.id
    elif isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from refs_in(item)


def _canonical(value: Value) -> object:
    if isinstance(value, str):
        return value
    if isinstance(value, Ref):
        return msgpack.ExtType(_REF, value.id.encode())
    if isinstance(value, tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    return value


_packer = msgpack.Packer(datetime=True)


def pack_value(value: Value) -> bytes:
    """Equal values give equal bytes."""
    return cast(bytes, _packer.pack(_canonical(value)))


def unpack_value(data: bytes) -> Value:
    return cast(Value, msgpack.unpackb(data, use_list=False, timestamp=3, ext_hook=lambda _, raw: Ref(raw.decode())))


def fingerprint(value: Value) -> bytes:
    return blake2b(pack_value(value), digest_size=8).digest()


def fingerprints(fields: Mapping[str, Value]) -> dict[str, bytes]:
    return {name: fingerprint(value) for name, value in fields.items()}


def summary(node: Node, route: str) -> bytes:
    """One fingerprint of all that a feed can show of a node: not its permissions, and of its bytes only the size."""
    stamp, lock = node.stamps.get(route), node.lock
    rest = (node.content.size, node.label, stamp and stamp.origin, lock and (lock.holder, lock.mirror))
    return fingerprint((_plain_fields(node), rest))
