"""The seeded simulation with two installs, whose lease changes hands as the users work."""

import asyncio
from functools import partial
from random import Random

import pytest

from tests.simulation.host import Host
from tests.simulation.script import draw
from tests.simulation.world import World, play

TERM = 9


class Installs:
    """Two hosts that a world takes for one."""

    def __init__(self, first, launch):
        self.mischief, self.step = first.mischief, lambda: None
        self.hosts = [Host(partial(launch, name), first.mischief, first.trace) for name in ("one", "two")]
        for host in self.hosts:
            host.step = self.step  # they crash only when the world says so

    def start(self):
        for host in self.hosts:
            host.start()

    def crash(self):
        for host in self.hosts:
            host.crash()

    @property
    def active(self):
        return [host for host in self.hosts if host._process and not host.handler.contexts["r"].lease.rival]

    @property
    def rows(self):
        """Those of the install that has the route, and the conflicts that either has recorded."""
        rows = {key: row for host in self.hosts for key, row in host.rows.items() if b"/conflict/" in key}
        return rows | {key: row for host in self.active for key, row in host.rows.items()}

    @property
    def errors(self):
        return [error for host in self.hosts for error in host.errors]

    @property
    def busy(self):
        return len(self.active) != 1 or self.active[0].busy

    async def submit(self, messages):
        await self.active[0].submit(messages)


class Rivals(World):
    def __init__(self, script, blanks, trace):
        super().__init__(script, blanks, trace)
        self.rules = self.rules.model_copy(update={"lease": TERM})
        self.host, self.fate = Installs(self.host, self.launch_as), Random(script.seed)

    def launch_as(self, install):
        engine = self.launch()
        engine.identify(install)
        return engine

    def slow_down(self, poll):
        super().slow_down(min(poll, TERM / 3))

    async def perform(self, step):
        """The holder dies at work, with a standby that has seen all but the latest change."""
        doomed = step.do == "crash" or self.fate.random() < 0.15
        if doomed := doomed and all(host._process for host in self.host.hosts) and await self.converge(limit=20):
            await asyncio.sleep(TERM)
        if step.do != "crash":
            await super().perform(step)
        if doomed:
            self.say("the install that has the route dies")
            await asyncio.sleep(self.fate.random() * self.script.poll)
            for host in self.host.active:
                host.crash(downtime=self.fate.choice((2, 3)) * TERM)


@pytest.mark.parametrize("seed", range(12))
def test_every_promise_holds_across_takeovers(seed):
    assert play(draw(seed), world=Rivals) is None
