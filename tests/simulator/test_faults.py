"""Faults, counters, backups and callbacks."""

import httpx
import pytest

from bothways.simulator import Simulator

from .client import FEED, SERVICE, TICKETS, V1, User, import_action, package, packaged_file, permissions

CHILDREN = V1 + "/nodes/-shared-/children"
FOLDER = {"name": "f", "nodeType": "cm:folder"}


async def test_outages_spare_the_users(sim, link, admin):
    sim.faults.outage = "refuse"
    with pytest.raises(httpx.ConnectError):
        await link.get(CHILDREN)
    sim.faults.outage = "503"
    assert (await link.post(CHILDREN, json=FOLDER)).status_code == 503
    sim.faults.outage = "login_page"
    page = await link.post(CHILDREN, json=FOLDER)
    assert (page.status_code, page.text[:6]) == (200, "<html>")
    assert admin.names("-shared-") == []


async def test_a_lost_answer_is_a_committed_write_on_the_path_aimed_at(sim, link, admin):
    node = admin.file("a")
    sim.faults.lost_answers, sim.faults.only_paths = 1, "/children"
    assert (await link.get(CHILDREN)).is_success
    assert (await link.put(f"{V1}/nodes/{node}", json={"name": "b"})).is_success
    with pytest.raises(httpx.RemoteProtocolError):
        await link.post(CHILDREN, json=FOLDER)
    assert (await link.post(CHILDREN, json=FOLDER)).status_code == 409


async def test_errors_at_a_rate_repeat_with_the_seed(clock):
    async def statuses():
        sim = Simulator(clock, seed=3)
        sim.faults.error_rate, sim.faults.error_status = 0.5, 502
        async with httpx.AsyncClient(transport=sim.transport(), auth=("admin", "admin")) as http:
            return [(await http.get("http://sim" + CHILDREN)).status_code for _ in range(20)]

    first = await statuses()
    assert set(first) == {200, 502}
    assert await statuses() == first


def test_a_late_commit_appears_behind_a_later_one(sim, admin, clock):
    def stamps():
        transactions = admin.ok("GET", FEED + "/transactions", params={"fromCommitTime": start})["transactions"]
        change_sets = admin.ok("GET", FEED + "/aclchangesets", params={"fromTime": start})["aclChangeSets"]
        return [[item["commitTimeMs"] - start for item in feed] for feed in (transactions, change_sets)]

    clock.now += 0.25
    start = int(clock.now * 1000)
    sim.faults.late_commit_ms = 500
    admin.folder("late", permissions=permissions())
    sim.faults.late_commit_ms = 0
    clock.now += 0.25
    admin.folder("prompt")
    assert stamps() == [[250], []]
    clock.now += 0.25
    assert stamps() == [[0, 250], [0]]


async def test_a_truncated_download_fails_once(sim, link, admin):
    url = f"{V1}/nodes/{admin.file('a')}/content"
    sim.faults.truncated_downloads = 1
    with pytest.raises(httpx.RemoteProtocolError):
        await link.get(url)
    assert (await link.get(url)).content == b"text"


@pytest.mark.parametrize(("fault", "count"), [(None, 4), ("partial", 2), ("empty", 0)])
async def test_a_short_listing_claims_to_be_whole(sim, link, admin, fault, count):
    for name in "abcd":
        admin.file(name)
    sim.faults.listings = fault
    pagination = (await link.get(CHILDREN)).json()["list"]["pagination"]
    assert (pagination["count"], pagination["totalItems"], pagination["hasMoreItems"]) == (count, count, False)


async def test_packages_can_be_refused(sim, link, admin):
    action = import_action(admin.file("p.acp", content=package(packaged_file("a"))), admin.folder("to"))
    sim.faults.refuse_packages = True
    assert (await link.post(SERVICE + "/api/actionQueue", json=action)).status_code == 403
    assert sim.view.at("Shared/to").children == []


async def test_tracking_can_be_off_or_closed(sim, link):
    sim.faults.tracking = "off"
    page = (await link.get(FEED + "/transactions")).json()
    assert (page["transactions"], page["maxTxnId"]) == ([], 1)
    sim.faults.tracking = "closed"
    assert (await link.get(FEED + "/transactions")).status_code == 403


async def test_a_broken_node_fails_alone(sim, link, admin):
    bad, good = admin.file("bad"), admin.file("good")
    sim.faults.broken_nodes = [bad]
    for node, status in ((bad, 500), (good, 200)):
        assert (await link.get(f"{V1}/nodes/{node}")).status_code == status
        asked = {"nodeIds": [admin.rows()[node]["id"]]}
        assert (await link.post(FEED + "/metadata", json=asked)).status_code == status


async def test_tickets_expire_and_only_listed_tokens_pass(sim, link, clock):
    sim.faults.ticket_lifetime_s, sim.faults.bearer_tokens = 10, ["good"]
    ticket = (await link.post(TICKETS, json={"userId": "admin", "password": "admin"})).json()["entry"]["id"]
    for status in (200, 401):
        clock.now += 6
        assert (await link.get(CHILDREN, params={"alf_ticket": ticket}, auth=None)).status_code == status
    for token, status in (("good", 200), ("bad", 401)):
        assert (await link.get(CHILDREN, headers={"Authorization": f"Bearer {token}"}, auth=None)).status_code == status


def test_the_clock_can_be_skewed(sim, admin):
    sim.faults.clock_skew_ms = -3_600_000
    assert admin.node(admin.folder("f"))["createdAt"] == "2027-01-15T07:00:00.000+0000"


def test_extraction_looks_like_an_edit_and_a_thumbnail_does_not(sim, admin, clock):
    sim.faults.extraction_ms, sim.faults.thumbnails_ms = 1000, 2000
    node = admin.file("a.txt", content=b"Heading\nbody")
    assert "cm:title" not in admin.node(node)["properties"]
    clock.now += 1
    extracted = admin.node(node)
    assert (extracted["properties"]["cm:title"], extracted["modifiedByUser"]["id"]) == ("Heading", "System")
    clock.now += 1
    assert "rn:renditioned" in admin.node(node)["aspectNames"]
    assert admin.node(node)["modifiedAt"] == extracted["modifiedAt"]


async def test_the_counters_see_only_the_link(sim, link, admin):
    node = admin.file("a")
    answers = [
        await link.get(f"{V1}/nodes/{node}/content"),
        await link.put(f"{V1}/nodes/{node}/content", content=b"new"),
        await link.post(FEED + "/nodes", content=b"{}"),
    ]
    calls = {"GET /nodes/{id}/content": 1, "PUT /nodes/{id}/content": 1, "POST /service/api/solr/nodes": 1}
    sent = sum(len(answer.content) for answer in answers)
    counted = {"requests": 3, "writes": 1, "downloads": 1, "bytes_in": 5, "bytes_out": sent, "by_call": calls}
    assert {name: count for name, count in sim.stats.items() if count} == counted


def test_a_restored_backup_forgets_later_work_and_reuses_its_numbers(sim, admin):
    kept = admin.file("kept")
    backup = sim.backup()
    for _ in range(2):
        lost = admin.file("lost")
        row = admin.rows()[lost]
        admin.ok("PUT", f"/nodes/{kept}/content", content=b"newer")
        sim.restore(backup)
        assert (admin.names("-shared-"), sim.view.node(kept).content) == (["kept"], b"text")
    again = admin.file("again")
    assert (admin.rows()[again]["txnId"], admin.rows()[again]["id"]) == (row["txnId"], row["id"])
    assert again != lost


def test_repositories_differ_in_id(admin):
    ids = {user.ok("GET", "/alfresco/api/discovery")["repository"]["id"] for user in (admin, User(Simulator()))}
    assert len(ids) == 2


def test_callbacks_see_each_commit_and_their_failures_reach_the_test(sim, admin):
    seen = []
    sim.after_commit.append(lambda commit: seen.append((commit.nodes, commit.acls_changed)))
    node = admin.folder("f", permissions=permissions())
    admin.ok("PUT", f"/nodes/{node}", json={"permissions": permissions(("guest", "Consumer"))})
    assert admin.status("POST", CHILDREN, json=FOLDER) == 409
    assert seen == [((node,), True), ((), True)]
    sim.after_commit.append(lambda commit: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        admin.folder("g")
