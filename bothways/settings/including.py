"""A config in several files."""

import glob
from pathlib import Path
from typing import Any

from bothways.settings.document import read_document
from bothways.settings.mistakes import Mistakes
from bothways.settings.validation import SECTION

SECTIONS = ("systems", "routes", "chains")
MAX_FILES = 200


def read_files(mistakes: Mistakes) -> Any:
    """The main file's content, with the entries of those that it includes."""
    data, variables = read_document(mistakes)
    if not isinstance(data, dict) or data.get("include") is None:
        return data
    folder, seen = mistakes.file.parent, {mistakes.file.resolve()}
    patterns = data["include"] if isinstance(data["include"], list) else [data["include"]]
    for number, pattern in enumerate(patterns):
        names = sorted(glob.glob(str(pattern), root_dir=folder))
        # A folder that route files are dropped into may be empty.
        if not names and not ("*" in Path(str(pattern)).name and (folder / str(pattern)).parent.is_dir()):
            mistakes.add(("include", number), f"no file matches {pattern}.")
        for file in (folder / name for name in names):
            if len(seen) > MAX_FILES:
                raise mistakes.fatal(mistakes.lines["include",], f"more files than the limit of {MAX_FILES}.")
            if file.resolve() not in seen:
                seen.add(file.resolve())
                own = Mistakes(file)
                _merge(data, mistakes, read_document(own, variables)[0] or {}, own)
    mistakes.raise_any()
    return data


def _merge(data: dict[str, Any], mistakes: Mistakes, part: Any, own: Mistakes) -> None:
    only = "an included file holds only 'systems:', 'routes:' and 'chains:'."
    if not isinstance(part, dict):
        raise own.fatal(1, only)
    for key, entries in part.items():
        if key not in SECTIONS:
            own.add((key,), only)
        elif not isinstance(entries, dict):
            own.add((key,), SECTION)
        elif not isinstance(merged := data.setdefault(key, {}), dict):
            mistakes.add((key,), SECTION)
        else:
            for name, entry in entries.items():
                if name in merged:
                    first = f"{mistakes.file_of((key, name))}:{mistakes.lines[key, name]}"
                    own.add((key, name), f"is already defined at {first}. Keep one of them.")
                merged[name], mistakes.files[key, name] = entry, own.file
    own.raise_any()
    mistakes.lines |= {place: line for place, line in own.lines.items() if len(place) > 1}
