"""Creating documents through the server's bulk importer, from a disk that both it and we can reach.

The importer sets no permissions, says nothing of what it skips, and can leave a node half made. So each batch goes
into a new folder that only the sync account can open, and a node leaves that only once it has been read back and found
whole. It leaves by way of the trashcan, because a restore keeps `cm:modified` and `cm:modifier` and a move does not.
"""

import asyncio
import contextlib
import itertools
import logging
import os
import re
import secrets
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from bothways.connectors.alfresco import package, shapes, sidecars, stamps, values
from bothways.connectors.alfresco.dictionary import Models
from bothways.connectors.alfresco.reader import LISTED, WHOLE, Reader
from bothways.connectors.alfresco.session import STORE, Json, Refusal, Session, node_path
from bothways.connectors.alfresco.settings import ImporterSettings
from bothways.connectors.alfresco.staging import Staging
from bothways.connectors.base import Finding
from bothways.connectors.gather import Gatherer, together
from bothways.errors import BothwaysError, ConfigError, Flaky, NameTaken, Rejected, Stale, Unavailable
from bothways.nodes import INHERITED, Node

log = logging.getLogger(__name__)

LARGEST = 16 << 20
MOST_NODES, MOST_BYTES = 1000, 48 << 20
# Seconds: for another's import to end, for ours to show in the status, and for ours to end.
WAIT_FOR_TURN, WAIT_FOR_START, WAIT_FOR_END = 600, 30, 3600
_BATCH = re.compile(r"[0-9a-f]{16}-\d+\.import")
_STATUS, _INITIATE = "/bulkfsimport/status", "/bulkfsimport/initiate"


@dataclass(frozen=True, eq=False)
class Item:
    node: Node
    content: bytes
    sidecar: bytes


class Importer:
    def __init__(self, session: Session, settings: ImporterSettings, staging: Staging, reader: Reader) -> None:
        self._session, self._settings, self._staging, self._reader = session, settings, staging, reader
        self._prefix, self._serials = secrets.token_hex(8), itertools.count()
        self._littered = False
        self._in_use = ""
        # The server runs one import at a time.
        self._batch: Gatherer[Item, Node | None] = Gatherer(
            self._import,
            size=MOST_NODES,
            lanes=1,
            linger=0.25,
            longest=1,
            weigh=lambda item: len(item.content),
            weight=MOST_BYTES,
        )

    async def close(self) -> None:
        await self._batch.close()

    async def check(self) -> Finding:
        folder = self._settings.folder
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            return Finding(False, "importer", f"{folder} is no folder that this user may write to")
        try:
            status = await self._status()
        except BothwaysError as error:
            return Finding(False, "importer", str(error))
        return Finding(True, "importer", f"{_field(status, 'CurrentStatus').lower()}; batches go through {folder}")

    async def create(self, node: Node, content: bytes | None, models: Models, born: int) -> Node | None:
        """None if the importer cannot make the node exactly, and nothing of it is left. Raises NameTaken."""
        if content is None or node.folder or node.permissions != INHERITED or node.label not in (None, "1.0"):
            return None
        if node.translations or node.notice or package.HIDDEN.fullmatch(node.name):
            return None
        aspects = node.aspects | {stamps.ASPECT} | ({"cm:versionable"} if node.label else set())
        try:
            entries = sidecars.entries_of(replace(node, aspects=aspects))
        except Rejected:
            return None
        marks = stamps.write_marks(node.stamps, node.audit.created or None, dict.fromkeys(node.stamps, born))
        entries |= {stamps.STAMPS: ",".join(map(stamps.without_commas, marks))} if marks else {}
        unset = [name for name in models.defaults([node.type, *node.aspects]) if not models.properties[name].multiple]
        return await self._batch(Item(node, content, sidecars.dump(dict.fromkeys(unset, "") | entries)))

    async def _import(self, items: list[Item]) -> dict[Item, Node | BaseException | None]:
        if self._littered:
            await self.sweep()
        self._in_use = name = f"{self._prefix}-{next(self._serials)}.import"
        self._littered, directory = True, self._settings.folder / name
        try:
            body = {"name": name, "nodeType": "cm:folder"}
            closed = (await self._session.call("POST", node_path(await self._staging.open(), "children"), json=body))[
                "id"
            ]
            places = await asyncio.to_thread(self._write, directory, items)
            await self._run(name, closed)
            found = await self._read_back(closed)
            handed = (self._hand_over(item, found.get(places[item])) for item in items)
            results = await asyncio.gather(*handed, return_exceptions=True)
        except Refusal as refusal:
            self._staging.forget()
            raise Flaky(str(refusal)) from refusal
        finally:
            self._in_use = ""
            await asyncio.to_thread(shutil.rmtree, directory, ignore_errors=True)
        # Whatever is made another way must have no twin left here, or a search for its stamp might find that.
        if all(result is None or isinstance(result, Node | NameTaken) for result in results):
            await self._purge(closed)
            self._littered = False
        else:
            await self.sweep()
        if missed := results.count(None):
            log.warning(
                "%s: the importer did not make %d of %d documents exactly", self._session.name, missed, len(items)
            )
        return dict(zip(items, results, strict=True))

    def _write(self, directory: Path, items: list[Item]) -> dict[Item, tuple[str, str]]:
        """Returns each item's folder and name. Those of one name go into different folders."""
        places, seen = {}, Counter[str]()
        try:
            directory.mkdir()
            for number, item in enumerate(items):
                seen[folded := item.node.name.lower()] += 1
                places[item] = str(seen[folded]), item.node.name
                (folder := directory / places[item][0]).mkdir(exist_ok=True)
                # The server goes by the name on disk for the MIME type.
                name = f"{number}{os.path.splitext(sidecars.name_on_disk(item.node.name))[1]}"
                (folder / name).write_bytes(item.content)
                (folder / (name + sidecars.SUFFIX)).write_bytes(item.sidecar)
        except OSError as error:
            raise Unavailable(f"{self._session.name}: {directory.parent} cannot be written: {error.strerror}") from None
        return places

    async def _status(self) -> str:
        response = await self._session.page("GET", _STATUS, params={"format": "xml"})
        if "<BulkFilesystemImportStatus>" not in response.text:
            advice = "Make the sync account an administrator and allow that address, or remove `importer`"
            raise ConfigError(f"{self._session.name}: /alfresco/service{_STATUS} is refused. {advice}")
        return response.text

    async def _run(self, name: str, closed: str) -> None:
        """Returns when the import has ended, well or not. There is one status for all, and no job has an id."""
        system, now = self._session.name, asyncio.get_running_loop().time
        path = f"{(self._settings.on_server or str(self._settings.folder)).rstrip('/')}/{name}"
        # Never REPLACE, which drops version histories.
        form = {"sourceDirectory": path, "targetNodeRef": STORE + closed, "existingFileMode": "SKIP"}
        started = now()
        while (response := await self._session.page("POST", _INITIATE, data=form)).status_code != 302:
            await self._status()
            if response.status_code != 200 or now() - started > WAIT_FOR_TURN:
                raise Flaky(f"{system}: the importer is busy, or did not start (it answered {response.status_code})")
            await asyncio.sleep(1)
        started, shown = now(), False
        while now() - started < WAIT_FOR_END:
            await asyncio.sleep(min(0.1 + (now() - started) / 10, 2))
            status = await self._status()
            if name not in _field(status, "SourceDirectory"):
                if shown or now() - started > WAIT_FOR_START:
                    return  # another import has followed ours
            elif _field(status, "CurrentStatus") != "Idle":
                shown = True
            elif _field(status, "FilesScanned") in ("", "0"):
                advice = "Let it read `importer.folder`, and give the path that it has there as `importer.on_server`"
                raise ConfigError(f"{system}: the server finds no files in {path}. {advice}")
            else:
                return
        raise Flaky(f"{system}: an import has not ended after {WAIT_FOR_END} seconds")

    async def _read_back(self, closed: str) -> dict[tuple[str, str], Json]:
        async def listed(id: str) -> list[Json]:
            return [entry async for entry in self._session.entries(node_path(id, "children"), include=LISTED)]

        folders = await listed(closed)
        listings = await together(listed(folder["id"]) for folder in folders)
        return {
            (folder["name"], entry["name"]): entry
            for folder, entries in zip(folders, listings, strict=True)
            for entry in entries
        }

    async def _hand_over(self, item: Item, entry: Json | None) -> Node | None:
        if entry is None or not _is_whole(await self._reader.sketch(entry), item):
            return None
        path = f"/deleted-nodes/{entry['id']}"
        await self._session.delete(node_path(entry["id"]))
        try:
            body = {"targetParentId": item.node.parent, "assocType": "cm:contains"}
            await self._session.call("POST", f"{path}/restore", json=body)
        except Refusal as refusal:
            await self._session.delete(path)
            if refusal.status == 409:
                raise NameTaken(str(refusal)) from refusal
            return None
        try:
            entry = await self._session.call("GET", node_path(entry["id"]), params=WHOLE)
            if _is_whole(made := await self._reader.decode(entry, item.node), item) and made.parent == item.node.parent:
                return made
        except (Rejected, Stale):
            pass
        # Its next visit finds it by its stamp, and takes what has happened to it for a user's edit.
        raise Flaky(f"{self._session.name}: {item.node.name} was changed as soon as it arrived")

    async def _purge(self, id: str) -> None:
        await self._session.delete(node_path(id), params={"permanent": "true"})

    async def sweep(self) -> None:
        """Remove batches that were cut short. Another worker that loses one makes its documents another way."""

        def is_left(name: str) -> bool:
            return bool(_BATCH.fullmatch(name)) and name != self._in_use

        staging = await self._staging.open()
        left = [
            entry async for entry in self._session.entries(node_path(staging, "children")) if is_left(entry["name"])
        ]
        if left:
            # The trashcan first: only the folder that a node came from shows that it is ours.
            oldest, strays = min(entry["createdAt"] for entry in left), []
            async for entry in self._session.entries("/deleted-nodes", include="path"):
                if values.read_time(entry["archivedAt"]) < values.read_time(oldest):
                    break  # the latest come first
                strays += [entry["id"]] if shapes.is_staged(entry) else []
            await together(self._session.delete(f"/deleted-nodes/{id}") for id in strays)
            await together(self._purge(entry["id"]) for entry in left)
        with contextlib.suppress(OSError):
            for name in filter(is_left, os.listdir(self._settings.folder)):
                await asyncio.to_thread(shutil.rmtree, self._settings.folder / name, ignore_errors=True)
        self._littered = False


def _field(status: str, name: str) -> str:
    """The server does not escape its values, so the answer may be no XML."""
    return match[1].strip() if (match := re.search(f"<{name}>(.*?)</{name}>", status, re.DOTALL)) else ""


def _is_whole(made: Node, item: Item) -> bool:
    sent = item.node
    same = all(getattr(made, name) == getattr(sent, name) for name in ("name", "type", "properties", "label", "stamps"))
    audit = all(got == wanted for got, wanted in zip(made.audit, sent.audit, strict=True) if wanted)
    content = made.content.size == len(item.content) and sent.content.mime in (None, made.content.mime)
    return same and audit and content and made.aspects >= sent.aspects and sent.owner in (None, made.owner)
