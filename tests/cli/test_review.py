import asyncio

import pytest

from bothways.tables.state import Message


async def test_a_conflict_is_shown_and_resolved(synced):
    synced.sydney.retitle("a.txt", "[red]lost\u202e")
    synced.london.retitle("a.txt", "won")
    assert "1 conflict settled" in (await synced.cli("sync")).out
    shown, listed = await asyncio.gather(synced.cli("conflicts"), synced.cli("conflicts", "list", "--json"))
    assert "lost  sydney: [red]lost\\u202e  (by admin, " in shown.out and "won   london: won" in shown.out
    (conflict,) = listed.json["conflicts"]

    assert (
        "Did you mean 'sydney'"
        in (await synced.cli("conflicts", "resolve", conflict["id"], "--keep", "sidney", status=2)).err
    )
    assert (
        "Nothing is running" in (await synced.cli("conflicts", "resolve", conflict["id"][:6], "--keep", "sydney")).err
    )
    assert (await synced.sync()).conflicts == 0
    assert synced.london.title("a.txt") == "[red]lost\u202e"


async def test_all_conflicts_are_dismissed(synced):
    for path in ("a.txt", "Plans"):
        synced.sydney.retitle(path, "one")
        synced.london.retitle(path, "two")
    assert (await synced.sync()).conflicts == 2
    await synced.cli("conflicts", "dismiss", status=2)
    assert (await synced.cli("conflicts", "dismiss", "--all", "--json")).json["dismissed"] == 2
    assert (await synced.sync()).conflicts == 0


@pytest.mark.parametrize("undo", [False, True])
async def test_a_mass_delete_is_approved_or_undone(synced, undo):
    for number in range(30):
        synced.sydney.save(f"Many/{number}.txt")
    await synced.sync()
    synced.sydney.delete("Many")
    assert "held: 31 nodes" in (await synced.cli("sync", status=1)).out
    assert len([step for step in await synced.steps() if step.action == "trash"]) == 31
    assert "31 nodes" in (await synced.cli("approve", *["--undo"] * undo)).out
    assert (await synced.sync()).health == "in step"
    assert len(synced.london.tree()) == len(synced.sydney.tree()) == (38 if undo else 7)
    assert "No deletes are held" in (await synced.cli("approve")).out


async def test_a_parked_node_is_listed_and_retried(synced):
    synced.london.sim.faults.error_rate, synced.london.sim.faults.error_status = 1, 400
    synced.london.sim.faults.only_paths = synced.london.id("a.txt")
    synced.sydney.retitle("a.txt", "refused")
    assert "1 parked" in (await synced.cli("sync", status=1)).out
    (stuck,) = (await synced.cli("parked", "--json", status=1)).json["parked"]
    assert stuck["path"] == "/a.txt" and "400" in stuck["reason"]

    synced.london.sim.faults.error_rate = 0
    await synced.cli("parked", "retry", "Plans", status=2)
    await synced.cli("parked", "retry", stuck["key"])
    assert (await synced.sync()).parked == 0
    assert synced.london.title("a.txt") == "refused"


async def test_an_event_that_the_host_parked(synced):
    async with synced.deployed() as (deployment, _):
        await deployment.state.submit([Message(b"projects/0/x", b"not an event")])
    assert (await synced.sync()).parked == 1
    (stuck,) = (await synced.cli("parked", "list", "--json", status=1)).json["parked"]
    (entry,) = (await synced.cli("tables", "dump", "parked-events", "--json")).lines
    assert entry["key"] == stuck["key"] and entry["record"]["key"] == "projects/0/x"
    assert (await synced.cli("parked", "retry", "--all", "--json")).json["retried"] == 1


async def test_a_node_that_waits_for_a_lock(synced):
    synced.london.ok("POST", f"/nodes/{synced.london.id('a.txt')}/lock", json={})
    synced.sydney.retitle("a.txt", "must wait")
    assert "1 node waiting" in (await synced.cli("sync", status=1)).out
    assert "locked" in (await synced.cli("parked", "--waiting", status=1)).out
