"""The simulator over real HTTP."""

import asyncio
import gc
import ssl
import subprocess
import sys
import tempfile
from random import Random

import httpx
import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.simulator import serve
from bothways.simulator.core.blobs import CHUNK_BYTES, SPILL_BYTES, collect

from .client import ADMIN, FEED, SECRET, SERVICE, V1, import_action, package, packaged_file

LARGE = Random(0).randbytes(3 * SPILL_BYTES + 17)


@pytest.fixture
async def http(sim):
    async with serve(sim) as url, httpx.AsyncClient(base_url=url, auth=ADMIN, trust_env=False) as client:
        yield client


async def test_large_files_go_through_temporary_files_that_are_removed(http, admin, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    made = await http.post(V1 + "/nodes/-shared-/children", files={"filedata": ("a.bin", LARGE)})
    url = f"{V1}/nodes/{made.json()['entry']['id']}"
    assert (await http.get(url + "/content")).content == LARGE
    assert (await http.get(url + "/content", headers={"Range": "bytes=-5"})).content == LARGE[-5:]
    assert len(list(tmp_path.iterdir())) == 1
    await http.delete(url + "?permanent=true")
    await http.get(url)
    gc.collect()
    assert list(tmp_path.iterdir()) == []


def test_a_large_package_is_read_from_its_temporary_file(admin, sim):
    staged = admin.file("p.acp", content=package(packaged_file("a"), LARGE))
    admin.ok("POST", SERVICE + "/api/actionQueue", json=import_action(staged, admin.folder("to")))
    assert sim.view.at("Shared/to/a").content == LARGE


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(-12, 2), st.integers(0, 2))
def test_a_boundary_is_found_across_chunks(offset, start):
    data = bytes(CHUNK_BYTES + offset) + b"--boundary" + bytes(SPILL_BYTES)
    assert collect([data]).find(b"--boundary", start) == CHUNK_BYTES + offset


async def test_a_broken_upload_changes_nothing(http, admin, sim):
    node = admin.file("a")
    reader, writer = await asyncio.open_connection("127.0.0.1", http.base_url.port)
    head = f"PUT {V1}/nodes/{node}/content HTTP/1.1\r\nHost: sim\r\nAuthorization: Basic YWRtaW46YWRtaW4=\r\n"
    writer.write(f"{head}Content-Length: 100\r\n\r\nhalf".encode())
    writer.write_eof()
    await reader.read()
    writer.close()
    assert (await http.get(f"{V1}/nodes/{node}/content")).content == b"text"
    assert sim.stats["writes"] == 0


async def test_faults_and_counters_are_reached_over_http(http, admin, sim):
    url = f"{V1}/nodes/{admin.file('a')}/content"
    await http.put("/simulator/faults", json={"lost_answers": 1})
    await http.put("/simulator/faults", json={"truncated_downloads": 1})
    for request in (http.put(url, content=b"newer"), http.get(url)):
        with pytest.raises(httpx.TransportError):
            await request
    assert (await http.get(url)).content == b"newer"
    for bad in ({"outage": "sometimes"}, {"latency": 5}, [1]):
        assert (await http.put("/simulator/faults", json=bad)).status_code == 400
    assert (await http.get("/simulator/stats")).json()["downloads"] == 2
    await http.delete("/simulator/stats")
    assert sim.stats["requests"] == 0


async def test_tracking_can_demand_a_client_certificate(sim):
    authority = trustme.CA()
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server.verify_mode = ssl.CERT_OPTIONAL
    plain, certified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in (server, plain, certified):
        authority.configure_trust(context)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.issue_cert("tracker.example.org").configure_cert(certified)
    sim.faults.tracking_auth = "certificate"
    async with serve(sim, ssl=server) as url:
        for context, status in ((plain, 403), (certified, 200)):
            async with httpx.AsyncClient(verify=context, headers=SECRET, trust_env=False) as client:
                assert (await client.get(url + FEED + "/transactions")).status_code == status


def test_the_module_prints_its_url_and_stops_cleanly():
    command = [sys.executable, "-m", "bothways.simulator", "--port", "0", "--latency", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert httpx.get(url + "/simulator/faults", trust_env=False).json()["latency_ms"] == 2
        finally:
            process.terminate()
    assert process.returncode == 0
