"""One simulated repository: requests in, responses out, and faults in between."""

import copy
import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from email.utils import formatdate
from functools import lru_cache
from random import Random
from typing import Any

import httpx

from . import transports
from .api import Call, Route, error_response, find_route
from .api.sign_in import Tickets, identify
from .core import bootstrap
from .core.errors import Refusal
from .core.repository import Repository, Work
from .core.state import State
from .engine import Engine, summary
from .faults import Faults, Stats
from .view import Commit, View
from .wire import Request, Response, json_response, text_response

_log = logging.getLogger(__name__)
_NO_FAULTS = Faults()
_LOGIN_PAGE = '<html><body><form method="post">Sign in <input name="username"></form></body></html>'


@lru_cache(maxsize=4)
def _http_date(second: int) -> str:
    return formatdate(second, usegmt=True)


@dataclass(frozen=True)
class Backup:
    state: State


class Simulator:
    """With a seed and a clock (in seconds), the same requests always get the same answers."""

    def __init__(self, clock: Callable[[], float] = time.time, seed: int | None = None) -> None:
        self.faults = Faults()
        self.after_commit: list[Callable[[Commit], None]] = []
        self._stats = Stats()
        ids = Random(seed)
        self._dice = Random(ids.getrandbits(64))  # apart, so that faults do not change the ids
        self._repo = Repository(lambda: round(clock() * 1000) + self.faults.clock_skew_ms, ids)
        self._tickets = Tickets()
        self._engine = Engine(self._repo, lambda: self.faults, self._dice, self._note_commit)
        self._engine.transact(lambda: bootstrap.populate(self._repo))
        self.view = View(self._repo)

    @property
    def stats(self) -> dict[str, Any]:
        """A copy of the counters."""
        return asdict(self._stats)

    def reset_stats(self) -> None:
        self._stats = Stats()

    def transport(self) -> httpx.AsyncBaseTransport:
        """For the client under test: in process, with faults and counters."""
        return transports.Faulty(self.handle, lambda: self.faults)

    def sync_transport(self) -> httpx.BaseTransport:
        """For tests that play the user: in process, unseen by the counters, and spared the link's faults."""
        return transports.Direct(self.handle_directly)

    def backup(self) -> Backup:
        return Backup(copy.deepcopy(self._repo.state))

    def restore(self, backup: Backup) -> None:
        """Go back, ids and all. As after a restart, tickets and ephemeral locks are gone."""
        self._repo.state = copy.deepcopy(backup.state)
        self._repo.memory_locks.clear()
        self._engine.jobs.clear()
        self._tickets = Tickets()

    def purge_feed(self) -> None:
        """Forget every tombstone and emptied transaction, as Alfresco does with those over 30 days old."""
        state = self._repo.state
        for dbid in list(state.tombstones.values()):
            self._repo.erase(state.rows[dbid])
        feed = state.transactions
        feed.batches = {number: batch for number, batch in feed.batches.items() if batch.updates}
        feed.order = [item for item in feed.order if item[1] in feed.batches]

    def handle_directly(self, request: Request) -> Response:
        return self._answer(request, *find_route(request), _NO_FAULTS)

    def handle(self, request: Request) -> Response:
        route, arguments = find_route(request)
        faults, stats = self.faults, self._stats
        stats.requests += 1
        if route.writes and self._is_lease(arguments):
            stats.lease_writes += 1
        else:
            stats.writes += route.writes
        stats.downloads += route.downloads
        stats.bytes_in += request.body.size
        stats.by_call[route.name] = stats.by_call.get(route.name, 0) + 1
        aimed = faults.only_paths in request.target.partition("?")[0]
        if faults.outage == "refuse":
            response = Response(0, broken="dropped")
        elif faults.outage == "503":
            response = text_response(503, "<html><body>Service Unavailable</body></html>")
        elif faults.outage == "login_page":
            response = text_response(200, _LOGIN_PAGE)
        elif aimed and self._strikes("errors", faults.error_rate):
            response = error_response(route, Refusal(faults.error_status, "The server failed"))
        else:
            response = self._answer(request, route, arguments, faults)
            if response.status < 300:
                if route.writes and aimed and self._strikes("lost_answers", faults.lost_answer_rate):
                    response = Response(0, broken="dropped")
                elif route.downloads and response.body.size:
                    cut = self._strikes("truncated_downloads", faults.truncated_download_rate)
                    response.broken = "truncated" if cut else None
        stats.bytes_out += response.sent.size
        response.headers["Date"] = _http_date(self._repo.now() // 1000)
        return response

    def _is_lease(self, arguments: list[str]) -> bool:
        """A running route renews its lease though nothing changes, so those writes are counted apart."""
        leases = self.view.at("bothways.leases")
        return leases is not None and any(node.id in arguments for node in leases.walk())

    def _strikes(self, count: str, rate: float) -> bool:
        if left := getattr(self.faults, count):
            setattr(self.faults, count, left - 1)
            return True
        return rate > 0 and self._dice.random() < rate

    def _answer(self, request: Request, route: Route, arguments: list[str], faults: Faults) -> Response:
        call = Call(request, self._repo, faults, self._tickets)
        try:
            user = identify(call, route.access)
            if any(argument in faults.broken_nodes for argument in arguments):
                raise Refusal(500, "The node cannot be read")
        except Refusal as refusal:
            return error_response(route, refusal)
        try:
            self._engine.run_due_jobs()
            return self._engine.transact(lambda: self._respond(call, route, arguments), user, call.language)
        except Refusal as refusal:
            return error_response(route, Refusal(500, str(refusal)) if route.blunt else refusal)
        except _CallbackFailed as failure:
            raise failure.__cause__ or failure from None
        except Exception as error:
            # As in Alfresco, input that nothing foresaw ends in a 500 and changes nothing.
            _log.exception("Unexpected failure in %s", route.name)
            return error_response(route, Refusal(500, f"{type(error).__name__}: {error}"))

    def _respond(self, call: Call, route: Route, arguments: list[str]) -> Response:
        result = route.handler(call, *arguments)
        if isinstance(result, Response):
            return result
        return Response(204) if result is None else json_response(call.trimmed(result), route.status)

    def _note_commit(self, work: Work) -> None:
        try:
            for callback in self.after_commit:
                callback(summary(self._repo, work))
        except Exception as error:
            raise _CallbackFailed from error


class _CallbackFailed(Exception):
    """Carries a checker's exception out to the caller, past the handler that would make a 500 of it."""
