"""How two nodes differ. It asks the two systems, and never the tables."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

from bothways.agents import scope
from bothways.agents.context import Context
from bothways.agents.link.contents import CONTENT
from bothways.agents.link.hashing import digest
from bothways.agents.looks import stamped
from bothways.connectors.base import Lockable
from bothways.errors import Stale
from bothways.fingerprints import ASSOCIATION, PARENT, Fields, association_of, fields_of, fingerprint, refs_in
from bothways.lenses.lens import check_shown
from bothways.merge.fields import Unpaired, carry
from bothways.nodes import Node, Value, label_order

# A facet's name, and its value on each side.
Facet = tuple[str, tuple[Value, Value]]


async def whole(ctx: Context, side: int, listed: Node) -> Node:
    """The node with all that a listing may leave out."""
    if not listed.partial and listed.permissions is not None:
        return listed
    if node := await ctx.get(side, listed.id, listed.handle):
        return node
    raise Stale(f"it has just left {ctx.systems[side].name}")


async def differing(ctx: Context, nodes: Sequence[Node], content: bool = True) -> list[Facet]:
    """Of two whole nodes, in everything but their place. Without `content`, bytes are compared by size alone."""
    first, second = nodes
    check_shown(first)
    check_shown(second)
    if first.folder != second.folder:
        return [("kind", ("folder", "document") if first.folder else ("document", "folder"))]
    (here, local_here), (there, local_there) = [await _portable(ctx, side, node) for side, node in enumerate(nodes)]
    found: list[Facet] = [
        (name, (here.get(name), there.get(name)))
        for name in sorted((here.keys() | there.keys()) - local_here - local_there)
        if fingerprint(here.get(name)) != fingerprint(there.get(name)) and not ctx.is_targets_own(name, here)
    ]
    if not first.folder:
        found += [*await _bytes(ctx, nodes, content), *_labels(ctx, nodes), *_locks(ctx, nodes)]
    return found


def named_nodes(fields: Fields) -> set[str]:
    """The ids that these fields refer to."""
    ends = {association_of(name).other for name in fields if name.startswith(ASSOCIATION)}
    return ends.union(*map(refs_in, fields.values()))


async def _portable(ctx: Context, side: int, node: Node) -> tuple[Fields, set[str]]:
    """The fields with paths in place of ids; and the names of those that point out of the route, so cannot sync."""
    fields = {name: value for name, value in fields_of(node).items() if ctx.shared(name)}
    del fields[PARENT]
    ids = list(named_nodes(fields))
    paths = dict(zip(ids, await asyncio.gather(*(path_of(ctx, side, id) for id in ids)), strict=True))
    portable: Fields = {}
    local = set(fields)
    for name, value in fields.items():
        with suppress(Unpaired):
            portable.update([carry(side, name, value, lambda _, id: paths[id])])
            local.remove(name)
    return portable, local


async def path_of(ctx: Context, side: int, id: str) -> str | None:
    """From the route's root, which is "/". None if the node is deleted, outside the route or not selected."""
    if id == ctx.roots[side]:
        return "/"
    node = await ctx.get(side, id)
    if node is None or not (await scope.standing_of(ctx, side, node)).selected:
        return None
    if ctx.lenses.placing:  # the two trees have different shapes, and the source's folders no copies
        origin = stamped(ctx, 1, node) if side else None if node.folder else (0, node.id)
        return origin[1] if origin else None
    return f"/{ctx.path(side, node)}"


async def _bytes(ctx: Context, nodes: Sequence[Node], content: bool = True) -> list[Facet]:
    sizes = nodes[0].content.size, nodes[1].content.size
    if sizes[0] != sizes[1]:
        return [(CONTENT, (f"{sizes[0]:,} bytes", f"{sizes[1]:,} bytes"))]
    if not content or not sizes[0]:
        return []
    # One after the other: two downloads from one system could each hold the connection that the other needs.
    here, there = [await digest(system.read(node)) for system, node in zip(ctx.systems, nodes, strict=True)]
    return [] if here == there else [(CONTENT, (f"SHA-256 {here.hex()[:16]}", f"SHA-256 {there.hex()[:16]}"))]


def _labels(ctx: Context, nodes: Sequence[Node]) -> Iterator[Facet]:
    labels = nodes[0].label, nodes[1].label
    behind = int(label_order(labels[1]) < label_order(labels[0]))
    # A label only ever rises, so the target of a one-way route may stay ahead.
    if labels[0] != labels[1] and ctx.writable(behind) and ctx.keeps_versions:
        yield "version", labels


def _locks(ctx: Context, nodes: Sequence[Node]) -> Iterator[Facet]:
    if unmirrored(ctx, nodes):
        first, second = (node.lock.holder if node.lock else None for node in nodes)
        yield "lock", (first, second)


def unmirrored(ctx: Context, nodes: Sequence[Node]) -> list[int]:
    """The sides on which a mirrored lock is lacking, or left over. Two real holders each keep their lock."""
    holders = [node.lock.holder if node.lock else None for node in nodes]
    mirrors = [node.lock is not None and node.lock.mirror == ctx.stamp_key(side) for side, node in enumerate(nodes)]
    real = [None if mirror else holder for holder, mirror in zip(holders, mirrors, strict=True)]
    mirroring = [side for side in (0, 1) if ctx.writable(side) and isinstance(ctx.systems[side], Lockable)]
    return [side for side in mirroring if not real[side] and holders[side] != real[1 - side]]
