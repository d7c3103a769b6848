"""`${NAME}` in a value: from the environment, or else the `.env` file beside the config, or else a properties file."""

import io
import json
import os
import re
from pathlib import Path

import javaproperties
from dotenv.parser import parse_stream

from bothways.errors import ConfigError

MAX_BYTES = 256 * 1024
REFERENCE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_.-]*)\})?")


def read_small(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{file}: cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{file}: is larger than the limit of {MAX_BYTES // 1024} KiB. Is it the right file?")
    return content


class Variables:
    def __init__(self, env_file: Path) -> None:
        self._env_file = env_file
        # A folder named .env is somebody's virtual environment.
        self._values = (_read_env(env_file) if env_file.is_file() else {}) | dict(os.environ)

    def add_properties(self, file: Path) -> None:
        """The first definition of a name counts, and a value may use those before it."""
        content, line = read_small(file), 1
        try:
            for entry in javaproperties.parse(content.decode(json.detect_encoding(content))):
                if isinstance(entry, javaproperties.KeyValue) and entry.key not in self._values:
                    if re.fullmatch(r"([\"']).*\1\s*", entry.value) and f"\\{entry.value[0]}" not in entry.source:
                        raise ValueError(
                            "quotes are part of a value here. Remove them, or put a backslash before each."
                        )
                    # Java keeps spaces at the end of a line, which nobody sees or means, unless they are escaped.
                    value = entry.value if entry.source.rstrip("\r\n").endswith("\\ ") else entry.value.rstrip(" \t")
                    self._values[entry.key] = self.expand(value)
                line += len(entry.source.splitlines())
        except UnicodeDecodeError:
            raise ConfigError(f"{file}: is not UTF-8 text. Save it as UTF-8.") from None
        except javaproperties.InvalidUEscapeError:
            raise ConfigError(f"{file}:{line}: a backslash is special here. Write it twice.") from None
        except ValueError as error:
            raise ConfigError(f"{file}:{line}: {error}") from None

    def expand(self, text: str) -> str:
        """One pass, so whatever a variable holds stays as it is. Raises ValueError with the fix."""
        return REFERENCE.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        name = match[1]
        if name is None:
            raise ValueError("write a variable as ${NAME}, with no default, or write $${ for the characters ${.")
        if not self._values.get(name):
            state = "empty" if name in self._values else "not set"
            if not name.isidentifier():
                raise ValueError(f"the variable {name} is {state}. Give it a value in a file under 'properties:'.")
            raise ValueError(f"the variable {name} is {state}. Export it, or put {name}='...' in {self._env_file}.")
        return self._values[name]


def _read_env(file: Path) -> dict[str, str]:
    try:
        text = read_small(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{file}: is not UTF-8 text. Save it as UTF-8.") from None
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key is not None and binding.value is None):
            statement = binding.original.string
            blank_lines = statement[: len(statement) - len(statement.lstrip())].count("\n")
            raise ConfigError(f"{file}:{binding.original.line + blank_lines}: write each line as NAME='value'.")
        if binding.key is not None and binding.value is not None:
            values[binding.key] = binding.value
    return values
