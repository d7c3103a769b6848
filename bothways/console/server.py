"""The listening socket, on loopback only."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from bothways.console import api, guard, metrics
from bothways.console.jobs import Jobs
from bothways.console.monitor import Monitor
from bothways.console.webhook import Webhook
from bothways.errors import ConfigError
from bothways.settings.console import ConsoleSettings

STATIC = Path(__file__).parent / "static"
ADDRESS = "127.0.0.1"


def application(
    monitor: Monitor, jobs: Jobs, token: str, names: Iterable[str], demo: Iterable[web.RouteDef]
) -> web.Application:
    async def page(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def ready(_: web.Request) -> web.Response:
        return web.json_response({"ready": monitor.ready}, status=200 if monitor.ready else 503)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics.exposition(monitor), headers={"Content-Type": metrics.CONTENT_TYPE})

    app = web.Application(middlewares=[guard.guard(token, list(names)), api.explaining_errors])
    app.on_response_prepare.append(guard.add_headers)
    app.add_routes([web.get("/", page), web.static("/static", STATIC)])
    app.add_routes([web.get("/health", health), web.get("/ready", ready), web.get("/metrics", scrape)])
    app.add_routes([*api.Api(monitor, jobs, demo=bool(demo)).routes(), *demo])
    return app


@asynccontextmanager
async def serve(
    monitor: Monitor, settings: ConsoleSettings, token: str, demo: Iterable[web.RouteDef] = ()
) -> AsyncIterator[str]:
    """Yields the console's URL. `demo` adds the calls behind the page on which a visitor edits the two sides."""
    jobs = Jobs(monitor)
    runner = web.AppRunner(application(monitor, jobs, token, settings.names, demo), access_log=None, shutdown_timeout=1)
    await runner.setup()
    chores = [asyncio.create_task(monitor.watch())]
    try:
        try:
            await web.TCPSite(runner, ADDRESS, settings.port).start()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise ConfigError(f"The console cannot use port {settings.port}: {reason}. Set `console.port`.") from None
        if settings.webhook:
            chores.append(asyncio.create_task(Webhook(monitor, settings).watch()))
        yield f"http://{ADDRESS}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
        for chore in chores:
            chore.cancel()
        await asyncio.gather(*chores, jobs.stop(), return_exceptions=True)
