"""People work on both sides while `bothways run` is killed and its links fail, in real time and over real sockets.

BOTHWAYS_TEST_ALFRESCO_URL and BOTHWAYS_TEST_ALFRESCO_URL_2 name real servers in place of simulated ones.
BOTHWAYS_TEST_ACTIONS and BOTHWAYS_TEST_SEED choose the run. A seed fixes the choices, but not the timing.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager
from itertools import islice
from random import Random

import httpx
import pytest
import yaml

from bothways.simulator import Simulator, serve
from tests.hosts.sites import Process
from tests.simulation.desk import EDITORS, Desk, enrol, over_http
from tests.simulation.users import ACTIONS
from tests.soak.proxy import FAULTS, Proxy
from tests.soak.witness import Witness
from tests.sync.conftest import REAL
from tests.sync.repository import Repository

COUNT = int(os.environ.get("BOTHWAYS_TEST_ACTIONS", 300 if all(REAL) else 120))
SEED = int(os.environ.get("BOTHWAYS_TEST_SEED", 1))
LOGIN = [os.environ.get(f"BOTHWAYS_TEST_ALFRESCO_{part}", "admin") for part in ("USER", "PASSWORD")]
SECRET = os.environ.get("BOTHWAYS_TEST_ALFRESCO_SECRET", "secret")
ROUND = 10  # actions to a fault
PATIENCE = 420


class Soak:
    def __init__(self, folder, urls, stack):
        self.folder, self.dice, self.processes = folder, Random(SEED), []
        top = f"/Shared/bothways-test-{uuid.uuid4().hex[:12]}"
        self.sides, self.proxies, self.people, systems = [], [], [], {}
        for name, url, editor in zip("ab", urls, EDITORS, strict=True):
            side, proxy = stack.enter_context(closing(Repository(name, url, top, None, *LOGIN))), Proxy(url)
            stack.enter_context(proxy)
            send = over_http(stack.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False)))
            enrol(Desk(send, *LOGIN), "password")
            self.people.append(Witness(send, proxy, editor, "password", side.folder(), side.folder("../")))
            self.sides.append(side)
            self.proxies.append(proxy)
            systems[name] = {"type": "alfresco", "url": proxy.url, "tracking_secret": SECRET} | side.login
        routes = {"r": {"between": [f"a:{top}", f"b:{top}"]}}
        (folder / "bothways.yaml").write_text(yaml.safe_dump({"systems": systems, "routes": routes}))
        stack.callback(lambda: [process.crash() for process in self.processes])

    def start(self):
        log = self.folder / f"{len(self.processes)}.log"
        self.processes.append(Process([sys.executable, "-m", "bothways", "run"], log, self.folder))

    def cli(self, *words):
        command = [sys.executable, "-m", "bothways", *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE)

    def await_a_write(self, seconds):
        """So that a fault strikes a sync that is at work, however slow the machine."""
        before, deadline = self.written(), time.monotonic() + seconds
        while self.written() == before and time.monotonic() < deadline:
            time.sleep(0.01)

    def written(self):
        return sum(len(proxy.writes) for proxy in self.proxies)

    def actions(self):
        """Each step is one action that a server accepted."""
        dice = self.dice
        opening = ["create_file", "create_folder", "create_file"] * 3
        tokens = iter(dice.sample(range(1000, 100_000), 20 * COUNT))
        favourites = [0, 0, next(tokens), next(tokens)]
        for token in tokens:
            name = opening.pop() if opening else dice.choices(list(ACTIONS), list(ACTIONS.values()))[0]
            side = dice.randrange(2)
            outcome = self.people[side].act(name, token, dice.choice(favourites))
            print(time.strftime("%X"), f"{'ab'[side]}: {name} {outcome}")
            if not outcome.startswith("refused"):
                time.sleep(dice.choice((0, 0, 0, 0.1, 0.5)))
                yield

    def work(self):
        """A fault lasts for some actions and not for some time, so that edits clash however slow the machine."""
        actions = self.actions()
        self.start()
        for number in range(COUNT // ROUND):
            during = self.dice.randrange(1, ROUND)
            list(islice(actions, ROUND - during))
            self.await_a_write(20)
            with self.killed() if number % 3 == 2 else self.outage():
                list(islice(actions, during))
        for person in self.people:
            person.user.go_home()

    @contextmanager
    def killed(self):
        time.sleep(self.dice.random() / 4)
        assert self.processes[-1].poll() is None, self.processes[-1].output
        self.processes[-1].crash()
        print(time.strftime("%X"), "kill -9")
        yield
        self.start()

    @contextmanager
    def outage(self):
        side = self.dice.randrange(2)
        proxy = self.proxies[side]
        proxy.fault = self.dice.choice(FAULTS)
        print(time.strftime("%X"), f"{'ab'[side]}: {proxy.fault} begins")
        yield
        proxy.fault = None
        print(time.strftime("%X"), "it ends")

    def converge(self):
        """Wait until the running process, unaided, says that it is in step, and has been right about that."""
        deadline = time.monotonic() + PATIENCE
        while True:
            before = len(self.changes())
            status = json.loads(self.cli("status", "--json").stdout)["routes"][0]
            if status["held"]:
                self.cli("approve")
            in_step = status["health"] == "in step" and status["lag"] < 10
            verified = in_step and self.cli("verify")
            if verified and verified.returncode == 0 and len(self.changes()) == before:
                return status
            if time.monotonic() > deadline:
                pytest.fail(f"{status}\n{self.cli('parked').stdout}\n{self.cli('verify').stdout}")
            time.sleep(3)

    def changes(self):
        """The sync's writes, apart from renewals of its lease."""
        found = []
        for side, proxy in zip(self.sides, self.proxies, strict=True):
            leases = side.call("GET", "/nodes/-root-/children", params={"relativePath": "bothways.leases"})
            terms = [term["id"] for lease in leases for term in side.call("GET", f"/nodes/{lease['id']}/children")]
            found += [write for write in proxy.writes if write[2].split("/")[-2] not in terms]
        return sorted(found)

    def check(self):
        a, b = self.sides
        assert a.snapshot() == b.snapshot()
        # A node that a user brings back may stand beside the copy that the sync made in its absence.
        returns = sum((person.returns for person in self.people), Counter())
        assert {mark for mark, count in self.people[0].marks().items() if count > 1 + returns[mark]} == set()

        owed = set().union(*(person.owed() for person in self.people))
        owed = owed.difference(*(person.given_up for person in self.people))
        places = [(person, id) for person in self.people for id in (person.user.root.id, person.user.outside)]
        kept = set().union(*(person.contents(id) for person, id in places))
        assert owed and owed - kept == set()
        assert kept.difference(*(person.saved for person in self.people)) == set()
        return len(owed)

    def stays_quiet(self):
        """Even across one more kill, and when made to look at every node again."""
        before = self.changes()
        self.processes[-1].crash()
        assert self.cli("replay").returncode == 0
        assert self.cli("sync").returncode == 0
        assert self.changes()[len(before) :] == []
        assert not any("Traceback" in process.output for process in self.processes)

    def tidy(self):
        for side in self.sides:
            for path in ("", "../"):
                side.send("DELETE", f"/nodes/{side.id(path)}", params={"permanent": True})


def soak(folder, urls):
    with ExitStack() as stack:
        run = Soak(folder, urls, stack)
        run.work()
        status = run.converge()
        contents = run.check()
        run.stays_quiet()
        print(f"{COUNT} actions, {run.written()} writes, {status['conflicts']} conflicts, {contents} contents kept")
        run.tidy()  # after a failure the folders stay, to be looked at


@pytest.mark.timeout(3600)
async def test_users_kills_and_outages_end_equal_and_quiet_with_nothing_lost_or_doubled(tmp_path):
    async with AsyncExitStack() as stack:
        urls = REAL if all(REAL) else [await stack.enter_async_context(serve(Simulator())) for _ in range(2)]
        await asyncio.to_thread(soak, tmp_path, urls)
