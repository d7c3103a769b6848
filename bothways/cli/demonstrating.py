"""`bothways demo`."""

import tempfile
import time
from contextlib import AsyncExitStack, aclosing
from importlib.resources import files
from pathlib import Path

from bothways.cli import running, seeding, serving, terminal, verifying, wording
from bothways.cli.options import Options
from bothways.cli.playground import Playground
from bothways.cli.terminal import count, note, say
from bothways.operations import syncing
from bothways.operations.reloading import Reloader
from bothways.settings import load
from bothways.simulator import Simulator, serve

ROOT = "Projects"
# As config/simulated.yaml has them.
ADDRESSES = {"sydney": "http://127.0.0.1:8401", "london": "http://127.0.0.1:8402"}
MOST_REMARKS = 20


async def demo(folder: Path | None, once: bool) -> int:
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bothways-demo-")))
        tree = seeding.survey(folder or seeding.write_sample(scratch / "sample"))
        sims = {name: Simulator() for name in ADDRESSES}
        urls = {name: await stack.enter_async_context(serve(sim)) for name, sim in sims.items()}
        options = Options(file=_write_config(scratch, urls))
        say("Two simulated Alfresco repositories, each with the login admin/admin:")
        for name, url in urls.items():
            say(f"  {name}  {url}")
        await _load(tree, urls["sydney"])

        reloader = await stack.enter_async_context(aclosing(Reloader(load(options.config))))
        config, routes = reloader.config, reloader.routes
        host = await stack.enter_async_context(syncing.embedded_host(config, routes))
        work, started = syncing.Work(), time.monotonic()
        async with running.bar_for(work):
            statuses = await syncing.catch_up(config, host, routes, work)
        say(f"Synced in {wording.span(time.monotonic() - started)}.")
        running.show(options, statuses)
        outcome = max(running.exit_after_sync(statuses), await verifying.report(options, routes, content=True))
        if once:
            return outcome
        _suggest(options, urls)
        await serving.keep_running(options, host, reloader, Playground(sims, f"/Shared/{ROOT}").routes())


def _write_config(folder: Path, urls: dict[str, str]) -> Path:
    text = (files("bothways") / "config" / "simulated.yaml").read_text(encoding="utf-8")
    text = text[text.index("state:") :].replace(':/Shared"', f':/Shared/{ROOT}"').replace("  shared:", "  projects:")
    for name, url in urls.items():
        text = text.replace(f"{ADDRESSES[name]}\n", f"{url}\n")
    (file := folder / "bothways.yaml").write_text(f"console: {{port: 0}}\n{text}", encoding="utf-8")
    return file


async def _load(tree: seeding.Tree, url: str) -> None:
    async with terminal.bar("Loading sydney", lambda: (tree.tried, tree.entries)):
        await seeding.upload(tree, url, ROOT)
    for remark in tree.remarks[:MOST_REMARKS]:
        note(remark, "yellow")
    if len(tree.remarks) > MOST_REMARKS:
        note(f"... and {len(tree.remarks) - MOST_REMARKS:,} more like these.", "yellow")
    say(f"Loaded {count(tree.entries, 'node')} ({wording.size(tree.size)}) into sydney:/Shared/{ROOT}.")


def _suggest(options: Options, urls: dict[str, str]) -> None:
    sydney, london = (f"{url}{seeding.NODES}/-shared-/children" for url in urls.values())
    upload = f"-F relativePath={ROOT} -F 'filedata=@-;filename=hello.txt'"
    say()
    say("Still syncing. In another terminal, add a document in london, and see it in sydney:")
    say(f"  echo hello | curl -su admin:admin {upload} {london}")
    say(f"  curl -su admin:admin '{sydney}?relativePath={ROOT}&fields=name'")
    say("Then look inside:")
    for words in (["status"], ["verify"], ["tables", "get", "hello.txt"]):
        say(f"  {options.command(*words)}")
    say("Ctrl-C stops the demo and removes all of it.")
