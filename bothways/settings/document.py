"""Reads YAML into mappings, lists and text, noting the line of each.

Every scalar stays text until a settings model gives it a type, so a password such as 007 or "no" is never mangled.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from bothways.settings.mistakes import Mistakes, Place
from bothways.settings.variables import Variables, read_small

MAX_DEPTH = 16
MAX_VALUES = 20_000  # counted with aliases expanded, as is the text
MAX_TEXT = 1_000_000
NULL = "tag:yaml.org,2002:null"
MERGE = "tag:yaml.org,2002:merge"

QUOTE = "Put the value in quotes."
# PyYAML's own messages quote the file, which may be a password, so they only choose among these.
SYNTAX = {
    r"character '\\t'": "a tab is not allowed here. Use spaces.",
    "cannot start any token": f"a value cannot start with this character. {QUOTE}",
    "undefined alias|scanning an (alias|anchor)": f"* and & mark a YAML alias, and this is not a valid one. {QUOTE}",
    "duplicate anchor": "this anchor is already defined. Give it another name.",
    "single document": "a config is one document. Remove this '---' line.",
    "mapping values are not allowed": (
        "unexpected ':'. Line this key up with its neighbours, look for a missing ':' or space on the line above,"
        " or put a value that holds ': ' in quotes."
    ),
    "could not find expected ':'": "write this line as 'key: value', with a space after the colon.",
    "escape": "a backslash is special inside double quotes. Use single quotes.",
    "quoted scalar": "a quote opened here is never closed.",
    "flow .*got '{'": 'inside { } or [ ] a variable needs quotes: "${NAME}".',
    "flow ": "something is missing between { } or [ ] here: a comma, a closing bracket, or quotes round a value.",
    "block (mapping|collection)": "check that this line is indented like its neighbours, and that its quotes pair up.",
}
OPENED_EARLIER = re.compile("could not find expected ':'|quoted scalar|flow .*(stream end|got ':')")


def read_document(mistakes: Mistakes, variables: Variables | None = None) -> tuple[Any, Variables]:
    """The file's content with variables filled in, or None if it has none. An included file is given the main one's."""
    content = read_small(mistakes.file)
    try:
        root = _Composer(content, mistakes).get_single_node()
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise mistakes.fatal(line, "this is not plain UTF-8 text. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        said = f"{error.context} {error.problem}"
        mark = error.context_mark if OPENED_EARLIER.search(said) else error.problem_mark
        fix = next((fix for sign, fix in SYNTAX.items() if re.search(sign, said)), f"this is not valid YAML. {QUOTE}")
        raise mistakes.fatal(mark.line + 1 if mark else 1, fix) from None
    if variables is None:
        variables = Variables(mistakes.file.parent / ".env")
        for file in _properties_files(root, mistakes, variables):
            variables.add_properties(file)
    data = _Builder(mistakes, variables).build(root, (), 0) if root else None
    mistakes.raise_any()
    return data, variables


def _properties_files(root: yaml.Node | None, mistakes: Mistakes, variables: Variables) -> list[Path]:
    """They are needed before the rest can be read."""
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value == "properties":
            mistakes.lines["properties",] = _line(key)
            names = _Builder(mistakes, variables).build(value, ("properties",), 1)
            mistakes.raise_any()
            names = names if isinstance(names, list) else [names]
            return [mistakes.file.parent / name for name in names if isinstance(name, str)]
    return []


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


class _Composer(yaml.SafeLoader):
    def __init__(self, content: bytes, mistakes: Mistakes) -> None:
        super().__init__(content)
        self._mistakes = mistakes
        self._depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        line = event.start_mark.line + 1
        if getattr(event, "tag", None):
            raise self._mistakes.fatal(line, f"! starts a YAML tag, which a config cannot use. {QUOTE}")
        if self._depth > MAX_DEPTH:
            raise self._mistakes.fatal(line, f"nested deeper than the limit of {MAX_DEPTH} levels.")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class _Builder:
    def __init__(self, mistakes: Mistakes, variables: Variables) -> None:
        self._mistakes, self._variables = mistakes, variables
        self._values = 0
        self._text = 0

    def build(self, node: yaml.Node, place: Place, depth: int) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            raise self._mistakes.fatal(_line(node), f"aliases nest deeper than the limit of {MAX_DEPTH} levels.")
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            limits = f"{MAX_VALUES:,} values or {MAX_TEXT:,} characters"
            raise self._mistakes.fatal(_line(node), f"the config expands past the limit of {limits}.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth)
        if isinstance(node, yaml.SequenceNode):
            self._mistakes.lines |= {(*place, index): _line(item) for index, item in enumerate(node.value)}
            return [self.build(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]
        if node.tag == NULL:
            return None
        try:
            text = self._variables.expand(node.value)
        except ValueError as error:
            self._mistakes.add(place, str(error))
            return None
        self._text += len(text)
        if re.search("[\0\ud800-\udfff]", text):
            self._mistakes.add(place, "holds a NUL or a broken character. Type the value again.")
        return text

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == MERGE:
                for source in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._mistakes.fatal(_line(key), "'<<' takes the alias of a mapping, as in '<<: *base'.")
                    inherited |= self.build(source, place, depth + 1)

        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == MERGE:
                continue
            if not isinstance(key, yaml.ScalarNode):
                self._mistakes.at_line(_line(key), f"a key must be a plain word. {QUOTE}")
            elif node.flow_style and value.tag == NULL and not value.value:
                # Probably the tail of a password that holds a comma, so it is not repeated.
                fix = "Put a space after each ':', and quotes round a value that holds a comma."
                self._mistakes.at_line(_line(key), f"an entry between {{ }} has no value. {fix}")
            elif key.value in own:
                first = self._mistakes.lines[(*place, key.value)]
                self._mistakes.at_line(_line(key), f"'{key.value}' is already set on line {first}. Keep one of them.")
            else:
                self._mistakes.lines[(*place, key.value)] = _line(key)
                own[key.value] = self.build(value, (*place, key.value), depth + 1)
        return inherited | own
