import json
import re
import socket
from importlib.resources import files

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.console.conftest import SETTINGS, TOKEN, serving
from tests.operations.world import TWO_WAY, until

READS = ["overview", "conflicts", "parked", "node?q=a.txt", "tables", "tables?table=feeds", "log"]
ORDERS = ["pause", "verify", "replay", "cancel", "resolve", "dismiss", "retry", "release"]


async def samples(console):
    families = text_string_to_metric_families((await console.http.get("/metrics")).text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


async def test_only_the_token_opens_it_and_bad_input_is_named(console):
    await console.route(health="in step")
    guarded = [("GET", "/metrics"), *(("GET", f"/api/{n}") for n in READS), *(("POST", f"/api/{n}") for n in ORDERS)]
    async with httpx.AsyncClient(base_url=console.url, trust_env=False, timeout=60) as stranger:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"token={TOKEN}"}):
            assert {(await stranger.request(*call, headers=headers)).status_code for call in guarded} == {401}
        for path in ("/", "/static/app.js", "/health", "/ready"):
            answer = await stranger.get(path)
            assert answer.status_code == 200 and "default-src 'none'" in answer.headers["Content-Security-Policy"]
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Host": "other.example"}):
        order = {"route": "projects", "paused": True}
        assert (await console.http.post("/api/pause", json=order, headers=headers)).status_code == 403
    assert (await console.http.get("/api/pause")).status_code == 405
    assert (await console.http.get("/api/demo")).status_code == 404

    assert "paused" in (await console.post("pause", 400, paused="no"))["error"]
    assert "no route named 'other'" in (await console.post("pause", 400, "other", paused=True))["error"]
    assert "no conflict" in (await console.post("resolve", 400, id="", keep="winner"))["error"]
    assert "no longer parked" in (await console.post("retry", 409, key="projects/0/unknown"))["error"]
    assert "No route has a node" in (await console.post("replay", 400, node="missing.txt"))["error"]
    assert (await console.http.post("/api/pause", content=b"\xff{")).status_code == 400
    assert (await console.route())["health"] == "in step"


async def test_no_secret_is_shown(synced):
    config = yaml.safe_load(synced.file.read_text())
    config["systems"]["london"]["password"] = "a-wrong-password"
    synced.configure(console={"port": 0, "names": ["sync.example.com"]}, systems=config["systems"])
    async with serving(synced, "run", "--log-json") as console:
        kept = synced.folder / "state" / "console-token"
        token = kept.read_text()
        assert kept.stat().st_mode & 0o077 == 0 and len(token) >= 32
        console.http.headers.update({"Authorization": f"Bearer {token}", "Origin": "https://sync.example.com"})
        assert "london" in (await console.route(health="offline"))["reason"]
        shown = [(await console.http.get(path)).text for path in ("/metrics", *(f"/api/{name}" for name in READS))]
    assert not re.search(f"a-wrong-password|TICKET_|{token}", "".join([*shown, console.output]))
    assert "running projects" in " ".join(json.loads(line)["message"] for line in console.output.splitlines())


async def test_a_port_in_use_is_named(synced):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        synced.configure(console=SETTINGS | {"port": taken.getsockname()[1]})
        assert "Set `console.port`" in (await synced.cli("run", status=2)).err


async def test_figures_and_metrics_follow_the_work(synced, console):
    await console.route(health="in step")
    for name in "xyz":
        synced.sydney.save(f"{name}.txt")
    synced.london.retitle("a.txt", "from london")
    await until(lambda: synced.sydney.tree() == synced.london.tree() and synced.sydney.title("a.txt"))
    route = await console.route(lambda route: [each["changed"] for each in route["directions"]] == [3, 1])
    assert [sum(each["history"]) for each in route["directions"]] == [3, 1]

    synced.london.sim.faults.outage = "503"
    await console.route(health="offline")
    found = await samples(console)
    assert found["bothways_nodes_changed_total", "projects", "1", "london"] == 3
    assert found["bothways_route_state", "projects", "offline"] == found["bothways_ready",] == 1
    assert found["bothways_route_state", "projects", "in_step"] == 0
    rules = (files("bothways") / "config" / "alerts" / "bothways.yaml").read_text()
    assert set(re.findall(r"bothways_\w+", rules)) <= {name for name, *_ in found}
    states = {state for each in re.findall(r'state=~?"(.+?)"', rules) for state in each.split("|")}
    assert states <= {key[2] for key in found if key[0] == "bothways_route_state"}


async def test_tables_come_in_pages_and_a_hold_is_released_only_as_shown(synced, console):
    for number in range(30):
        synced.sydney.save(f"Many/{number}.txt")
    await until(lambda: synced.sydney.tree() == synced.london.tree())
    await console.route(health="in step")
    paths, after = [], ""
    while after is not None:
        page = await console.get("tables", after=after)
        paths, after = paths + [f"/{each['record']['path']}" for each in page["items"]], page["next"]
    assert sorted(paths) == sorted(synced.sydney.tree())

    synced.sydney.delete("Many")
    await console.route(lambda route: [each["nodes"] for each in route["held"]] == [31])
    await console.post("verify")
    job = (await console.route(lambda route: route["job"]["ended"]))["job"]
    assert job["differences"] == [["/Many", {"presence": ["missing", "a folder, with 30 below it"]}]]
    assert "have changed" in (await console.post("release", 409, side=1, nodes=21, undo=False))["error"]
    await console.post("release", side=1, nodes=31, undo=True)
    await until(lambda: len(synced.sydney.tree()) == 38)

    await console.post("replay", node="Plans")
    assert (await console.route(lambda route: route["job"]["ended"]))["job"]["progress"]["events"] >= 4


async def test_it_shows_a_stopped_deployment(synced):
    synced.configure(console=SETTINGS)
    async with serving(synced, "console") as console:
        assert not (await console.overview(bool))["running"]
        assert (await console.http.get("/ready")).status_code == 503
        assert "Nothing is running" in (await console.post("pause", paused=True))["message"]
        assert (await synced.sync()).health == "paused"
        await console.route(health="paused")


async def test_conflicts_are_dismissed_and_drift_is_repaired(synced):
    synced.sydney.retitle("a.txt", "one")
    synced.london.retitle("a.txt", "two")
    await synced.sync()
    # With no feed and no walk due, only a verify can find the new node.
    synced.configure(TWO_WAY | {"walk": 3600}, feed=False, console=SETTINGS)
    await synced.sync()
    async with serving(synced, "run") as console:
        await console.route(health="in step", conflicts=1)
        await console.post("dismiss")
        await console.route(health="in step", conflicts=0)
        synced.london.save("unseen.txt")
        await console.post("verify", repair=True)
        assert (await console.route(lambda route: route["job"]["ended"]))["job"]["progress"]["different"] == 1
        await until(lambda: synced.sydney.at("unseen.txt"))
        await console.post("cancel")
        assert (await console.route())["job"] is None
