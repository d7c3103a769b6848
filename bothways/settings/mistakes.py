"""Collects what is wrong with a config, so that one run reports all of it.

No message repeats a value that could be a secret.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from bothways.errors import ConfigError

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value
MOST_SHOWN = 20


class Mistakes:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.lines: dict[Place, int] = {}
        # The entries that come from included files, by section and name.
        self.files: dict[Place, Path] = {}
        # What settings models may refer to while they are checked.
        self.context: dict[str, object] = {}
        self._found: set[tuple[str, int, str]] = set()

    def file_of(self, place: Place) -> Path:
        return self.files.get(place[:2], self.file)

    def add(self, place: Place, message: str) -> None:
        """A place that is not in the file, such as a missing key, takes the line of what should hold it."""
        while place and place not in self.lines:
            place = place[:-1]
        subject = ".".join(step for step in place if isinstance(step, str))
        said = f"{subject}: {message}" if subject else message
        self._found.add((str(self.file_of(place)), self.lines.get(place, 1), said))

    def at_line(self, line: int, message: str) -> None:
        self._found.add((str(self.file), line, message))

    def fatal(self, line: int, message: str) -> ConfigError:
        """For a mistake that makes the rest of the file unreadable."""
        return ConfigError(f"{self.file}:{line}: {message}")

    def raise_any(self) -> None:
        report = [f"{file}:{line}: {message}" for file, line, message in sorted(self._found)]
        if len(report) > MOST_SHOWN:
            report[MOST_SHOWN:] = [f"{self.file}: and {len(report) - MOST_SHOWN} more mistakes"]
        if report:
            raise ConfigError("\n".join(report))


def suggest(word: str, known: Iterable[str]) -> str:
    """The likely fix for a word that is not one of `known`."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    return f"Use one of: {', '.join(by_lower.values())}." if by_lower else "None is defined."
