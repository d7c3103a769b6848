"""People and groups that have other names on the second system."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from bothways.lenses.pane import Pane
from bothways.nodes import Node, Permissions

_GROUP = "GROUP_"
_BUILT_IN = ("GROUP_EVERYONE", "system", "guest")
# The kinds of extra whose key ends in a name, and how many parts come before it.
_NAMING = {"member": 1, "person": 2}

Rename = Callable[[str], str]


def _folded(name: str) -> str:
    """People's names ignore letter case, and those of groups do not."""
    return name if name.startswith(_GROUP) else name.lower()


def check_names(names: dict[str, str]) -> dict[str, str]:
    for old, new in names.items():
        for name in (old, new):
            if not name.strip() or _folded(name) in _BUILT_IN or name.startswith("ROLE_"):
                raise ValueError(f"{name!r} cannot be renamed, or be the new name of another")
        if old.startswith(_GROUP) != new.startswith(_GROUP):
            raise ValueError(f"one of {old} and {new} is a person and the other a group. Groups start with {_GROUP}")
    for side in (list(names), list(names.values())):
        folded = [*map(_folded, side)]
        if twice := [name for name in side if folded.count(_folded(name)) > 1]:
            raise ValueError(f"{twice[0]} is named twice, so two would share their rights. Map one to one")
    return names


class Authorities(Pane):
    """The map, completed so that no two names ever meet.

    With `ann: anne`, the first system's own `anne` is somebody else, and must not get the second's account of that
    name. She becomes `anne-of-FIRST` there, and likewise the second's own `ann` becomes `ann-of-SECOND`.
    """

    def __init__(self, names: Mapping[str, str], first: str, second: str) -> None:
        olds, news = {*map(_folded, names)}, {*map(_folded, names.values())}
        pairs = [
            *names.items(),
            *((new, f"{new}-of-{first}") for new in names.values() if _folded(new) not in olds),
            *((f"{old}-of-{second}", old) for old in names if _folded(old) not in news),
        ]
        self._there = {_folded(old): new for old, new in pairs}
        self._back = {_folded(new): old for old, new in pairs}

    def there(self, name: str) -> str:
        return self._there.get(_folded(name), name)

    def back(self, name: str) -> str:
        return self._back.get(_folded(name), name)

    async def show(self, node: Node) -> Node:
        return _renamed(node, self.there)

    async def unshow(self, node: Node) -> Node:
        return _renamed(node, self.back)


def renamed_entries(permissions: Permissions, rename: Rename) -> Permissions:
    entries = frozenset(entry._replace(authority=rename(entry.authority)) for entry in permissions.entries)
    return Permissions(permissions.inherit, entries)


def _renamed(node: Node, rename: Rename) -> Node:
    def key(extra: str) -> str:
        before = _NAMING.get(extra.partition("/")[0])
        *head, name = extra.split("/", before or 0)
        return "/".join((*head, rename(name))) if before else extra

    return replace(
        node,
        permissions=node.permissions and renamed_entries(node.permissions, rename),
        owner=node.owner and rename(node.owner),
        lock=node.lock and node.lock._replace(holder=rename(node.lock.holder)),
        extras={key(extra): value for extra, value in node.extras.items()},
        audit=node.audit._replace(creator=rename(node.audit.creator), modifier=rename(node.audit.modifier)),
    )
