"""A backup holds a deployment's whole state, and restores into either host."""

import gzip

import msgpack
import pytest

from bothways.agents.hosts import archive
from bothways.agents.hosts.backup import backup_embedded, backup_kafka, restore_embedded, restore_kafka
from bothways.agents.seam import Row
from bothways.errors import ConfigError
from bothways.tables.state import Flag, Status
from tests.hosts.script import ROUTES, event
from tests.hosts.sites import open_site, until

ENTRIES = [(b"a/k", Row(msgpack.packb([1]))), (b"a/held", Row(None, Flag(Status.HELD, "why"))), event("a/k", "add", 2)]


async def backup(site, file):
    if site.kafka:
        return await backup_kafka(site.settings, ROUTES, file)
    return await backup_embedded(site.folder / "data", file)


async def restore(site, file):
    if site.kafka:
        return await restore_kafka(site.settings, file)
    return await restore_embedded(site.folder / "data", file)


@pytest.fixture
async def file(tmp_path):
    async def entries():
        for entry in ENTRIES:
            yield entry

    await archive.write(tmp_path / "backup", entries())
    return tmp_path / "backup"


async def test_a_running_deployment_moves_to_the_other_host(site, kafka, tmp_path):
    site.switch("rest-a")
    await site.send(event("a/stuck", "stick", "go"), event("a/stuck", "add", "after"), event("a/timer", "timer", 0))
    await site.send(event("a/bad", "raise"), *(event(f"b/k{n}", "add", n) for n in range(300)))
    site.start()
    await until(lambda: site.backlog_is(2))
    await until(lambda: site.backlog_is(0, "b"))
    summary = await backup(site, tmp_path / "backup")
    assert summary == archive.Summary(rows=303, events=2, routes={"a", "b"})
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600

    async with open_site(tmp_path / "other", None if site.kafka else kafka.brokers) as other:
        assert await restore(other, tmp_path / "backup") == summary
        assert [item async for item in other.state.records()] == [item async for item in site.state.records()]
        assert await other.flags() == await site.flags()
        other.switch("go")
        other.start()
        await until(lambda: other.holds("a/stuck", ["go", "after"]))
        await until(lambda: other.holds("a/timer", ["set", "woke"]))


async def test_a_restore_overwrites_nothing(site, file):
    await site.send(event("a/mine", "add", 1))
    process = site.start()
    await site.drained()
    with pytest.raises(ConfigError, match=r"workers are running|another bothways process"):
        await restore(site, file)
    process.terminate()
    await process.status()
    with pytest.raises(ConfigError, match=r"holds? state"):
        await restore(site, file)
    assert await site.records() == {"a/mine": [1]}


async def test_no_host_starts_on_half_a_restore_and_a_second_try_completes_it(site, file, monkeypatch):
    whole = archive.inspect(file)

    def interrupted(path):
        yield ENTRIES[0]
        raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(archive, "inspect", lambda path: whole)
        patch.setattr(archive, "read", interrupted)
        with pytest.raises(InterruptedError):
            await restore(site, file)
    early = site.start()
    assert await early.status() != 0
    assert "has not finished" in early.output
    await restore(site, file)
    site.start()
    await until(lambda: site.holds("a/k", [1, 2]))
    assert await site.flags() == {"a/held": Flag(Status.HELD, "why")}


async def test_a_damaged_or_newer_backup_is_refused_before_anything_is_written(file, tmp_path):
    good = file.read_bytes()
    assert list(archive.read(file)) == ENTRIES
    plain = gzip.decompress(good)
    cuts = [good[:size] for size in range(len(good))] + [gzip.compress(plain[:size]) for size in range(len(plain))]
    for damaged in [*cuts, good[:-6] + b"\0\0" + good[-4:], b"not a backup"]:
        file.write_bytes(damaged)
        with pytest.raises(ConfigError, match="as a bothways backup"):
            await restore_embedded(tmp_path / "data", file)
    file.write_bytes(gzip.compress(msgpack.packb([archive.MAGIC, 2])))
    with pytest.raises(ConfigError, match="format 2; upgrade"):
        await restore_embedded(tmp_path / "data", file)
    assert not (tmp_path / "data").exists()


async def test_a_failed_backup_leaves_the_last_one(file, tmp_path):
    with pytest.raises(ConfigError, match="there is no state in"):
        await backup_embedded(tmp_path / "mistyped", file)
    assert list(tmp_path.iterdir()) == [file]
    assert list(archive.read(file)) == ENTRIES
