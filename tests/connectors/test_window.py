"""Concurrency backs off by itself, against a server with only so many threads. On virtual time."""

import asyncio

import httpx
import pytest

from bothways.connectors.http import Http
from bothways.connectors.window import Window
from tests.simulation.clock import VirtualLoop


class Server(httpx.AsyncBaseTransport):
    def __init__(self):
        self.inside, self.crowds, self.statuses = 0, [], []
        self.answer = lambda crowd: (0.15, 200)

    async def handle_async_request(self, request):
        self.inside += 1
        self.crowds.append(self.inside)
        seconds, status = self.answer(self.inside)
        await asyncio.sleep(seconds)
        self.inside -= 1
        self.statuses.append(status)
        return httpx.Response(status)


def run(*phases):
    """For each phase: the largest crowd at the server towards its end, and the share of its requests refused."""

    async def main():
        server, found = Server(), []
        http = Http("test", server, 32, asyncio.get_running_loop().time, None)
        for server.answer in phases:
            await asyncio.gather(*(http.request("GET", "http://127.0.0.1/a", headers={}) for _ in range(800)))
            found.append((max(server.crowds[-100:]), 1 - server.statuses[-800:].count(200) / 800))
        return found

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(main())


def healthy(crowd):
    return 0.15, 200


@pytest.mark.parametrize("status", [429, 503])
def test_refusals_thin_the_crowd_until_they_stop(status):
    before, during, after = run(healthy, lambda crowd: (0.15, status if crowd > 6 else 200), healthy)
    assert before[0] == after[0] == 32
    assert 3 <= during[0] <= 7 and during[1] < 0.15


def test_a_server_that_slows_under_load_gets_less_of_it():
    _, during, after = run(healthy, lambda crowd: (0.15 + crowd * 0.3, 200), healthy)
    assert during[0] <= 16 and after[0] == 32


def test_distance_alone_is_no_reason_to_back_off():
    assert run(lambda crowd: (3, 200)) == [(32, 0)]


@pytest.mark.parametrize("admitted", [False, True])
def test_a_cancelled_request_keeps_no_place(admitted):
    async def main():
        async with (window := Window(1)):
            waiting = asyncio.create_task(window.__aenter__())
            await asyncio.sleep(0)
            if not admitted:
                waiting.cancel()
        waiting.cancel()
        await asyncio.wait_for(window.__aenter__(), 1)
        assert waiting.cancelled()

    asyncio.run(main())
