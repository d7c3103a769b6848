"""From a MARC record to properties."""

import re
from collections.abc import Mapping

from bothways.connectors.marc.records import Marc
from bothways.nodes import Value

# Cataloguers end a subfield with the mark that leads to the next. A full stop after an initial is part of the text.
_LEADING_ON = re.compile(r"(?:\s*[/:;=,]|(?<=[\w)\]]{4})\.)$")


def properties_of(record: Marc, selectors: Mapping[str, str]) -> dict[str, Value]:
    """A selector is a tag and subfield codes, such as "245ab". With a * at its end, each field is a value."""
    properties: dict[str, Value] = {}
    for name, selector in selectors.items():
        tag, texts = selector[:3], record.texts(selector[:3], selector[3:].rstrip("*"))
        if tag >= "010" and not tag.startswith(("5", "856")):
            texts = [text for each in texts if (text := _LEADING_ON.sub("", each.strip()))]
        if texts:
            properties[name] = tuple(texts) if selector.endswith("*") else " ".join(texts)
    return properties
