"""The real engine on the real hosts, through the command line."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
import uuid
from pathlib import Path

import pytest

from tests.hosts.installs import Install, repositories
from tests.hosts.sites import until

DOCUMENTS = 100
pytestmark = pytest.mark.timeout(900)


@pytest.fixture
async def sides():
    async with repositories() as made:
        yield made


@pytest.fixture
def install(tmp_path, sides, kafka):
    settings = {"brokers": kafka.brokers, "name": f"t{uuid.uuid4().hex[:8]}", "partitions": 4, "session_seconds": 6}
    with contextlib.closing(Install(tmp_path, *sides, kafka=settings)) as made:
        yield made


async def test_two_workers_sync_a_folder_though_one_is_killed_midway(install):
    a, b = install.a, install.b
    files = {f"folder {n % 8}/inner {n % 3}/{n}.txt": b"document %d" % n for n in range(DOCUMENTS)}
    a.file("plan.txt", b"plan")
    first, second = await asyncio.gather(install.worker(), install.worker())
    await until(lambda: b.node("plan.txt"))
    for number, (path, content) in enumerate(files.items()):
        (a, b)[number % 2].file(path, content)
        await asyncio.sleep(0.01)
        if number == DOCUMENTS // 2:
            a.write("plan.txt", b"from a")
            first.crash()
            b.set("plan.txt", title="From b")
    await install.in_step()
    assert b.files() == files | {"plan.txt": b"from a"}
    assert a.get("plan.txt", "title") == "From b"

    a.delete("folder 0")
    b.move("folder 1", "folder 2/moved")
    await until(lambda: not b.node("folder 0") and a.node("folder 2/moved"))
    await install.in_step()
    assert (await install.route())["conflicts"] == 0
    second.terminate()
    assert await second.status() == 0


async def test_workers_sync_a_site_with_permissions_locks_versions_and_associations(install):
    a, b = install.a, install.b
    a.delete("", permanent=True)
    name = a.top.rpartition("/")[2]
    a.top = b.top = f"/Sites/{name}"
    install.configure(routes={"r": {"between": [f"a:{a.top}", f"b:{b.top}"]}})
    a.call("POST", "/sites", json={"id": name, "title": "Survey", "visibility": "PRIVATE"})
    editor = a.as_user("bothways-test-editor")
    a.call("POST", f"/sites/{name}/members", json={"id": "bothways-test-editor", "role": "SiteCollaborator"})
    report, notes, secret = (f"documentLibrary/{each}.txt" for each in ("report", "notes", "closed/secret"))
    a.file(report, b"one", versioned=True)
    a.write(report, b"two", majorVersion=True)
    a.file(secret)
    a.permit("documentLibrary/closed", f"GROUP_site_{name}_SiteConsumer SiteConsumer", inherit=False)
    link = {"targetId": a.file(notes), "assocType": "cm:references"}
    a.call("POST", f"/nodes/{a.id(report)}/targets", json=link)
    editor.lock(notes)

    await asyncio.gather(install.worker(), install.worker())
    await until(lambda: b.node(notes) and b.get(notes, "lockOwner"), pause=0.5)
    await install.in_step()
    assert b.get(notes, "lockOwner")["id"] == "bothways-test-editor"
    assert (b.labels(report), b.history(report)) == (["1.0", "2.0"], [b"one", b"two"])
    assert [each["id"] for each in b.call("GET", f"/nodes/{b.id(report)}/targets")] == [b.id(notes)]
    assert b.call("GET", f"/sites/{name}/members/bothways-test-editor")["role"] == "SiteCollaborator"
    assert b.node("documentLibrary/closed")["permissions"]["isInheritanceEnabled"] is False

    editor.write(notes, b"saved under the lock")
    editor.unlock(notes)
    b.write(report, b"three")
    await until(lambda: a.labels(report) == ["1.0", "2.0", "2.1"] and not b.node(notes)["isLocked"], pause=0.5)
    await install.in_step()
    assert b.read(notes) == b"saved under the lock"


async def test_honcho_starts_workers_from_the_procfile(install, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copy(Path(__file__).parents[2] / "Procfile", install.folder)
    install.a.file("plan.txt")
    honcho = install.start("start", "-c", "worker=2", command=[sys.executable, "-m", "honcho"])
    try:
        await until(lambda: honcho.output.count("working on 2 partitions") >= 2 and install.b.node("plan.txt"))
    finally:
        honcho.send_signal(signal.SIGTERM)
        await honcho.status()
    assert honcho.output.count("stopped (rc=0)") == 2


async def test_a_system_that_never_answers_holds_up_only_its_own_route(install):
    a, b = install.a, install.b
    async with repositories(real=False) as (c, d):
        for name, side in (("c", c), ("d", d)):
            install.config["systems"][name] = {"type": "alfresco", "url": side.url, "tracking_secret": "secret"}
            install.config["systems"][name] |= side.login
        install.config["routes"]["other"] = {"between": [f"c:{c.top}", f"d:{d.top}"]}
        install.configure()
        worker = await install.worker()
        await until(lambda: d.node() and b.node())
        d.faults.latency_ms = 3_600_000
        for number in range(1200):  # more than a route works on at once
            c.file(f"{number}.txt")
            await asyncio.sleep(0)
        a.file("passes.txt")
        await until(lambda: b.node("passes.txt"))
        assert d.paths() == []
        worker.terminate()
        assert await worker.status() == 0


async def test_an_embedded_install_stands_by_for_workers_and_takes_over(install, tmp_path):
    a, b = install.a, install.b
    a.file("kept.txt")
    a.file("deleted.txt")
    install.config["routes"]["r"]["lease"] = 12
    install.configure()
    workers = await asyncio.gather(install.worker(), install.worker())
    await install.in_step()
    with contextlib.closing(Install(tmp_path / "elsewhere", a, b, {"lease": 12})) as other:
        (refused,) = (await other.cli("sync", status=1))["routes"]
        assert refused["health"] == "standing by" and "another install, on " in refused["reason"]
        standby = other.start("run")
        await until(lambda: "standing by" in standby.output)
        assert (await other.cli("status"))["routes"][0]["health"] == "standing by"

        for worker in workers:
            worker.crash()
        b.delete("deleted.txt")
        b.write("kept.txt", b"edited")
        await until(lambda: a.files() == {"kept.txt": b"edited"})
        await other.in_step()
        assert (await other.route())["conflicts"] == 0

        worker = await install.worker()

        async def standing_by():
            return (await install.route())["health"] == "standing by"

        await until(standing_by)
        standby.terminate()
        assert await standby.status() == 0
        a.file("handed back.txt")
        await install.in_step()
        assert b.files() == {"kept.txt": b"edited", "handed back.txt": b"text"}
