"""Importing a package, by way of a file in a folder that only the sync account can read."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx

from bothways.connectors.alfresco.editor import write_permissions
from bothways.connectors.alfresco.feed import Feed
from bothways.connectors.alfresco.session import STORE, Refusal, RolledBack, Session, node_path
from bothways.connectors.alfresco.shapes import STAGING
from bothways.connectors.gather import alongside
from bothways.errors import BothwaysError, Flaky, Unavailable
from bothways.nodes import Permissions

T = TypeVar("T")

LAST_SWEEP_SECONDS = 3
PRIVATE = write_permissions(Permissions(inherit=False))


class NotImported(Exception):
    """Nothing of the package was created."""


class Staging:
    """Each package gets a new file: were one reused, an import that we gave up on could pick up the next package."""

    def __init__(self, session: Session, feed: Feed) -> None:
        self._session, self._feed = session, feed
        self._folder: str | None = None
        self._opening = asyncio.Lock()
        self._prefix = secrets.token_hex(8)
        self._serials = itertools.count()
        self._in_use: set[str] = set()
        self._littered = False
        self._refused = not session.settings.packages

    @property
    def usable(self) -> bool:
        return not (self._refused or self._session.actions_refused)

    async def close(self) -> None:
        if self._littered:
            # A silent server must not hold up the exit. The next start sweeps too.
            with contextlib.suppress(BothwaysError, TimeoutError):
                async with asyncio.timeout(LAST_SWEEP_SECONDS):
                    await self.sweep(self._prefix)

    async def prepare(self) -> None:
        await self.sweep()
        if self.usable:
            with contextlib.suppress(Refusal):  # the first package will find that out
                await self.open()

    async def sweep(self, prefix: str = "") -> None:
        """Remove files that were left behind. Another process that loses one that it was using notices that."""
        self._littered = False
        try:
            if folder := await self._session.find(node_path("-my-"), relativePath=STAGING):
                for entry in [entry async for entry in self._session.entries(node_path(folder["id"], "children"))]:
                    name = entry["name"]
                    if name.startswith(prefix) and name.endswith(".acp") and name not in self._in_use:
                        await self._remove(entry["id"])
        except BaseException:
            self._littered = True
            raise

    async def run(self, package: bytes, then: Callable[[], Awaitable[T]]) -> T:
        """Import it, and run `then` while its file is being removed.

        Raises NotImported, or an error after which the package may or may not have been imported.
        """
        if self._littered:
            await self.sweep(self._prefix)
        name = f"{self._prefix}-{next(self._serials)}.acp"
        self._in_use.add(name)
        try:
            folder, file = await self._upload(name, package)
            await self._import(folder, file)
            return await alongside(then(), self._confirm(file))
        except (Flaky, Unavailable, asyncio.CancelledError):
            self._littered = True
            raise
        finally:
            self._in_use.remove(name)

    async def _upload(self, name: str, package: bytes) -> tuple[str, str]:
        fields = {"name": name, "versioningEnabled": "false"}
        form = httpx.Request("POST", self._session.base, data=fields, files={"filedata": (name, package)})
        try:
            folder = await self.open()
            headers = {"Content-Type": form.headers["Content-Type"]}
            entry = await self._session.call("POST", node_path(folder, "children"), body=form.read(), headers=headers)
        except Refusal as refusal:
            self._folder = None
            self._refused |= refusal.status not in (404, 413)
            raise NotImported from refusal
        self._feed.unreported.put(entry["id"], None)
        return folder, entry["id"]

    async def _import(self, folder: str, file: str) -> None:
        action = {
            "actionDefinitionName": "import",
            "actionedUponNode": STORE + file,
            "parameterValues": {"destination": STORE + folder},
        }
        try:
            offered = await self._session.act(action)
        except RolledBack as failure:
            await self._discard(file)
            raise NotImported from failure
        except BothwaysError:
            await self._discard(file)
            raise
        if not offered:
            await self._confirm(file)
            self._session.actions_refused = True
            raise NotImported

    async def _confirm(self, file: str) -> None:
        # The server reports success, and does nothing, for a file that is not there.
        if not await self._remove(file):
            raise Flaky(f"{self._session.name}: a package was removed from {STAGING} while in use")

    async def _remove(self, file: str) -> bool:
        self._feed.unreported.put(file, None)
        return await self._session.delete(node_path(file), params={"permanent": "true"})

    async def _discard(self, file: str) -> None:
        try:
            await self._remove(file)
        except BothwaysError:
            self._littered = True

    def forget(self) -> None:
        """The folder may have been deleted."""
        self._folder = None

    async def open(self) -> str:
        async with self._opening:
            while self._folder is None:
                if entry := await self._session.find(node_path("-my-"), relativePath=STAGING, include="permissions"):
                    access = entry.get("permissions", {})
                    if access.get("isInheritanceEnabled", True) or access.get("locallySet"):
                        await self._session.call("PUT", node_path(entry["id"]), json={"permissions": PRIVATE})
                    self._folder = entry["id"]
                else:
                    await self._create()
            return self._folder

    async def _create(self) -> None:
        body = {"name": STAGING, "nodeType": "cm:folder", "permissions": PRIVATE}
        try:
            self._folder = (await self._session.call("POST", node_path("-my-", "children"), json=body))["id"]
        except Refusal as refusal:
            # Another process may have been quicker.
            if refusal.status != 409 or not await self._session.find(node_path("-my-"), relativePath=STAGING):
                raise
