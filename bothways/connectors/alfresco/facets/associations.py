"""Peer associations and secondary parents. One that leads to a person is the extra `person/TYPE/NAME`."""

import json
from urllib.parse import quote

from bothways.connectors.alfresco import shapes
from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.dictionary import is_local_association
from bothways.connectors.alfresco.facets.base import Extras, Facet, in_turn
from bothways.connectors.alfresco.session import SEARCH, Refusal, Session, node_path
from bothways.errors import Flaky, Rejected, Stale
from bothways.nodes import Association, Node, Value


class Associations(Facet):
    kinds = (shapes.PEERS,)

    def __init__(self, session: Session, authorities: Authorities) -> None:
        super().__init__(session)
        self._authorities = authorities

    async def parents(self, node: Node) -> frozenset[Association]:
        entries = self._session.entries(node_path(node.id, "parents"), where="(isPrimary=false)")
        found = [Association(entry["association"]["assocType"], entry["id"], True) async for entry in entries]
        return frozenset(each for each in found if not is_local_association(each.type))

    async def peers(self, node: Node) -> tuple[frozenset[Association], dict[str, Value]]:
        nodes, people = set(), dict[str, Value]()
        for association, person in await self._targets(node):
            if person:
                people[f"{shapes.PEERS}/{association.type}/{person}"] = True
            else:
                nodes.add(association)
        return frozenset(nodes), people

    async def read(self, node: Node) -> Extras:
        return (await self.peers(node))[1]

    async def _targets(self, node: Node) -> list[tuple[Association, str | None]]:
        return [
            (Association(kind, entry["id"]), entry.get("properties", {}).get("cm:userName"))
            async for entry in self._session.entries(node_path(node.id, "targets"), include="properties")
            if not is_local_association(kind := entry["association"]["assocType"])
        ]

    async def add(self, node: Node, association: Association) -> None:
        kind, other, parent = association
        path = node_path(other, "secondary-children") if parent else node_path(node.id, "targets")
        body = {"assocType": kind} | ({"childId": node.id} if parent else {"targetId": other})
        try:
            await self._session.call("POST", path, json=body)
        except Refusal as refusal:
            if refusal.status == 404:
                raise Stale(f"{self._session.name}: the other end of {kind} from {node.name} is gone") from refusal
            if refusal.status != 409:
                raise
            # Either it is there already, or the folder has another node of this name.
            if parent and association not in await self.parents(node):
                raise Rejected(f"{node.name} cannot also be filed in folder {other}: {refusal}") from refusal

    async def remove(self, node: Node, association: Association) -> None:
        kind, other, parent = association
        path = node_path(other, "secondary-children", node.id) if parent else node_path(node.id, "targets", other)
        await self._session.delete(f"{path}?assocType={quote(kind, safe='')}")

    async def write(self, node: Node, changes: Extras) -> None:
        await in_turn(self._assign(node, key, bool(wanted)) for key, wanted in changes.items())

    async def _assign(self, node: Node, key: str, wanted: bool) -> None:
        _, kind, name = key.split("/", 2)
        if wanted:
            await self.add(node, Association(kind, await self._person(await self._authorities.ensure(name))))
            return
        for association, person in await self._targets(node):
            if (association.type, person) == (kind, name):
                await self.remove(node, association)

    async def _person(self, name: str) -> str:
        """The id of a person's node. The database answers this query, so it needs no search index."""
        query = f'TYPE:"cm:person" AND =cm:userName:{json.dumps(name, ensure_ascii=False)}'
        body = {"query": {"query": query}, "include": ["properties"]}
        for item in (await self._session.call("POST", "/search", "list", api=SEARCH, json=body)).get("entries", ()):
            if item["entry"].get("properties", {}).get("cm:userName") == name:
                return str(item["entry"]["id"])
        raise Flaky(f"{self._session.name}: a search does not find the person {name}")
