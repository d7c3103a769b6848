"""Who is calling: Basic, tickets, bearer tokens, and the tracking API's secret or certificate."""

import base64
from dataclasses import dataclass

from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import SYSTEM
from .call import Call, Json
from .routing import Access, route

TRACKING_SECRET = "secret"
_IDLE_MS = 3_600_000


@dataclass(slots=True)
class _Ticket:
    user: str
    issued: int
    used: int


class Tickets:
    """A user has one ticket at a time, however often they sign in."""

    def __init__(self) -> None:
        self._tickets: dict[str, _Ticket] = {}

    def holder(self, call: Call, text: str) -> str | None:
        ticket, now, lifetime = self._tickets.get(text), call.repo.now(), call.faults.ticket_lifetime_s
        if ticket is None:
            return None
        if now - ticket.used >= _IDLE_MS or (lifetime is not None and now - ticket.issued >= lifetime * 1000):
            del self._tickets[text]
            return None
        ticket.used = now
        return ticket.user

    def held_by(self, call: Call, user: str) -> str | None:
        texts = [text for text, ticket in self._tickets.items() if ticket.user == user]
        return next((text for text in texts if self.holder(call, text)), None)

    def issue(self, call: Call, user: str) -> str:
        text = self.held_by(call, user)
        if text is None:
            text = f"TICKET_{call.repo.random.getrandbits(160):040x}"
            self._tickets[text] = _Ticket(user, call.repo.now(), call.repo.now())
        return text

    def end(self, text: str) -> None:
        del self._tickets[text]


def _by_password(repo: Repository, name: str, password: str) -> str | None:
    person = repo.state.people.get(name.lower())
    return person.id if person and person.enabled and person.password == password else None


def _signed_in(call: Call) -> str | None:
    if "alf_ticket" in call.query:
        return call.tickets.holder(call, call.query["alf_ticket"])
    scheme, _, credentials = call.request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return "admin" if credentials in call.faults.bearer_tokens else None
    try:
        name, colon, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return None
    if not colon or name == "ROLE_TICKET":
        return call.tickets.holder(call, password or name)
    return _by_password(call.repo, name, password)


def identify(call: Call, access: Access) -> str:
    """The user that a request runs as."""
    if access == "user":
        user = _signed_in(call)
        if user is None or not call.repo.state.people[user.lower()].enabled:
            raise Refusal(401, "Authentication failed")
        return user
    if access == "tracker":
        has_secret = call.request.headers.get("x-alfresco-search-secret") == TRACKING_SECRET
        trusted = has_secret if call.faults.tracking_auth == "secret" else call.request.has_certificate
        if not trusted or call.faults.tracking == "closed":
            raise Refusal(403, "Authentication failure")
    return SYSTEM


@route("POST /auth/tickets", 201, access="anyone")
def sign_in(call: Call) -> Json:
    body = call.body("userId", "password", userId=str, password=str)
    user = _by_password(call.repo, body["userId"], body["password"])
    if user is None:
        raise Refusal(403, "Login failed")
    return {"entry": {"id": call.tickets.issue(call, user), "userId": body["userId"]}}


@route("GET /auth/tickets/-me-")
def validate(call: Call) -> Json:
    if text := call.tickets.held_by(call, call.repo.work.user):
        return {"entry": {"id": text}}
    raise Refusal(404, "The caller holds no ticket")


@route("DELETE /auth/tickets/-me-", reads=True)
def sign_out(call: Call) -> None:
    call.tickets.end(validate(call)["entry"]["id"])


@route("GET /api/discovery")
def discovery(call: Call) -> Json:
    version = {"major": "25", "minor": "2", "patch": "0", "hotfix": "0", "schema": 20100}
    version |= {"label": "simulated", "display": "25.2.0.0 (simulated) schema 20100"}
    status = {"isReadOnly": False, "isAuditEnabled": True, "isQuickShareEnabled": True}
    status |= {"isThumbnailGenerationEnabled": True, "isDirectAccessUrlEnabled": False}
    repository = {"id": call.repo.state.id, "edition": "Community", "version": version, "status": status}
    return {"entry": {"repository": repository | {"modules": []}}}


@route("GET /probes/{name}", access="anyone")
def probe(_: Call, name: str) -> Json:
    if name not in ("-ready-", "-live-"):
        raise Refusal(400, f"Unknown probe: {name}")
    return {"entry": {"message": f"{name.strip('-')}Probe: Success - Tested"}}
