"""Selection and mapping on the way to a sink."""

import pytest

from bothways.agents.engine import Engine
from bothways.routes import End, Route, RouteRules
from tests.sinks.conftest import SinkWorld
from tests.sync.lensed import mark


class Ruled(SinkWorld):
    def _launch(self):
        ends = End(self.connect(self.a), self.top, False), End(self.shelf, "/")
        return Engine([Route("r", ends, RouteRules(**self.rules))], self.now)


@pytest.fixture
def world():
    world = Ruled()
    world.a.folder()
    yield world
    world.close()


def test_what_leaves_the_selection_leaves_the_sink(world):
    a, shelf = world.a, world.shelf
    world.rules = {
        "select": "aspect",
        "exclude": {"property": {"cm:title": "draft"}},
        "mapping": [{"drop": "cm:title"}],
    }
    for path in ("top/in/one.txt", "top/in/deep/two.txt", "top/out.txt"):
        a.file(path)
    a.set("top/in/one.txt", title="final")
    assert world.sync() == []
    mark(a, "top/in")
    world.sync()
    assert shelf.paths() == ["top/in", "top/in/deep", "top/in/deep/two.txt", "top/in/one.txt"]
    assert "cm:title" not in shelf.at("top/in/one.txt").node.properties
    a.set("top/in/one.txt", title="draft")
    assert world.sync() == [("remove", "one.txt")]
    mark(a, "top/in", False)
    world.sync()
    assert shelf.paths() == []


def test_a_new_mapping_puts_again_what_it_changes(world):
    world.a.file("one.txt")
    world.a.file("two.txt")
    world.a.set("one.txt", title="Title")
    world.sync()
    world.stop()
    world.rules = {"mapping": [{"path": "{cm:title}", "when": {"cm:title": "Title"}}]}
    assert world.sync() == [("put", "one.txt")] and world.shelf.paths() == ["Title/one.txt", "two.txt"]
