"""`bothways simulate`."""

import asyncio

from bothways.cli.terminal import note, say
from bothways.simulator import Simulator, serve


async def simulate(port: int, latency: int) -> int:
    simulator = Simulator()
    simulator.faults.latency_ms = latency
    async with serve(simulator, port) as url:
        say(url)
        note("A simulated Alfresco: user admin, password admin, tracking secret 'secret'. Ctrl-C stops it.")
        return await asyncio.Future[int]()
