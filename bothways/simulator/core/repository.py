"""The repository's state, and the unit of work that changes it.

Every change goes through `put`, `pop` or `set`, which note how to take it back. That makes a request all or nothing
at a cost in proportion to what it touched. Counters are not taken back, so ids have gaps, as in a real database.
"""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeVar

from .dictionary import Dictionary
from .errors import Refusal
from .state import LIVE, SYSTEM, Batch, Feed, Node, State
from .stock import stock_dictionary

K = TypeVar("K")
V = TypeVar("V")

# On a clock that stands still, successive edits push cm:modified ahead of it. Up to here that is not "the future".
_AHEAD_MS = 1000


@dataclass(slots=True)
class Work:
    """What one transaction has done so far, and what is left for its end."""

    user: str = SYSTEM
    language: str = "en"
    now: int = 0
    undo: list[tuple[Any, ...]] = field(default_factory=list)
    txn: Batch | None = None
    change_set: Batch | None = None
    authorities: dict[str, None] | None = None
    created: dict[str, Node] = field(default_factory=dict)
    edited: dict[str, Node] = field(default_factory=dict)
    versioned: dict[str, Node] = field(default_factory=dict)
    newly_versionable: dict[str, Node] = field(default_factory=dict)
    new_content: dict[str, Node] = field(default_factory=dict)
    new_properties: dict[str, Node] = field(default_factory=dict)
    models: dict[str, Node] = field(default_factory=dict)
    parents: dict[str, Node] = field(default_factory=dict)  # whose cm:modified follows in a later transaction
    uploads: dict[str, Node] = field(default_factory=dict)  # to extract metadata from
    events: list[tuple[str, Node, str]] = field(default_factory=list)  # for rules: trigger, node, folder


class Repository:
    def __init__(self, now: Callable[[], int], random: Random) -> None:
        self.now = now
        self.random = random
        self.state = State(self.new_uuid(), stock_dictionary())
        self.work = Work()
        self.memory_locks: dict[str, dict[str, Any]] = {}  # ephemeral, so in no backup

    @property
    def dictionary(self) -> Dictionary:
        return self.state.dictionary

    def new_uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def put(self, table: dict[K, V], key: K, value: V) -> None:
        self.work.undo.append((table.__setitem__, key, table[key]) if key in table else (table.pop, key))
        table[key] = value

    def pop(self, table: dict[K, V], key: K) -> None:
        if key in table:
            self.work.undo.append((table.__setitem__, key, table.pop(key)))

    def set(self, row: object, attribute: str, value: object) -> None:
        self.work.undo.append((setattr, row, attribute, getattr(row, attribute)))
        setattr(row, attribute, value)

    def roll_back(self) -> None:
        for action, *arguments in reversed(self.work.undo):
            action(*arguments)

    def find(self, id_or_ref: str, store: str = LIVE) -> Node | None:
        node = self.state.nodes.get(id_or_ref.removeprefix(store + "/"))
        return node if node and node.store == store else None

    def get(self, id_or_ref: str, store: str = LIVE) -> Node:
        if node := self.find(id_or_ref, store):
            return node
        raise Refusal(404, f"The entity with id: {id_or_ref} was not found")

    def place(self, name: str) -> Node:
        return self.state.nodes[self.state.places[name]]

    def child(self, parent: Node, name: str, via: str = "cm:contains") -> Node | None:
        return self.state.nodes.get(parent.names.get((via, name.lower()), ""))

    def children(self, parent: Node) -> list[Node]:
        return [self.state.nodes[child] for child in parent.children]

    def ancestors(self, node: Node) -> Iterator[Node]:
        """Primary parents, nearest first."""
        while node.parent:
            node = self.state.nodes[node.parent]
            yield node

    def subtree(self, top: Node) -> list[Node]:
        """`top` and its primary descendants, parents first."""
        nodes = [top]
        for node in nodes:
            nodes += self.children(node)
        return nodes

    def is_a(self, node: Node, cls: str) -> bool:
        return cls in node.aspects or self.state.dictionary.is_a(node.type, cls)

    def open_batch(self, feed: Feed) -> Batch:
        feed.last_id += 1
        batch = Batch(feed.last_id)
        self.put(feed.batches, batch.id, batch)
        return batch

    def touch(self, node: Node) -> None:
        """Move a row into this transaction, and so out of the one that touched it last."""
        txn = self.work.txn = self.work.txn or self.open_batch(self.state.transactions)
        if node.txn != txn.id:
            self._leave_transaction(node)
            self.set(node, "txn", txn.id)
        (txn.deletes if node.former_dbid else txn.updates)[node.dbid] = None

    def modify(self, node: Node) -> None:
        """Touch a node as an edit, which moves its audit fields once per transaction."""
        self.touch(node)
        work = self.work
        if node.id in work.edited:
            return
        work.edited[node.id] = node
        if "cm:auditable" in node.aspects:
            before = node.props["cm:modified"]
            if before < work.now + _AHEAD_MS:
                self.put(node.props, "cm:modified", max(work.now, before + 1))
            self.put(node.props, "cm:modifier", work.user)

    def insert(self, node: Node) -> None:
        """Give a node a new row. That erases its tombstone in the same store."""
        state = self.state
        if node.ref in state.tombstones:
            self.erase(state.rows[state.tombstones[node.ref]])
        state.last_dbid += 1
        self.set(node, "dbid", state.last_dbid)
        self.put(state.rows, node.dbid, node)
        self.touch(node)

    def erase(self, node: Node) -> None:
        self._leave_transaction(node)
        self.pop(self.state.rows, node.dbid)
        self.pop(self.state.tombstones, node.ref)

    def bury(self, node: Node) -> None:
        """Replace a node's row by a tombstone."""
        self.erase(node)
        tombstone = Node(node.id, node.store, "sys:deleted", former_dbid=node.dbid)
        self.insert(tombstone)
        self.put(self.state.tombstones, node.ref, tombstone.dbid)

    def _leave_transaction(self, node: Node) -> None:
        if batch := self.state.transactions.batches.get(node.txn):
            self.pop(batch.deletes if node.former_dbid else batch.updates, node.dbid)
