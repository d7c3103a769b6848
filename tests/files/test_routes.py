"""Routes between Alfresco and each kind of store."""

import asyncio
import json
import random
import shutil

import pytest

from tests.files.conftest import everywhere
from tests.operations.world import until

BIG = random.Random(1).randbytes(9 << 20)  # more than is sent in one piece


def sidecar(place, name):
    return json.loads(place.everything()[f"{name}.bothways.json"])


@everywhere
async def test_both_ways_by_the_command_line(install, alf, place):
    alf.file("Plans/a.txt", b"one", versioned=True)
    alf.write("Plans/a.txt", b"two")
    alf.set("Plans/a.txt", title="Plan é")
    alf.file("big from alfresco.bin", BIG)
    alf.folder("Empty")
    place.save("Scans/2020/b [1] #%20.pdf", b"scan")
    place.save("Scans/2020/b [1] #%20.pdf.bothways.json", b'{"properties": {"cm:title": "Scan"}, "tags": ["old"]}')
    place.save("big from disk.bin", BIG[::-1])
    place.save("nothing.txt", b"")
    await install.cli("sync")
    await install.cli("verify")
    assert place.files() == alf.files()
    assert len(alf.files()) == 5
    assert sidecar(place, "Plans/a.txt")["properties"] == {"cm:title": "Plan é"}
    scan = alf.node("Scans/2020/b [1] #%20.pdf")
    assert (scan["properties"]["cm:title"], scan["content"]["mimeType"]) == ("Scan", "application/pdf")
    assert scan["permissions"]["isInheritanceEnabled"] and "locallySet" not in scan["permissions"]

    before = place.everything(), alf.snapshot()
    if alf.simulator:
        alf.simulator.reset_stats()
    await install.cli("sync")
    assert (place.everything(), alf.snapshot()) == before
    assert not alf.simulator or alf.simulator.stats["writes"] == alf.simulator.stats["downloads"] == 0


@everywhere
async def test_renames_edits_and_deletes_travel(install, alf, place):
    for number, name in enumerate(("A/one.txt", "A/B/two.txt", "C/three.txt", "C/D/four.txt", "five.txt", "six.txt")):
        alf.file(name, b"x" * (number + 1), versioned=True)
    alf.set("five.txt", title="Five")
    alf.set("C/three.txt", title="Three")
    await install.agree()
    ids = [alf.id(name) for name in ("A", "A/B/two.txt", "five.txt")]

    place.move("A", "Renamed")
    place.move("five.txt", "Renamed/5.txt")  # without its sidecar
    place.save("six.txt", b"edited on disk")
    alf.move("C", "Moved")
    alf.write("Moved/three.txt", b"edited in Alfresco")
    alf.delete("Moved/D")
    await install.agree()
    assert [alf.id(name) for name in ("Renamed", "Renamed/B/two.txt", "Renamed/5.txt")] == ids
    assert alf.get("Renamed/5.txt", "title") == sidecar(place, "Renamed/5.txt")["properties"]["cm:title"] == "Five"
    assert "five.txt.bothways.json" not in place.everything()
    assert sidecar(place, "Moved/three.txt")["properties"] == {"cm:title": "Three"}
    assert alf.history("six.txt") == [b"xxxxxx", b"edited on disk"]
    assert place.files() == alf.files()
    assert b"xxx" in place.kept("replaced") and b"xxxx" in place.kept("trash")

    place.delete("Renamed/B")
    await install.agree()
    assert alf.paths() == ["Moved", "Moved/three.txt", "Renamed", "Renamed/5.txt", "Renamed/one.txt", "six.txt"]


@everywhere
async def test_kill_leaves_no_duplicate_and_no_half_file(install, alf, place):
    for number in range(16):
        alf.file(f"out/{number}.txt", b"%d " % number * 500)
        place.save(f"in/{number}.txt", b"%d," % number * 500)
    wanted = alf.files() | place.files()
    for more in (1, 5):
        process, count = await install.start("sync"), len(place.files())
        await until(lambda: process.returncode is not None or len(place.files()) >= count + more)  # noqa: B023
        if process.returncode is None:
            process.kill()
        await process.wait()
        assert place.files().items() <= wanted.items()
    await install.agree()
    assert place.files() == alf.files() == wanted
    assert not [name for name in place.everything() if "-part-" in name]


async def test_a_running_sync_follows_the_folder_while_another_process_verifies(install, alf, place):
    install.configure(rescan=0.2)
    place.save("a.txt")
    await install.start("run")
    await until(lambda: alf.node("a.txt"))
    id = alf.id("a.txt")
    place.move("a.txt", "b.txt")
    alf.file("c.txt")
    await until(lambda: alf.node("b.txt") and "c.txt" in place.files())
    await install.cli("verify")
    assert (alf.id("b.txt"), alf.paths()) == (id, ["b.txt", "c.txt"])


@pytest.mark.parametrize("winner", ["alf", "disk"])
async def test_a_conflict_loses_no_bytes(install, alf, place, winner):
    install.configure(rules={"prefer": winner})
    alf.file("a.txt")
    await install.agree()
    alf.write("a.txt", b"from alf")
    place.save("a.txt", b"from disk")
    await install.agree()
    assert alf.read("a.txt") == place.files()["a.txt"] == f"from {winner}".encode()
    assert b"from disk" in place.kept("replaced") if winner == "alf" else b"from alf" in alf.history("a.txt")
    assert "content" in (await install.cli("conflicts", "--json")).out


async def test_what_files_cannot_hold_is_never_removed(install, alf, place):
    install.configure(sidecars=False)
    alf.file("a.txt", versioned=True)
    alf.set("a.txt", title="Kept")
    alf.permit("a.txt", "GROUP_EVERYONE Editor")
    alf.call("POST", f"/nodes/{alf.id('a.txt')}/comments", json={"content": "A comment"})
    await install.agree()
    before = alf.snapshot()["a.txt"]
    place.move("a.txt", "b.txt")
    await install.agree()
    place.save("b.txt", b"edited")
    await install.agree()
    assert alf.snapshot() == {"b.txt": before | {"content": b"edited", "label": "1.1"}}
    assert len(alf.call("GET", f"/nodes/{alf.id('b.txt')}/comments")) == 1
    assert not [name for name in place.everything() if name.endswith(".json")]


async def test_sidecars_are_edited_and_a_deleted_one_removes_nothing(install, alf, place):
    alf.file("a.txt")
    alf.set("a.txt", title="Old", description="Goes")
    await install.agree()
    data = sidecar(place, "a.txt") | {"properties": {"cm:title": "New"}}
    place.save("a.txt.bothways.json", json.dumps(data).encode())
    await install.agree()
    assert (alf.get("a.txt", "title"), alf.get("a.txt", "description")) == ("New", None)
    place.delete("a.txt.bothways.json")
    await install.agree()
    assert alf.get("a.txt", "title") == sidecar(place, "a.txt")["properties"]["cm:title"] == "New"

    place.save("a.txt.bothways.json", b'{"properties": {')
    place.save("b.txt")
    await install.sync()
    [reason] = await install.outstanding()
    assert reason.startswith("parked") and "a.txt.bothways.json is not a valid sidecar" in reason
    assert (alf.paths(), alf.get("a.txt", "title")) == (["a.txt", "b.txt"], "New")
    place.save("a.txt.bothways.json", json.dumps(data).encode())
    await install.agree()


@pytest.mark.parametrize("place", ["local", "s3"], indirect=True)
async def test_a_source_is_never_written_to(install, alf, place):
    install.configure("in")
    for name in ("a.txt", "A.TXT", "F/what?.txt", "F/c.txt"):
        place.save(name, name.encode())
    place.save("F/c.txt.bothways.json", b'{"properties": {"cm:title": "C"}}')
    await install.agree()
    id = alf.id("F/c.txt")
    alf.set("F/c.txt", description="Theirs")
    place.move("F/c.txt", "d.txt")
    before = place.everything()
    await install.agree()
    assert place.everything() == before
    assert not [name for name in before if name.startswith(".bothways")]
    assert (alf.id("d.txt"), alf.get("d.txt", "title"), alf.get("d.txt", "description")) == (id, "C", "Theirs")
    assert sorted(alf.files().values()) == sorted(place.files().values())


@pytest.mark.parametrize("lost", ["state", "state/systems"])
@pytest.mark.parametrize("way", ["both", "in"])
async def test_losing_the_index_loses_and_duplicates_nothing(install, alf, place, way, lost):
    install.configure(way)
    for name in ("a.txt", "F/b.txt", "F/G/c.txt", "H/d.txt", "e.txt", "f.txt"):
        place.save(name, name.encode())
    place.save("f.txt.bothways.json", b'{"properties": {"cm:title": "Left behind"}}')
    if way == "both":
        alf.file("Thumbs.db", b"a document")
    await install.agree()
    place.move("F", "Renamed")
    place.move("e.txt", "H/moved.txt")
    place.move("f.txt", "g.txt")
    await install.agree()
    ids = {path: entry["id"] for path, entry in alf.entries()}

    shutil.rmtree(install.folder / lost)
    for name in ("a.txt", "Renamed/b.txt", "g.txt"):
        place.save(name, b"edited meanwhile")
    await install.agree()
    assert {path: entry["id"] for path, entry in alf.entries()} == ids
    assert sorted(alf.files().values()) == sorted(place.files().values())
    assert alf.get("g.txt", "title") == "Left behind"
    assert alf.read("g.txt") == alf.read("a.txt") == alf.read("Renamed/b.txt") == b"edited meanwhile"


async def test_an_unmounted_folder_deletes_nothing(install, alf, place):
    place.save("F/a.txt")
    await install.agree()
    away = place.path.rename(place.path.with_name("away"))
    assert "Create or mount it" in (await install.cli("check", status=3)).out
    place.path.mkdir()
    result = await install.cli("sync", status=3)
    assert "suddenly lost all its files" in result.out + result.err
    assert alf.paths() == ["F", "F/a.txt"] and place.everything() == {}
    away.replace(place.path)
    await install.agree()
    assert alf.paths() == ["F", "F/a.txt"]


async def test_a_half_written_file_is_not_sent(install, alf, place):
    install.configure("in", settle=1)

    async def write_slowly():
        for _ in range(10):
            with open(place.path / "a.txt", "ab") as file:
                file.write(b"x")
            await asyncio.sleep(0.1)
            assert alf.paths() == []

    place.save("a.txt", b"")
    await asyncio.gather(write_slowly(), install.sync())
    await asyncio.sleep(1)
    await install.agree()
    assert alf.files() == {"a.txt": b"x" * 10}


class TestRestricted:
    async def test_effective_permissions_decide(self, install, alf, place):
        install.configure("out")
        for name in ("open.txt", "own.txt", "denied.txt", "Closed/Deep/inherits.txt"):
            alf.file(name)
        alf.permit("own.txt", "admin Consumer", inherit=False)
        alf.permit("denied.txt", "guest Read DENIED")
        alf.permit("Closed", "admin Consumer", inherit=False)
        assert [step.path for step in await install.steps() if step.action == "create"] == ["/open.txt"]
        await install.sync()
        assert list(place.files()) == ["open.txt"] and not (place.path / "Closed").exists()
        assert sum("export_restricted" in reason for reason in await install.outstanding()) == 3

        install.configure("out", rules={"export_restricted": True})
        await install.cli("parked", "retry", "--all")
        await install.agree()
        assert len(place.files()) == 4

    async def test_a_restricted_root_halts_the_route(self, install, alf, place):
        alf.file("a.txt")
        alf.permit("", "admin Consumer", inherit=False)
        result = await install.cli("sync", status=2)
        assert "export_restricted" in result.out + result.err
        assert place.everything() == {}

    async def test_a_later_restriction_takes_the_copy_back(self, install, alf, place):
        alf.file("F/G/secret.txt", b"secret")
        place.save("F/G/theirs.txt", b"theirs")
        await install.agree()
        alf.permit("F", "admin Consumer", inherit=False)
        await install.sync()
        assert place.files() == {"F/G/theirs.txt": b"theirs"}
        assert len(alf.files()) == 2
        alf.permit("F")
        await install.agree()
        assert place.files() == alf.files() == {"F/G/secret.txt": b"secret", "F/G/theirs.txt": b"theirs"}


async def test_linking_a_plain_file_takes_nothing_from_its_twin(install, alf, place):
    alf.file("page", b"<html>same</html>", nodeType="lnk:link")
    alf.set("page", title="Kept")
    before = alf.snapshot()
    place.save("page", b"<html>same</html>")
    install.configure(rules={"prefer": "disk"})
    await install.agree()
    assert alf.snapshot() == before
    assert sidecar(place, "page")["type"] == "lnk:link"


async def test_a_sidecar_cannot_take_ownership_or_forge_a_stamp(install, alf, place):
    place.save("a.txt")
    await install.agree()
    before = alf.node("a.txt")["properties"]
    for name in ("cm:owner", "bw:stamps"):
        place.save("a.txt.bothways.json", json.dumps({"properties": {name: "guest"}}).encode())
        await install.sync()
        assert alf.node("a.txt")["properties"].get(name) == before.get(name)
