import asyncio
import re
from contextlib import asynccontextmanager

import httpx
import pytest

from tests.operations.conftest import synced, world

__all__ = ["synced", "world"]

TOKEN = "the-token-of-this-test"
SETTINGS = {"port": 0, "token": TOKEN}


class Console:
    """A command that serves the console, and a client that has its token."""

    def __init__(self, process):
        self.process, self.output = process, ""

    async def read(self, stream):
        async for line in stream:
            self.output += line.decode()

    async def get(self, name, **query):
        return (await self.http.get(f"/api/{name}", params=query)).raise_for_status().json()

    async def post(self, name, status=200, route="projects", **body):
        answer = await self.http.post(f"/api/{name}", json={"route": route, **body})
        assert answer.status_code == status, answer.text
        return answer.json()

    async def overview(self, condition):
        """The first that meets the condition."""
        for _ in range(600):
            if (state := await self.get("overview"))["routes"] and condition(state):
                return state
            await asyncio.sleep(0.15)
        pytest.fail(f"{state}\n{self.output}")

    async def route(self, condition=lambda route: True, **wanted):
        def met(state):
            return wanted.items() <= state["routes"][0].items() and condition(state["routes"][0])

        return (await self.overview(met))["routes"][0]


@asynccontextmanager
async def serving(world, *words):
    console = Console(process := await world.start(*words))
    readers = [asyncio.create_task(console.read(stream)) for stream in (process.stdout, process.stderr)]
    async with asyncio.timeout(120):
        while not (found := re.search(r"console(?::| is at) (http://[\d.:]+)/(?:#token=(\S+))?", console.output)):
            assert process.returncode is None, console.output
            await asyncio.sleep(0.05)
    console.url, console.token = found[1], found[2] or TOKEN
    headers = {"Authorization": f"Bearer {console.token}"}
    async with httpx.AsyncClient(base_url=console.url, headers=headers, trust_env=False, timeout=60) as console.http:
        yield console
    process.terminate()
    await asyncio.gather(*readers)
    assert await process.wait() == 0 and "Traceback" not in console.output, console.output


@pytest.fixture
async def console(synced):
    synced.configure(console=SETTINGS)
    async with serving(synced, "run") as running:
        yield running
