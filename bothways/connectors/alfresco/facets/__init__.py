"""What belongs to a node but takes requests of its own. Its type and aspects say which of these it may have."""

from collections.abc import Awaitable, Iterator
from dataclasses import replace

from bothways.connectors.alfresco import shapes
from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.facets.associations import Associations
from bothways.connectors.alfresco.facets.base import Facet, in_turn
from bothways.connectors.alfresco.facets.classification import Categories, Tags
from bothways.connectors.alfresco.facets.comments import Comments
from bothways.connectors.alfresco.facets.dashboard import Dashboard
from bothways.connectors.alfresco.facets.members import Members
from bothways.connectors.alfresco.facets.rules import Rules
from bothways.connectors.alfresco.session import Session
from bothways.connectors.alfresco.tracking import Recent
from bothways.connectors.gather import together
from bothways.errors import Rejected
from bothways.nodes import Association, Node, Value


class Facets:
    def __init__(self, session: Session, authorities: Authorities, owners: Recent[str, str]) -> None:
        self._session = session
        self._associations = Associations(session, authorities)
        categories = Categories(session)
        facets = (
            Tags(session),
            categories,
            Comments(session),
            Rules(session, categories, owners),
            Members(session, authorities),
            Dashboard(session, owners),
            self._associations,
        )
        self._by_kind: dict[str, Facet] = {kind: facet for facet in facets for kind in facet.kinds}

    async def complete(self, node: Node, parents: frozenset[Association] | None) -> Node:
        """The whole of a node that REST has shown. `parents` are its secondary parents, if those are known."""
        kinds = shapes.notes_of(node).facets
        if parents is None:
            parents = await self._associations.parents(node)
        peers, extras = await self._associations.peers(node) if shapes.PEERS in kinds else (frozenset(), {})
        for found in await together(self._by_kind[kind].read(node) for kind in sorted(kinds - {shapes.PEERS})):
            extras |= found
        return replace(node, associations=parents | peers, extras=extras, partial=False)

    def check(self, old: Node, new: Node) -> None:
        if unknown := sorted({key.partition("/")[0] for key in _changes(old, new)} - self._by_kind.keys()):
            raise Rejected(f"{self._session.name} has no place for extras of the kind {', '.join(unknown)}")

    async def write(self, old: Node, new: Node) -> None:
        await in_turn(self._writes(old, new))

    def _writes(self, old: Node, new: Node) -> Iterator[Awaitable[None]]:
        # Removals come first: many associations allow only one target.
        yield from (self._associations.remove(new, each) for each in sorted(old.associations - new.associations))
        yield from (self._associations.add(new, each) for each in sorted(new.associations - old.associations))
        by_facet: dict[Facet, dict[str, Value]] = {}
        for key, value in _changes(old, new).items():
            by_facet.setdefault(self._by_kind[key.partition("/")[0]], {})[key] = value
        yield from (facet.write(new, changes) for facet, changes in by_facet.items())


def _changes(old: Node, new: Node) -> dict[str, Value]:
    removed = dict.fromkeys(sorted(old.extras.keys() - new.extras.keys()))
    return removed | {key: value for key, value in sorted(new.extras.items()) if old.extras.get(key) != value}
