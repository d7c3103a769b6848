"""The journal and the subscription of a real Jackrabbit."""

import asyncio

import httpx
import pytest

from bothways.connectors.jcr import feeds
from bothways.errors import BothwaysError, NoFeed
from tests.connectors.conformance import drain
from tests.jcr.server import Author, jackrabbit
from tests.jcr.test_reading import REFERENCEABLE

each_feed = pytest.mark.parametrize("feed", ["auto", "journal", "subscription"])


@pytest.fixture(autouse=True)
def dispatched(monkeypatch):
    """Jackrabbit hands events to subscriptions on another thread, just after it has answered the save."""
    hear = feeds.Subscription.hear

    async def after_a_moment(self, cursor):
        await asyncio.sleep(0.3)
        return await hear(self, cursor)

    monkeypatch.setattr(feeds.Subscription, "hear", after_a_moment)


async def now(system):
    return (await system.poll(None)).cursor


def shown(changes):
    """The paths, below each test's own node."""
    return {change.node.handle[1:].partition("/")[2] for change in changes.values() if change.node} - {""}


@each_feed
async def test_each_change_is_shown_once_and_a_cursor_can_be_used_again(cms, connect, feed):
    for name in ("edited.txt", "moved.txt", "removed.txt", "untouched.txt"):
        cms.file(name)
    cms.add("page"), cms.add("old")
    system = connect(feed=feed)
    ids = {name: (await system.locate(cms.at(name))).id for name in ("moved.txt", "removed.txt", "old")}
    start = await now(system)
    cms.write("edited.txt", b"next")
    cms.move("moved.txt", "page/there.txt")
    cms.remove("removed.txt"), cms.remove("old")
    cms.set("page/title", "new")
    for _ in range(2):
        page = await system.poll(start)
        changes = {change.id: change for change in page.changes}
        assert shown(changes) == {"edited.txt", "page/there.txt", "page"}
        assert [changes[id].gone for id in ids.values()] == [False, True, True]
        assert not page.recheck
    assert (await drain(system, page.cursor))[0] == {}


@each_feed
async def test_what_events_leave_in_doubt_is_compared(cms, connect, feed):
    cms.add("site", **REFERENCEABLE, page={"jcr:primaryType": "nt:unstructured"})
    cms.add("twin"), cms.add("twin")
    system = connect(feed=feed)
    for edit in (
        lambda: (cms.remove("site/page"), cms.move("site", "moved")),
        lambda: cms.remove("twin"),
        lambda: cms.typed("twin/jcr:mixinTypes", "name", "mix:referenceable", several=True),
        lambda: cms.permit("moved", "-staff"),
    ):
        cursor = await now(system)
        edit()
        assert (await system.poll(cursor)).recheck


@each_feed
async def test_eight_writers_and_no_save_missed(cms, connect, feed):
    system, found = connect(feed=feed), {}
    cursor = await now(system)

    def write(writer):
        for path in (f"w{writer}", *(f"w{writer}/n{number}" for number in range(25))):
            try:
                cms.add(path)
            except AssertionError:
                if feed != "journal":
                    raise
                cms.add(path)  # reading a FileJournal fails a save now and then

    writing = asyncio.gather(*(asyncio.to_thread(write, writer) for writer in range(8)))
    while True:
        done = writing.done()
        changes, cursor = await drain(system, cursor)
        found |= changes
        if done:
            break
        await asyncio.sleep(0.3)
    await writing
    assert len(shown(found)) == 8 * 26


async def test_a_full_page_of_the_journal_is_followed_by_a_comparison(cms, connect):
    system, pages = connect(feed="journal"), []
    cursor = await now(system)
    cms.add("large", **{f"p{number}": number for number in range(feeds.FULL_PAGE)})
    cms.add("after")
    while not pages or pages[-1].more:
        pages.append(await system.poll(pages[-1].cursor if pages else cursor))
    assert [(page.more, page.recheck) for page in pages] == [(True, False), (False, True)]
    assert [shown({each.id: each for each in page.changes}) for page in pages] == [{"large"}, {"after"}]


async def test_filters(cms, connect):
    cms.add("a", **REFERENCEABLE), cms.add("a/b"), cms.add("a/b/c"), cms.add("folder", "nt:folder")
    a = (await connect().locate(cms.at("a"))).id
    cases = [
        ({"path": cms.at("a")}, {"a", "a/b", "a/b/c"}),
        ({"path": cms.at("a"), "deep": False}, {"a", "a/b"}),
        ({"events": 1}, {"folder/f.txt"}),
        ({"identifiers": [a]}, {"a", "a/b"}),
        ({"node_types": ["nt:hierarchyNode"]}, {"folder/f.txt"}),
    ]
    systems = [connect(**settings) for settings, _ in cases]
    cursors = [await now(system) for system in systems]
    for path in ("a", "a/b", "a/b/c"):
        cms.set(f"{path}/title", "new")
    cms.file("folder/f.txt")
    for system, cursor, (_, expected) in zip(systems, cursors, cases, strict=True):
        assert shown((await drain(system, cursor))[0]) == expected
    cms.permit("folder", "-everyone")
    assert any(change.permissions for change in (await systems[0].poll(cursors[0])).changes)


async def test_another_account_subscribes_and_hears_only_what_it_may_read(cms, connect):
    cms.add("open"), cms.add("closed")
    cms.permit("closed", "-everyone")
    system = connect("ann")
    cursor = await now(system)
    cms.add("open/page"), cms.add("closed/page")
    assert shown((await drain(system, cursor))[0]) == {"open/page"}
    with pytest.raises(NoFeed, match="only admin"):
        await connect("ann", feed="journal").poll(None)


class Lossy(httpx.AsyncHTTPTransport):
    lose = False

    async def handle_async_request(self, request):
        answer = await super().handle_async_request(request)
        if request.method == "POLL" and self.lose:
            await answer.aclose()
            raise httpx.ReadError("cut")
        return answer


async def test_a_lost_answer_is_a_gap(cms, connect):
    system = connect(feed="subscription", transport=(link := Lossy()))
    cursor = await now(system)
    cms.add("page")
    link.lose = True
    with pytest.raises(BothwaysError):
        await system.poll(cursor)
    link.lose = False
    assert (await system.poll(cursor)).gap


async def test_the_journal_bridges_a_lost_answer(cms, connect):
    system = connect(transport=(link := Lossy()))
    cursor = await now(system)
    cms.add("heard")
    _, cursor = await drain(system, cursor)
    cms.add("missed")
    link.lose = True
    with pytest.raises(BothwaysError):
        await system.poll(cursor)
    link.lose = False
    changes, cursor = await drain(system, cursor)
    assert "missed" in shown(changes)
    cms.add("later")
    assert shown((await drain(system, cursor))[0]) == {"later"}


async def test_restarts(connect, tmp_path):
    with jackrabbit(tmp_path / "own") as server:
        cms, journal, subscriber = Author(server.url), connect(url=server.url), connect("ann", url=server.url)
        identity, cursors = await journal.identity(), [await now(journal), await now(subscriber)]
        assert identity != await connect().identity()
        cms.add("before")
        server.kill()
        server.start()
        cms.add("after")
        assert await journal.identity() == identity
        changes, cursor = await drain(connect(url=server.url), cursors[0])
        assert shown(changes) >= {"before", "after"}
        assert (await subscriber.poll(cursors[1])).gap
        assert "lost its history" in (await connect().poll(cursor)).gap  # that server never had these saves
    with jackrabbit(tmp_path / "own", journal=False) as server:
        system = connect(url=server.url)
        assert (page := await system.poll(cursor)).gap
        cms.url = server.url
        cms.add("later")
        assert shown((await drain(system, page.cursor))[0]) == {"later"}
