"""Writing bytes, and version histories. The server picks each label, so a chosen one is reached by stepping."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace

from bothways.connectors.alfresco import shapes, values
from bothways.connectors.alfresco.editor import UNKNOWN_MIME, Editor
from bothways.connectors.alfresco.guard import Guards
from bothways.connectors.alfresco.reader import Reader
from bothways.connectors.alfresco.session import STORE, Json, Refusal, Session, node_path
from bothways.connectors.alfresco.tracking import Recent
from bothways.connectors.base import Body
from bothways.connectors.http import SLICE
from bothways.errors import Flaky, Rejected, Stale
from bothways.nodes import Node, Version, label_order

MOST_STEPS = 1000
# Bytes of UTF-8. The comment goes in the URL, at up to three characters a byte, and Tomcat takes 8 KiB of headers.
LONGEST_COMMENT = 2000
HISTORY_AGE = 30.0  # seconds; removing an older version leaves no sign on the node
UPLOAD_PATIENCE = 300.0  # the server reads a large file again before it answers


def steps(start: str | None, goal: str) -> list[str]:
    """The labels that the server gives on the shortest way from `start` to `goal`. Empty if there is no way."""
    (major, minor), (goal_major, goal_minor) = label_order(start or "0.0"), label_order(goal)
    if goal_major < major:
        return []
    first = minor + 1 if goal_major == major else 1
    if goal_major - major + goal_minor - first >= MOST_STEPS:
        raise Rejected(f"version {goal} is more than {MOST_STEPS} steps from {start or 'none'}")
    majors = [f"{number}.0" for number in range(major + 1, goal_major + 1)]
    return majors + [f"{goal_major}.{number}" for number in range(first, goal_minor + 1)]


class Contents:
    def __init__(self, session: Session, reader: Reader, guards: Guards, editor: Editor) -> None:
        self._session, self._reader, self._guards, self._editor = session, reader, guards, editor
        # A history is asked for when its first version is copied, and again for the rest. One answer serves both.
        self._histories: Recent[str, tuple[Node, float, list[Version]]] = Recent(1000)

    async def write(self, node: Node, body: Body, size: int, label: str | None, comment: str) -> Node:
        params, comment = {}, _storable(comment)
        if label:
            params["majorVersion"] = str(self._way(node, label)[0].endswith(".0")).lower()
        if comment and (label or node.label):
            params["comment"] = comment
        headers = {"Content-Type": UNKNOWN_MIME, "Content-Length": str(size)}
        async with contextlib.aclosing(_exactly(body, size, self._guards.check(node))) as chunks:
            # A small body is held whole, so that it can be sent again after a new sign-in.
            data = b"".join([chunk async for chunk in chunks]) if size <= SLICE else chunks
            options = {"params": params, "headers": headers, "body": data, "patience": UPLOAD_PATIENCE}
            written = await self._editor.send(node, "PUT", "content", renaming=False, **options)
        if label and written.label and (way := steps(written.label, label)):
            return await self._climb(written, way, comment, [written.label, *way[:-1]])
        return written

    async def step(self, node: Node, label: str, comment: str) -> Node:
        way = self._way(node, label)
        if node.label is None:
            # This adds cm:versionable, without the first version that it would make with a comment of its own.
            await self._editor.send(node, "PUT", json={"properties": {"cm:initialVersion": False}})
        return await self._climb(node, way, _storable(comment), way[:-1])

    def _way(self, node: Node, label: str) -> list[str]:
        if way := steps(node.label, label):
            return way
        raise Rejected(f"{self._session.name}: {node.name} is at version {node.label} and cannot go to {label}")

    async def _climb(self, node: Node, way: list[str], comment: str, fillers: list[str]) -> Node:
        session, check = self._session, self._guards.check(node)
        options = [{"minor-change": not label.endswith(".0"), "description": comment} for label in way]
        actions = [_action(node, "create-version", parameterValues=each) for each in options]
        if session.actions_refused or not await session.act(
            _action(node, "composite-action", actions=actions), check=check
        ):
            session.actions_refused = True
            for label, each in zip(way, options, strict=True):
                await self._step_in_background(node, label, each)
        now = await self._reader.current(node)
        if now.label == way[-1]:  # otherwise someone else made a version too, and it may have a filler's label
            for label in fillers:
                await self.drop_version(now, label)
        return replace(now, watch=node.watch)

    async def _step_in_background(self, node: Node, label: str, options: Json) -> None:
        params = options | {"minor-change": str(options["minor-change"]).lower()}
        body = {"actionDefinitionId": "create-version", "targetId": node.id, "params": params}
        await self._session.call("POST", "/action-executions", json=body, check=self._guards.check(node))
        for attempt in range(10):
            if label_order((await self._reader.current(node)).label) >= label_order(label):
                return
            await asyncio.sleep(0.05 * 2**attempt)
        raise Flaky(f"{self._session.name}: version {label} of {node.name} was asked for and has not appeared")

    async def history(self, node: Node) -> list[Version]:
        now, kept = self._session.clock(), self._histories.pop(node.id, None)
        if kept and shapes.same_revision(kept[0], node) and abs(now - kept[1]) < HISTORY_AGE:
            return kept[2]
        try:
            entries = [entry async for entry in self._session.entries(node_path(node.id, "versions"))]
        except Refusal as refusal:
            if refusal.status == 404:
                raise self._reader.gone(node.id) from refusal
            raise
        # By label: a version saved between two pages makes one appear twice.
        versions = list({entry["id"]: _version(entry) for entry in reversed(entries)}.values())
        if len(versions) > 1:
            self._histories.put(node.id, (node, now, versions))
        return versions

    async def read_version(self, node: Node, version: Version) -> Body:
        if version.size:
            path = node_path(node.id, "versions", version.label, "content")
            async for chunk in self._session.download(path, version.size):
                yield chunk

    async def drop_version(self, node: Node, label: str) -> None:
        if label_order(label) >= label_order(node.label):
            raise Rejected(f"{self._session.name}: removing {label}, the newest version, would revert {node.name}")
        self._histories.pop(node.id, None)
        try:
            await self._session.delete(node_path(node.id, "versions", label), check=self._guards.check(node))
        except Refusal as refusal:
            if refusal.status == 409:
                raise self._guards.locked(node) from refusal
            raise

    async def drop_history(self, node: Node) -> Node:
        aspects = await self._editor.aspects_after(node, [], ["cm:versionable"])
        return await self._editor.send(node, "PUT", json={"aspectNames": aspects})


def _action(node: Node, name: str, **fields: object) -> Json:
    return {"actionDefinitionName": name, "actionedUponNode": STORE + node.id} | fields


def _version(entry: Json) -> Version:
    audit, size = shapes.entry_audit(entry), entry.get("content", {}).get("sizeInBytes", 0)
    return Version(entry["id"], entry.get("versionComment", ""), audit.modifier, audit.modified, size)


def _storable(comment: str) -> str:
    return values.UNSTORABLE.sub("\ufffd", comment).encode()[:LONGEST_COMMENT].decode(errors="ignore")


async def _exactly(body: Body, size: int, check: Callable[[], None]) -> AsyncGenerator[bytes, None]:
    """`body`, with its last chunk held back until it has ended well: the server commits on the last byte."""
    held, count = b"", 0
    try:
        async for chunk in body:
            if (count := count + len(chunk)) > size:
                break
            if chunk and held:
                check()
                yield held
            held = chunk or held
    finally:
        if isinstance(body, AsyncGenerator):
            await body.aclose()  # it may hold a connection to its source
    if count != size:
        raise Stale(f"the content is not the {size} bytes that it was said to be")
    check()
    yield held
