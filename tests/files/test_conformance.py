"""The shared suite, on each kind of store."""

import pytest

from tests.connectors.conformance import Following, Writing, folder, make
from tests.files.conftest import everywhere


@everywhere
class TestFiles(Writing, Following):
    @pytest.fixture
    async def system(self, connect):
        system = connect()
        await system.prepare()
        return system

    @pytest.fixture
    async def root(self, system):
        return await make(system, folder(await system.locate("/"), "root"))
