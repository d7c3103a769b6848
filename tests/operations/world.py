"""Two served simulators with a config for them, their users, and the command line."""

import asyncio
import json
import sys
import time
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass

import yaml

from bothways.agents.hosts.ledger import Ledger
from bothways.agents.seam import Row
from bothways.operations import kinds, syncing
from bothways.operations.deployment import Host, open_deployment
from bothways.operations.planning import Surveyed
from bothways.operations.verifying import Checked
from bothways.settings import load
from bothways.simulator import Simulator, serve
from tests.simulator.client import User

ROOT = "/Shared/Projects"
TWO_WAY = {"between": [f"sydney:{ROOT}", f"london:{ROOT}"]}
ONE_WAY = {"from": f"sydney:{ROOT}", "to": f"london:{ROOT}"}


class Site(User):
    """Paths are below the route's root."""

    def __init__(self, sim, url):
        super().__init__(sim)
        self.url = url

    def at(self, path=""):
        return self.sim.view.at(f"{ROOT}/{path}")

    def id(self, path=""):
        return self.at(path).id

    def mkdir(self, path=""):
        above, _, name = f"{ROOT}/{path}".rstrip("/").rpartition("/")
        parent = self.sim.view.at(above)
        return self.folder(name, parent.id if parent else self.mkdir(above.removeprefix(ROOT).strip("/")))

    def save(self, path, content=b"text"):
        above, _, name = path.rpartition("/")
        if self.at(path):
            return self.ok("PUT", f"/nodes/{self.id(path)}/content", content=content)["id"]
        return self.file(name, self.id(above) if self.at(above) else self.mkdir(above), content)

    def change(self, path, **body):
        self.ok("PUT", f"/nodes/{self.id(path)}", json=body)

    def retitle(self, path, title):
        self.edit(self.id(path), title=title)

    def title(self, path):
        return self.node(self.id(path))["properties"].get("cm:title")

    def move(self, path, folder):
        self.ok("POST", f"/nodes/{self.id(path)}/move", json={"targetParentId": self.id(folder)})

    def delete(self, path):
        self.ok("DELETE", f"/nodes/{self.id(path)}")

    def tree(self, path=""):
        found = {}
        for child in self.at(path).children:
            found[below := f"{path}/{child.name}"] = child.content
            found |= self.tree(below) if child.type == "cm:folder" else {}
        return found


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


class World:
    def __init__(self, folder, sydney, london):
        self.folder, self.sydney, self.london = folder, sydney, london
        self.file = folder / "bothways.yaml"
        self.processes = []
        self.configure()

    def configure(self, route=TWO_WAY, feed=True, **top):
        login = {"type": "alfresco", "user": "admin", "password": "admin"} | (
            {"tracking_secret": "secret"} if feed else {}
        )
        systems = {"sydney": login | {"url": self.sydney.url}, "london": login | {"url": self.london.url}}
        self.file.write_text(yaml.safe_dump({"systems": systems, "routes": {"projects": route}} | top))

    def count_from_here(self):
        self.sydney.sim.reset_stats()
        self.london.sim.reset_stats()

    def counted(self, name):
        return self.sydney.sim.stats[name] + self.london.sim.stats[name]

    # In this process

    @asynccontextmanager
    async def deployed(self):
        async with aclosing(load(self.file)) as config, open_deployment(config, Host.EMBEDDED) as deployment:
            yield deployment, config.routes[0]

    async def store(self, key, record):
        ledger = Ledger(self.folder / "state", lambda key: False, time.time)
        ledger.commit([(key.encode(), Row(record))])
        await ledger.close()

    async def sync(self):
        async with aclosing(load(self.file)) as config:
            return (await syncing.sync(config, config.routes, syncing.Work()))[0]

    async def differences(self):
        async with self.deployed() as (_, route):
            return {each.path: each.facets async for each in kinds.verify(route, Checked(), True)}

    async def steps(self):
        async with self.deployed() as (deployment, route):
            return [step async for step in kinds.plan(deployment, route, Surveyed())]

    # As a user would

    async def start(self, *words):
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "bothways", *words, cwd=self.folder, **pipes
        )
        self.processes.append(process)
        return process

    async def cli(self, *words, status=0):
        return await ended(await self.start(*words), status)


async def ended(process, status=0):
    out, err = await asyncio.wait_for(process.communicate(), 120)
    result = Result(process.returncode, out.decode(), err.decode())
    assert "Traceback" not in result.err, result.err
    assert status in (None, result.status), f"exit status {result.status}\n{result.out}\n{result.err}"
    return result


async def until(condition, seconds=90, pause=0.02):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(pause)


@asynccontextmanager
async def open_world(folder):
    async with AsyncExitStack() as stack:
        sims = Simulator(), Simulator()
        sims[1].faults.clock_skew_ms = 1000  # so that of two edits in one millisecond, london's is the later
        world = World(folder, *[Site(sim, await stack.enter_async_context(serve(sim))) for sim in sims])
        try:
            yield world
        finally:
            for process in world.processes:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
