"""A handler that does what each event says, and a process that runs it on either host.

A record is the list of what its key was told to add. Files in the `switches` folder steer it from outside.
"""

import asyncio
import logging
import sys
import time
from pathlib import Path

import msgpack

from bothways.agents.hosts.embedded import Embedded
from bothways.agents.hosts.kafka import run_worker
from bothways.agents.hosts.settings import KafkaSettings
from bothways.agents.seam import MAX_BYTES, WAKE, Outcome, Row
from bothways.tables.state import Flag, Message, Status

ROUTES = ["a", "b"]


def event(key, *words):
    return Message(key.encode(), msgpack.packb(words))


class Script:
    def __init__(self, switches, routes=ROUTES, clock=time.time):
        self.switches = switches
        self.routes = routes[:1] if self.on("one-route") else routes
        self.clock = clock

    def identify(self, install):
        self.install = install

    async def leave(self):
        (self.switches / f"left-{self.install.replace('/', '-')}").touch()

    def opening(self, route):
        return [event(f"{route}/opened", "add", "open")] if self.on("opening") else []

    def resting(self, route):
        return self.on(f"rest-{route}")

    def urgent(self, key):
        return key.endswith(b"/tracker")

    def express(self, event):
        return event.endswith(b"express")

    def overhear(self, key, event):
        pass

    def on(self, switch):
        return (self.switches / switch).exists()

    async def handle(self, key, event_bytes, record, turn):
        def plus(item, flag=None):
            return Row(msgpack.packb([*(msgpack.unpackb(record) if record else []), item]), flag)

        match ["wake"] if event_bytes == WAKE else msgpack.unpackb(event_bytes):
            case ["echo"]:
                return Outcome()
            case ["add", item]:
                return Outcome(plus(item))
            case ["slow", item, seconds]:
                await asyncio.sleep(seconds)
                return Outcome(plus(item))
            case ["install"]:
                return Outcome(plus(self.install))
            case ["remove"]:
                return Outcome(Row())
            case ["stick", switch]:
                await turn.save(Row(record, Flag(Status.BUSY, switch)))
                await self.wait_for(switch)
                return Outcome(plus(switch))
            case ["wait", switch]:
                await self.wait_for(switch)
                return Outcome()
            case ["block"]:
                time.sleep(0 if self.on("mended") else 600)
                return Outcome(plus("unblocked"))
            case ["raise" | "cancel" | "big record" | "big event" | "bad key"] if self.on("mended"):
                return Outcome(plus("mended"))
            case ["raise"]:
                raise ValueError("no luck")
            case ["cancel"]:
                raise asyncio.CancelledError("by a library")
            case ["big record"]:
                return Outcome(Row(bytes(MAX_BYTES + 1)))
            case ["big event"]:
                return Outcome(plus("sent"), [Message(key, bytes(MAX_BYTES + 1))])
            case ["bad key"]:
                await turn.emit([Message(b"no route", b"")])
            case ["largest"]:
                return Outcome(Row(bytes(MAX_BYTES), Flag(Status.HELD, "long " * 100_000)))
            case ["list", prefix, count]:
                for start in range(0, count, 100):
                    await turn.emit([event(f"{prefix}{n}", "add", n) for n in range(start, start + 100)])
                return Outcome(plus("listed"))
            case ["tell", other, item]:
                return Outcome(None, [event(other, "add", item)])
            case ["timer", seconds]:
                return Outcome(plus("set", Flag(Status.IDLE, due=self.clock() + seconds)))
            case ["wake"] if self.on("bad-wakes"):
                raise ValueError("no wake")
            case ["wake"]:
                return Outcome(plus("woke", Flag(Status.IDLE, due=self.clock() + 0.1) if self.urgent(key) else None))
        raise ValueError("unknown event")

    async def wait_for(self, switch):
        while not self.on(switch):
            await asyncio.sleep(0.2)


async def main(switches, folder, settings=None):
    if settings:
        return await run_worker(Script(Path(switches)), KafkaSettings.model_validate_json(settings), Path(folder))
    async with Embedded(Path(folder), Script(Path(switches))) as host:
        await host.failure()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
    sys.exit(asyncio.run(main(*sys.argv[1:])))
