"""A read-only look inside the repository, for checkers that should not have to trust its HTTP API."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from .core import access, acls
from .core.repository import Repository
from .core.state import LIVE, Entry, Node


@dataclass(frozen=True, slots=True)
class Commit:
    """What an `after_commit` callback is told."""

    user: str
    time_ms: int
    nodes: tuple[str, ...]  # made, changed, trashed, restored or deleted
    acls_changed: bool


class NodeView:
    """Shows a node as it is now. Properties are as stored: see `core/values.py`."""

    def __init__(self, repo: Repository, node: Node) -> None:
        self._repo = repo
        self._node = node
        self.id = node.version_of or node.id

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def type(self) -> str:
        return self._node.type

    @property
    def parent(self) -> str | None:
        return None if "sys:archived" in self._node.aspects else self._node.parent

    @property
    def trashed(self) -> bool:
        return self._repo.state.nodes[self.id].store != LIVE

    @property
    def aspects(self) -> tuple[str, ...]:
        return tuple(self._node.aspects)

    @property
    def properties(self) -> Mapping[str, Any]:
        return MappingProxyType(self._node.props)

    @property
    def content(self) -> bytes | None:
        return self._node.content.data.read() if self._node.content else None

    @property
    def size(self) -> int:
        return self._node.content.data.size if self._node.content else 0

    @property
    def children(self) -> list["NodeView"]:
        return [NodeView(self._repo, child) for child in self._repo.children(self._node)]

    @property
    def versions(self) -> dict[str | None, "NodeView"]:
        """By label, oldest first."""
        return {version.label: NodeView(self._repo, version.frozen) for version in self._node.versions}

    @property
    def permissions(self) -> tuple[tuple[Entry, ...], bool]:
        """The local entries, each (authority, permission, allowed), and whether the node inherits."""
        return acls.settings(self._repo, self._node)

    @property
    def targets(self) -> list[tuple[str, str]]:
        return list(self._node.targets)

    @property
    def secondary_parents(self) -> list[tuple[str, str]]:
        return list(self._node.secondary_parents)

    def readable_by(self, user: str) -> bool:
        state = self._repo.state
        return access.holds(state, user, access.authorities_of(state, user), state.nodes[self.id], "Read")

    @property
    def readers(self) -> list[str]:
        """Every person who may read the node, its owner and the administrators included."""
        return [person.id for person in self._repo.state.people.values() if self.readable_by(person.id)]

    def walk(self) -> list["NodeView"]:
        """This node and all below it, parents first."""
        return [NodeView(self._repo, node) for node in self._repo.subtree(self._node)]


class View:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo

    def node(self, node_id: str) -> NodeView | None:
        """A live or trashed node."""
        node = self._repo.state.nodes.get(node_id)
        return NodeView(self._repo, node) if node else None

    def at(self, path: str) -> NodeView | None:
        """The live node at a path from Company Home."""
        node: Node | None = self._repo.place("Company Home")
        for name in filter(None, path.split("/")):
            node = node and self._repo.child(node, name)
        return NodeView(self._repo, node) if node else None

    def trashcan(self) -> list[NodeView]:
        """The top node of each deleted tree, oldest first."""
        return NodeView(self._repo, self._repo.place("trash")).children
