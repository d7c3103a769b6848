"""Memberships of the groups that we created.

Each is created inside the group CREATED, and joins one more that names its source. Those two hold no rights; an
administrator who takes a group out of them has taken it over.
"""

from urllib.parse import quote

from bothways.connectors.alfresco.authorities import CREATED, Authorities, group_path
from bothways.connectors.alfresco.session import Session
from bothways.connectors.gather import together
from bothways.errors import Rejected

FOLLOWS = CREATED + "_follows_"


class Groups:
    def __init__(self, session: Session, authorities: Authorities) -> None:
        self._session, self._authorities = session, authorities

    async def members(self, group: str) -> frozenset[str] | None:
        # REST asks the search index, and without one finds every group empty.
        path = f"/api/groups/{quote(group.removeprefix('GROUP_'), safe='')}/children"
        if (answer := await self._session.script("GET", path)) is None:
            return None
        return frozenset(
            "GROUP_" * (item["authorityType"] == "GROUP") + item["shortName"] for item in answer.json()["data"]
        )

    async def _parents(self, group: str) -> list[str]:
        return list((await self._session.find(group_path(group), include="parentIds") or {}).get("parentIds", ()))

    async def copied(self, source: str) -> dict[str, bool]:
        created = sorted(name for name in await self.members(CREATED) or () if name.startswith("GROUP_"))
        markers = [name for name in created if name.startswith(FOLLOWS)]
        following = dict(zip(markers, await together(map(self.members, markers)), strict=True))
        taken = set(markers).union(*(names or () for names in following.values()))
        ours = following.get(FOLLOWS + source) or ()
        return {name: name in ours for name in created if name in ours or name not in taken}

    async def follow(self, group: str, source: str, members: frozenset[str]) -> bool:
        parents, marker = await self._parents(group), FOLLOWS + source
        if CREATED not in parents or any(name.startswith(FOLLOWS) and name != marker for name in parents):
            raise Rejected(f"{self._session.name}: {group} was not created by Bothways for that source")
        if marker not in parents:
            await self._authorities.join(await self._authorities.ensure(marker), group)
        present = {_folded(name): name for name in await self.members(group) or ()}
        wanted = {_folded(name): name for name in members}
        for name in sorted(present.keys() - wanted.keys()):
            await self._authorities.leave(group, present[name])
        added = sorted(wanted[name] for name in wanted.keys() - present.keys())
        if added and (powerful := await self._administrators_above(group)):
            raise Rejected(f"{self._session.name}: {group} is part of {powerful}, so add {', '.join(added)} by hand")
        for name in added:
            await self._authorities.join(group, await self._authorities.ensure(name))
        return marker not in parents or present.keys() != wanted.keys()

    async def _administrators_above(self, group: str) -> str | None:
        above = [group]
        for name in above:
            if name.upper().endswith("_ADMINISTRATORS"):
                return name
            above += [each for each in await self._parents(name) if each not in above and not each.startswith(CREATED)]
        return None


def _folded(name: str) -> str:
    """People's names ignore letter case, and those of groups do not."""
    return name if name.startswith("GROUP_") else name.lower()
