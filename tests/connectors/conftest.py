"""The Alfresco under test: a simulated one, or the real one that BOTHWAYS_TEST_ALFRESCO_URL names."""

import asyncio
import os
import time
import uuid
from pathlib import Path

import httpx
import pytest

from bothways.connectors.alfresco import Alfresco
from bothways.simulator import Simulator

API = "/api/-default-/public/alfresco/versions/1"
LOGIN = {"user": "admin", "password": "admin", "tracking_secret": "secret"}
# People cannot be deleted, so every run on a real server uses the same one.
COLLEAGUE = "bothways-test-colleague"


class Server:
    """Connectors to one repository, and a user's own requests to it."""

    def __init__(self, settings, simulator=None, clock=time.time):
        self.settings, self.simulator, self.clock = settings, simulator, clock
        self.connectors = []
        self.base = settings["url"].rstrip("/").removesuffix("/alfresco") + "/alfresco"
        self.http = httpx.Client(transport=simulator and simulator.sync_transport(), timeout=60, trust_env=False)
        self.admin = self.sign_in(settings["user"], settings["password"])

    def sign_in(self, user, password):
        url = self.base + "/api/-default-/public/authentication/versions/1/tickets"
        ticket = self.http.post(url, json={"userId": user, "password": password}).json()["entry"]["id"]
        return {"alf_ticket": ticket}

    def connect(self, transport=None, **changes):
        transport = transport or (self.simulator.transport() if self.simulator and "url" not in changes else None)
        self.connectors.append(Alfresco("test", Alfresco.Settings(**self.settings | changes), self.clock, transport))
        return self.connectors[-1]

    def request(self, method, path, user=None, params=None, headers=None, **options):
        if path.startswith("/private"):
            path = API.replace("public", "private") + path.removeprefix("/private")
        url = self.base + (path if path.startswith(("/service", "/api")) else API + path)
        params, headers = (params or {}) | (user or self.admin), {"Accept-Language": "en"} | (headers or {})
        return self.http.request(method, url, params=params, headers=headers, **options)

    def call(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        answer = response.json() if response.content else {}
        return answer.get("entry", answer)

    def colleague(self):
        """The ticket of an ordinary user."""
        password = uuid.uuid4().hex
        person = {"id": COLLEAGUE, "firstName": "Test", "email": "nobody@example.org", "password": password}
        if self.request("POST", "/people", json=person).status_code == 409:
            self.call("PUT", f"/people/{COLLEAGUE}", json={"password": password})
        return self.sign_in(COLLEAGUE, password)

    def install(self, model):
        fields = {"relativePath": "Data Dictionary/Models", "nodeType": "cm:dictionaryModel", "cm:modelActive": "true"}
        files = {"filedata": (model.name, model.read_bytes())}
        assert self.request("POST", "/nodes/-root-/children", data=fields, files=files).status_code in (201, 409)

    def staged(self):
        answer = self.request("GET", "/nodes/-my-/children", params={"relativePath": "bothways.staging"})
        return [item["entry"]["name"] for item in answer.json().get("list", {}).get("entries", [])]

    async def close(self):
        await asyncio.gather(*(connector.close() for connector in self.connectors))
        self.http.close()


class Clock:
    """The time of day, plus what a test has skipped."""

    skipped = 0.0

    def __call__(self):
        return time.time() + self.skipped


def simulate():
    clock = Clock()
    return Server({"url": "http://127.0.0.1"} | LOGIN, Simulator(clock, seed=1), clock)


@pytest.fixture
async def server():
    if url := os.environ.get("BOTHWAYS_TEST_ALFRESCO_URL"):
        names = {"user": "USER", "password": "PASSWORD", "tracking_secret": "SECRET"}
        server = Server(
            {"url": url} | {key: os.environ[f"BOTHWAYS_TEST_ALFRESCO_{name}"] for key, name in names.items()}
        )
    else:
        server = simulate()
    yield server
    await server.close()


@pytest.fixture
async def system(server):
    connector = server.connect()
    await connector.prepare()
    return connector


@pytest.fixture
async def root(server, system):
    name = f"bothways-test-{uuid.uuid4().hex[:12]}"
    id = server.call("POST", "/nodes/-shared-/children", json={"name": name, "nodeType": "cm:folder"})["id"]
    yield await system.get(id)
    if not server.simulator:
        server.call("DELETE", f"/nodes/{id}", params={"permanent": "true"})
        trashed = server.call("GET", "/deleted-nodes", params={"include": "properties"})["list"]["entries"]
        for entry in (item["entry"] for item in trashed):
            if '"origin of ' in str(entry.get("properties", {}).get("bw:stamps")):
                server.request("DELETE", f"/deleted-nodes/{entry['id']}")


@pytest.fixture
def model(server):
    server.install(Path(__file__).with_name("bothways-test-model.xml"))


class Simulated:
    """For tests that break the server, which only a simulated one allows."""

    @pytest.fixture
    async def server(self):
        server = simulate()
        yield server
        await server.close()

    @pytest.fixture
    def faults(self, server):
        return server.simulator.faults
