"""Users and groups, from the workspace `security`. A user's node holds a password hash, so none is kept."""

import asyncio
import uuid
from collections.abc import Iterator
from hashlib import md5
from typing import NamedTuple

from bothways.connectors.base import Person
from bothways.connectors.gather import shared
from bothways.connectors.jcr.items import ABSENT, Item
from bothways.connectors.jcr.session import Session
from bothways.errors import Flaky
from bothways.fingerprints import refs_in
from bothways.nodes import EVERYONE

WORKSPACE, TOP = "security", "/rep:security"
GROUP = "GROUP_"
_GROUPS = f"{TOP}/rep:authorizables/rep:groups"
_KEPT_SECONDS = 60


class _User(NamedTuple):
    name: str
    uuid: str
    disabled: bool


def _groups(item: Item) -> Iterator[Item]:
    if item.type == "rep:Group":
        yield item
    else:
        for child in item.children.values():
            yield from _groups(child)


def _members(item: Item) -> set[str]:
    """Those of a large group are spread over nodes below it."""
    lists = item.properties.values() if item.type == "rep:Members" else [item.properties.get("rep:members")]
    return {id for each in lists for id in refs_in(each)}.union(*map(_members, item.children.values()))


class People:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._known: dict[str, tuple[float, str | None]] = {}
        self._asking = asyncio.Lock()
        self._groups = shared(self._read_groups)

    async def close(self) -> None:
        await self._groups.close()

    async def items(self, path: str, depth: int = 0) -> Item:
        """ABSENT if the account may not read it, or users are kept elsewhere."""
        url = f"{self._session.address(path, WORKSPACE)}.0.json"
        if not (await self._session.send("GET", url, also=(401, 404, 409))).is_success:
            await self._session.http.confirm_up()
            return ABSENT
        return (await self._session.items([path], depth, WORKSPACE)).get(path, ABSENT)

    async def _read_groups(self, _: None) -> list[Item]:
        return list(_groups(await self.items(_GROUPS, -1)))

    async def _user(self, name: str) -> _User | None:
        # Jackrabbit makes a user's identifier from the name.
        id = str(uuid.UUID(bytes=md5(name.lower().encode(), usedforsecurity=False).digest(), version=3))
        if await self.items(TOP) is ABSENT or (path := await self._session.path_of(id, WORKSPACE)) is None:
            return None
        if (item := await self.items(path)) is ABSENT:
            raise Flaky(f"{self._session.name}: the user {name} cannot be read")
        principal, disabled = item.properties.get("rep:principalName"), "rep:disabled" in item.properties
        return _User(principal, id, disabled) if principal and item.type == "rep:User" else None

    async def authority(self, principal: str) -> str | None:
        """Our name for it. None if it is neither a user nor a group here, and so may stand for anyone."""
        if principal == "everyone":
            return EVERYONE
        async with self._asking:
            now = self._session.clock()
            if not (principal in self._known and 0 <= now - self._known[principal][0] < _KEPT_SECONDS):
                user = await self._user(principal)
                found = principal if user and user.name == principal and not _is_reserved(principal) else None
                self._known[principal] = now, found
                for group in () if user else await self._groups(None):
                    name = group.properties["rep:principalName"]
                    self._known[name] = now, None if GROUP + name == EVERYONE else GROUP + name
            return self._known[principal][1]

    async def person(self, name: str) -> Person | None:
        if (user := await self._user(name)) is None or user.disabled or _is_reserved(user.name):
            return None
        groups = {
            group.uuid: (group.properties["rep:principalName"], _members(group)) for group in await self._groups(None)
        }
        within: set[str | None] = {user.uuid}
        while more := {id for id, (_, members) in groups.items() if id not in within and members & within}:
            within |= more
        names = {GROUP + groups[id][0] for id in within & groups.keys()}
        administrator = user.name == "admin" or f"{GROUP}administrators" in names
        return Person(user.name, frozenset({user.name, EVERYONE, *names}), administrator)


def _is_reserved(user: str) -> bool:
    """Such a name would pass for a group's or a role's on another system."""
    return user.startswith((GROUP, "ROLE_"))
