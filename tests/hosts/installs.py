"""`bothways` processes between two repositories: served simulators, or the real servers that tests/sync can use."""

import asyncio
import contextlib
import json
import os
import sys
import uuid

import yaml

from bothways.simulator import Simulator, serve
from tests.hosts.sites import Process, until
from tests.sync.conftest import REAL
from tests.sync.repository import Repository

BOTHWAYS = [sys.executable, "-m", "bothways"]


class Install:
    """One folder with a config, and the processes started in it."""

    def __init__(self, folder, a, b, route=None, **config):
        folder.mkdir(exist_ok=True)
        self.folder, self.a, self.b = folder, a, b
        self.processes = []
        secret = os.environ["BOTHWAYS_TEST_ALFRESCO_SECRET"] if a.simulator is None else "secret"
        self.config = {
            "systems": {
                s.name: {"type": "alfresco", "url": s.url, "tracking_secret": secret} | s.login for s in (a, b)
            },
            "routes": {"r": {"between": [f"a:{a.top}", f"b:{b.top}"]} | (route or {})},
        } | config
        self.configure()

    def configure(self, file="bothways.yaml", **changes):
        (self.folder / file).write_text(yaml.safe_dump(self.config | changes))
        return file

    def start(self, *words, command=BOTHWAYS):
        log = self.folder / f"{len(self.processes)}.log"
        self.processes.append(Process([*command, *words], log, self.folder))
        return self.processes[-1]

    async def worker(self, *words, data=None):
        process = self.start("worker", "--data", data or f"worker{len(self.processes)}", *words)
        await process.working()
        return process

    async def cli(self, *words, status=0):
        """What a command prints with --json."""
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(*BOTHWAYS, *words, "--json", cwd=self.folder, **pipes)
        out, err = await process.communicate()
        assert out and status in (None, process.returncode), f"{words}: status {process.returncode}\n{out}\n{err}"
        return json.loads(out)

    async def route(self):
        return (await self.cli("status", status=None))["routes"][0]

    async def in_step(self, patience=180):
        """Wait until the route is at rest, and the sides are equal as their users see them. `verify` must agree."""

        async def resting():
            return (await self.route())["health"] == "in step" and self.a.snapshot() == self.b.snapshot()

        await until(lambda: self.a.paths() == self.b.paths() if self.b.node() else False, patience, pause=1)
        await until(resting, patience, pause=1)
        await self.cli("verify")

    def close(self):
        for process in self.processes:
            process.crash()
            print(f"--- {process.args[3:]}\n{process.output[-5000:]}")


@contextlib.asynccontextmanager
async def repositories(real=None):
    """Two, of which the first has the folder under test."""
    real = all(REAL) if real is None else real
    top = f"/Shared/bothways-test-{uuid.uuid4().hex[:12]}"
    async with contextlib.AsyncExitStack() as stack:
        sides = []
        for name, url in zip("ab", REAL, strict=True):
            if real:
                login = [os.environ[f"BOTHWAYS_TEST_ALFRESCO_{part}"] for part in ("USER", "PASSWORD")]
                sides.append(Repository(name, url, top, None, *login))
                stack.callback(_remove, sides[-1])
            else:
                simulator = Simulator()
                sides.append(Repository(name, await stack.enter_async_context(serve(simulator)), top, simulator))
        sides[0].folder()
        yield sides


def _remove(side):
    if side.node():
        path = f"/sites/{side.top.rpartition('/')[2]}" if side.top.startswith("/Sites/") else f"/nodes/{side.id()}"
        side.send("DELETE", path, params={"permanent": True})
    side.close()
