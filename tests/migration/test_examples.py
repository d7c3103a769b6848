"""The configs in config/migration. The first runs as it is, apart from its two ports."""

import shutil
from contextlib import aclosing
from pathlib import Path

import httpx

from bothways.settings import load
from tests.solr import SolrServer

EXAMPLES = Path(__file__).parents[2] / "config" / "migration"


async def test_rows_with_polygons_reach_alfresco_and_a_public_index(world):
    shutil.copytree(EXAMPLES, world.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("state"))
    with SolrServer(world.folder / "solr", cloud=True) as solr:
        text = world.file.read_text().replace("http://127.0.0.1:8401", world.london.url)
        world.file.write_text(text.replace("http://127.0.0.1:8983/solr", solr.url))
        await world.cli("sync")
        made = world.london.sim.view.at("/Shared/Surveys/West/2021/dunes.txt")
        assert made.content == (EXAMPLES / "plans" / "dunes.txt").read_bytes()

        httpx.get(f"{solr.url}/surveys/update?commit=true", trust_env=False, timeout=60).raise_for_status()
        at_the_beach = {"q": "*:*", "fq": "{!geofilt sfield=location pt=-34.95,138.5 d=1}"}
        found = httpx.get(f"{solr.url}/surveys/select", params=at_the_beach, trust_env=False, timeout=60).json()
        assert [document["district"] for document in found["response"]["docs"]] == ["West"]
        report = (await world.cli("report", "--json")).json
        assert [route["documents"]["equal"] for route in report["routes"]] == [3, 3]


async def test_the_oracle_example_loads(monkeypatch):
    monkeypatch.setenv("ORACLE_PASSWORD", "x")
    async with aclosing(load(EXAMPLES / "oracle.yaml")) as config:
        assert [route.name for route in config.routes] == ["documents"]
