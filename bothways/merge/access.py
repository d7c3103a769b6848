"""Which of two sets of permissions lets fewer people in."""

from collections.abc import Sequence
from typing import cast

from bothways.fingerprints import INHERIT
from bothways.nodes import Permissions, Readers, Value

EVERYONE = "GROUP_EVERYONE"
_STRENGTH = {
    "Read": 1,
    "Consumer": 1,
    "SiteConsumer": 1,
    "Contributor": 2,
    "SiteContributor": 2,
    "Editor": 3,
    "Collaborator": 4,
    "SiteCollaborator": 4,
    "Coordinator": 6,
    "SiteManager": 6,
    "All": 7,
    "FullControl": 7,
}
_UNKNOWN_STRENGTH = 5
# Any other permission, a custom role included, is taken to include reading.
_WITHOUT_READING = frozenset(
    {"Write", "WriteProperties", "WriteContent", "Delete", "DeleteNode", "DeleteChildren", "Execute"}
    | {"AddChildren", "CreateChildren", "LinkChildren", "ReadPermissions", "ChangePermissions"}
    | {"Lock", "Unlock", "CheckOut", "CheckIn", "CancelCheckOut", "TakeOwnership", "SetOwner"}
)

Grants = tuple[tuple[str, bool], ...]


def _reading(grants: Grants) -> int:
    """-1 if reading is denied, 1 if it is allowed, 0 if the entries say nothing about it."""
    verdicts = {allowed for permission, allowed in grants if permission not in _WITHOUT_READING}
    return -1 if False in verdicts else len(verdicts)


def openness(field: str, value: Value) -> tuple[object, ...]:
    """Sort key for the values of one permission field: the strictest first. No two values tie."""
    if field == INHERIT:
        return (value is None,)
    grants = cast(Grants, value or ())
    denied = sum(not allowed for _, allowed in grants)
    granted = sorted((_STRENGTH.get(name, _UNKNOWN_STRENGTH) for name, allowed in grants if allowed), reverse=True)
    return _reading(grants), -denied, granted, grants


def _readers(chain: Sequence[Permissions]) -> tuple[set[str], set[str], bool]:
    nearest: dict[str, int] = {}
    for permissions in chain:
        for who in {entry.authority for entry in permissions.entries} - nearest.keys():
            grants = tuple(entry[1:] for entry in permissions.entries if entry.authority == who)
            if verdict := _reading(grants):
                nearest[who] = verdict
        if not permissions.inherit:
            break
    allowed = {who for who, verdict in nearest.items() if verdict > 0}
    return allowed, nearest.keys() - allowed, all(permissions.inherit for permissions in chain)


def readers_of(effective: Permissions) -> Readers:
    """In doubt it shuts out: a permission that we do not know grants nothing, and denying it denies reading."""
    entries = effective.entries
    allowed = frozenset(each.authority for each in entries if each.allowed and each.permission in _STRENGTH)
    denied = frozenset(each.authority for each in entries if not (each.allowed or each.permission in _WITHOUT_READING))
    return Readers(allowed - denied, denied)


def is_public(chain: Sequence[Permissions]) -> bool:
    """Whether everyone may read a node, given its permissions and then those above it."""
    allowed, denied, _ = _readers(chain)
    return EVERYONE in allowed and not denied


def no_wider(copy: Sequence[Permissions], original: Sequence[Permissions]) -> bool:
    """Whether the copy has no reader that the original lacks, whoever is in which group.

    Each chain runs from the node up to just below the route's root, whose permissions are its owner's choice.
    """
    allowed, denied, from_root = _readers(copy)
    original_allowed, original_denied, original_from_root = _readers(original)
    return allowed <= original_allowed and denied >= original_denied and from_root <= original_from_root
