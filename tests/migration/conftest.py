import itertools
from contextlib import aclosing

import pytest
import sqlalchemy
import yaml

from bothways.connectors.manifest import connector as manifests
from bothways.connectors.sql import Sql
from bothways.operations import syncing
from bothways.operations.holds import list_stuck
from bothways.settings import load
from tests.operations.world import ROOT, open_world
from tests.postgresql import PASSWORD, PostgreSQL

TARGET = f"london:{ROOT}"
_tables = itertools.count()


class Clock:
    now = 1_000_000.0

    def __call__(self):
        return self.now


class Database:
    """A table of its own, which statements call `docs`, and connectors to it."""

    def __init__(self, settings, url):
        self.table = f"docs{next(_tables)}"
        self.settings = settings | {"table": self.table, "key": "id"}
        self.engine, self.clock, self.connectors = sqlalchemy.create_engine(url), Clock(), []
        self.kind = self.engine.dialect.name

    def statement(self, text):
        text = text.replace("docs", self.table)
        return sqlalchemy.text(text.replace("BLOB", "bytea") if self.kind == "postgresql" else text)

    def run(self, text, rows=None):
        with self.engine.begin() as connection:
            connection.execute(self.statement(text), rows)

    def connect(self, **changes):
        self.connectors.append(Sql("legacy", Sql.Settings(**self.settings | changes), self.clock))
        return self.connectors[-1]

    def system(self, **changes):
        return {"type": "sql"} | self.settings | changes

    async def aclose(self):
        for connector in self.connectors:
            await connector.close()
        self.engine.dispose()


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture
async def pg(postgresql):
    url = sqlalchemy.make_url(postgresql.url).set(password=PASSWORD)
    async with aclosing(Database({"url": postgresql.url, "password": PASSWORD}, url)) as database:
        yield database


@pytest.fixture
async def lite(tmp_path):
    url = f"sqlite:///{tmp_path}/legacy.db"
    async with aclosing(Database({"url": url}, url)) as database:
        yield database


@pytest.fixture(params=["lite", "pg"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(manifests, "SETTLE", 0)


@pytest.fixture
async def world(tmp_path):
    """Its `london` is the target, and has the route's folder."""
    async with open_world(tmp_path) as opened:
        opened.london.mkdir()
        yield opened


def configure(world, source, target=None, **route):
    """The route "projects", from the system "legacy" to london or to the system "export"."""
    login = {"type": "alfresco", "user": "admin", "password": "admin", "tracking_secret": "secret"}
    systems = {"legacy": source} | ({"export": target} if target else {"london": login | {"url": world.london.url}})
    route = {"from": "legacy", "to": "export" if target else TARGET} | route
    world.file.write_text(yaml.safe_dump({"systems": systems, "routes": {"projects": route}}))


async def sync_file(file):
    async with aclosing(load(file)) as config:
        return await syncing.sync(config, config.routes, syncing.Work())


async def everything(source, folder=None):
    """Every node below a folder, by its path."""
    found = {}
    async for node in source.children(folder or await source.locate("/")):
        found["/".join((*node.path[1:], node.name))] = node
        if node.folder:
            found |= await everything(source, node)
    return found


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


async def parked(world):
    """The reasons."""
    async with world.deployed() as (deployment, route):
        return [each.reason for each in (await list_stuck(deployment, [route])).items]
