"""Leases: a private folder for each, with one empty file for each term.

A file's name is its term's number, so the server lets only one install open it. The term runs while the file has an
ephemeral lock. The server's own clock ends that, and renewing it makes no transaction, so the feed never hears of it.
"""

from typing import Any

from bothways.connectors.alfresco.session import Json, Refusal, Session, node_path
from bothways.connectors.alfresco.shapes import LEASES
from bothways.connectors.alfresco.staging import PRIVATE
from bothways.connectors.base import Term
from bothways.connectors.gather import together
from bothways.errors import ConfigError, Flaky

# An account that may not use the top folder keeps its leases at home, where only its own installs meet.
PLACES = ("-root-", "-my-")


class Leases:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._folders: dict[str, str] = {}
        self._files: dict[tuple[str, int], str] = {}

    async def terms(self, lease: str) -> list[Term]:
        if (folder := self._folders.get(lease) or await self._find(lease)) is None:
            return []
        params = {"include": "properties,isLocked"}
        listing = await self._call("GET", node_path(folder, "children"), "list", 404, params=params)
        if listing is None:
            self._folders.pop(lease, None)
            return await self.terms(lease)
        terms = []
        for entry in (item["entry"] for item in listing.get("entries", ())):
            if entry["name"].isdecimal():
                number, about = int(entry["name"]), entry.get("properties", {})
                self._files[lease, number] = entry["id"]
                ends = about.get("cm:expiryDate") if entry.get("isLocked") else None
                terms.append(Term(number, about.get("cm:description", ""), about.get("cm:title", ""), ends))
        return sorted(terms)

    async def open(self, lease: str, term: Term) -> None:
        folder = self._folders.get(lease) or await self._make(lease)
        about = {"cm:description": term.holder, "cm:title": term.machine}
        body = {"name": str(term.number), "nodeType": "cm:content", "properties": about}
        await self._call("POST", node_path(folder, "children"), "entry", 409, json=body)

    async def extend(self, lease: str, number: int, seconds: int) -> None:
        file = self._files[lease, number]
        if seconds:
            body = {"type": "ALLOW_OWNER_CHANGES", "lifetime": "EPHEMERAL", "timeToExpire": seconds}
            await self._call("POST", node_path(file, "lock"), "entry", 404, json=body)
        else:
            await self._call("POST", node_path(file, "unlock"), "entry", 404, 422)

    async def drop(self, lease: str, number: int) -> None:
        await self._call("DELETE", node_path(self._files[lease, number]), None, 404, 409, params={"permanent": "true"})

    async def _find(self, lease: str) -> str | None:
        for entry in await together(self._below(place, f"{LEASES}/{lease}") for place in PLACES):
            if entry:
                self._folders[lease] = entry["id"]
                return self._folders[lease]
        return None

    async def _make(self, lease: str) -> str:
        for place in PLACES:
            if top := await self._folder(place, LEASES, permissions=PRIVATE):
                if (folder := await self._folder(top, lease)) is None:
                    raise Flaky(f"{self._session.name}: a folder could not be made in {LEASES}")
                self._folders[lease] = folder
                return folder
        raise ConfigError(
            f"{self._session.name}: the route's lease cannot be kept. Have an administrator create the folder {LEASES} "
            "in Company Home, with this account as its Coordinator; or, if no other install runs the route, "
            "give the route `lease: 0`"
        )

    async def _folder(self, parent: str, name: str, **more: Json) -> str | None:
        """Find or make it. None if the account may do neither."""
        body = {"name": name, "nodeType": "cm:folder"} | more
        made = await self._call("POST", node_path(parent, "children"), "entry", 403, 404, 409, json=body)
        entry = made or await self._below(parent, name)
        return entry["id"] if entry else None

    async def _below(self, parent: str, path: str) -> Json | None:
        return await self._call("GET", node_path(parent), "entry", 403, 404, params={"relativePath": path})

    async def _call(self, method: str, path: str, expect: str | None, *harmless: int, **options: Any) -> Json | None:
        """None if the answer has one of the `harmless` statuses."""
        try:
            return await self._session.call(method, path, expect, urgent=True, **options)
        except Refusal as refusal:
            if refusal.status not in harmless:
                raise
            return None
