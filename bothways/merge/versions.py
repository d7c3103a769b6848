"""Version labels, and the note in a version's comment that says whose counterpart it is."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from bothways.nodes import Version, label_order

_NOTE = re.compile(r"\[(?P<label>\d+\.\d+) from (?P<system>[^\]]+?)(?: (?P<source>\d+\.\d+))?: [^\]]*\]\Z")


class Note(NamedTuple):
    # The label that the version was meant to get. One with another label was only a step on the way.
    label: str
    # Its counterpart's label, if it has one.
    source: str | None


def next_label(current: str | None, wanted: str | None = None) -> str:
    """`wanted` if a history at `current` can still reach it, else one step of the same kind."""
    if wanted and label_order(wanted) > label_order(current):
        return wanted
    if current is None:
        return "1.0"
    major, minor = label_order(current)
    return f"{major + 1}.0" if wanted and wanted.endswith(".0") else f"{major}.{minor + 1}"


def noted(comment: str, label: str, system: str, source: str | None, author: str, time: int) -> str:
    """The comment for our copy of a version: the original, then who really made it and when."""
    when = datetime.fromtimestamp(time / 1000, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    place = f"{system} {source}" if source else system
    return f"{comment} [{label} from {place}: {author.replace(']', ')')}, {when}]".lstrip()


def note_of(version: Version, system: str) -> Note | None:
    match = _NOTE.search(version.comment)
    return Note(match["label"], match["source"]) if match and match["system"] == system else None
