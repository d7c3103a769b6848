"""What the lease needs of a repository."""

import asyncio
import uuid

from bothways.connectors.base import Term
from tests.sync.conftest import world

__all__ = ["world"]


def test_a_term_has_one_holder_and_ends_by_the_servers_clock(world):
    lease, one, two = f"test-{uuid.uuid4().hex[:12]}", world.connect(world.a), world.connect(world.a)

    async def check():
        assert await one.terms(lease) == []
        await asyncio.gather(
            one.open_term(lease, Term(1, "one", "x", None)), two.open_term(lease, Term(1, "two", "y", None))
        )
        (opened,) = await one.terms(lease)
        assert opened in (Term(1, "one", "x", None), Term(1, "two", "y", None))

        files = world.a.call("GET", "/nodes/-root-/children", params={"relativePath": f"bothways.leases/{lease}"})
        ends = set()
        for seconds in (600, 700):
            await one.extend_term(lease, 1, seconds)
            ends.add((await two.terms(lease))[0].ends)
        assert len(ends - {None}) == 2
        assert await one.get(files[0]["id"]) is None  # it never syncs

        for seconds in (0, 1):
            await two.extend_term(lease, 1, seconds)
            await asyncio.sleep(2 * seconds)
            assert await one.terms(lease) == [opened]
        await one.drop_term(lease, 1)
        assert await two.terms(lease) == []
        world.a.call("DELETE", f"/nodes/{files[0]['parentId']}", params={"permanent": True})

    world.runner.run(check())
