"""Comments, as `comment/ID` with the id of the original.

The server credits a comment to whoever posts it. So a copy opens with a line that names the real author and the
original. Being part of the text, it arrives in the creating call, and a lost answer cannot make a second comment.
"""

import html
import re
from typing import NamedTuple

from bothways.connectors.alfresco import values
from bothways.connectors.alfresco.facets.base import Extras, Facet, in_turn, item_name
from bothways.connectors.alfresco.session import Json, node_path
from bothways.errors import Rejected
from bothways.nodes import Node, Value

HEADING = re.compile(r"<p><em>([^<]*) wrote on [^<]*</em> \[synced ([\w-]+) (-?\d{1,14})\]</p>")


class Comment(NamedTuple):
    id: str
    copy: bool
    value: dict[str, Value]


class Comments(Facet):
    kinds = ("comment",)

    async def _all(self, node: Node) -> dict[str, Comment]:
        entries = {entry["id"]: entry async for entry in self._session.entries(node_path(node.id, "comments"))}
        found: dict[str, Comment] = {}
        for entry in reversed(entries.values()):
            text, origin = entry.get("content", ""), entry["id"]
            author, time = _author(entry["createdBy"]), values.millis(values.read_time(entry["createdAt"]))
            # Anyone can paste such a line. It displaces no earlier comment, and only ours name another author.
            if (heading := HEADING.match(text)) and f"comment/{heading[2]}" not in found:
                text, origin = text[heading.end() :], heading[2]
                if entry["createdBy"]["id"].lower() == (await self._session.account()).lower():
                    author, time = html.unescape(heading[1]), int(heading[3])
            value: dict[str, Value] = {"author": author, "time": time, "text": text}
            found[f"comment/{origin}"] = Comment(entry["id"], origin != entry["id"], value)
        return found

    async def read(self, node: Node) -> Extras:
        return {key: comment.value for key, comment in (await self._all(node)).items()}

    async def write(self, node: Node, changes: Extras) -> None:
        present = await self._all(node)
        oldest_first = sorted(changes, key=lambda key: _parts(changes[key])[1])
        await in_turn(self._put(node, key, changes[key], present.get(key)) for key in oldest_first)

    async def _put(self, node: Node, key: str, value: Value, present: Comment | None) -> None:
        if value is None:
            if present:
                await self._session.delete(node_path(node.id, "comments", present.id))
            return
        author, time, text = _parts(value)
        if present is None or present.copy:
            when = f"{values.moment(time):%Y-%m-%d %H:%M} UTC"
            text = f"<p><em>{html.escape(author)} wrote on {when}</em> [synced {item_name(key)} {time}]</p>{text}"
            if not HEADING.match(text):
                raise Rejected(f"{self._session.name}: {key!r} is not the name of a comment")
        if fault := values.fault(text):
            raise Rejected(f"{self._session.name}: a comment by {author} {fault}")
        if present is None:
            await self._session.call("POST", node_path(node.id, "comments"), json={"content": text})
        elif present.value != value:
            await self._session.call("PUT", node_path(node.id, "comments", present.id), json={"content": text})


def _author(person: Json) -> str:
    name = person.get("displayName", "").strip()
    return f"{name} ({person['id']})" if name not in ("", person["id"]) else str(person["id"])


def _parts(value: Value) -> tuple[str, int, str]:
    match value:
        case {"author": str(author), "time": int(time), "text": str(text)}:
            return author, time, text
        case None:
            return "", 0, ""
    raise Rejected("a comment needs an author, a time and a text")
