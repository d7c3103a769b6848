from contextlib import AsyncExitStack

import pytest

from bothways.connectors.jcr import Jcr
from tests.jcr.server import Author, jackrabbit, login


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with jackrabbit(tmp_path_factory.mktemp("jackrabbit")) as started:
        yield started


@pytest.fixture
def cms(server):
    author = Author(server.url)
    yield author
    author.client.close()


@pytest.fixture
async def connect(server):
    async with AsyncExitStack() as stack:

        def connector(user="admin", transport=None, **settings):
            system = Jcr("cms", Jcr.Settings(**{"url": server.url} | login(user) | settings), transport=transport)
            stack.push_async_callback(system.close)
            return system

        yield connector
