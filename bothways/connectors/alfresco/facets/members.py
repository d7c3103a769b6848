"""A site's own members, people and groups alike, as `member/NAME` with the role as its value."""

from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.facets.base import Extras, Facet, in_turn, item_name
from bothways.connectors.alfresco.session import Refusal, Session, site_path
from bothways.connectors.gather import together
from bothways.nodes import Node, Value

MANAGER = "SiteManager"


class Members(Facet):
    kinds = ("member",)

    def __init__(self, session: Session, authorities: Authorities) -> None:
        super().__init__(session)
        self._authorities = authorities

    async def read(self, node: Node) -> Extras:
        async def roles(kind: str, **params: str) -> dict[str, Value]:
            entries = self._session.entries(site_path(node.name, kind), **params)
            return {f"member/{entry['id']}": entry["role"] async for entry in entries}

        people, groups = await together([roles("members", where="(isMemberOfGroup=false)"), roles("group-members")])
        return people | groups

    async def write(self, node: Node, changes: Extras) -> None:
        present = await self.read(node)
        # A site may not lose its last manager, so new ones come first.
        keys = sorted(changes, key=lambda key: changes[key] != MANAGER)
        await in_turn(self._set(node, item_name(key), present.get(key), changes[key]) for key in keys)

    async def _set(self, site: Node, name: str, old: Value, role: Value) -> None:
        kind = "group-members" if name.startswith("GROUP_") else "members"
        if role == old:
            return
        if role is None:
            await self._session.delete(site_path(site.name, kind, name))
        elif old:
            await self._session.call("PUT", site_path(site.name, kind, name), json={"role": role})
        else:
            name = await self._authorities.ensure(name)
            try:
                await self._session.call("POST", site_path(site.name, kind), json={"id": name, "role": role})
            except Refusal as refusal:
                if refusal.status != 409:
                    raise
                # The sites API refuses a role of one's own to whoever has one through a group.
                await self._authorities.join(role_group(site.name, str(role)), name)


def role_group(site: str, role: str) -> str:
    return f"GROUP_site_{site}_{role}"
