"""What the page asks for. Each call is a thin layer over the function that the command line uses."""

import logging
import time
from collections.abc import Mapping
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError

from bothways.console.guard import refusal
from bothways.console.jobs import Jobs
from bothways.console.monitor import Monitor
from bothways.errors import BothwaysError, ConfigError, Stale, Unavailable
from bothways.operations import conflicts, holds, resolving, showing, tables
from bothways.operations.activity import STEP_SECONDS
from bothways.operations.explaining import Explanation, explain
from bothways.operations.status import RouteStatus, held_deletes
from bothways.routes import Route
from bothways.tables.records import Link

PAGE = 25
LONGEST_VALUE = 4000

log = logging.getLogger(__name__)


class Order(BaseModel):
    """The body of a POST. Nothing is guessed: an unknown member or a value of the wrong type is refused."""

    model_config = ConfigDict(extra="forbid", strict=True)


class OfRoute(Order):
    route: str


class Pausing(OfRoute):
    paused: bool


class Verifying(OfRoute):
    quick: bool = False
    repair: bool = False


class Replaying(OfRoute):
    node: str | None = None


class Resolving(OfRoute):
    id: str
    keep: str


class Retrying(OfRoute):
    key: str | None = None


class Releasing(OfRoute):
    side: int
    # How many the operator was shown.
    nodes: int
    undo: bool


Kind = TypeVar("Kind", bound=Order)
Routed = TypeVar("Routed", bound=OfRoute)


async def read(request: web.Request, kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate_json(await request.read())
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}.") from None


def answer(value: object) -> web.Response:
    return web.json_response(showing.plain(value))


@web.middleware
async def explaining_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BothwaysError as error:
        return refusal(
            400 if isinstance(error, ConfigError) else 503 if isinstance(error, Unavailable) else 409, str(error)
        )


class Api:
    def __init__(self, monitor: Monitor, jobs: Jobs, demo: bool) -> None:
        self._monitor, self._jobs, self._demo = monitor, jobs, demo

    def routes(self) -> list[web.RouteDef]:
        reads = self.overview, self.conflicts, self.parked, self.node, self.tables, self.log
        orders = self.pause, self.verify, self.replay, self.cancel, self.resolve, self.dismiss, self.retry, self.release
        return [
            *(web.get(f"/api/{call.__name__}", call) for call in reads),
            *(web.post(f"/api/{call.__name__}", call) for call in orders),
        ]

    # Reading

    async def overview(self, _: web.Request) -> web.Response:
        monitor = self._monitor
        routes = {route.name: route for route in monitor.routes}
        return answer(
            {
                "host": monitor.deployment.host,
                "running": monitor.running,
                "demo": self._demo,
                "age": time.time() - monitor.looked if monitor.looked else None,
                "trouble": monitor.trouble,
                "faults": monitor.faults,
                "step": STEP_SECONDS,
                "routes": [self._route(routes[each.route], each) for each in monitor.statuses if each.route in routes],
                "workers": [
                    {"name": each.process, "partitions": each.partitions} for each in monitor.activity.processes
                ],
            }
        )

    def _route(self, route: Route, status: RouteStatus) -> Mapping[str, object]:
        activity = self._monitor.activity
        directions = [
            {
                "to": side,
                "changed": activity.changed[route.name, side],
                "rate": activity.rate(route.name, side),
                "history": activity.history(route.name, side),
            }
            for side in (1, 0)
            if route.ends[side].writable
        ]
        systems = [end.system.name for end in route.ends]
        return vars(status) | {"systems": systems, "directions": directions, "job": self._jobs.latest.get(route.name)}

    async def conflicts(self, request: web.Request) -> web.Response:
        after = request.query.get("after", "")
        page = await conflicts.list_conflicts(self._monitor.deployment, self._chosen(request), after, PAGE)
        items = [
            vars(each) | {"edits": [vars(edit) | {"value": each.in_words(edit, LONGEST_VALUE)} for edit in each.edits]}
            for each in page.items
        ]
        return answer(vars(page) | {"items": items})

    async def parked(self, request: web.Request) -> web.Response:
        statuses, after = holds.WAITING if "waiting" in request.query else holds.PARKED, request.query.get("after", "")
        return answer(await holds.list_stuck(self._monitor.deployment, self._chosen(request), statuses, after, PAGE))

    async def node(self, request: web.Request) -> web.Response:
        if not (what := request.query.get("q")):
            raise ConfigError("Give a path, an id or a NodeRef.")
        return answer([_story(each) for each in await explain(self._monitor.deployment, self._chosen(request), what)])

    async def tables(self, request: web.Request) -> web.Response:
        table = tables.table_named(request.query.get("table", tables.LINKS.name))
        route, after = self._chosen(request)[0], request.query.get("after", "")
        entries, more = await tables.browse(self._monitor.deployment, route, table, after, PAGE)
        items = [vars(entry) | {"gist": tables.gist(entry.record)} for entry in entries]
        known = {name: each.holds for name, each in tables.TABLES.items()}
        return answer({"route": route.name, "table": table.name, "tables": known, "items": items, "next": more})

    async def log(self, _: web.Request) -> web.Response:
        return answer(sorted(self._monitor.activity.lines, key=lambda line: -line.time))

    def _chosen(self, request: web.Request) -> list[Route]:
        name = request.query.get("route")
        return [self._monitor.route(name)] if name else list(self._monitor.routes)

    # Ordering

    async def pause(self, request: web.Request) -> web.Response:
        order, route = await self._order(request, Pausing)
        await holds.pause(self._monitor.deployment, [route], order.paused)
        return self._done(route, "paused" if order.paused else "resumed")

    async def verify(self, request: web.Request) -> web.Response:
        order, route = await self._order(request, Verifying)
        self._jobs.verify(route, not order.quick, order.repair)
        return self._done(route, "repair started" if order.repair else "verify started")

    async def replay(self, request: web.Request) -> web.Response:
        order, route = await self._order(request, Replaying)
        await self._jobs.replay(route, order.node)
        return self._done(route, "replay started")

    async def cancel(self, request: web.Request) -> web.Response:
        _, route = await self._order(request, OfRoute)
        self._jobs.cancel(route.name)
        return answer({"message": ""})

    async def resolve(self, request: web.Request) -> web.Response:
        order, route = await self._order(request, Resolving)
        conflict = await conflicts.find_conflict(self._monitor.deployment, [route], order.id)
        side = resolving.side_named(conflict, order.keep)
        await resolving.resolve(self._monitor.deployment, conflict, side)
        return self._done(route, f"{conflict.path} keeps the {conflict.field} from {conflict.edits[side].system}")

    async def dismiss(self, request: web.Request) -> web.Response:
        _, route = await self._order(request, OfRoute)
        return self._done(
            route, f"conflicts dismissed: {await conflicts.dismiss_all(self._monitor.deployment, [route]):,}"
        )

    async def retry(self, request: web.Request) -> web.Response:
        order, route = await self._order(request, Retrying)
        deployment = self._monitor.deployment
        if order.key is None:
            return self._done(route, f"nodes being retried: {await holds.retry_all(deployment, [route]):,}")
        if not order.key.startswith(f"{route.name}/") or await deployment.flag(order.key) is None:
            raise Stale("That node is no longer parked or waiting.")
        await holds.retry(deployment, [order.key])
        return self._done(route, "a node is being retried")

    async def release(self, request: web.Request) -> web.Response:
        order, route = await self._order(request, Releasing)
        for held in await held_deletes(self._monitor.deployment, route):
            if (held.side, held.nodes) == (order.side, order.nodes):
                await holds.release(self._monitor.deployment, held, order.undo)
                return self._done(route, f"deletes {'undone' if order.undo else 'approved'}: {held.nodes:,}")
        self._monitor.look_soon()
        raise Stale("The held deletes have changed since they were shown. Nothing was done: look again.")

    async def _order(self, request: web.Request, kind: type[Routed]) -> tuple[Routed, Route]:
        order = await read(request, kind)
        return order, self._monitor.route(order.route)

    def _done(self, route: Route, what: str) -> web.Response:
        log.info("%s: %s, from the console", route.name, what)
        self._monitor.look_soon()
        later = "" if self._monitor.running else " Nothing is running, so this waits for the next start."
        return answer({"message": f"{route.name}: {what}.{later}"})


def _story(found: Explanation) -> Mapping[str, object]:
    record = found.entry.record
    sides = tables.sides_of(record) if isinstance(record, Link) else []
    return {"route": found.route, "systems": found.systems, "flag": found.flag, "sides": sides, **vars(found.entry)}
