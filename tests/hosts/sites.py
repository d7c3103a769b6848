"""A deployment under test: real processes, and a view of their state from outside."""

import asyncio
import contextlib
import inspect
import json
import subprocess
import sys
import time
import uuid
from pathlib import Path

import msgpack

from bothways.agents.hosts.embedded import open_embedded_state
from bothways.agents.hosts.kafka import open_kafka_state
from bothways.agents.hosts.parking import is_parked_event
from bothways.agents.hosts.settings import KafkaSettings
from tests.hosts.script import ROUTES


async def until(check, patience=120, pause=0.1):
    """Wait for `check()` to give something true, and return that."""
    deadline = time.monotonic() + patience
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(pause)


class Process(subprocess.Popen):
    def __init__(self, command, log, folder=Path(__file__).parents[2]):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, stdout=file, stderr=file, cwd=folder)

    @property
    def output(self):
        return self._log.read_text()

    async def working(self, times=1):
        await until(lambda: self.output.count("working on") >= times or self.poll() is not None)
        assert self.poll() is None

    async def status(self):
        await until(lambda: self.poll() is not None)
        return self.returncode

    def crash(self):
        self.kill()
        self.wait()


class Site:
    def __init__(self, folder, kafka):
        self.folder = folder
        self.kafka = kafka
        self.settings = kafka and KafkaSettings(**kafka)
        self.processes = []
        self.state = None

    def start(self, data="data", **kafka):
        settings = [json.dumps(self.kafka | kafka)] if self.kafka else []
        log = self.folder / f"{len(self.processes)}.log"
        command = [sys.executable, "-m", "tests.hosts.script", self.folder, self.folder / data, *settings]
        self.processes.append(Process(command, log))
        return self.processes[-1]

    def switch(self, name):
        (self.folder / name).touch()

    async def send(self, *messages):
        await self.state.submit(messages)

    async def get(self, key):
        record = await self.state.get(key.encode())
        return record and msgpack.unpackb(record)

    async def records(self, prefix=""):
        found = self.state.records(prefix.encode())
        return {key.decode(): msgpack.unpackb(record) async for key, record in found if not is_parked_event(key)}

    async def flags(self, prefix=""):
        return {key.decode(): flag async for key, flag in self.state.flags(prefix.encode())}

    async def backlog_is(self, count, route="a"):
        return await self.state.backlog(route) == count

    async def holds(self, key, items):
        return await self.get(key) == items

    async def drained(self):
        for route in ROUTES:
            await until(lambda route=route: self.backlog_is(0, route))


@contextlib.asynccontextmanager
async def open_site(folder, brokers=None, **settings):
    folder.mkdir(exist_ok=True)
    defaults = {"brokers": brokers, "name": f"t{uuid.uuid4().hex[:8]}", "partitions": 4, "session_seconds": 6}
    site = Site(folder, brokers and defaults | settings)
    opening = open_kafka_state(site.settings, ROUTES) if brokers else open_embedded_state(folder / "data")
    try:
        async with opening as site.state:
            yield site
    finally:
        for process in site.processes:
            process.crash()
            print(f"--- process {process.pid}\n{process.output[-6000:]}")
