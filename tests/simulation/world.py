"""One run: two simulated repositories, their users, the real engine between them, and a script."""

import asyncio
import gc
import re
from functools import cache
from random import Random

import httpx

from bothways.agents.engine import Engine
from bothways.agents.events import Go, Poll
from bothways.connectors.alfresco import Alfresco
from bothways.routes import End, Route, RouteRules
from bothways.simulator import Simulator
from bothways.simulator.core.blobs import Blob
from bothways.simulator.wire import Request
from bothways.tables import keys
from bothways.tables.codec import decode, encode
from bothways.tables.state import Message, Status
from tests.simulation import clock
from tests.simulation.checks import Checks, Violation
from tests.simulation.desk import EDITORS, MARK, Desk, Item, enrol
from tests.simulation.history import USER, Calm, History
from tests.simulation.host import Host, Mischief
from tests.simulation.leaks import Leaks
from tests.simulation.script import FAULTS
from tests.simulation.users import ACTIONS, User

NAMES = ("a", "b")
SETTINGS = Alfresco.Settings(url="http://127.0.0.1", user="admin", password="admin", tracking_secret="secret")
# Seconds to converge in, once faults and edits have stopped. It is under the engine's PATIENCE, so that a lost wake-up
# is a failure and not just slow. A commit that shows too late for the feed's overlap waits for the next sweep.
BOUND, SWEEP = 240, 330
_POLLS = ("/transactions", "/aclchangesets", "/nextTransaction")
_ID = re.compile(r"([0-9a-f]{8})-[0-9a-f-]{27}")


class InsideDesk(Desk):
    """Spares a run the cost of an HTTP client, and of listing the tree before each action."""

    def __init__(self, simulator, user, password):
        def send(method, url, headers, body):
            response = simulator.handle_directly(Request(method, url, headers, Blob.of(body)))
            return response.status, response.body.read()

        super().__init__(send, user, password)
        self.view = simulator.view

    def below(self, folder):
        return [
            Item(node.id, node.name, node.content is None, node.properties[MARK], node.parent)
            for node in self.view.node(folder).walk()[1:]
            if "cm:workingcopy" not in node.aspects and MARK in node.properties
        ]


def _connector(side, transport):
    return Alfresco(NAMES[side], SETTINGS, clock.now, transport)


@cache
def _blank(side):
    """A repository with its people, our model and two folders, made a day before the runs begin."""

    async def make():
        simulator = Simulator(lambda: clock.now() - 86_400, seed=-1 - side)
        admin = InsideDesk(simulator, "admin", "admin")
        enrol(admin, "password")
        folders = [{"name": name, "nodeType": "cm:folder"} for name in ("Synced", "Outside")]
        ids = [admin.call("POST", "/nodes/-shared-/children", body)["id"] for body in folders]
        # One reader can see the root, so that both widening and narrowing show.
        access = {"isInheritanceEnabled": False, "locallySet": [{"authorityId": "bw-carl", "name": "Consumer"}]}
        admin.call("PUT", f"/nodes/{ids[0]}", {"permissions": access})
        await _connector(side, simulator.transport()).prepare()
        return simulator.backup(), *ids

    return clock.run(make())


class Wire(httpx.AsyncBaseTransport):
    """Each request takes its own time each way, so they overtake each other. The host may crash at either end."""

    def __init__(self, world, side):
        self.world, self.side, self.inner = world, side, world.simulators[side].transport()

    async def handle_async_request(self, request):
        world, outcome = self.world, "no answer"
        polling = request.url.path.endswith(_POLLS)
        await asyncio.sleep(world.script.latency * world.dice.random())
        if not polling:
            world.host.step()
        try:
            response = await self.inner.handle_async_request(request)
            outcome = response.status_code
        finally:
            if world.trace is not None and not (polling and outcome == 200):
                body = getattr(request, "_content", b"")[:300] if request.method != "GET" else b""
                body = body.decode(errors="replace") if body.startswith(b"{") else ""
                path = re.sub(r".*/(versions/1|service)(?=/[a-z-]{5})", "", request.url.path)
                world.say(f"    {NAMES[self.side]}: {request.method} {path} {body} -> {outcome}")
        if not polling:
            world.count_request()
            world.host.step()
        await asyncio.sleep(world.script.latency * world.dice.random())
        return response


class World:
    def __init__(self, script, blanks, trace):
        self.script, self.trace, self.dice = script, trace, Random(script.seed)
        self.simulators, self.users = [], []
        for side, (backup, root, outside) in enumerate(blanks):
            simulator = Simulator(clock.now, seed=script.seed * 2 + side + 10)
            simulator.restore(backup)
            faults = simulator.faults
            faults.clock_skew_ms, faults.tracking = script.skew_ms[side], script.tracking[side]
            faults.late_commit_ms, faults.late_commit_rate = min(script.late_commit_ms[side], 3000), 0.3
            faults.extraction_ms, faults.refuse_packages = script.extraction_ms[side], script.refuse_packages[side]
            self.simulators.append(simulator)
            self.users.append(User(InsideDesk(simulator, EDITORS[side], "password"), root, outside))
        self.history = History(self.simulators, [user.root.id for user in self.users], clock.now)
        self.rules = RouteRules(prefer=script.prefer, poll=script.poll, walk=4)
        mischief = Mischief(Random(script.seed), script.event_delay, script.duplicates)
        self.host = Host(self.launch, mischief, None if trace is None else self.tell_turn)
        self._countdown, self._counted = 0, asyncio.Event()
        self._told = 0

    def launch(self):
        self.say("the sync starts")
        first, second = (End(_connector(side, Wire(self, side)), "/Shared/Synced") for side in (0, 1))
        return Engine([Route("r", (first, second), self.rules)], clock.now)

    async def run(self):
        self.host.start()
        try:
            for step in self.script.steps:
                await self.wait(step)
                await self.perform(step)
            await self.finish()
        finally:
            self.say("the end")
            self.host.crash()
        window = 0.1 + 8 * self.script.latency
        Leaks(self.history, window).run()
        records = [row.record for row in self.host.rows.values() if row.record]
        interrupted = any(step.do in FAULTS and step.do != "calm" for step in self.script.steps)
        Checks(self.history, records, window, interrupted).run()

    # The steps

    def count_request(self):
        self._countdown -= 1
        if self._countdown == 0:
            self._counted.set()

    async def wait(self, step):
        await asyncio.sleep(step.pause + 0.001)
        if step.requests:
            self._countdown = step.requests
            self._counted.clear()
            timer = asyncio.get_running_loop().call_later(self.script.poll + 1, self._counted.set)
            await self._counted.wait()
            timer.cancel()

    async def perform(self, step):
        dice, faults, name = Random(step.seed), self.simulators[step.side].faults, NAMES[step.side]
        if step.do in ACTIONS:
            # Only users' commits are very late: one that the sync has had its answer to is long since visible.
            usual, faults.late_commit_ms = faults.late_commit_ms, self.script.late_commit_ms[step.side]
            self.say(f"{name}: {step.do} {self.users[step.side].act(step.do, step.seed, step.focus)}")
            faults.late_commit_ms = usual
            self.history.look(step.side, USER)
            return
        self.say(f"{name}: {step.do}")
        if step.do == "calm":
            await self.converge(limit=20)
        elif step.do == "crash":
            self.host.mischief.crash_after = dice.randrange(dice.choice((10, 40, 120)))
            self.host.mischief.downtime = dice.choice((0.3, 0.3, 5, 70))
        elif step.do == "outage":
            faults.outage = dice.choice(("refuse", "503", "login_page"))
            asyncio.get_running_loop().call_later(dice.choice((0.05, 1, 4, 15)), setattr, faults, "outage", None)
        elif step.do == "lose_answers":
            faults.lost_answer_rate = dice.choice((0.1, 0.3, 0.5))
        elif step.do == "fail_requests":
            faults.error_rate, faults.error_status = dice.choice((0.03, 0.15)), dice.choice((500, 502, 504))
        else:
            faults.truncated_downloads += 2
        if step.do in ("lose_answers", "fail_requests"):
            asyncio.get_running_loop().call_later(dice.choice((2, 4, 8)), self.mend, faults)

    def mend(self, faults):
        faults.lost_answer_rate = faults.error_rate = 0

    # The end

    def outstanding(self):
        flags = [(key, row.flag) for key, row in self.host.rows.items() if row.flag]
        return [f"{key.decode()} is {flag.status}: {flag.reason}" for key, flag in flags if self.is_open(flag)]

    def is_open(self, flag):
        return flag.status not in (Status.IDLE, Status.CONFLICT)

    async def converge(self, limit):
        """Wait until the sides are equal and the sync has read its own writes. False if that takes too long."""
        script, start = self.script, clock.now()
        lag = max(script.late_commit_ms) / 1000 if max(script.late_commit_ms) < 5000 else 0
        lag += max(delay or 0 for delay in script.extraction_ms) / 1000 + 4 * script.latency
        since, commits = start, self.history.commits
        while clock.now() - start < limit:
            await asyncio.sleep(0.25 + (clock.now() - start) / 20)
            if self.host.errors:
                error = self.host.errors[0]
                raise Violation(f"raised {type(error).__name__}", error) from error
            await self.approve_deletes()
            # Idle polls are most of the cost of a long wait.
            self.slow_down(max(script.poll, (clock.now() - start) / 5))
            if self.host.busy or self.history.commits != commits or self.outstanding() or self.unequal():
                since, commits = clock.now(), self.history.commits
            elif clock.now() - since > self.rules.poll + lag:
                break
        else:
            self.slow_down(script.poll)
            return False
        self.slow_down(script.poll)
        if "open" in script.tracking[0] == script.tracking[1] and max(script.late_commit_ms) < 5000:
            self.history.log.append(Calm(clock.now()))
        return True

    async def approve_deletes(self):
        for gate in (keys.deletes("r", side).encode() for side in (0, 1)):
            if (row := self.host.rows.get(gate)) and row.flag and row.flag.status == Status.HELD:
                await self.host.submit([Message(gate, encode(Go()))])

    def slow_down(self, poll):
        vars(self.rules).update(poll=min(poll, 20), walk=min(max(poll, 4), 20))

    def unequal(self):
        return self.history.differences()

    async def finish(self):
        # Faults run out by themselves. Give a crash that is still to come the chance to strike.
        if self.host.mischief.crash_after is not None or any(user.locked or user.drafts for user in self.users):
            await self.converge(limit=6)
        self.host.mischief.crash_after = None
        for side, user in enumerate(self.users):
            self.say(f"{NAMES[side]}: go_home")
            user.go_home()
            self.history.look(side, USER)
        bound = BOUND + SWEEP * (max(self.script.late_commit_ms) >= 5000)
        if not await self.converge(bound):
            stuck = self.outstanding()
            raise Violation("stuck" if stuck else "unequal" if self.unequal() else "busy", stuck + self.unequal())
        await self.check_quiet()

    async def check_quiet(self):
        self.say("quiet from here")
        writes = [simulator.stats["writes"] for simulator in self.simulators]
        if self.script.final_comparison:
            await self.host.submit([Message(keys.feed("r").encode(), encode(Poll(compare=True, force=True)))])
        await self.converge(limit=30)
        if writes != [simulator.stats["writes"] for simulator in self.simulators]:
            raise Violation("restless", "the sync wrote after the sides were equal")

    # The trace

    def say(self, text):
        if self.trace is None:
            return
        for change in self.history.log[self._told :]:
            self.trace.append(self.line(describe(self.history, change)))
        self._told = len(self.history.log)
        self.trace.append(self.line(text))

    def line(self, text):
        text = _ID.sub(lambda id: f"{self.history.first_mark(id[0]) or ''}#{id[1][:4]}", text)
        return f"{clock.now() - clock.EPOCH:8.3f} {text}"

    def tell_turn(self, key, event, outcome):
        if key != b"r/feed" or outcome.emit:
            flag = outcome.row and outcome.row.flag
            sent = [f"{type(decode(event)).__name__} to {key.decode()}" for key, event in outcome.emit]
            ending = f" => {flag.status} {flag.reason}" if flag else ""
            event = repr(decode(event)) if event else "Wake"
            event = re.sub(r"Sight\(.*?modified=\d+\)", "Sight", event)
            event = re.sub(r"(\w+=(None|False|\(0, 0\))|polled=[\d.]+|handle='\d+')(, )?", "", event)
            self.say(f"  {key.decode()} took {event}{ending}{'; sent ' if sent else ''}{', '.join(sent)}")


def describe(history, change):
    if isinstance(change, Calm):
        return "calm"
    before, after = change.before, change.after
    what = {name: new for name, _, new in change.differences()} if after else "gone"
    for part in ("versions", "lock", "readers") if after else ():
        if (value := getattr(after, part)) != (getattr(before, part) if before else None):
            what[part] = sorted(value) if part == "readers" else value
    text = re.sub(r" *\\n\.*'", "'", str(what))
    return f" * {change.by} on {NAMES[change.side]}: {change.node.id} {text}"


def play(script, trace=None, world=World):
    """Run a script. Gives the Violation, or None. With a list for `trace`, it gets a line for all that happened."""
    blanks = [_blank(0), _blank(1)]

    async def main():
        await world(script, blanks, trace).run()

    gc.disable()  # the collector would close abandoned generators at times that differ from run to run
    try:
        clock.run(main())
    except Violation as violation:
        return violation
    finally:
        gc.enable()
    return None
