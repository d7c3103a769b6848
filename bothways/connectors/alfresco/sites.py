"""Creating a site. It takes several requests, so it starts private, and does not sync until the last has landed."""

from dataclasses import replace

from bothways.connectors.alfresco import shapes
from bothways.connectors.alfresco.authorities import Authorities
from bothways.connectors.alfresco.editor import Editor
from bothways.connectors.alfresco.facets.members import MANAGER, role_group
from bothways.connectors.alfresco.reader import WHOLE, Reader
from bothways.connectors.alfresco.session import Json, Refusal, Session, node_path
from bothways.errors import BothwaysError, Flaky, NameTaken, ParentMissing, Rejected, Unavailable
from bothways.nodes import Node


class Sites:
    def __init__(self, session: Session, reader: Reader, editor: Editor, authorities: Authorities) -> None:
        self._session, self._reader, self._editor, self._authorities = session, reader, editor, authorities

    async def create(self, node: Node, born: int) -> Node:
        """The site alone: its members, dashboard and containers follow as those of any other node would."""
        name, parent = self._session.name, await self._reader.glance(node.parent)
        if parent is None:
            raise ParentMissing(f"{name}: folder {node.parent} is gone")
        if parent.type != "st:sites":
            raise Rejected(
                f"{name}: {node.name} is a site, which only /Sites can hold; sync its documentLibrary instead"
            )
        bare = await self._reader.sketch(await self._begin(node))
        try:
            await self._strip(bare)
            # Visibility is written as a label. What opens the site is its permissions, and those are the original's.
            wanted = replace(node, id=bare.id, aspects=node.aspects | bare.aspects, associations=frozenset(), extras={})
            return await self._editor.update(bare, replace(wanted, name=bare.name), born)
        except (Flaky, Unavailable, Rejected):
            raise
        except BothwaysError as error:
            raise Flaky(f"the site {node.name} was created but not finished: {error}") from error

    async def _begin(self, node: Node) -> Json:
        session, clash = self._session, None
        try:
            body = {"id": node.name, "title": shapes.UNFINISHED, "visibility": "PRIVATE"}
            await session.call("POST", "/sites", params={"skipAddToFavorites": "true"}, json=body)
        except Refusal as refusal:
            if refusal.status != 409:
                raise
            clash = refusal
        entry = await session.find(node_path(node.parent), relativePath=node.name, **WHOLE)
        if entry is None:
            raise Rejected(
                f"{session.name}: the site {node.name} cannot be created while a site of that name is in the trashcan, "
                f"or a group is named site_{node.name} or site_{node.name}_ROLE; restore or purge that, then retry"
            ) from clash
        if not shapes.is_unfinished(entry["nodeType"], entry.get("properties", {}).get("cm:title")):
            raise NameTaken(f"{session.name}: the site {node.name} exists")
        return entry

    async def _strip(self, site: Node) -> None:
        """Take away what the server gives a new site, or it would travel back as a user's edit."""
        session = self._session
        for path in ("documentLibrary", f"{shapes.SURF_CONFIG}/components", f"{shapes.SURF_CONFIG}/pages"):
            if entry := await session.find(node_path(site.id), relativePath=path):
                if path == "documentLibrary" and [
                    each async for each in session.entries(node_path(entry["id"], "children"))
                ]:
                    continue
                await session.delete(node_path(entry["id"]), params={"permanent": "true"})
        # An account that is no administrator cannot leave, and could not go on if it did.
        if (await session.me()).get("capabilities", {}).get("isAdmin"):
            await self._authorities.leave(role_group(site.name, MANAGER), await session.account())
