import pytest

from tests.operations.world import open_world


@pytest.fixture
async def world(tmp_path):
    async with open_world(tmp_path) as opened:
        yield opened


@pytest.fixture
async def synced(world):
    for path in ("a.txt", "Plans/b.txt", "Plans/Old/c.txt", "Other/d.txt"):
        world.sydney.save(path, path.encode())
    await world.sync()
    return world
