"""People and groups, which must exist before an entry or an owner can name them."""

import secrets
from dataclasses import replace
from urllib.parse import quote

from bothways.connectors.alfresco.session import Json, Refusal, Session
from bothways.connectors.alfresco.shapes import SYSTEM_USER
from bothways.connectors.gather import shared, together
from bothways.errors import Rejected
from bothways.nodes import Node, Permissions

TRUSTED_FOR = 60.0  # seconds; an administrator may delete one at any time
BUILT_IN = ("GROUP_EVERYONE", SYSTEM_USER)
# Holds every group that we created, from its first instant.
CREATED = "GROUP_bothways"


def group_path(group: str, *rest: str) -> str:
    return "/".join(["/groups", *(quote(part, safe="") for part in (group, *rest))])


class Authorities:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._spellings: dict[str, str] = {}
        self._since = 0.0
        self.ensure = shared(self._find_or_create, lanes=4)

    async def close(self) -> None:
        await self.ensure.close()

    async def provide(self, node: Node) -> Node:
        """Create those that `node` names, and give it with their names as the server spells them.

        An entry for a person in another letter case would be stored, and have no effect.
        """
        if abs(self._session.clock() - self._since) > TRUSTED_FOR:
            self._spellings, self._since = {name: name for name in BUILT_IN}, self._session.clock()
        spellings, access = self._spellings, node.permissions
        names = {entry.authority for entry in (access.entries if access else ())} | {node.owner or SYSTEM_USER}
        if unknown := sorted(names - spellings.keys()):
            spellings.update(zip(unknown, await together(map(self.ensure, unknown)), strict=True))
        if all(spellings[name] == name for name in names):
            return node
        if access:
            entries = frozenset(entry._replace(authority=spellings[entry.authority]) for entry in access.entries)
            access = Permissions(access.inherit, entries)
        return replace(node, permissions=access, owner=node.owner and spellings[node.owner])

    async def join(self, group: str, name: str) -> None:
        body = {"id": name, "memberType": "GROUP" if name.startswith("GROUP_") else "PERSON"}
        try:
            await self._session.call("POST", group_path(group, "members"), json=body)
        except Refusal as refusal:
            if refusal.status != 409:
                raise

    async def leave(self, group: str, name: str) -> None:
        await self._session.delete(group_path(group, "members", name))

    async def _find_or_create(self, name: str) -> str:
        if name in BUILT_IN:
            return name
        # A server in front of Alfresco would take a slash for part of the path, and "-me-" means the caller.
        if name.startswith("ROLE_") or name in ("", "-me-", ".", "..") or any(mark in name for mark in "/\\\0"):
            raise Rejected(f"{self._session.name}: the REST API cannot name the authority {name!r}")
        kind, body = ("/groups", _group(name)) if name.startswith("GROUP_") else ("/people", _person(name))
        path = f"{kind}/{quote(name, safe='')}"
        if entry := await self._session.find(path):
            return str(entry["id"])
        if body.get("parentIds"):
            await self._find_or_create(CREATED)
        try:
            return str((await self._session.call("POST", kind, json=body))["id"])
        except Refusal as refusal:
            if refusal.status == 409 and (entry := await self._session.find(path)):
                return str(entry["id"])
            raise Rejected(f"{name} is missing and cannot be created; create it, then retry. {refusal}") from refusal


def _group(name: str) -> Json:
    if name == CREATED:
        return {"id": name, "displayName": "Created by Bothways"}
    return {"id": name, "displayName": name.removeprefix("GROUP_"), "parentIds": [CREATED]}


def _person(name: str) -> Json:
    # The server insists on a password and an address, even for an account that cannot sign in.
    password = secrets.token_urlsafe(32)
    return {"id": name, "firstName": name, "email": "nobody@bothways.invalid", "password": password, "enabled": False}
