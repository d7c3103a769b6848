"""What the facets have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Mapping
from typing import ClassVar

from bothways.connectors.alfresco.session import Session
from bothways.errors import Rejected, Stale
from bothways.nodes import Node, Value

Extras = Mapping[str, Value]


class Facet(ABC):
    """One kind of a node's `extras`."""

    # The first step of the names that it gives its items. The first of these also names the facet.
    kinds: ClassVar[tuple[str, ...]]

    def __init__(self, session: Session) -> None:
        self._session = session

    @abstractmethod
    async def read(self, node: Node) -> Extras: ...

    @abstractmethod
    async def write(self, node: Node, changes: Extras) -> None:
        """Set these items, and remove those that are None. Safe to repeat."""


def item_name(key: str) -> str:
    return key.partition("/")[2]


async def in_turn(writes: Iterable[Awaitable[object]]) -> None:
    """An item that the server refuses stops no other. The first refusal is raised at the end."""
    refusals: list[Exception] = []
    for write in writes:
        try:
            await write
        except (Rejected, Stale) as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
