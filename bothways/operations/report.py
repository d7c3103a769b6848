"""The proof of a migration: a line for every node, from the two systems themselves. Its memory is flat.

`verify` pairs the nodes and compares them. This adds the hashes, what lies below a missing folder, and from the tables
the reason why a node has not arrived.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from hashlib import sha256

from bothways.agents import scope
from bothways.agents.context import Context
from bothways.agents.link.contents import CONTENT
from bothways.agents.looks import stamped
from bothways.agents.spill import Spill
from bothways.connectors.base import Body
from bothways.connectors.sink import Held
from bothways.errors import Flaky, Rejected, Stale
from bothways.operations import kinds
from bothways.operations.comparing import Facet
from bothways.operations.deployment import Deployment
from bothways.operations.holds import PARKED, WAITING, flagged
from bothways.operations.scoping import Scoped
from bothways.operations.verifying import PRESENCE, UNREADABLE, Checked, Nodes
from bothways.routes import Route
from bothways.tables import keys


class Outcome(StrEnum):
    EQUAL = "equal"
    MISSING = "missing"  # only on the source
    EXTRA = "extra"  # only on the target, though the route made it or should have copied it
    DIFFERS = "differs"
    FAILED = "failed"  # it cannot be read or carried, or is parked


@dataclass
class Line:
    route: str
    outcome: Outcome
    kind: str
    path: str
    source_id: str | None = None
    target_id: str | None = None
    source_bytes: int | None = None
    target_bytes: int | None = None
    source_sha256: str | None = None
    target_sha256: str | None = None
    detail: str = ""


@dataclass
class Totals:
    route: str
    source: str
    target: str
    # By outcome.
    documents: dict[str, int] = field(default_factory=lambda: dict.fromkeys(Outcome, 0))
    folders: dict[str, int] = field(default_factory=lambda: dict.fromkeys(Outcome, 0))
    source_bytes: int = 0
    target_bytes: int = 0
    # Of documents that have the same SHA-256 on both sides.
    proven_bytes: int = 0
    # Why the target could not be compared, if so. Only failures are then listed.
    not_compared: str | None = None

    @property
    def nodes(self) -> int:
        return sum(self.documents.values()) + sum(self.folders.values())

    @property
    def failures(self) -> int:
        return self.nodes - self.documents[Outcome.EQUAL] - self.folders[Outcome.EQUAL]

    def add(self, line: Line) -> None:
        (self.folders if line.kind == "folder" else self.documents)[line.outcome] += 1
        self.source_bytes += line.source_bytes or 0
        self.target_bytes += line.target_bytes or 0
        if line.source_sha256 and line.source_sha256 == line.target_sha256:
            self.proven_bytes += line.source_bytes or 0


def totals_for(route: Route) -> Totals:
    return Totals(route.name, str(route.ends[0]), str(route.ends[1]))


async def reconcile(
    deployment: Deployment, route: Route, totals: Totals, write: Callable[[Line], None], hashes: bool = True
) -> None:
    """Lines come in no order."""
    stuck: Spill[tuple[str, str]] = Spill()
    async for key, flag in flagged(deployment, [route], PARKED + WAITING):
        stuck[key] = key, f"{flag.status}: {flag.reason}"

    def add(line: Line) -> None:
        totals.add(line)
        write(line)

    witness = _Witness(stuck, add, hashes)
    checked = Checked(witness=witness)
    async for difference in kinds.verify(route, checked, content=False):
        if not difference.of_node:
            detail = _described(list(difference.facets.items()))
            add(Line(route.name, Outcome.DIFFERS, "folder", difference.path, *difference.ids, detail=detail))
    totals.not_compared = next(iter(checked.skipped), None)
    for key, reason in stuck.values():
        id = keys.node_of(key)[1] if keys.kind(key) == "0" else None
        add(Line(route.name, Outcome.FAILED, "document", "", id, detail=reason))


class _Witness:
    def __init__(self, stuck: Spill[tuple[str, str]], add: Callable[[Line], None], hashes: bool) -> None:
        self._stuck, self._add, self._hashes = stuck, add, hashes

    async def __call__(self, ctx: Context, nodes: Nodes, facets: list[Facet], held: Held | None = None) -> None:
        scoped, (first, second) = Scoped(ctx), nodes
        side, node = (0, first) if first else (1, second)
        if node is None:
            assert held is not None
            return self._add(Line(ctx.name, Outcome.EXTRA, "document", f"/{held.path}", None, held.id))
        if not (facets or held) and not (first and second and (not scoped.applies or await scoped.selected(0, first))):
            return  # no part of the route
        if node.id != ctx.roots[side]:
            await self._list(ctx, scoped.path(side, node), nodes, facets, held)
        if node.folder and not ctx.outlet and not (first and second):
            async for below, selected in scope.walk(ctx, side, node):
                if selected:
                    alone = (None, below) if side else (below, None)
                    await self._list(ctx, scoped.path(side, below), alone, [(PRESENCE, (None, None))], None)

    async def _list(self, ctx: Context, path: str, nodes: Nodes, facets: list[Facet], held: Held | None) -> None:
        first, second = nodes
        folder = any(node.folder for node in nodes if node)
        line = Line(ctx.name, Outcome.EQUAL, "folder" if folder else "document", f"/{path}")
        line.source_id, line.target_id = (
            first.id if first else None,
            second.id if second else (held and held.path) or None,
        )
        if not folder:
            line.source_bytes, line.target_bytes = (node.content.size if node else None for node in nodes)
            try:
                facets = facets + await self._hash(ctx, line, nodes, held)
            except (Stale, Flaky, Rejected) as error:
                facets = facets or [(UNREADABLE, (str(error), None))]
        names = Counter(name for name, _ in facets)
        reasons = [found[1] for key in _keys(ctx, nodes) if (found := self._stuck.pop(key))]
        if names[UNREADABLE] or any(reason.startswith(PARKED) for reason in reasons):
            line.outcome = Outcome.FAILED
        elif names[PRESENCE]:
            line.outcome = Outcome.MISSING if first and not held else Outcome.EXTRA
        elif facets:
            line.outcome = Outcome.DIFFERS
        said = [facet for facet in facets if facet[0] != PRESENCE and not (reasons and facet[0] == UNREADABLE)]
        line.detail = "; ".join(filter(None, [_described(said), *reasons]))
        self._add(line)

    async def _hash(self, ctx: Context, line: Line, nodes: Nodes, held: Held | None) -> list[Facet]:
        """Only of a document that is on both sides."""
        first, second = nodes
        copy = ctx.systems[1].read(second) if second else ctx.outlet.content(held) if ctx.outlet and held else None
        if not (self._hashes and first and copy):
            return []
        # One after the other: two downloads from one system could each hold the connection that the other needs.
        line.source_bytes, line.source_sha256 = await _measured(ctx.systems[0].read(first))
        line.target_bytes, line.target_sha256 = await _measured(copy)
        return [] if line.source_sha256 == line.target_sha256 else [(CONTENT, (None, None))]


def _keys(ctx: Context, nodes: Nodes) -> set[str]:
    """Under which the tables may have a word about these nodes."""
    ids = [(side, node.id) for side, node in enumerate(nodes) if node]
    ids += [(1 - side, of[1]) for side, node in enumerate(nodes) if node and (of := stamped(ctx, side, node))]
    return {keys.node(ctx.name, *each) for each in ids}


async def _measured(body: Body) -> tuple[int, str]:
    size, sha = 0, sha256()
    async for chunk in body:
        size += len(chunk)
        sha.update(chunk)
    return size, sha.hexdigest()


def _described(facets: list[Facet]) -> str:
    names = ", ".join(dict.fromkeys(name for name, _ in facets if name != UNREADABLE))
    faults = [str(values[0]) for name, values in facets if name == UNREADABLE]
    return "; ".join(filter(None, [names and f"differs in {names}", *faults]))
