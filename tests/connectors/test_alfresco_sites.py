"""Sites and groups. All but the last class run on a real server too."""

import uuid
from dataclasses import replace

import httpx
import pytest

from bothways.errors import Flaky, NameTaken, Rejected
from bothways.nodes import Entry, Permissions, Stamp
from tests.connectors.conformance import AUDIT, compared, document, folder, make
from tests.connectors.conftest import COLLEAGUE, Simulated
from tests.connectors.test_alfresco_facets import assert_shown, write

STRANGER = "bothways-test-stranger"


@pytest.fixture
def name(server):
    name = f"bothways-test-{uuid.uuid4().hex[:8]}"
    yield name
    for suffix in ("", "-inner"):
        server.request("DELETE", f"/sites/{name}{suffix}", params={"permanent": "true"})
        server.request("DELETE", f"/groups/GROUP_{name}{suffix}")
    server.request("DELETE", f"/groups/GROUP_bothways_follows_{name}")


def new_site(server, name, visibility):
    body = {"id": name, "title": "Plans", "description": "All of them", "visibility": visibility}
    return server.call("POST", "/sites", params={"skipAddToFavorites": "true"}, json=body)["guid"]


async def original(server, system, name, visibility):
    """A site as the engine would send it, and gone from the server again."""
    site = await system.get(new_site(server, name, visibility))
    server.call("DELETE", f"/sites/{name}", params={"permanent": "true"})
    return replace(site, id="", stamps={"route": Stamp("origin of " + name, AUDIT)})


@pytest.mark.parametrize("visibility", ["PUBLIC", "MODERATED", "PRIVATE"])
async def test_a_site_arrives_bare_with_its_originals_permissions(server, system, name, visibility):
    sent, since = await original(server, system, name, visibility), await system.position()
    made = await system.create(sent, None)
    assert (compared(made), made.extras) == (compared(sent), {})
    assert [node async for node in system.children(made)] == []
    assert server.call("GET", f"/sites/{name}")["visibility"] == visibility
    status = server.request("GET", f"/nodes/{made.id}", user=server.colleague()).status_code
    assert status == (403 if visibility == "PRIVATE" else 200)
    assert await system.find_copy("route", "origin of " + name, made.parent, since) == made.id
    with pytest.raises(NameTaken):
        await system.create(sent, None)

    await write(server, system, made, extras=sent.extras)
    fields = {"properties": {"st:componentId": "documentLibrary"}, "aspects": frozenset({"st:siteContainer"})}
    library = await make(system, folder(made, "documentLibrary", **fields))
    assert server.call("GET", f"/sites/{name}/containers/documentLibrary")["id"] == library.id
    assert "cm:tagscope" in server.call("GET", f"/nodes/{library.id}")["aspectNames"]
    for reader in (system, server.connect(tracking_secret=None)):
        assert [node.id async for node in reader.children(made)] == [library.id]


async def test_a_site_goes_to_the_trashcan_and_back(server, system, name):
    site = await system.get(new_site(server, name, "PRIVATE"))
    await system.trash(site)
    assert await system.locate(f"/Sites/{name}") is None
    with pytest.raises(Rejected, match="trashcan"):
        await system.create(replace(site, id=""), None)
    with pytest.raises(Rejected, match="only /Sites"):
        await system.create(replace(site, id="", parent=site.ancestors[0]), None)
    back = await system.restore(site.id, site.parent)
    assert (compared(back), back.extras) == (compared(site), site.extras)


async def test_members(server, system, name):
    server.colleague()
    site, account = await system.get(new_site(server, name, "PRIVATE")), server.settings["user"]
    rest = {key: value for key, value in site.extras.items() if not key.startswith("member/")}
    assert site.extras == rest | {f"member/{account}": "SiteManager"}
    server.call("POST", "/groups", json={"id": name})
    server.call("POST", f"/groups/GROUP_{name}/members", json={"id": COLLEAGUE, "memberType": "PERSON"})
    for roles in [
        {STRANGER: "SiteManager", f"GROUP_{name}": "SiteContributor"},
        {STRANGER: "SiteManager", f"GROUP_{name}": "SiteContributor", COLLEAGUE: "SiteConsumer"},
        {STRANGER: "SiteConsumer", f"GROUP_{name}": "SiteConsumer", COLLEAGUE: "SiteManager"},
        {account: "SiteManager"},
    ]:
        site = await write(server, system, site, extras=rest | {f"member/{who}": role for who, role in roles.items()})


async def test_a_dashboard_change_is_a_change_of_its_site(server, system, name):
    site = await system.get(new_site(server, name, "PUBLIC"))
    page = "dashboard/pages/site/{site}/dashboard.xml"
    assert page in site.extras
    assert name not in repr(site.extras)
    id = server.call(
        "GET", f"/nodes/{site.id}", params={"relativePath": f"surf-config/pages/site/{name}/dashboard.xml"}
    )
    cursor = (await system.poll(None)).cursor
    server.call("PUT", f"/nodes/{id['id']}/content", content="<page>é</page>".encode())
    site = await assert_shown(server, system, cursor, site, extras={**site.extras, page: "<page>é</page>"})
    assert await system.get(id["id"]) is None
    kept = {key: value for key, value in site.extras.items() if "component-1-1" not in key}
    assert len(kept) == len(site.extras) - 1
    site = await write(server, system, site, extras=kept)
    await write(server, system, site, extras=kept | {page: "<page/>"})
    with pytest.raises(Rejected, match="not part of a dashboard"):
        await system.update(site, replace(site, extras=kept | {"dashboard/extensions/a.xml": "<a/>"}))


async def test_only_groups_that_we_created_follow(server, system, root, name):
    group, inner = f"GROUP_{name}", f"GROUP_{name}-inner"
    await make(system, document(root, "a", permissions=Permissions(False, frozenset({Entry(group, "Consumer", True)}))))
    assert (await system.copied_groups(name))[group] is False
    assert await system.follow(group, name, frozenset({STRANGER, inner}))
    assert not await system.follow(group, name, frozenset({STRANGER.upper(), inner}))
    assert (await system.members(group), await system.members("GROUP_bothways nothing")) == ({STRANGER, inner}, None)
    copied = await system.copied_groups(name)
    assert (copied[group], copied[inner], group in await system.copied_groups("another")) == (True, False, False)
    for wrong, source in [(group, "another"), ("GROUP_ALFRESCO_ADMINISTRATORS", name)]:
        with pytest.raises(Rejected, match="not created by Bothways"):
            await system.follow(wrong, source, frozenset())


class TestOnASimulator(Simulated):
    async def test_nobody_is_made_an_administrator(self, server, system, root, name):
        group = f"GROUP_{name}"
        access = Permissions(False, frozenset({Entry(group, "Consumer", True)}))
        await make(system, document(root, "a", permissions=access))
        await system.follow(group, name, frozenset({"ann"}))
        server.call("POST", "/groups", json={"id": "staff", "parentIds": ["GROUP_ALFRESCO_ADMINISTRATORS"]})
        server.call("POST", "/groups/GROUP_staff/members", json={"id": group, "memberType": "GROUP"})
        with pytest.raises(Rejected, match="ALFRESCO_ADMINISTRATORS, so add bob by hand"):
            await system.follow(group, name, frozenset({"bob"}))
        assert await system.members(group) == frozenset()

    @pytest.mark.parametrize("writes", range(6))
    async def test_a_lost_answer_leaves_a_site_private_and_out_of_sight(self, server, system, faults, name, writes):
        server.colleague()
        sent, view = await original(server, system, name, "PRIVATE"), server.simulator.view
        commits = []

        def watch(commit):
            assert not (site := view.at(f"/Sites/{name}")) or not site.readable_by(COLLEAGUE)
            commits.append(commit)
            faults.lost_answers = int(len(commits) == writes + 1)

        server.simulator.after_commit.append(watch)
        with pytest.raises(Flaky):
            await system.create(sent, None)
        server.simulator.after_commit.clear()
        made = await system.locate(f"/Sites/{name}") or await system.create(sent, None)
        assert (compared(made), made.extras, [node async for node in system.children(made)]) == (compared(sent), {}, [])

    @pytest.mark.parametrize("status", [200, 403])
    async def test_share_is_told_of_a_new_dashboard(self, server, name, status, caplog):
        told, link = [], server.simulator.transport()

        async def answer(request):
            if not request.url.path.startswith("/share/"):
                return await link.handle_async_request(request)
            told.append((request.method, request.url.path, request.content, request.headers["Origin"]))
            return httpx.Response(status)

        system = server.connect(httpx.MockTransport(answer), share_url="http://127.0.0.1/share")
        site = await system.get(new_site(server, name, "PUBLIC"))
        site = await system.update(site, replace(site, extras={**site.extras, "member/ann": "SiteConsumer"}))
        await system.update(site, replace(site, extras={**site.extras, "dashboard/components/a.xml": "<a/>"}))
        assert told == [("POST", "/share/page/console", b"reset=objects", "http://127.0.0.1")]
        assert ("until it is restarted" in caplog.text) == (status != 200)
