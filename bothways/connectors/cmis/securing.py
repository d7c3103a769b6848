"""Writing access lists. Where the server hands nothing down, each list below that inherits is rewritten too."""

from contextlib import suppress

from bothways.connectors.cmis.access import NOBODY, Acl, Levels, combined, within
from bothways.connectors.cmis.notes import permissions_in, plain
from bothways.connectors.cmis.reader import Found, Reader
from bothways.connectors.cmis.session import Json, NotFound, Session
from bothways.errors import Rejected
from bothways.nodes import INHERITED, Permissions

_PLAN = "plan"


class Securing:
    def __init__(self, session: Session, reader: Reader, wanted: bool) -> None:
        self._session, self._reader, self._lists, self._wanted = session, reader, reader.lists, wanted
        self.hands_down = (reader.info.get("aclCapabilities") or {}).get("propagation") == "propagate"

    def _levels(self, own: Permissions, parent: Found, inherited: Levels) -> Levels:
        name = self._session.name
        if not (parent.access and parent.acl):
            raise Rejected(f"the access lists on {name} cannot be read. If it has none, set `permissions: false`")
        levels = self._lists.levels(combined(own, parent.access.effective))
        if not within(inherited, levels):
            raise Rejected(f"it has fewer readers than its folder, and CMIS cannot stop it inheriting on {name}")
        return levels

    def at_birth(self, own: Permissions | None, parent: Found) -> tuple[dict[str, str], Levels | None]:
        """The fields that give a new object these permissions, and the levels that it must then have."""
        if own is None or not (self._wanted or own == INHERITED):
            raise Rejected(f"its permissions are unknown, or {self._session.name} cannot hold them")
        if not self._wanted:
            return {}, None
        levels = self._levels(own, parent, parent.acl.levels if parent.acl and self.hands_down else {})
        assert parent.acl
        start = Acl(parent.acl.levels, parent.acl.levels, {}) if self.hands_down else parent.acl
        return {} if levels == start.levels else self._lists.fields(start, levels), levels

    @property
    def unfinished(self) -> bool:
        return self._reader.notes.get(_PLAN) is not None

    async def plan(self, found: Found, own: Permissions | None, parent: Found) -> None:
        """Note the lists that `finish` must write once the object is in `parent`, so that a crash leaves none out."""
        if not self._wanted or (self.hands_down and found.above and found.above.id != parent.id):
            return
        if own is None or found.acl is None or found.access is None:
            raise Rejected(f"its access list on {self._session.name} cannot be read")
        steps = [[found.id, found.object, found.acl.levels, self._levels(own, parent, found.acl.inherited)]]
        folders = [(found, combined(own, parent.access.effective if parent.access else NOBODY))]
        for folder, effective in folders if found.folder and not self.hands_down else ():
            if folder.access is None or folder.access.effective == effective:
                continue
            async for page in self._reader.listing(folder.id):
                for child in await self._reader.children(folder, page, trashed=True):
                    if child.access and child.acl and child.access.own.inherit:
                        after = combined(child.access.own, effective)
                        steps.append(
                            [
                                child.id,
                                child.object,
                                child.acl.levels,
                                self._lists.levels(after),
                                plain(child.access.own),
                            ]
                        )
                        folders += [(child, after)] if child.folder else []
        steps[0].append(plain(own))
        self._reader.notes.put({"parent": parent.id, "steps": steps, "meant": own != found.access.own}, _PLAN)

    async def finish(self) -> None:
        """A list that a user has changed meanwhile is left as it is."""
        if (plan := self._reader.notes.get(_PLAN)) is None:
            return
        top = await self._reader.find(*plan["steps"][0][:2])
        if not (top and top.above and top.above.id == plan["parent"]):
            return self._reader.notes.put(None, _PLAN)  # the move did not happen
        refusal = None
        for id, object, before, after, own in plan["steps"]:
            try:
                with suppress(NotFound):
                    # A list that only comes to mean something else is sent too, so that other routes hear of it.
                    if before != after or (id == top.id and plan["meant"]):
                        await self._rewrite(object, before, after)
                    self._reader.notes.amend(id, permissions=permissions_in(own))
            except Rejected as error:
                refusal = error
        self._reader.notes.put(None, _PLAN)
        if refusal:
            raise refusal

    async def complete(self, found: Found) -> None:
        """Give a new object the entries that the request which made it could not."""
        assert found.acl and found.access
        if found.acl.levels != (wanted := self._lists.levels(found.access.effective)):
            await self._rewrite(found.object, found.acl.levels, wanted)
        self._reader.notes.amend(found.id, partly=False)

    async def _rewrite(self, object: str, before: Levels, after: Levels) -> None:
        listed: Json = await self._session.get(object, "acl", onlyBasicPermissions="false")
        acl, spread = self._lists.read(listed), {"ACLPropagation": "propagate" if self.hands_down else "objectonly"}
        halfway = {who: level for who, level in after.items() if level >= before.get(who, 0)}
        if acl.levels not in (before, halfway):
            return
        for _ in range(2):
            acl = self._lists.read(
                await self._session.post(object, "applyACL", self._lists.fields(acl, after) | spread)
            )
            if acl.levels == after:
                return
        raise Rejected(f"{self._session.name} did not take the access list that was sent")
