"""Concurrent calls become few requests, and each still gets its own answer."""

import asyncio
from functools import partial

import pytest

from bothways.connectors.fence import check_fences, fenced
from bothways.connectors.gather import Gatherer, shared, together
from bothways.errors import Unavailable


async def test_batches_keep_to_their_size_and_weight_and_each_key_to_its_own_outcome():
    batches = []

    async def fetch(keys):
        batches.append(keys)
        return {key: KeyError(key) if key == 3 else -key for key in keys}

    gather = Gatherer(fetch, size=4, lanes=2, weigh=lambda key: key, weight=20)
    results = await asyncio.gather(*map(gather, [*range(12), 5]), return_exceptions=True)
    assert isinstance(results.pop(3), KeyError)
    assert results == [0, -1, -2, -4, -5, -6, -7, -8, -9, -10, -11, -5]
    assert batches == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10], [11]]


async def test_a_call_never_gets_the_answer_to_an_earlier_request():
    sent, release, state = asyncio.Event(), asyncio.Event(), ["old"]

    async def fetch(key):
        value = state[0]
        sent.set()
        await release.wait()
        return value

    read = shared(fetch)
    first, abandoned = read("a"), read("a")
    await sent.wait()
    abandoned.cancel()
    state[0] = "new"
    second = read("a")
    release.set()
    assert (await first, await second) == ("old", "new")


async def test_closing_ends_every_call():
    read = shared(lambda key: asyncio.Event().wait())
    calls = [read(key) for key in "abc"]
    await asyncio.sleep(0.01)
    await read.close()
    assert [call.cancelled() for call in calls] == [True] * 3


async def test_together_fails_only_once_all_have_ended():
    ended = []

    async def work(fails):
        await asyncio.sleep(0 if fails else 0.01)
        ended.append(fails)
        if fails:
            raise KeyError

    with pytest.raises(KeyError):
        await together([work(True), work(False)])
    assert ended == [True, False]


@pytest.mark.parametrize("lapsed", ["first", "second"])
async def test_a_batch_stands_behind_the_fences_of_its_own_callers_and_no_others(lapsed):
    async def write(keys):
        check_fences()
        return dict.fromkeys(keys, "written")

    def fence(name):
        if name == lapsed:
            raise Unavailable(name)

    gatherer, calls = Gatherer(write, size=1, lanes=1), {}
    for name in ("first", "second"):
        with fenced(partial(fence, name)):
            calls[name] = gatherer(name)
    with pytest.raises(Unavailable, match=lapsed):
        await calls.pop(lapsed)
    assert await asyncio.gather(*calls.values()) == ["written"]


@pytest.mark.parametrize("cancelled", [1, 2])
async def test_a_batch_stops_writing_when_all_its_callers_are_gone(cancelled):
    steps, ended = [], asyncio.Event()

    async def write(keys):
        try:
            steps.append("upload")
            for call in calls[:cancelled]:
                call.cancel()
            check_fences()
            steps.append("import")
            return dict.fromkeys(keys)
        finally:
            ended.set()

    gatherer = Gatherer(write, size=2, lanes=1)
    calls = [gatherer("a"), gatherer("b")]
    await ended.wait()
    assert steps == (["upload"] if cancelled == 2 else ["upload", "import"])
