"""Which nodes a route is for. A node's standing follows from its folder's and its own record, with no I/O."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from bothways.lenses.settings import Filter, LensRules, Range, bound_of
from bothways.mapping import ASPECTS, FOLDER, NAME, TYPE, Record, Unmappable
from bothways.mapping.dates import to_date
from bothways.mapping.numbers import to_number
from bothways.mapping.records import as_text
from bothways.nodes import FOLDER as PLAIN_FOLDER
from bothways.nodes import Audit, Node

MARKER = "bw:selected"
SITE = "st:site"
# What makes a folder a site, or one of a site's parts. It cannot be added afterwards.
_STRUCTURE = "st:"

Test = Callable[[Record], bool]


class Standing(NamedTuple):
    selected: bool = False
    # It and all below it are out, whatever else holds.
    excluded: bool = False
    # It, or a folder above it, has the marker.
    marked: bool = False
    site: str = ""
    # Folded. Kept only where a pattern needs it, so that no other route looks through a folder for being renamed.
    path: str = ""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _any_of(patterns: Sequence[str]) -> Callable[[Any], bool]:
    # Only * is special: real values hold brackets and question marks.
    plain = (re.sub(r"[?[]", r"[\g<0>]", _folded(pattern).strip()) for pattern in patterns)
    expression = re.compile("|".join(map(fnmatch.translate, plain)))
    return lambda value: bool(expression.match(_folded(as_text(value)).strip()))


def _within(name: str, limits: Range) -> Callable[[Any], bool]:
    least, before = (None if text is None else bound_of(text) for text in (limits.least, limits.before))
    read = to_date if isinstance(least or before, datetime) else to_number

    def test(value: object) -> bool:
        try:
            found: Any = read(value)
        except ValueError as error:
            raise Unmappable(f"the route's filter cannot judge {name}: {error}") from error
        return (least is None or found >= least) and (before is None or found < before)

    return test


def _on(field: str, test: Callable[[Any], bool]) -> Test:
    def any_value(record: Record) -> bool:
        value = record.get(field)
        return any(test(item) for item in (value if isinstance(value, tuple) else [value]) if item is not None)

    return any_value


def _of_class(patterns: Sequence[str], supers: Callable[[str], Sequence[str]]) -> Callable[[Any], bool]:
    named = _any_of(patterns)
    return lambda name: named(name) or any(map(named, supers(name)))


class _Matcher:
    def __init__(self, rules: Filter, supers: Callable[[str], Sequence[str]]) -> None:
        self._site = _any_of(rules.site) if rules.site else None
        # In a .gitignore file # starts a comment, but here it can only be part of a name.
        lines = (re.sub("^#", r"\\#", _folded(pattern)) for pattern in rules.path)
        self._paths = GitIgnoreSpec.from_lines(lines) if rules.path else None
        classes = (TYPE, rules.type), (ASPECTS, rules.aspect)
        self.tests = [
            *(_on(field, _of_class(names, supers)) for field, names in classes if names),
            *(_on(name, _any_of(values)) for name, values in rules.property.items()),
            *(_on(name, _within(name, limits)) for name, limits in rules.range.items()),
        ]

    def results(self, site: str, path: str, record: Record | None) -> Iterator[bool]:
        if self._site:
            yield bool(site) and self._site(site)
        if self._paths:
            yield self._paths.match_file(path)
        if record is not None:
            yield from (test(record) for test in self.tests)


class Selection:
    def __init__(self, rules: LensRules) -> None:
        self.by_marker = rules.select == "aspect"
        # As `Model.supers`, of both systems. Set whenever their models are read.
        self.supers: Mapping[str, Sequence[str]] = {}
        self.reads_models = any(each and (each.type or each.aspect) for each in (rules.include, rules.exclude))
        self._include = rules.include and _Matcher(rules.include, self._supers_of)
        self._exclude = rules.exclude and _Matcher(rules.exclude, self._supers_of)
        self._paths = any(each and each.path for each in (rules.include, rules.exclude))
        self._sites = any(each and each.site for each in (rules.include, rules.exclude))
        # Whether a folder's properties can decide, so that it must be read whole.
        self.reads_folders = bool(rules.exclude and (rules.exclude.property or rules.exclude.range))
        self.reads_fields = self.reads_folders or bool(
            rules.include and (rules.include.property or rules.include.range)
        )

    def _supers_of(self, name: str) -> Sequence[str]:
        return self.supers.get(name, ())

    def top(self, root: Node, marked: bool) -> Standing:
        steps = (*root.path, root.name)
        site = root.name if root.type == SITE else steps[2] if len(steps) > 2 and steps[1] == "Sites" else ""
        return Standing(True, False, marked and self.by_marker, site if self._sites else "")

    def below(self, above: Standing, record: Record, by_place: bool = False) -> Standing:
        """With `by_place`, the node's type, aspects and properties are taken to pass. Raises Unmappable."""
        if above.excluded:
            return above
        name, folder = record[NAME], record[FOLDER]
        marked = above.marked or (self.by_marker and MARKER in record.get(ASPECTS, ()))
        site = _folded(name) if self._sites and record.get(TYPE) == SITE else above.site
        path = f"{above.path}{_folded(name)}{'/' * folder}" if self._paths else ""
        if self._exclude and any(self._exclude.results(site, path, None if by_place else record)):
            return Standing(excluded=True)
        selected = marked or not self.by_marker
        if selected and self._include:
            # To ask for contracts is not to ask that their folders be contracts too.
            selected = all(self._include.results(site, path, None if by_place or folder else record))
        return Standing(selected, False, marked, site, path)


def reads_marker(rules: LensRules) -> bool:
    named = [name for each in (rules.include, rules.exclude) if each for name in each.aspect]
    return rules.select == "aspect" or bool(named and _any_of(named)(MARKER))


def container(folder: Node) -> Node:
    """A folder that is wanted only for what it holds: its name, and the permissions that those nodes inherit."""
    return replace(
        folder,
        type=folder.type if folder.type.startswith(_STRUCTURE) else PLAIN_FOLDER,
        aspects=frozenset(name for name in folder.aspects if name.startswith(_STRUCTURE)),
        properties={name: value for name, value in folder.properties.items() if name.startswith(_STRUCTURE)},
        translations={},
        associations=frozenset(),
        extras={},
        owner=None,
        audit=Audit(),
    )
