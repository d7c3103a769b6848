"""`bothways run`, `worker` and `console`: the commands that go on for good, and follow the config as it is edited."""

import asyncio
import logging
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import NoReturn

from aiohttp import web

from bothways.agents.engine import Engine
from bothways.agents.hosts.embedded import Embedded
from bothways.agents.hosts.kafka import RENEW, Post, run_worker
from bothways.agents.hosts.kafka.state import KafkaState
from bothways.cli import running, terminal
from bothways.cli.opening import chosen_host
from bothways.cli.options import Options
from bothways.console.guard import TOKEN_FILE, token_for
from bothways.console.monitor import Monitor
from bothways.console.server import serve
from bothways.operations import syncing
from bothways.operations.activity import PULSE_SECONDS, Pulse, telling
from bothways.operations.deployment import Deployment, kafka_of, open_deployment
from bothways.operations.reloading import Reloader
from bothways.settings import Config, load
from bothways.settings.console import ConsoleSettings
from bothways.tables.codec import decode, encode, start_of

log = logging.getLogger(__name__)


@asynccontextmanager
async def _console(monitor: Monitor, config: Config, demo: Sequence[web.RouteDef] = ()) -> AsyncIterator[None]:
    settings = config.console or ConsoleSettings()
    token = token_for(settings, config.state)
    async with serve(monitor, settings, token, demo) as url:
        # Anything but a terminal may be a log. The demo's token opens only the demo.
        if demo or (terminal.out.is_terminal and not settings.token):
            terminal.say(f"The console: {url}#token={token}", "bold")
        else:
            where = "the config" if settings.token else config.state / TOKEN_FILE
            log.info("the console is at %s and its token in %s", url, where)
        yield


async def run(options: Options) -> NoReturn:
    reloader = Reloader(load(options.config), options.routes)
    async with aclosing(reloader), syncing.embedded_host(reloader.config, reloader.routes) as host:
        await keep_running(options, host, reloader)


async def keep_running(
    options: Options, host: Embedded, reloader: Reloader, demo: Sequence[web.RouteDef] = ()
) -> NoReturn:
    """Until the host fails."""

    async def show() -> None:
        engine = host.handler
        assert isinstance(engine, Engine)
        monitor = Monitor(Deployment.of(reloader.config, host), reloader.routes)
        async with _console(monitor, reloader.config, demo):
            while True:
                monitor.deployment, monitor.routes = Deployment.of(reloader.config, host), reloader.routes
                monitor.activity.hear(teller.pulse(engine, reloader.fault))
                await asyncio.sleep(PULSE_SECONDS)

    with telling() as teller:
        names = ", ".join(route.name for route in reloader.routes)
        log.info("running %s, with the state in %s", names, reloader.config.state)
        async with asyncio.TaskGroup() as group:
            group.create_task(running.log_news(options, host, reloader))
            group.create_task(reloader.follow(host))
            if reloader.config.console:
                group.create_task(show())
            await host.failure()


async def worker(options: Options, data: Path | None) -> int:
    """Faust cannot change its topics once started. So a new config means a handover, and a new start in place."""

    async def accompany(post: Post) -> None:
        changed = asyncio.create_task(reloader.changed())
        try:
            while not changed.done():
                await post.announce(encode(teller.pulse(engine, reloader.fault, post.partitions)))
                await asyncio.wait([changed], timeout=PULSE_SECONDS)
        finally:
            changed.cancel()
        await changed.result().aclose()
        log.info("the config has changed: handing over, and starting afresh with it")
        await post.announce(encode(teller.pulse(engine, "")))

    with telling() as teller:
        async with aclosing(Reloader(config := load(options.config), options.routes)) as reloader:
            engine = Engine(reloader.routes)
            status = await run_worker(engine, kafka_of(config), data or config.state / "worker", accompany)
    if status == RENEW:
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    return status


async def console(options: Options) -> NoReturn:
    """For routes that other processes run."""

    async def listen(deployment: Deployment) -> None:
        if isinstance(deployment.state, KafkaState):
            async for _, event in deployment.state.cluster.express():
                if event.startswith(start_of(Pulse)) and isinstance(pulse := decode(event), Pulse):
                    monitor.activity.hear(pulse)

    async def tell() -> None:
        while True:
            monitor.fault = reloader.fault
            monitor.activity.lines += teller.lines()
            await asyncio.sleep(PULSE_SECONDS)

    async with AsyncExitStack() as stack:
        teller = stack.enter_context(telling())
        reloader = await stack.enter_async_context(aclosing(Reloader(load(options.config), options.routes)))
        host = chosen_host(options, reloader.config)
        tables = await stack.enter_async_context(AsyncExitStack())
        monitor = Monitor(await tables.enter_async_context(open_deployment(reloader.config, host)), reloader.routes)
        await stack.enter_async_context(_console(monitor, reloader.config))
        while True:
            async with asyncio.TaskGroup() as group:
                chores = group.create_task(listen(monitor.deployment)), group.create_task(tell())
                fresh = await reloader.changed()
                for chore in chores:
                    chore.cancel()
            # The old tables stay open until the new ones are, so that the pages never lack them.
            async with tables.pop_all(), aclosing(reloader.config):
                reloader.config = fresh
                monitor.deployment = await tables.enter_async_context(open_deployment(fresh, host))
                monitor.routes = reloader.routes
            log.info("the config has changed: showing %s", ", ".join(route.name for route in monitor.routes))
