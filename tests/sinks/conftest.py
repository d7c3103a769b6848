import pytest

from bothways.agents.engine import Engine
from bothways.routes import End, Route, RouteRules
from tests.sinks.shelf import Shelf
from tests.sync.conftest import World


class SinkWorld(World):
    """The route "r", from the simulated repository `a` to a shelf."""

    def __init__(self):
        super().__init__()
        self.shelf = Shelf(self.now)

    def _launch(self):
        self.route = Route("r", (End(self.connect(self.a), self.top, False), End(self.shelf, "/")), RouteRules(walk=3))
        return Engine([self.route], self.now)

    def sync(self):
        self.run(7)
        self.settle()
        assert self.outstanding() == {}
        calls, self.shelf.calls = self.shelf.calls, []
        self.run(7)
        assert self.shelf.calls == []
        return sorted(calls)


@pytest.fixture(params=["feed", "walk"])
def world(request):
    world = SinkWorld()
    if request.param == "walk":
        world.settings["tracking_secret"] = None
    world.a.folder()
    yield world
    world.close()


@pytest.fixture
def a(world):
    return world.a


@pytest.fixture
def shelf(world):
    return world.shelf
