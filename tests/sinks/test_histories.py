"""Seeded histories of edits, outages and crashes: the sink ends with just what the source has."""

import random
from contextlib import suppress

import pytest

from bothways.agents.events import Go
from bothways.connectors.sink import Access


@pytest.mark.parametrize("seed", range(8))
def test_the_sink_converges(world, a, shelf, seed):
    draw, trashed, outside = random.Random(seed), [], []
    shelf.rebuildable, shelf.access = seed % 2 == 0, Access.READERS
    a.faults.latency_ms = 30
    a.as_user("ann")
    a.folder("../")
    for step in range(60):
        entries = dict(a.entries())
        folder = draw.choice(["", *(f"{path}/" for path, entry in entries.items() if entry["isFolder"])])
        path = draw.choice([*entries]) if entries else None
        with suppress(AssertionError):  # the server refuses some, such as a move into itself
            match draw.randrange(10) if path else 0:
                case 0 | 1:
                    a.file(f"{folder}{step}/{step}.txt")
                case 2:
                    a.set(path, title=str(step))
                case 3:
                    a.move(path, f"{folder}{step}")
                case 4:
                    a.move(path, f"../{step}")
                    outside.append(f"../{step}")
                case 5 if outside:
                    a.move(outside.pop(), f"{folder}{step}")
                case 6:
                    trashed.append(a.delete(path))
                case 7 if trashed:
                    a.restore(trashed.pop())
                case _:
                    a.permit(path, *draw.sample(["ann Consumer"], draw.randrange(2)), inherit=draw.random() < 0.5)
        shelf.down = draw.random() < 0.1
        world.run(draw.choice([0.01, 0.1, 0.3, 1, 4]))
        if draw.random() < 0.2:
            world.stop()
    shelf.down = False
    world.run(30)
    world.send("r/deletes/1", Go())
    world.sync()
    assert shelf.paths() == a.paths()
    for path, entry in a.entries():
        item = shelf.at(path)
        assert item.node.properties.get("cm:title") == entry.get("properties", {}).get("cm:title")
        may = not item.readers.allowed.isdisjoint({"ann", "GROUP_EVERYONE"})
        assert may == a.simulator.view.node(entry["id"]).readable_by("ann")
