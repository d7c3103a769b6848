import asyncio
from datetime import UTC, datetime

import pytest

from bothways.errors import ConfigError
from bothways.operations import kinds
from bothways.operations.replaying import Replayed, Scope, scopes
from tests.operations.world import ONE_WAY, TWO_WAY
from tests.simulator.client import permissions

LONG_AGO = Scope(since=datetime(2001, 1, 1, tzinfo=UTC))


async def replay(world, scope=None, node=None, force=False, dry_run=False):
    async with world.deployed() as (deployment, route):
        ((route, scope),) = await scopes(deployment, [route], scope or Scope(), node, force)
        await kinds.replay(deployment, route, scope, replayed := Replayed(route.name), force, dry_run)
        assert await deployment.state.backlog(route.name) == (0 if dry_run else replayed.events)
    return replayed


@pytest.mark.parametrize("scope", [Scope(), LONG_AGO, Scope(transaction=("london", 1))])
async def test_unchanged_nodes_cost_no_write_and_no_request_of_their_own(world, scope):
    for number in range(300):
        world.sydney.save(f"{number % 2}/{number}.txt")
    await world.sync()
    world.count_from_here()
    replayed = await replay(world, scope)
    await world.sync()
    assert replayed.events >= 302 and replayed.to_read <= 4
    assert (world.counted("writes"), world.counted("downloads")) == (0, 0)
    assert world.counted("requests") < 150


@pytest.mark.parametrize(
    ("node", "events"), [("Plans", 8), ("london:/Shared/Projects/Plans/Old", 4), ("a.txt", 2), ("/", 14)]
)
async def test_one_subtree_or_node(synced, node, events):
    assert (await replay(synced, node=node, dry_run=True)).events == events


async def test_a_node_by_its_noderef(synced):
    node = f"workspace://SpacesStore/{synced.london.id('Other')}"
    assert (await replay(synced, node=node, dry_run=True)).events == 4
    with pytest.raises(ConfigError, match="No route has a node"):
        await replay(synced, node=synced.london.file("outside.txt"))


async def test_since_a_time_covers_edits_deletes_and_permissions(synced):
    synced.sydney.change("Other/d.txt", permissions=permissions())
    await synced.sync()
    await asyncio.sleep(1.01)  # london's clock is ahead
    scope = Scope(since=datetime.now(UTC))
    assert (await replay(synced, scope, dry_run=True)).events == 0
    synced.sydney.file("outside.txt")
    synced.sydney.retitle("Plans/b.txt", "new")
    synced.london.delete("a.txt")
    synced.sydney.change("Other/d.txt", permissions=permissions(("GROUP_EVERYONE", "Consumer")))
    assert (await replay(synced, scope, dry_run=True)).to_read == 3


async def test_old_events_undo_nothing(synced):
    await replay(synced, LONG_AGO)
    synced.london.delete("Other")
    synced.london.save("a.txt", b"newer")
    await synced.sync()
    assert synced.sydney.at("Other") is None and synced.sydney.at("a.txt").content == b"newer"


async def test_force_rewrites_a_one_way_target(world):
    world.configure(ONE_WAY)
    world.sydney.save("a.txt", b"source")
    world.sydney.retitle("a.txt", "source")
    await world.sync()
    world.london.save("a.txt", b"edited at the target")
    world.london.change("a.txt", properties={"cm:title": "edited", "cm:description": "added"})
    await world.sync()
    await replay(world, force=True)
    await world.sync()
    assert await world.differences() == {}
    assert (world.london.title("a.txt"), world.london.at("a.txt").content) == ("source", b"source")


async def test_what_cannot_be_replayed_is_refused(synced):
    with pytest.raises(ConfigError, match="goes both ways"):
        await replay(synced, force=True)
    with pytest.raises(ConfigError, match="Only the Kafka host"):
        await replay(synced, Scope(offset=(None, 0)))
    with pytest.raises(ConfigError, match="Did you mean 'sydney'"):
        await replay(synced, Scope(transaction=("sidney", 1)))
    synced.configure(TWO_WAY, feed=False)
    with pytest.raises(ConfigError, match="Without a feed"):
        await replay(synced, LONG_AGO)
