"""`bothways search` and `bothways search-server`, as their users meet them."""

import asyncio

import httpx
import pytest

from tests.operations.world import ended
from tests.sync.repository import TICKETS

ANN = "ann", "test-password"


@pytest.fixture
async def filled(plain):
    plain.a.as_user("ann")
    plain.index["collection"] = f"docs_{plain.name}"
    for path, entry in (("all.txt", "GROUP_EVERYONE Consumer"), ("ann.txt", "ann Consumer"), ("none.txt", "ann Write")):
        plain.a.file(path, **{"cm:description": "a plan \x1b[2J"})
        plain.a.permit(path, entry, inherit=False)
    await plain.sync()
    return plain


async def serve(site, *options):
    server = await site.start("search-server", "--port", "0", *options)
    url = (await asyncio.wait_for(server.stdout.readline(), 60)).decode().strip()
    return server, url, httpx.AsyncClient(trust_env=False, timeout=60)


def names(answer):
    return sorted(hit["name"] for hit in answer.raise_for_status().json()["hits"])


async def test_the_command(filled):
    shown = (await filled.cli("search", "--as", "ANN", "plan", "--facet", "mime")).out
    assert "/ann.txt" in shown and "a *plan*" in shown and "text/plain (2)" in shown
    assert "none.txt" not in shown and "\x1b" not in shown
    assert "has no user 'bob'" in (await filled.cli("search", "--as", "bob", "plan", status=2)).err


async def test_the_endpoint_signs_users_in_and_fails_closed(filled):
    server, url, http = await serve(filled)
    async with http:
        assert names(await http.get(url, params={"q": "plan"}, auth=ANN)) == ["all.txt", "ann.txt"]
        ticket = filled.a.call("POST", TICKETS, json={"userId": ANN[0], "password": ANN[1]})["id"]
        assert names(await http.get(url, auth=("ROLE_TICKET", ticket))) == ["all.txt", "ann.txt"]
        for auth in (None, ("ann", "wrong"), ("admin", ""), ("", "")):
            assert (await http.get(url, auth=auth)).status_code == 401
        for params in ({"s_deny": "x"}, {"fq": "*:*"}, {"rows": "100000"}, {"box": "1,2"}, {"q": "x" * 2000}):
            assert (await http.get(url, params=params, auth=ANN)).status_code == 400
        assert len(names(await http.get(url, auth=("admin", "admin")))) == 3

        filled.a.faults.outage = "refuse"
        answer = await http.get(url, auth=("Ann", ANN[1]))
        assert answer.status_code == 503 and "127.0.0.1" not in answer.text
    server.terminate()
    assert ANN[1] not in (await ended(server)).err


async def test_anonymous_visitors_find_only_what_is_public(filled):
    _, url, http = await serve(filled, "--anonymous")
    async with http:
        assert names(await http.get(url)) == ["all.txt"]
        assert (await http.get(url, auth=("ann", "wrong"))).status_code == 401
