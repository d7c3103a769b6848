"""`bothways chain test`."""

import json
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bothways.chains import Chain, Message
from bothways.chains.codecs.formats import text_of
from bothways.chains.parts import LARGEST, as_bytes
from bothways.chains.transports.http import verdict_of
from bothways.cli import terminal
from bothways.cli.exits import Exit
from bothways.cli.options import Options
from bothways.errors import BothwaysError, ConfigError, Rejected
from bothways.settings import load_chains


class Trial(NamedTuple):
    sample: Path | None
    kind: str
    meta: tuple[str, ...]
    reply: Path | None
    status: int
    send: bool
    values: tuple[str, ...]


async def test(options: Options, name: str, trial: Trial) -> int:
    if trial.send and trial.reply:
        raise ConfigError("--send takes the real reply, so it cannot go with --reply.")
    stages: list[dict[str, Any]] = []
    async with aclosing(load_chains(options.config)) as chains:
        chain = chains.make(name, **_pairs(trial.values)) if trial.values else chains[name]
        try:
            await _run(chain, trial, stages)
            failure = None
        except ConfigError:
            raise
        except BothwaysError as error:
            failure = error
    if options.json:
        terminal.print_json({"ok": not failure, "stages": stages, "error": failure and str(failure)})
    before: dict[str, Any] = {}
    for stage in () if options.json else stages:
        terminal.say(f"{stage['way']} {stage['part']}", "bold")
        for key in ("request", "metadata", "payload"):
            if stage.get(key) not in (None, "", {}):
                text = "(the same)" if stage[key] == before.get(key) else json.dumps(stage[key], ensure_ascii=False)
                terminal.say(f"  {key:<9}{text}")
        before = stage
    if failure and not options.json:
        terminal.complain(str(failure))
    return Exit.of(failure) if failure else Exit.OK


async def _run(chain: Chain, trial: Trial, stages: list[dict[str, Any]]) -> None:
    def note(way: str, part: str, message: Message) -> None:
        shown = _shown({"metadata": message.metadata, "payload": message.payload}, chain.transport.hide)
        stages.append({"way": way, "part": part, **shown})

    sent = Message()
    if trial.sample or not trial.reply:
        message = Message(_sample(trial.sample), {"type": trial.kind, "id": "sample"} | _pairs(trial.meta))
        note("down", "host", message)
        sent = chain.encode(message, partial(note, "down"))
        try:
            stages.append({"way": "down", "part": "transport", "request": chain.transport.describe(sent)})
            sent.payload = sent.payload if trial.send or trial.reply else as_bytes(sent.payload)
        except ValueError as error:
            raise Rejected(f"{chain.name}: the transport: {error}") from None
    if trial.send:
        reply = await chain.carry(sent)
    else:
        content = _content(trial.reply) if trial.reply else sent.payload
        reply = Message(content, {"status": trial.status}, verdict_of(trial.status, content))
    note("up", "transport", reply)
    chain.passed(chain.decode(reply, partial(note, "up")))


def _pairs(texts: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise ConfigError("write each --meta and --set as NAME=VALUE.")
    return dict(text.split("=", 1) for text in texts)


def _content(file: Path) -> bytes:
    if file.stat().st_size > LARGEST:
        raise ConfigError(f"{file} is larger than a message's limit of {LARGEST >> 20} MiB.")
    return file.read_bytes()


def _sample(file: Path | None) -> Any:
    try:
        return file and json.loads(text_of(_content(file)))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} must hold the payload as JSON: {error}") from None


def _shown(value: Any, hide: Callable[[str], str]) -> Any:
    """A copy that JSON can hold, without the secrets that a service has sent back."""
    if isinstance(value, dict):
        return {_shown(str(name), hide): _shown(item, hide) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_shown(item, hide) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    data = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    return hide(data.decode(errors="backslashreplace"))
