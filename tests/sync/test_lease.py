"""Two installs of one route, each with its own state: only one writes, and the other can take over."""

import asyncio
from dataclasses import replace

import httpx
import pytest

from bothways.agents.engine import Engine
from bothways.agents.lease import StandingBy
from bothways.connectors.alfresco import Alfresco
from bothways.connectors.base import Term
from bothways.routes import End, Route, RouteRules
from bothways.tables.state import Status
from tests.simulation.host import Host
from tests.sync.conftest import REAL, simulated_only

TERM = 30 if all(REAL) else 9


class Line(httpx.AsyncBaseTransport):
    """One install's way to one simulated repository."""

    def __init__(self, install, repository):
        self.install, self.name, self.inner = install, repository.name, repository.simulator.transport()

    async def handle_async_request(self, request):
        install, path = self.install, request.url.path
        if self.name in install.cut_from:
            raise httpx.ConnectError("no route to host")
        await asyncio.sleep(install.latency)
        if request.method != "GET" and not any(part in path for part in ("/solr/", "/tickets", "lock")):
            install.writes.append(install.world.now())
        install.downloads += request.method == "GET" and path.endswith("/content")
        return await self.inner.handle_async_request(request)


class Install:
    def __init__(self, world, name, swapped=False):
        self.world, self.name, self.swapped = world, name, swapped
        self.cut_from, self.latency, self.writes, self.downloads = set(), 0.001, [], 0
        self.host = Host(self._launch)
        self.running = False

    def _connect(self, repository):
        if self.world.real:
            return self.world.connect(repository)
        settings = Alfresco.Settings(url=repository.url, tracking_secret="secret", **repository.login)
        return Alfresco(repository.name, settings, self.world.now, Line(self, repository))

    def _launch(self):
        ends = tuple(End(self._connect(side), self.world.top) for side in (self.world.a, self.world.b))
        engine = Engine([Route("r", ends[::-1] if self.swapped else ends, RouteRules(lease=TERM))], self.world.now)
        engine.identify(self.name)
        return engine

    def _do(self, action):
        async def act():
            action()

        self.world.runner.run(act())

    def start(self):
        self._do(self.host.start)
        self.running = True
        return self

    def kill(self):
        self._do(self.host.crash)
        self.running = False

    def stop(self):
        engine = self.host.handler
        self.kill()
        self.world.runner.run(asyncio.sleep(0.01))
        self.world.runner.run(engine.leave())

    @property
    def standing_by(self):
        return self.host.rows[b"r/feed"].flag.status is Status.STANDBY

    def troubles(self):
        flags = {key: row.flag for key, row in self.host.rows.items() if row.flag}
        return {key: flag for key, flag in flags.items() if flag.status not in (Status.IDLE, Status.STANDBY)}


class Installs(list):
    def __init__(self, world):
        self.world = world

    def add(self, **options):
        self.append(Install(self.world, f"install {len(self)}", **options))
        return self[-1]

    def wait(self, seconds):
        self.world.runner.run(asyncio.sleep(seconds))

    def settle(self, after=0):
        """The sides are then equal, with no conflict and nothing outstanding."""
        self.wait(after)
        for _ in range(60 if self.world.real else 0):  # a real server takes its time
            if self.world.b.node() and self.world.a.snapshot() == self.world.b.snapshot():
                break
            self.wait(3)
        for install in self:
            if install.running:
                self.world.runner.run(install.host.settle(calm=2))
        assert self.world.a.snapshot() == self.world.b.snapshot()
        assert [install.troubles() for install in self if install.running] == [{} for i in self if i.running]


@pytest.fixture
def installs(world):
    made = Installs(world)
    yield made
    for install in made:
        install.kill()


def fill(a):
    for name in ("edited", "titled", "deleted", "renamed", "later", "tree/deep/leaf"):
        a.file(f"{name}.txt", name.encode())
    a.file("versioned.txt", b"v1", versioned=True)


def work(here, there, round):
    """Every kind of change, from both sides."""
    here.write("edited.txt", b"edit %d" % round)
    there.set("titled.txt", title=f"Title {round}")
    there.write("versioned.txt", b"minor %d" % round)
    there.write("versioned.txt", b"major %d" % round, majorVersion=True)
    here.file(f"tree/new {round}.txt")
    there.file(f"made {round}/inside.txt")


def after_both_rounds(a, b):
    assert (a.read("edited.txt"), a.labels("edited.txt"), a.get("titled.txt", "title")) == (b"edit 2", [], "Title 2")
    assert a.history("versioned.txt") == b.history("versioned.txt")
    assert a.history("versioned.txt") == [b"v1", b"minor 1", b"major 1", b"minor 2", b"major 2"]
    assert not {"deleted.txt", "renamed.txt"} & set(a.paths())
    assert [path for path in a.paths() if "(" in path] == []


def test_a_standby_takes_over_from_a_dead_install_and_knows_who_changed_what(installs, a, b):
    fill(a)
    first = installs.add().start()
    installs.settle()
    second = installs.add(swapped=True).start()
    installs.settle()
    work(a, b, 1)
    a.delete("deleted.txt")
    b.move("renamed.txt", "tree/other.txt")
    installs.settle()
    assert (first.standing_by, second.standing_by, second.writes) == (False, True, [])

    first.kill()
    work(a, b, 2)
    b.delete("later.txt")
    a.delete("made 1")
    a.move("tree/other.txt", "third.txt")
    installs.settle(after=2 * TERM)
    assert not second.standing_by
    after_both_rounds(a, b)
    assert not {"later.txt", "made 1"} & set(a.paths())
    assert "third.txt" in a.paths()

    first.writes.clear()
    first.start()
    installs.settle()
    assert (first.standing_by, first.writes) == (True, [])
    second.stop()
    b.write("edited.txt", b"once more")
    a.set("titled.txt", title="Once more")
    installs.settle(after=TERM / 2)
    assert (a.read("edited.txt"), a.labels("edited.txt")) == (b"once more", [])


def test_an_install_with_outdated_tables_repeats_and_undoes_nothing(installs, a, b):
    fill(a)
    first = installs.add().start()
    installs.settle()
    first.stop()
    second = installs.add().start()
    installs.settle()
    work(a, b, 1)
    a.delete("deleted.txt")
    b.move("renamed.txt", "tree/other.txt")
    installs.settle()
    second.stop()

    work(b, a, 2)
    b.move("tree/new 1.txt", "moved copy.txt")
    a.delete("later.txt")
    first.start()
    installs.settle()
    after_both_rounds(a, b)
    assert not {"later.txt", "tree/new 1.txt"} & set(a.paths())


@simulated_only
def test_an_install_whose_state_is_lost_waits_one_term_and_downloads_only_what_changed(installs, world, a, b):
    fill(a)
    first = installs.add().start()
    installs.settle()
    first.kill()
    a.write("edited.txt", b"on the original")
    b.write("later.txt", b"on the copy")
    a.write("versioned.txt", b"v2")
    b.move("renamed.txt", "tree/other.txt")
    started = world.now()
    second = installs.add().start()
    installs.wait(TERM + 2)
    assert not second.standing_by
    installs.wait(TERM)
    assert (b.read("edited.txt"), a.read("later.txt")) == (b"on the original", b"on the copy")
    assert (a.labels("edited.txt"), a.labels("later.txt"), b.history("versioned.txt")) == ([], [], [b"v1", b"v2"])
    assert a.snapshot() == b.snapshot()
    assert len(a.paths()) == 9
    assert second.writes[0] > started + TERM / 2 and second.downloads <= 20


@simulated_only
@pytest.mark.parametrize("watching", [True, False])
@pytest.mark.parametrize("deleter", [0, 1])
def test_a_folder_that_the_other_install_made_again_is_not_deleted_or_doubled(installs, a, b, watching, deleter):
    fill(a)
    first = installs.add().start()
    installs.settle()
    first.stop()
    (a, b)[deleter].delete("tree")
    (b, a)[deleter].file("tree/deep/added.txt")
    second = installs.add()
    second.host.rows = dict(first.host.rows)
    second.start()
    installs.wait(1)
    if watching:
        first.start()
    installs.wait(TERM)
    second.stop()
    paths = a.paths()
    assert [path for path in paths if path.startswith("tree/")] == ["tree/deep", "tree/deep/added.txt"]
    if not watching:
        first.start()
    installs.wait(TERM)
    a.file("tree/deep/from a.txt")
    b.file("tree/from b.txt")
    installs.settle()
    assert a.paths() == sorted([*paths, "tree/deep/from a.txt", "tree/from b.txt"])


@simulated_only
def test_a_restart_resumes_at_once_and_a_quiet_lease_leaves_no_trace(installs, a, b):
    first = installs.add().start()
    installs.settle()
    first.kill()
    a.file("new.txt")
    first.start()
    installs.wait(2)
    assert b.paths() == ["new.txt"]
    installs.settle()
    commits = []
    for side in (a, b):
        side.simulator.after_commit.append(commits.append)
    first.writes.clear()
    installs.wait(10 * TERM)
    assert (commits, first.writes) == ([], [])


@simulated_only
@pytest.mark.parametrize("latencies", [(0.001, 0.001), (0.001, 0.15), (0.15, 0.14), (0.4, 0.07)])
def test_of_two_that_start_together_one_writes(installs, a, b, latencies):
    fill(a)
    for latency in latencies:
        installs.add(swapped=bool(installs)).latency = latency
    for install in installs:
        install.start()
    installs.settle(after=4 * TERM)
    assert sorted(install.standing_by for install in installs) == [False, True]
    assert len(b.paths()) == 9


@simulated_only
def test_in_a_partition_nobody_writes_and_one_who_reaches_both_sides_takes_over(installs, world, a, b):
    fill(a)
    first = installs.add().start()
    installs.settle()
    second = installs.add().start()
    installs.settle()
    first.cut_from, second.cut_from = {"b"}, {"a"}
    first.writes.clear()
    work(a, b, 1)
    installs.wait(5 * TERM)
    assert first.writes == second.writes == []

    second.cut_from = set()
    installs.wait(4 * TERM)
    assert a.snapshot() == b.snapshot()
    first.cut_from = set()
    installs.settle(after=2 * TERM)
    assert (first.standing_by, first.writes) == (True, [])


@simulated_only
def test_a_write_that_waited_past_the_lease_is_never_sent(installs, world, a, b):
    a.file("plan.txt", b"first")
    first = installs.add().start()
    installs.settle()
    second = installs.add().start()
    installs.settle()
    ctx = first.host.handler.contexts["r"]

    async def late_write():
        with ctx.lease.turn():
            await ctx.lease.look()
            writer, node = await ctx.writer(1), await ctx.systems[1].locate(f"{world.top}/plan.txt")
            first.cut_from = {"a", "b"}
            await asyncio.sleep(2 * TERM)
            first.cut_from = set()
            await asyncio.sleep(2 * TERM)
            await writer.update(node, replace(node, properties={"cm:title": "Late"}))

    with pytest.raises(StandingBy):
        world.runner.run(late_write())
    assert (second.standing_by, b.get("plan.txt", "title")) == (False, None)


@simulated_only
def test_an_account_that_is_no_administrator_keeps_its_lease_at_home(world, a):
    person = a.as_user("clerk")
    system = world.connect(person)

    async def terms():
        await system.open_term("x", Term(1, "one", "here", None))
        await system.open_term("x", Term(1, "two", "there", None))
        await system.terms("x")
        await system.extend_term("x", 1, 5)
        return await system.terms("x")

    ((number, holder, machine, ends),) = world.runner.run(terms())
    assert (number, holder, machine, bool(ends)) == (1, "one", "here", True)


@simulated_only
def test_a_comment_edited_before_a_takeover_is_not_taken_for_old(installs, world, a, b):
    """Editing one moves no time, so a stamp cannot vouch for it."""
    comments = f"/nodes/{a.file('plan.txt')}/comments"
    comment = a.call("POST", comments, json={"content": "first"})["id"]
    first = installs.add().start()
    installs.settle()
    first.stop()
    a.call("PUT", f"{comments}/{comment}", json={"content": "second"})
    second = installs.add().start()
    installs.wait(TERM)
    kept = [each["content"] for each in a.call("GET", comments)]
    assert kept == ["second"] or any(
        b"second" in row.record for key, row in second.host.rows.items() if b"conflict" in key
    )
