import asyncio
from contextlib import aclosing

import pytest
import trustme
from aiohttp import web

from bothways.chains import Chains, Message, build
from bothways.chains.transports import http
from bothways.errors import ConfigError, Flaky, Rejected, Unavailable
from tests.chains.conftest import Service, configure, serving
from tests.kafka import free_ports


def client(service, request="GET /things/{id}", **settings):
    return aclosing(build(["json", {"http": {"url": f"{service.url}/api", "request": request, **settings}}]))


@pytest.mark.parametrize("value", ["../../admin", "a?b=c#d", "a/b\\c", "%2e%2e", "@x:1", "é &+;"])
async def test_values_stay_data(service, value):
    async with client(service, query={"key": "the-secret"}, headers={"X-Key": "fixed"}) as chain:
        metadata = {"id": value, "query.q": value, "query.key": "mine", "header.x-key": "mine", "header.x-a": value}
        reply = await chain.send(Message(None, metadata))
    [(request, _)] = service.requests
    assert request.url.parts == ("/", "api", "things", value)
    assert list(request.query.items()) == [("q", value), ("key", "the-secret")]
    assert request.headers.getall("x-key") == ["fixed"]
    assert request.headers["x-request-id"] == reply.metadata["correlation"]


@pytest.mark.parametrize(
    "metadata",
    [{"id": ".."}, {"id": ""}, {"header.Host": "x"}, {"header.authorization": "x"}, {"header.a": "1\r\nb: 2"}],
)
async def test_what_would_redirect_a_request_is_never_sent(service, metadata):
    async with client(service) as chain:
        with pytest.raises(Rejected):
            await chain.send(Message(None, {"id": "1"} | metadata))
    assert service.requests == []


async def test_a_redirect_is_not_followed(service):
    async with serving((other := Service()).app) as url, client(service, token="the-secret") as chain:
        service.answer = lambda *_: web.Response(status=307, headers={"Location": url})
        with pytest.raises(Rejected, match="never followed"):
            await chain.send(Message(None, {"id": "1"}))
    assert other.requests == []


async def test_an_error_that_quotes_a_secret_does_not_pass_it_on(service):
    service.answer = lambda request, _: web.Response(
        status=400, text=request.raw_path + request.headers["authorization"]
    )
    async with client(service, query={"key": "the secret"}, user="ann", password="pass-word") as chain:
        with pytest.raises(Rejected, match=r"key=SECRETBasic SECRET$"):
            await chain.send(Message(None, {"id": "1"}))


async def test_an_expired_token_is_renewed_once_for_all(service):
    issued, valid = [], set()

    def answer(request, body):
        if request.path == "/api/token":
            issued.append(token := f"token-{len(issued)}")
            valid.add(f"Bearer {token}")
            return web.json_response({"access_token": token})
        return web.json_response({}, status=200 if request.headers["authorization"] in valid else 401)

    service.answer = answer
    async with client(service, oauth={"path": "/token", "client_id": "a", "client_secret": "b"}) as chain:
        for _ in range(2):
            await asyncio.gather(*(chain.send(Message(None, {"id": n})) for n in range(10)))
            valid.clear()
    assert len(issued) == 2


async def test_a_lost_answer_is_flaky_and_a_stopped_service_is_an_outage():
    def hang_up(request, _):
        request.transport.close()
        return web.Response()

    (service := Service()).answer = hang_up
    async with serving(service.app) as service.url, client(service, "POST /") as chain:
        with pytest.raises(Flaky):
            await chain.send(Message({}))
        assert len(service.requests) == 1
    async with client(service, "POST /") as chain:
        with pytest.raises(Unavailable):
            await chain.send(Message({}))


async def test_an_oversize_reply_is_refused(service, monkeypatch):
    monkeypatch.setattr(http, "LARGEST", 100)
    service.answer = lambda *_: web.json_response("x" * 200)
    async with client(service) as chain:
        with pytest.raises(Rejected, match="limit of 100 bytes"):
            await chain.send(Message(None, {"id": "1"}))


async def test_a_secret_in_a_reply_that_counts_as_a_success_is_neither_a_reason_nor_shown(world, service):
    service.answer = lambda request, _: web.json_response(
        {"error": f"bad key {request.query['key']}"}, headers={"Link": f"<{request.raw_path}>"}
    )
    rules = {"classifier": {"rules": [{"type": "Failed", "has": "error", "then": "park", "reason": "error"}]}}
    chain = [rules, "json", {"http": {"url": service.url, "request": "GET /", "query": {"key": "open/sesame"}}}]
    configure(world, {}, {}, {"c": chain})
    shown = await world.cli("chain", "test", "c", "--send", status=1)
    assert "bad key SECRET" in shown.err and "key=SECRET>" in shown.out and "sesame" not in shown.out + shown.err


async def test_client_and_listener_meet_over_tls(tmp_path, monkeypatch):
    class Inbox(list):
        async def accept(self, messages, position=None, refusable=False):
            self.extend(message.payload for message in messages)

    authority, [port], inbox, token = trustme.CA(), free_ports(1), Inbox(), "a-long-enough-token"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    sender = {"url": f"https://127.0.0.1:{port}", "request": "POST /", "token": token}
    monkeypatch.setattr("bothways.chains.transports.listener.LARGEST", 100)
    async with aclosing(Chains()) as chains:
        # The files of a template are beside its config, as any others are.
        chains.templates["in"] = [{"listener": {"port": port, "token": token, "cert_file": "@{pem}"}}], tmp_path
        chains.templates["out"] = [{"http": sender | {"ca": "@{pem}"}}], tmp_path
        with pytest.raises(ConfigError, match="cannot be loaded"):
            await chains.make("in", pem="ca.pem").transport.collect(inbox)
        await chains.make("in", pem="server.pem").transport.collect(inbox)
        await (trusting := chains.make("out", pem="ca.pem")).send(Message(b"hello"))
        with pytest.raises(Rejected, match="status 413"):
            await trusting.send(Message(b"x" * 200))
        async with aclosing(build([{"http": sender}])) as wary:
            with pytest.raises(Unavailable, match="certificate"):
                await wary.send(Message(b"secret"))
    assert inbox == [b"hello"]
