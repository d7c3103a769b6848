"""`bothways check`."""

import asyncio
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import dataclass

from rich.text import Text

from bothways.agents.roots import check_place
from bothways.cli import terminal
from bothways.cli.exits import Exit
from bothways.cli.options import Options
from bothways.connectors.base import Connector, Finding
from bothways.connectors.sink import Sink
from bothways.errors import BothwaysError, ConfigError
from bothways.nodes import Node
from bothways.operations.previewing import model_findings
from bothways.routes import End, Route
from bothways.settings import Config, load


@dataclass
class Result:
    name: str
    findings: list[Finding]
    exit: Exit


async def check(options: Options, offline: bool) -> int:
    async with aclosing(load(options.config)) as config:
        summary = f"{terminal.count(len(config.systems), 'system')}, {terminal.count(len(config.routes), 'route')}"
        results = [Result(str(config.file), [Finding(True, "config", summary)], Exit.OK)]
        if not offline:
            results += await _check_live(config)

    status = max(result.exit for result in results)
    rows = [(result.name, finding) for result in results for finding in result.findings]
    if options.json:
        findings = [{"name": name, **finding._asdict()} for name, finding in rows]
        terminal.print_json({"ok": status == Exit.OK, "findings": findings})
    else:
        marks = {True: Text("ok", "green"), False: Text("FAULT", "bold red")}
        terminal.table([""] * 4, ([marks[each.ok], name, each.subject, each.detail] for name, each in rows))
    return status


async def _check_live(config: Config) -> list[Result]:
    written = {end.system.name for route in config.routes for end in route.ends if end.writable}
    results = await asyncio.gather(
        *(_result(name, _check_system(system, name in written)) for name, system in config.systems.items())
    )
    down = {result.name for result in results if result.exit == Exit.UNREACHABLE}
    routes = [route for route in config.routes if not any(end.system.name in down for end in route.ends)]
    return results + await asyncio.gather(*(_result(route.name, _check_route(route)) for route in routes))


async def _result(name: str, checking: Awaitable[list[Finding]]) -> Result:
    try:
        findings = await checking
    except BothwaysError as error:
        return Result(name, [Finding(False, "connection", str(error))], Exit.of(error))
    return Result(name, findings, Exit.OK if all(finding.ok for finding in findings) else Exit.USAGE)


async def _check_system(system: Connector, writing: bool) -> list[Finding]:
    await system.identity()  # raises for an outage, which has an exit status of its own
    return await system.check(writing)


async def _check_new(end: End, original: Node) -> tuple[bool, str]:
    try:
        await check_place(end, original)
    except ConfigError as error:
        return False, str(error)
    return True, "will be created by the first sync"


async def _check_route(route: Route) -> list[Finding]:
    roots = [await end.system.locate(end.path) for end in route.ends]
    findings = []
    for end, root, other in zip(route.ends, roots, reversed(roots), strict=True):
        if root:
            ok, detail = root.folder, "folder found" if root.folder else "is a document. Name a folder instead."
        elif other and end.writable:
            ok, detail = await _check_new(end, other)
        else:
            ok, detail = False, "no such folder. Create it, or mend the path. In Alfresco, / is Company Home."
        if isinstance(end.system, Sink):
            findings += await end.system.outlet(route).check()
        else:
            findings.append(Finding(ok, str(end), detail))
    return findings + await model_findings(route)
