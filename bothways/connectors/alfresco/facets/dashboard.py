"""A site's dashboard: the XML files in its hidden surf-config folder, as `dashboard/PATH`."""

import logging
from typing import NamedTuple

from bothways.connectors.alfresco.facets.base import Extras, Facet, item_name
from bothways.connectors.alfresco.session import Json, Refusal, Session, node_path
from bothways.connectors.alfresco.shapes import SURF_CONFIG
from bothways.connectors.alfresco.tracking import Recent
from bothways.connectors.gather import together
from bothways.connectors.http import Broken
from bothways.connectors.web import basic_login
from bothways.errors import Rejected, Unavailable
from bothways.nodes import Node

# Stands for the site's id, which is in the files and their names, and may differ between the two sides.
SITE = "{site}"
FOLDERS = ("components", f"pages/site/{SITE}")

_log = logging.getLogger(__name__)


class File(NamedTuple):
    id: str
    modified: str
    size: int


class Dashboard(Facet):
    kinds = ("dashboard",)

    def __init__(self, session: Session, owners: Recent[str, str]) -> None:
        super().__init__(session)
        self._owners = owners
        self._texts: Recent[str, tuple[File, str]] = Recent(10_000)

    async def _files(self, site: Node) -> dict[str, File]:
        async def listed(folder: str) -> list[Json]:
            path = f"{SURF_CONFIG}/{_renamed(folder + '/', SITE, site.name)}"
            try:
                return [each async for each in self._session.entries(node_path(site.id, "children"), relativePath=path)]
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
                return []

        files = {}
        for folder, entries in zip(FOLDERS, await together(map(listed, FOLDERS)), strict=True):
            for entry in entries:
                if size := entry.get("content", {}).get("sizeInBytes"):
                    key = f"dashboard/{folder}/{_renamed(entry['name'], site.name, SITE)}"
                    files[key] = File(entry["id"], entry["modifiedAt"], size)
                    self._owners.put(entry["id"], site.id)
        return files

    async def read(self, node: Node) -> Extras:
        files = await self._files(node)
        texts = await together(map(self._text, files.values()))
        return {key: _renamed(text, node.name, SITE) for key, text in zip(files, texts, strict=True)}

    async def _text(self, file: File) -> str:
        if (known := self._texts.get(file.id)) is None or known[0] != file:
            data = b"".join([chunk async for chunk in self._session.download(node_path(file.id, "content"), file.size)])
            self._texts.put(file.id, known := (file, data.decode(errors="replace")))
        return known[1]

    async def write(self, node: Node, changes: Extras) -> None:
        session, files = self._session, await self._files(node)
        for key, text in changes.items():
            if item_name(key).rpartition("/")[0] not in FOLDERS:
                raise Rejected(f"{session.name}: {key!r} is not part of a dashboard")
            data = _renamed(str(text), SITE, node.name).encode()
            if text is None:
                if key in files:
                    await session.delete(node_path(files[key].id), params={"permanent": "true"})
            elif key in files:
                headers = {"Content-Type": "application/octet-stream"}
                await session.call("PUT", node_path(files[key].id, "content"), body=data, headers=headers)
            else:
                folder, _, name = _renamed(item_name(key), SITE, node.name).rpartition("/")
                fields = {"name": name, "relativePath": f"{SURF_CONFIG}/{folder}", "versioningEnabled": "false"}
                await session.call("POST", node_path(node.id, "children"), data=fields, files={"filedata": data})
        await self._reset_share()

    async def _reset_share(self) -> None:
        """Share caches dashboards. If this fails they are in step all the same, and show once it restarts."""
        settings = self._session.settings
        if not (settings.share_url and settings.password):
            return
        origin = settings.share_url.rstrip("/").removesuffix("/share")
        url = origin + "/share/page/console"
        login = basic_login(f"{settings.user}:{settings.password.get_secret_value()}")
        headers = {"Authorization": login, "Origin": origin, "Referer": url}
        try:
            response = await self._session.http.request("POST", url, headers=headers, data={"reset": "objects"})
            failure = None if response.is_success else f"{url} answered {response.status_code}"
        except (Broken, Unavailable) as error:
            failure = str(error)
        if failure:
            _log.warning("%s: Share shows the old dashboard until it is restarted: %s", self._session.name, failure)


def _renamed(text: str, old: str, new: str) -> str:
    for mark in "~/":
        text = text.replace(f"site{mark}{old}{mark}", f"site{mark}{new}{mark}")
    return text
