"""The feed, packages and single nodes when the server or the link misbehaves."""

import asyncio
from dataclasses import replace

import pytest

from bothways.connectors.alfresco import cursor as cursors
from bothways.connectors.alfresco import feed
from bothways.errors import Flaky, NoFeed, Unavailable
from tests.connectors.conformance import RESTRICTED, body, document, drain, folder, make, read
from tests.connectors.conftest import COLLEAGUE, Simulated


def add(server, parent, *names):
    """New folders, in one transaction."""
    items = [{"name": name, "nodeType": "cm:folder"} for name in names]
    answer = server.call("POST", f"/nodes/{parent.id}/children", json=items)
    return [item["entry"]["id"] for item in answer["list"]["entries"]] if "list" in answer else [answer["id"]]


class TestFeed(Simulated):
    @pytest.mark.parametrize("seconds", [2, 120, 3000])
    async def test_a_late_commit_is_reported_once(self, server, faults, system, root, seconds):
        cursor, faults.late_commit_ms = (await system.poll(None)).cursor, seconds * 1000
        [late], faults.late_commit_ms, seen = add(server, root, "late"), 0, []
        for step in range(12):
            add(server, root, f"prompt {step}")
            changes, cursor = await drain(system, cursor)
            seen += [id for id in changes if id == late]
            server.clock.skipped += seconds / 4 if step < 8 else cursors.SWEEP_EVERY
        assert seen == [late]

    async def test_a_huge_transaction_comes_in_pages_that_a_new_process_can_go_on_from(
        self, server, system, root, monkeypatch
    ):
        monkeypatch.setattr(feed, "PAGE", 10)
        top = await make(system, folder(root, "top"))
        for gone in (False, True):
            page, reported = await system.poll(None), []
            if gone:
                await system.trash(top)
            else:
                ids = add(server, top, *map(str, range(35)))
            while (page := await server.connect().poll(page.cursor)).changes or page.more:
                assert len(page.changes) <= 10
                reported += [change.id for change in page.changes if change.gone == gone and change.id in ids]
            assert sorted(reported) == sorted(ids)

    @pytest.mark.parametrize("later_writes", [0, 1, 20])
    async def test_a_restore_from_backup_is_noticed(self, server, system, root, later_writes):
        backup, cursor = server.simulator.backup(), (await system.poll(None)).cursor
        for number in range(5):
            server.clock.skipped += 1
            add(server, root, f"lost {number}")
        _, cursor = await drain(system, cursor)
        server.simulator.restore(backup)
        server.admin, server.clock.skipped = server.sign_in("admin", "admin"), server.clock.skipped + 60
        for number in range(later_writes):
            add(server, root, f"new {number}")
        page = await system.poll(cursor)
        assert (page.rewound, page.changes) == (True, [])
        [after] = add(server, root, "after")
        assert after in (await drain(system, page.cursor))[0]

    async def test_a_cursor_older_than_the_feeds_memory_gives_a_gap(self, server, system, root):
        cursor = (await system.poll(None)).cursor
        server.clock.skipped += 31 * 86_400
        server.admin = server.sign_in("admin", "admin")
        add(server, root, "a")
        server.simulator.purge_feed()
        page = await system.poll(cursor)
        assert (bool(page.gap), page.rewound) == (True, False)
        await drain(system, page.cursor)

    @pytest.mark.parametrize(("state", "advice"), [("closed", "tracking_secret"), ("off", "solrTrackingSupport")])
    async def test_a_feed_that_closes_says_so_and_loses_nothing(self, server, faults, system, root, state, advice):
        cursor, old = (await system.poll(None)).cursor, await make(system, document(root, "old"))
        old = (await drain(system, cursor))[0][old.id].node
        faults.tracking, [new] = state, add(server, root, "new")
        assert (await system.get(old.id, old.handle)).name == "old"
        assert {node.id async for node in system.children(root)} == {old.id, new}
        with pytest.raises(NoFeed, match=advice):
            await system.poll(cursor)
        faults.tracking = "open"
        assert new in (await drain(system, cursor))[0]

    async def test_a_node_with_a_lasting_500_stalls_no_other(self, server, faults, system, root):
        cursor = (await system.poll(None)).cursor
        ids = add(server, root, *map(str, range(40)))
        faults.broken_nodes = [ids[7]]
        changes, _ = await drain(system, cursor)
        assert [id for id in ids if changes[id].node is None] == [ids[7]]
        with pytest.raises(Flaky, match="500"):
            await system.get(ids[7])
        assert (system.resting, (await system.get(ids[8])).name) == (False, "8")

    async def test_a_broken_site_stalls_no_change_of_members(self, server, faults, system):
        sites = [server.call("POST", "/sites", json={"title": name, "visibility": "PUBLIC"})["guid"] for name in "abc"]
        cursor, faults.broken_nodes = (await system.poll(None)).cursor, [sites[1]]
        server.call("POST", "/sites/c/members", json={"id": "guest", "role": "SiteConsumer"})
        assert sites[2] in (await drain(system, cursor))[0]


class TestLink(Simulated):
    @pytest.mark.parametrize("outage", ["refuse", "503", "login_page"])
    async def test_an_outage_is_never_taken_for_an_answer(self, server, faults, system, root, outage):
        cursor, made = (await system.poll(None)).cursor, await make(system, document(root, "a"))

        async def listing():
            return [node async for node in system.children(root)]

        calls = [
            lambda: system.get(made.id),
            lambda: system.child(root.id, "a"),
            lambda: system.poll(cursor),
            lambda: read(system.read(made)),
            lambda: system.create(document(root, "b"), b"text"),
            lambda: system.update(made, replace(made, name="c")),
            lambda: system.trash(made),
            lambda: system.members("GROUP_ALFRESCO_ADMINISTRATORS"),
            listing,
        ]
        faults.outage = outage
        for call in calls:
            with pytest.raises(Unavailable):
                await call()
            assert system.resting
            server.clock.skipped += 11
        faults.outage = None
        assert [node.name for node in await listing()] == ["a"]

    async def test_a_truncated_download_raises(self, faults, system, root):
        made, faults.truncated_downloads = await make(system, document(root, "a")), 1
        with pytest.raises(Flaky):
            await read(system.read(made))
        assert await read(system.read(made)) == b"text"

    @pytest.mark.parametrize(("path", "lands"), [("/children", False), ("actionQueue", True)])
    async def test_a_package_whose_answer_is_lost_is_found_and_cleared(self, server, faults, system, root, path, lands):
        await make(system, document(root, "first"))
        since, faults.lost_answers, faults.only_paths = await system.position(), 1, path
        with pytest.raises(Flaky):
            await system.create(document(root, "a"), b"text")
        found = await system.find_copy("route", "origin of a", root.id, since)
        assert found == (server.simulator.view.at(f"/Shared/{root.name}/a").id if lands else None)
        await make(system, document(root, "b"))
        assert server.staged() == []

    async def test_a_lost_write_is_not_repeated(self, faults, system, root):
        made, faults.lost_answers = await make(system, document(root, "a", label="1.0")), 1
        with pytest.raises(Flaky):
            await system.write(made, body(b"next"), 4, "1.1")
        assert (await system.get(made.id)).label == "1.1"

    async def test_the_stamp_lands_only_with_the_rest_of_an_update(self, server, faults, system, root):
        made = await make(system, document(root, "a"))
        extras = {"comment/1": {"author": "ann", "time": 1, "text": "Hello"}}
        for path, fields in [
            ("comments", {"extras": extras}),
            ("form", {"content": made.content._replace(mime="a/b")}),
        ]:
            faults.errors, faults.only_paths = 1, path
            with pytest.raises(Flaky):
                await system.update(made, replace(made, stamps={}, **fields))
            assert (await system.get(made.id)).stamps == made.stamps


class TestPackages(Simulated):
    async def test_many_documents_take_few_requests(self, server, system, root):
        await make(system, document(root, "first"))
        server.simulator.reset_stats()
        await asyncio.gather(*(system.create(document(root, str(number)), b"text") for number in range(200)))
        assert server.simulator.stats["requests"] <= 10
        assert len(server.simulator.view.node(root.id).children) == 201

    @pytest.mark.parametrize("refused", [True, False])
    async def test_restricted_bytes_are_never_open_whichever_way_they_go(self, server, faults, system, root, refused):
        server.colleague()
        faults.refuse_packages, view = refused, server.simulator.view
        closed = RESTRICTED._replace(entries=frozenset())

        def watch(commit):
            nodes = filter(None, map(view.node, commit.nodes))
            assert not [node.name for node in nodes if node.content is not None and node.readable_by(COLLEAGUE)]

        server.simulator.after_commit.append(watch)
        made = await asyncio.gather(*(make(system, document(root, name, permissions=closed)) for name in "abc"))
        assert [(view.node(node.id).content, node.audit.creator) for node in made] == [
            (b"text", "admin" if refused else "ann")
        ] * 3
        assert server.staged() == []
