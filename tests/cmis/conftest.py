from contextlib import AsyncExitStack

import pytest

from bothways.connectors.cmis import Cmis
from tests.cmis.log import Logging
from tests.cmis.server import Clerk, in_memory


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with in_memory(tmp_path_factory.mktemp("opencmis")) as started:
        yield started


@pytest.fixture
def ecm(server):
    clerk = Clerk(server.url)
    yield clerk
    clerk.client.close()


@pytest.fixture
async def connect(server, tmp_path):
    async with AsyncExitStack() as stack:

        def connector(transport=None, **settings):
            """Its account is an ordinary one, which access lists can shut out."""
            given = {"url": server.url, "user": "sync", "password": "any"} | settings
            system = Cmis("ecm", Cmis.Settings(**given), transport=transport)
            system.attach(tmp_path / "ecm", True)
            stack.push_async_callback(system.close)
            return system

        yield connector


@pytest.fixture
def log():
    return Logging()


@pytest.fixture
def system(connect, log):
    return connect(log, feed="log")


@pytest.fixture
async def root(system, ecm):
    return await system.locate(ecm.top)
