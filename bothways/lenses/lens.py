"""A connector as one route sees it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

from bothways.connectors.base import Body, Connector, Cursor, Page
from bothways.errors import Flaky, Rejected, Stale
from bothways.lenses.authorities import Authorities, renamed_entries
from bothways.lenses.pane import Pane
from bothways.lenses.wrapper import Wrapper
from bothways.nodes import Lock, Node, Permissions, Seen, Version

T = TypeVar("T")
_WHOLE_VALUES = ("name", "type", "permissions", "owner", "content", "stamps", "notice")


class Panes(NamedTuple):
    # From the system towards the engine.
    every: Sequence[Pane] = ()
    # Those of them that place and permissions depend on.
    glancing: Sequence[Pane] = ()


def original(node: Node) -> Node:
    """As its system gave it."""
    return node.seen.original if node.seen else node


def check_shown(node: Node) -> None:
    if node.seen and node.seen.fault:
        raise Rejected(node.seen.fault)


def _own(node: Node) -> Node:
    # The engine carries a content token over from one read to the next.
    return replace(node.seen.original, content=node.content) if node.seen else node


def _patched(held: Mapping[str, T], old: Mapping[str, T], new: Mapping[str, T]) -> dict[str, T]:
    kept = {name: value for name, value in held.items() if name in new or name not in old}
    return kept | {name: value for name, value in new.items() if old.get(name) != value}


async def _show(panes: Sequence[Pane], node: Node, listed: bool = False) -> Node:
    """A node that a pane cannot show comes with its fault, so that a listing or a feed never fails for one node."""
    if not panes:
        return node
    shown, fault = node, None
    for pane in panes:
        try:
            shown = await pane.show(shown)
        except (Rejected, Flaky) as error:
            if isinstance(error, Flaky) and not listed:
                raise
            shown, fault = replace(shown, properties={}, aspects=frozenset(), translations={}), fault or str(error)
    return replace(shown, seen=Seen(node, fault, shown.seen.place if shown.seen else None))


async def _unshow(panes: Sequence[Pane], node: Node) -> Node:
    for pane in reversed(panes):
        node = await pane.unshow(node)
    return replace(node, seen=None) if node.seen else node


class Lens(Wrapper):
    def __init__(
        self,
        inner: Connector,
        panes: Callable[[], Awaitable[Panes]],
        root: Callable[[], str],
        names: Authorities | None = None,
    ) -> None:
        super().__init__(inner)
        self._panes, self._root, self._names = panes, root, names

    def _there(self, name: str) -> str:
        return self._names.there(name) if self._names else name

    def _back(self, name: str) -> str:
        return self._names.back(name) if self._names else name

    # Reading

    async def _found(self, node: Node | None) -> Node | None:
        # Asked after the read, which may have shown the connector that its model has changed.
        return node and await _show((await self._panes()).every, node)

    async def locate(self, path: str) -> Node | None:
        return await self._found(await self.inner.locate(path))

    async def get(self, id: str, handle: str | None = None) -> Node | None:
        return await self._found(await self.inner.get(id, handle))

    async def glance(self, id: str) -> Node | None:
        node: Node | None = await self.inner.glance(id)
        return node and await _show((await self._panes()).glancing, node)

    async def child(self, parent: str, name: str) -> Node | None:
        return await self._found(await self.inner.child(parent, name))

    async def children(self, folder: Node) -> AsyncIterator[Node]:
        panes = None
        async with aclosing(self.inner.children(_own(folder))) as nodes:
            async for node in nodes:
                panes = panes or await self._panes()
                yield await _show(panes.every, node, listed=True) if panes.every else node

    def read(self, node: Node) -> Body:
        return cast(Body, self.inner.read(_own(node)))

    async def effective_permissions(self, node: Node) -> Permissions:
        return renamed_entries(await self.inner.effective_permissions(_own(node)), self._there)

    async def poll(self, cursor: Cursor | None) -> Page:
        page: Page = await self.inner.poll(cursor)
        if not page.changes or not (panes := (await self._panes()).every):
            return page
        # A feed covers its whole system, and a user's function is not to be shown the rest.
        changes = [
            change._replace(node=await _show(panes, change.node, listed=True))
            if change.node and self._root() in change.node.ancestors
            else change
            for change in page.changes
        ]
        return replace(page, changes=changes)

    async def history(self, node: Node) -> list[Version]:
        return [each._replace(author=self._there(each.author)) for each in await self.inner.history(_own(node))]

    def read_version(self, node: Node, version: Version) -> Body:
        return cast(Body, self.inner.read_version(_own(node), version))

    # Writing

    async def _answer(self, before: Node, answer: Node) -> Node:
        shown = await _show((await self._panes()).every, answer)
        if not (before.seen and before.seen.fault):
            check_shown(shown)  # or its missing properties would pass for removed
        return shown

    async def _trying(self, write: Callable[[Sequence[Pane]], Awaitable[T]]) -> T:
        panes = await self._panes()
        try:
            return await write(panes.every)
        except Rejected as error:
            # Refusing a name makes a connector read its model again, where it may now be under another prefix.
            if await self._panes() is not panes:
                raise Stale(f"the content model of {self.inner.name} has just changed") from error
            raise

    async def create(self, node: Node, content: bytes | None) -> Node | None:
        async def write(panes: Sequence[Pane]) -> Node | None:
            return cast(Node | None, await self.inner.create(await _unshow(panes, node), content))

        return await self._found(await self._trying(write))

    async def update(self, old: Node, new: Node) -> Node:
        """Only what differs is applied to the node as its system holds it, so whatever a pane hides is kept."""

        async def write(panes: Sequence[Pane]) -> Any:
            if not old.seen and not panes:
                return await self.inner.update(old, new)
            if old.seen and old.seen.fault:
                panes = (await self._panes()).glancing
            held, before, after = _own(old), await _unshow(panes, old), await _unshow(panes, new)
            changed = {name: getattr(after, name) for name in _WHOLE_VALUES if getattr(old, name) != getattr(new, name)}
            wanted = replace(
                held,
                properties=_patched(held.properties, before.properties, after.properties),
                extras=_patched(held.extras, before.extras, after.extras),
                aspects=held.aspects - (before.aspects - after.aspects) | (after.aspects - before.aspects),
                associations=held.associations - (before.associations - after.associations)
                | (after.associations - before.associations),
                **changed,
            )
            return await self.inner.update(held, wanted)

        return await self._answer(old, await self._trying(write))

    @asynccontextmanager
    async def guard(self, node: Node) -> AsyncIterator[Node]:
        async with self.inner.guard(_own(node)) as held:
            yield await _show((await self._panes()).every, held)

    async def move(self, node: Node, parent: str, name: str) -> Node:
        return await self._answer(node, await self.inner.move(_own(node), parent, name))

    async def write(self, node: Node, body: Body, size: int, label: str | None = None, comment: str = "") -> Node:
        return await self._answer(node, await self.inner.write(_own(node), body, size, label, comment))

    async def trash(self, node: Node) -> None:
        await self.inner.trash(_own(node))

    async def restore(self, id: str, parent: str) -> Node | None:
        return await self._found(await self.inner.restore(id, parent))

    async def step(self, node: Node, label: str, comment: str) -> Node:
        return await self._answer(node, await self.inner.step(_own(node), label, comment))

    async def drop_version(self, node: Node, label: str) -> None:
        await self.inner.drop_version(_own(node), label)

    async def drop_history(self, node: Node) -> Node:
        return await self._answer(node, await self.inner.drop_history(_own(node)))

    async def mirror(self, node: Node, lock: Lock | None) -> Node:
        lock = lock and lock._replace(holder=self._back(lock.holder))
        return await self._answer(node, await self.inner.mirror(_own(node), lock))

    # Groups

    async def members(self, group: str) -> frozenset[str] | None:
        members = await self.inner.members(self._back(group))
        return None if members is None else frozenset(map(self._there, members))

    async def copied_groups(self, source: str) -> Mapping[str, bool]:
        return {self._there(group): tied for group, tied in (await self.inner.copied_groups(source)).items()}

    async def follow(self, group: str, source: str, members: frozenset[str]) -> bool:
        return bool(await self.inner.follow(self._back(group), source, frozenset(map(self._back, members))))
