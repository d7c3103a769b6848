"""`bothways search`, `search-server` and `switch`."""

import asyncio
import html
import re
from collections.abc import Mapping

from aiohttp import web

from bothways.cli import terminal, verifying
from bothways.cli.exits import Exit
from bothways.cli.opening import configured
from bothways.cli.options import Options
from bothways.cli.terminal import count, note, say
from bothways.errors import ConfigError

try:
    from bothways.connectors.solr import Solr
    from bothways.search import Query, Results, Searcher
    from bothways.search.endpoint import Endpoint
except ImportError as error:
    terminal.complain(f"Searching needs a package ({error}): pip install 'bothways[solr]'")
    raise SystemExit(Exit.USAGE) from None


async def search(options: Options, user: str | None, question: Mapping[str, object]) -> int:
    query = Query.of(question)
    async with configured(options) as (_, routes):
        searcher = Searcher(routes)
        results = await searcher.search(None if user is None else await searcher.person(user), query)
    if options.json:
        terminal.print_json(results)
    else:
        _show(results, user)
    return Exit.OK


def _show(results: Results, user: str | None) -> None:
    for hit in results.hits:
        say(f"{hit['path']}  {hit.get('title', '')}".rstrip(), "bold")
        for passage in (*hit["highlights"].get("description", ()), *hit["highlights"].get("text", ())):
            say("  " + " ".join(html.unescape(re.sub("</?em>", "*", passage)).split()))
    for field, counts in results.facets.items():
        say(f"{field}: " + ", ".join(f"{value} ({number:,})" for value, number in counts.items()))
    last = results.start + len(results.hits)
    more = f" For more: --start {last}" if results.hits and last < results.total else ""
    say(f"{count(results.total, 'hit')} that {user or 'everyone'} may read.{more}", "dim")


async def serve(options: Options, address: str, port: int, anonymous: bool) -> int:
    async with configured(options) as (_, routes):
        runner = web.AppRunner(Endpoint(Searcher(routes), anonymous).application(), access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, address, port).start()
            say(f"http://{f'[{address}]' if ':' in address else address}:{runner.addresses[0][1]}/search")
            note("Ctrl-C stops it.")
            return await asyncio.Future[int]()
        finally:
            await runner.cleanup()


async def switch(options: Options, name: str, force: bool) -> int:
    async with configured(options) as (config, routes):
        solr, routes = config.systems.get(name), [route for route in routes if route.ends[1].system.name == name]
        if not (isinstance(solr, Solr) and solr.settings.alias and routes):
            raise ConfigError(f"'{name}' is not a Solr system with an `alias` and a route that leads to it.")
        if not force and await verifying.report(options, routes, content=False) != Exit.OK:
            note(f"The alias stays where it is. Let {options.command('sync')} finish, or add --force.", "yellow")
            return Exit.ATTENTION
        await solr.index.provision.point_alias()
        say(f"{solr.settings.alias} now leads to {solr.settings.collection}.", "green")
        return Exit.OK
