import httpx
import pytest

from bothways.simulator import Simulator

from .client import ADMIN, SECRET, Clock, User


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def sim(clock):
    return Simulator(clock, seed=1)


@pytest.fixture
def admin(sim):
    return User(sim)


@pytest.fixture
async def link(sim):
    """A client that faults apply to."""
    async with httpx.AsyncClient(transport=sim.transport(), base_url="http://sim", auth=ADMIN, headers=SECRET) as http:
        yield http
