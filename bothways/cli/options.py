"""Options that every command shares. Each may come before or after the command's name."""

import shlex
import shutil
import sys
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

DEFAULT_CONFIG = Path("bothways.yaml")


@dataclass
class Options:
    file: Path | None = None
    json: bool = False
    verbose: bool = False
    log_json: bool = False
    host: str | None = None
    routes: tuple[str, ...] = ()

    @property
    def config(self) -> Path:
        return self.file or DEFAULT_CONFIG

    def command(self, *words: str, host: bool = True) -> str:
        """A command for the same config, ready to paste."""
        config = ["-c", str(self.file)] if self.file else []
        # `make demo` runs it from a folder that is not on the PATH.
        hidden = Path(sys.argv[0]).name == "bothways" and not shutil.which("bothways")
        return shlex.join(
            [
                sys.argv[0] if hidden else "bothways",
                *words,
                *config,
                *(["--host", self.host] if host and self.host else []),
            ]
        )


def current() -> Options:
    return click.get_current_context().find_root().ensure_object(Options)


def _keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        setattr(current(), str(parameter.name), value)


def _shared(*names: str, **details: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(*names, expose_value=False, callback=_keep, **details)


config = _shared(
    "-c", "--config", "file", type=click.Path(path_type=Path), metavar="FILE", help="[default: bothways.yaml]"
)
verbose = _shared("-v", "--verbose", is_flag=True, help="Log more detail.")
log_json = _shared("--log-json", is_flag=True, help="Log one JSON object to a line.")
json = _shared("--json", is_flag=True, help="Print JSON, for programs.")
host = _shared("--host", type=click.Choice(["embedded", "kafka"]), help="Whose tables to use, where both kinds exist.")
routes = _shared("-r", "--route", "routes", multiple=True, metavar="NAME", help="Only this route. May be repeated.")


def reporting(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options of a command that works on the tables."""
    return routes(host(json(config(command))))


def paging(command: Callable[..., Any]) -> Callable[..., Any]:
    after = click.option("--after", default="", metavar="KEY", help="Go on from where the last page ended.")
    limit = click.option(
        "--limit", type=click.IntRange(1), default=100, metavar="N", show_default=True, help="Per page."
    )
    return limit(after(command))


def execute(work: Coroutine[Any, Any, int], *, service: bool = False) -> None:
    """Run a command's work and exit with its status. A service is meant to be stopped by a signal."""
    from bothways.cli.process import run

    raise SystemExit(run(work, service=service, verbose=current().verbose, log_json=current().log_json))
