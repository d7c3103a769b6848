"""What codecs and the MARC mapping cost, in CPU time on one core: `python -m bench.chains [--small]`."""

import sys
import time
from collections.abc import Callable
from typing import Any

import pymarc

from bothways.chains import Message, build
from bothways.connectors.marc import formats
from bothways.connectors.marc.making import RecordMaker
from bothways.connectors.marc.settings import LEADER, RecordRules

STEPS = [{"rename": {"title": "cm:title", "author": "cm:author"}}, {"default": {"cm:description": "none"}}]
CLASSES = [{"type": "Failed", "has": "error"}, {"type": "Found", "when": {"metadata.status": 200}, "has": "id"}]
FIELDS = [
    {"tag": "001", "value": "{id}"},
    {"tag": "100", "indicators": "1#", "subfields": {"a": "{author}"}},
    {"tag": "245", "indicators": "10", "subfields": {"a": "{title}", "b": "{subtitle}"}},
    {"tag": "520", "subfields": {"a": "{summary}"}, "split": True},
    {"tag": "650", "indicators": "#4", "subfields": {"a": "{subjects}"}},
]


def least_seconds(inputs: list[Any], *works: Callable[[Any], object]) -> list[float]:
    """The best of five rounds for each, taken in turn."""
    best = [float("inf")] * len(works)
    for _ in range(5):
        for at, work in enumerate(works):
            start = time.process_time()
            for each in inputs:
                work(each)
            best[at] = min(best[at], time.process_time() - start)
    return best


def codecs(count: int) -> None:
    unused = {"http": {"url": "http://127.0.0.1", "request": "GET /"}}
    chain = build([{"mapper": {"receive": STEPS}}, {"classifier": {"rules": CLASSES}}, "json", unused])
    body = '{{"id": {0}, "title": "Report {0}", "author": "Ann", "pages": 12}}'
    messages = [Message(body.format(number).encode(), {"status": 200}) for number in range(count)]
    result = chain.decode(messages[1])
    assert (result.metadata["type"], result.payload["cm:title"]) == ("Found", "Report 1")
    (seconds,) = least_seconds(messages, chain.decode)
    print(f"{count / seconds:,.0f} messages a second; goal 50,000; JSON, classifier and mapper on four fields")


def directly(node: dict[str, Any]) -> pymarc.Record:
    def field(tag: str, indicators: str, **subfields: str) -> pymarc.Field:
        return pymarc.Field(tag, pymarc.Indicators(*indicators), [pymarc.Subfield(*each) for each in subfields.items()])

    record = pymarc.Record(leader=LEADER)
    record.add_field(
        pymarc.Field("001", data=node["id"]),
        field("100", "1 ", a=node["author"]),
        field("245", "10", a=node["title"], b=node["subtitle"]),
        field("520", "  ", a=node["summary"]),
        *(field("650", " 4", a=subject) for subject in node["subjects"]),
    )
    return record


def marc(count: int) -> None:
    make = RecordMaker(RecordRules.model_validate({"fields": FIELDS}))
    same = {"author": "Müller, Ann", "subtitle": "a survey", "subjects": ("a", "b", "c")}
    nodes = [same | {"id": str(n), "title": f"Report {n}", "summary": "Some words." * 25} for n in range(count)]
    assert formats.write(make(nodes[0]), "iso2709") == directly(nodes[0]).as_marc()
    ours, theirs, written, theirs_written = least_seconds(
        nodes, make, directly, lambda node: formats.write(make(node), "iso2709"), lambda node: directly(node).as_marc()
    )
    print(f"{ours / theirs:.2f} times pymarc's cost; goal 2; mapping and checking a record of seven fields")
    print(f"{written / theirs_written:.2f} times pymarc's cost; goal 2; the same, and writing it as ISO 2709")


if __name__ == "__main__":
    size = 2_000 if "--small" in sys.argv else 50_000
    codecs(size)
    marc(size // 5)
