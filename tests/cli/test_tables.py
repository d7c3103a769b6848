import asyncio
import shutil

import msgpack

from bothways.operations.explaining import explain


async def test_a_node_is_found_however_it_is_named(synced):
    ids = [site.id("Plans/b.txt") for site in (synced.sydney, synced.london)]
    key = f"projects/0/{ids[0]}"
    paths = ["Plans/b.txt", "/plans/B.TXT", "/Shared/Projects/Plans/b.txt", "london:/Shared/Projects/Plans/b.txt"]
    async with synced.deployed() as (deployment, route):
        for name in [*ids, key, f"workspace://SpacesStore/{ids[1]}", *paths]:
            assert [each.entry.key for each in await explain(deployment, [route], name)] == [key], name
        for name in ["nothing", "", "..", "a\0b", "sydney:/Shared", "\udcff"]:
            assert await explain(deployment, [route], name) == [], name

    synced.london.sim.faults.outage = synced.sydney.sim.faults.outage = "refuse"
    shown = (await synced.cli("tables", "get", ids[1])).out
    assert all(fact in shown for fact in [*ids, "/Plans/b.txt", "created on london", "SHA-256", "1.0 = 1.0"])


async def test_tables_are_listed_counted_and_dumped(synced):
    listed, stats, links, everything, wrong = await asyncio.gather(
        synced.cli("tables", "list", "--json"),
        synced.cli("tables", "stats", "--json"),
        synced.cli("tables", "dump", "links", "--json"),
        synced.cli("tables", "dump"),
        synced.cli("tables", "dump", "link", status=2),
    )
    counts = {line["table"]: line["records"] for line in stats.lines}
    assert list(counts) == [line["table"] for line in listed.lines]
    assert (counts["links"], counts["forwards"], counts["feeds"]) == (7, 7, 1)
    assert {f"/{line['record']['path']}" for line in links.lines} == synced.sydney.tree().keys()
    assert len(everything.out.splitlines()) == sum(counts.values()) - counts["flags"]
    assert "Did you mean 'links'" in wrong.err


async def test_a_record_of_a_newer_format_is_refused(synced):
    await synced.store("projects/0/x", msgpack.packb((99, "Link", {})))
    assert "format 99" in (await synced.cli("tables", "get", "x", status=1)).err
    assert [line["kind"] for line in (await synced.cli("tables", "dump", "links", "--json", status=1)).lines].count(
        "Link"
    ) == 7


async def test_a_backup_brings_lost_state_back(synced):
    assert "not a backup" in (await synced.cli("backup", "bothways.yaml", status=2)).err
    for _ in range(2):
        await synced.cli("backup", "state.gz")
    assert "holds state" in (await synced.cli("restore", "state.gz", status=2)).err
    shutil.rmtree(synced.folder / "state")
    assert "as a bothways backup" in (await synced.cli("restore", "bothways.yaml", status=2)).err
    await synced.cli("restore", "state.gz")
    synced.london.delete("a.txt")
    await synced.sync()
    assert synced.sydney.at("a.txt") is None  # without the links, it would have been copied again
