"""Jackrabbit's events, and the changes that they stand for.

An event gives a path as it was then. Whenever that leaves a doubt about which node was meant, the trees are compared.
"""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from bothways.connectors.base import Change
from bothways.connectors.jcr.items import POLICY, SYSTEM, join, lineage, parent_of
from bothways.connectors.jcr.session import path_in
from bothways.connectors.jcr.settings import JcrSettings
from bothways.connectors.jcr.shapes import BINARY, binaries_of, node_of
from bothways.connectors.jcr.tree import Place, Tree, is_content


class Event(NamedTuple):
    kind: str
    path: str
    identifier: str
    date: int

    @property
    def node(self) -> str:
        return parent_of(self.path) if self.kind.startswith("property") else self.path


def events_in(element: Element) -> list[Event]:
    found = []
    for event in element.iterfind(".//{*}event"):
        parts = {part.tag.rpartition("}")[2]: part for part in event}
        texts = {name: part.text or "" for name, part in parts.items()}
        if (kind := parts["eventtype"][0].tag.rpartition("}")[2]) != "persist":
            found.append(Event(kind, path_in(texts["href"]), texts.get("eventidentifier", ""), int(texts["eventdate"])))
    return found


class Interpreter:
    def __init__(self, tree: Tree, settings: JcrSettings) -> None:
        self._tree, self._settings, self._top = tree, settings, settings.path.rstrip("/") or "/"

    async def changes(self, events: Sequence[Event]) -> tuple[list[Change], bool]:
        """And whether more may have changed than they say."""
        events = [event for event in events if not event.path.startswith(f"{SYSTEM}/")]
        # No filter holds back a change of permissions.
        secured = {
            event.path.partition(f"/{POLICY}")[0] or "/" for event in events if f"/{POLICY}/" in f"{event.path}/"
        }
        moves = {event.identifier for event in events if event.kind == "nodemoved"}
        left = {event.path for event in events if event.kind == "noderemoved" and event.identifier in moves}
        removed = {event.path for event in events if event.kind == "noderemoved"} - left
        added = {event.path for event in events if event.kind == "nodeadded"}
        events = [event for event in events if is_content(event.path) and self._in_scope(event)]
        places = await self._tree.places({event.node for event in events} | secured)
        events = [event for event in events if await self._of_interest(event, places)]

        # A list in force is made of all those above, so one edit can change any below it.
        unsure = any(path in places and not added.intersection(lineage(path)) for path in secured)
        changed, gone = secured & places.keys(), set[str]()
        for event in events:
            line, place, parent = lineage(event.node), places.get(event.node), places.get(parent_of(event.node))
            if place:
                changed.add(place.path)
            if event.kind == "noderemoved":
                gone |= {event.identifier} - moves
                gone |= {join(parent.id, event.path.rpartition("/")[2])} if parent else set()
                # Siblings of one name are numbered afresh, with no event.
                unsure |= event.path.endswith("]") or bool(
                    place and place.path == event.path and event.path not in added
                )
                line, place = line[1:], parent
            elif event.kind == "propertyremoved" and place:
                gone.add(f"{place.id}{BINARY}{event.path.rpartition('/')[2]}")
            unsure |= bool(left.intersection(line)) or not (place or removed.intersection(line))
            unsure |= event.kind == "nodemoved" and event.path.endswith("]")
            # Its id changes when it becomes referenceable, or stops being so.
            unsure |= event.path.endswith("/jcr:uuid") and event.node not in added and event.node not in removed

        nodes = [node for path in sorted(changed) for node in (node_of(places[path]), *binaries_of(places[path]))]
        return [
            *(Change(id, gone=True) for id in sorted(gone - {node.id for node in nodes})),
            *(Change(node.id, node) for node in nodes),
            *(Change(places[path].id, permissions=True) for path in sorted(secured & places.keys())),
        ], unsure

    def _in_scope(self, event: Event) -> bool:
        line = lineage(event.node.removesuffix("/jcr:content") or "/")
        return event.kind in self._settings.events and self._top in (line if self._settings.deep else line[:2])

    async def _of_interest(self, event: Event, places: dict[str, Place]) -> bool:
        """By the node or its parent. One that has gone cannot be judged by its type, and passes."""
        identifiers, types = self._settings.identifiers, self._settings.node_types
        near = [places[path] for path in (event.node, parent_of(event.node)) if path in places]
        if identifiers and not {event.identifier, *(place.id for place in near)}.intersection(identifiers):
            return False
        if not types or event.node not in places:
            return True
        names = [name for place in near for name in (place.item.type, *place.item.mixins)]
        return any([(await self._tree.supertypes(name)).intersection(types) for name in names])
