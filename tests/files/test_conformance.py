"""The shared suite, on each kind of store."""

from contextlib import suppress

import pytest

from bothways.errors import Stale
from tests.connectors.conformance import Following, Writing, document, drain, folder, make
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

    async def test_a_folder_renamed_during_an_upload_does_not_come_back(self, system, root):
        old = await make(system, folder(root, "old"))
        file = await make(system, document(old, "a.txt", b"first"), b"first")

        async def slowly():
            await system.move(await system.get(old.id), root.id, "new")
            yield b"second"

        with suppress(Stale):
            await system.write(file, slowly(), 6)
        await drain(system, (await system.poll(None)).cursor)
        assert [node.name async for node in system.children(await system.get(root.id))] == ["new"]
