"""`bothways tables`."""

import json
from collections import Counter

from bothways.cli import terminal, wording
from bothways.cli.exits import Exit
from bothways.cli.opening import deployed
from bothways.cli.options import Options
from bothways.cli.terminal import say
from bothways.operations import tables
from bothways.operations.explaining import Explanation, explain
from bothways.tables.records import Link


async def list_tables(options: Options) -> int:
    if options.json:
        for table in tables.TABLES.values():
            terminal.print_json({"table": table.name, "holds": table.holds})
    else:
        terminal.table(["table", "holds"], ([table.name, table.holds] for table in tables.TABLES.values()))
    return Exit.OK


async def stats(options: Options) -> int:
    seen: Counter[str] = Counter()
    async with deployed(options) as (deployment, routes), terminal.bar("Counting", lambda: (seen.total(), None)):
        sizes = [size for route in routes for size in await tables.sizes(deployment, route, seen)]
    if options.json:
        for size in sizes:
            terminal.print_json(size)
    else:
        rows = (
            [each.route, each.table, each.records, wording.size(each.bytes), each.unreadable or ""] for each in sizes
        )
        unreadable = "unreadable" if any(size.unreadable for size in sizes) else ""
        terminal.table(["route", "table", "records", "size", unreadable], rows)
    return Exit.ATTENTION if any(size.unreadable for size in sizes) else Exit.OK


async def dump(options: Options, name: str | None) -> int:
    table, status = tables.table_named(name) if name else None, Exit.OK
    async with deployed(options) as (deployment, routes):
        async for entry in tables.dump(deployment, routes, table):
            status = Exit.ATTENTION if entry.unreadable else status
            if options.json:
                terminal.print_json(entry)
            else:
                print(terminal.visible(f"{entry.key}  {entry.kind:<8}  {tables.gist(entry.record)}"))
    return status


async def get(options: Options, what: str) -> int:
    async with deployed(options) as (deployment, routes):
        found = await explain(deployment, routes, what)
    for each in found:
        if options.json:
            terminal.print_json({"route": each.route, "systems": each.systems, **vars(each.entry), "flag": each.flag})
        else:
            _explain(each)
    if not found:
        terminal.complain(f"The tables hold nothing for '{what}'. It may be outside the routes, or not synced yet.")
    return Exit.OK if found else Exit.ATTENTION


def _explain(found: Explanation) -> None:
    record, flag = found.entry.record, found.flag
    say(f"{found.entry.key}  {found.entry.kind}", "bold")
    state = f"{flag.status}: {flag.reason}".removesuffix(": ") if flag else "nothing outstanding"
    facts = [("state", state), ("next look", wording.moment(flag.due or 0) if flag else "")]
    if isinstance(record, Link):
        facts += _facts(record, found.systems)
    terminal.table(["", ""], ((name, value) for name, value in facts if value))
    say()
    if isinstance(record, Link):
        terminal.table(["as last read", *found.systems], tables.sides_of(record))
    else:
        for line in json.dumps(terminal.plain(record), indent=2, ensure_ascii=False).split("\n"):
            say(line)


def _facts(link: Link, systems: tuple[str, str]) -> list[tuple[str, str]]:
    labels = ", ".join(f"{first} = {second}" for first, second in link.labels)
    return [
        ("folder" if link.folder else "document", f"/{link.path}"),
        ("origin", systems[link.origin]),
        ("last", link.last and f"{link.last}, {wording.moment(link.at)}"),
        ("failed tries", str(link.tries or "")),
        ("versions", labels and f"{labels} ({' = '.join(systems)})"),
    ]
