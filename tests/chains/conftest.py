from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from bothways.connectors.marc import source
from bothways.operations.holds import list_stuck
from tests.operations.world import open_world

CHECKOUT = Path(__file__).parents[2]


@asynccontextmanager
async def serving(app):
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


class Service:
    """Notes each request, and gives it to `answer`."""

    def __init__(self):
        self.requests, self.answer = [], lambda request, body: web.json_response({})
        self.app = web.Application()
        self.app.router.add_route("*", "/{path:.*}", self._handle)

    async def _handle(self, request):
        if request.method == "HEAD":
            return web.Response()
        self.requests.append((request, body := await request.read()))
        return self.answer(request, body)

    def calls(self):
        calls, self.requests = [f"{each.method} {each.raw_path}" for each, _ in self.requests], []
        return calls


@pytest.fixture
async def service():
    made = Service()
    async with serving(made.app) as made.url:
        yield made


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(source, "SETTLE", 0)


@pytest.fixture
async def world(tmp_path):
    async with open_world(tmp_path) as opened:
        opened.sydney.mkdir()
        yield opened


def configure(world, other, route, chains=None):
    """The route "projects", between sydney and the system "other"."""
    login = {"type": "alfresco", "user": "admin", "password": "admin", "tracking_secret": "secret"}
    systems = {"sydney": login | {"url": world.sydney.url}, "other": other}
    world.file.write_text(yaml.safe_dump({"systems": systems, "routes": {"projects": route}, "chains": chains or {}}))


async def parked(world):
    async with world.deployed() as (deployment, route):
        return sorted(each.reason for each in (await list_stuck(deployment, [route])).items)
