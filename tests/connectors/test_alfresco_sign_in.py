"""Signing in, and TLS."""

import asyncio
import ssl
from urllib.parse import parse_qsl

import httpx
import pytest
import trustme

from bothways.connectors.alfresco import Alfresco
from bothways.errors import ConfigError, Flaky, NoFeed, Unavailable
from bothways.simulator import serve
from tests.connectors.conformance import body, document, make, read
from tests.connectors.conftest import Simulated

SIGN_IN = "POST /auth/tickets"


async def test_basic(server, root):
    system = server.connect(auth="basic")
    assert await read(system.read(await make(system, document(root, "a")))) == b"text"


class TestTickets(Simulated):
    async def test_one_sign_in_serves_all_until_it_expires(self, server, faults, system, root):
        made, faults.ticket_lifetime_s = await make(system, document(root, "a")), 100
        for call in (system.identity, lambda: read(system.read(made)), lambda: system.write(made, body(b"new"), 3)):
            server.clock.skipped += 101
            server.simulator.reset_stats()
            await asyncio.gather(*(call() for _ in range(5)))
            assert server.simulator.stats["by_call"][SIGN_IN] == 1

    async def test_an_upload_that_cannot_be_repeated_fails_once(self, server, faults, system, root):
        made, data, faults.ticket_lifetime_s = await make(system, document(root, "a")), b"x" * 400_000, 100
        server.clock.skipped += 101
        with pytest.raises(Flaky, match="login expired"):
            await system.write(made, body(data), len(data))
        assert (await system.write(made, body(data), len(data))).content.size == len(data)

    @pytest.mark.parametrize("auth", ["ticket", "basic"])
    async def test_a_wrong_password_is_an_outage_and_is_not_hammered(self, server, auth):
        system = server.connect(auth=auth, password="hunter2")
        for _ in range(20):
            with pytest.raises(Unavailable, match="`password`") as raised:
                await system.identity()
            assert "hunter2" not in str(raised.value)
        assert server.simulator.stats["requests"] <= 2


class TestBearer(Simulated):
    async def test_a_fixed_token(self, server, faults):
        faults.bearer_tokens = ["good"]
        assert await server.connect(auth="bearer", token="good", user=None, password=None).identity()
        with pytest.raises(Unavailable, match="login is refused"):
            await server.connect(auth="bearer", token="bad").identity()

    @pytest.mark.parametrize(("login", "grant"), [({}, "password"), ({"user": None}, "client_credentials")])
    async def test_tokens_are_fetched_and_renewed(self, server, faults, login, grant):
        forms, link = [], server.simulator.transport()

        async def answer(request):
            if request.url.path != "/token":
                return await link.handle_async_request(request)
            forms.append(dict(parse_qsl(request.content.decode())))
            faults.bearer_tokens = [f"token{len(forms)}"]
            return httpx.Response(200, json={"access_token": faults.bearer_tokens[0]})

        settings = {"auth": "bearer", "token_url": "http://127.0.0.1/token", "client_secret": "s"} | login
        system = server.connect(httpx.MockTransport(answer), **settings)
        first = await system.identity()
        faults.bearer_tokens = []
        assert await system.identity() == first
        assert [(form["grant_type"], form["client_secret"]) for form in forms] == [(grant, "s")] * 2


class TestTls(Simulated):
    @pytest.fixture
    def authority(self, tmp_path):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        return authority

    @pytest.fixture
    async def url(self, server, authority):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_OPTIONAL
        async with serve(server.simulator, ssl=context) as url:
            yield url

    async def test_an_unknown_authority_is_refused_until_named(self, server, url, tmp_path):
        with pytest.raises(Unavailable, match="certificate verify failed"):
            await server.connect(url=url).identity()
        assert server.simulator.stats["requests"] == 0
        assert await server.connect(url=url, ca=tmp_path / "ca.pem").identity()

    async def test_tracking_by_client_certificate(self, server, faults, authority, url, tmp_path):
        faults.tracking_auth, client = "certificate", authority.issue_cert("tracker")
        client.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
        client.private_key_pem.write_to_path(tmp_path / "client.key")
        trusting = {"url": url, "ca": tmp_path / "ca.pem"}
        with pytest.raises(NoFeed, match="tracking_certificate"):
            await server.connect(**trusting).poll(None)
        files = {"tracking_certificate": tmp_path / "client.pem", "tracking_key": tmp_path / "client.key"}
        assert (await server.connect(**trusting, **files, tracking_secret=None).poll(None)).cursor

    async def test_a_file_that_is_no_certificate_is_named(self, server, url, tmp_path):
        (tmp_path / "notes.txt").write_text("hello")
        with pytest.raises(ConfigError, match=r"notes\.txt cannot be loaded"):
            await server.connect(url=url, ca=tmp_path / "notes.txt").identity()


@pytest.mark.parametrize("rest", ["/share", "/share/page/site/plans/dashboard", "/alfresco/api/-default-/public"])
def test_an_address_pasted_from_a_browser_is_refused_with_the_right_one(rest):
    login = {"user": "sync", "password": "x"}
    with pytest.raises(ValueError, match=r"Try https://share/ecm \["):
        Alfresco.Settings(url=f"https://share/ecm{rest}", **login)
    assert Alfresco.Settings(url="https://share/alfresco/", **login)
