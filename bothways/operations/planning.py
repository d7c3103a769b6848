"""What a sync would do. It reads both sides and the links, asks the engine's own merge rules, and writes nothing."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import cast

from bothways.agents import exports, scope
from bothways.agents.context import Context
from bothways.agents.link import deleting
from bothways.agents.link.contents import CONTENT, Contents
from bothways.agents.link.converging import view
from bothways.agents.link.visit import Visit
from bothways.agents.looks import is_echo, look_at, stamped
from bothways.agents.outbox import Outbox
from bothways.agents.seam import Row
from bothways.agents.survey import listing, match_children, subtree
from bothways.connectors.gather import together
from bothways.errors import Flaky, Rejected, Stale
from bothways.fingerprints import ACL, INHERIT, PARENT, fields_of, permission_fields
from bothways.merge.access import openness
from bothways.merge.fields import merge
from bothways.nodes import Node, Permissions, label_order
from bothways.operations.comparing import differing, named_nodes, unmirrored, whole
from bothways.operations.deployment import Deployment
from bothways.operations.previewing import refusal, sample
from bothways.operations.scoping import Scoped
from bothways.operations.streams import concurrently
from bothways.routes import Route
from bothways.tables.records import Link, Pair
from bothways.tables.state import Message

Nodes = tuple[Node | None, Node | None]
FOLDERS_AT_ONCE = 16
SAMPLES = 5


class Action(StrEnum):
    CREATE = "create"
    LINK = "link"  # both sides have it already
    UPDATE = "update"
    TRASH = "trash"
    RESTORE = "restore"
    CONFLICT = "conflict"
    EXPOSE = "expose"  # not a write: someone can read this root, but not the other
    SAMPLE = "sample"  # not a write: what the mapping makes of a document
    REJECT = "reject"  # it would be parked
    UNKNOWN = "unknown"


@dataclass
class Step:
    route: str
    action: Action
    # The system that would be written to. None for both, or neither.
    system: str | None
    path: str
    detail: str = ""
    # Of current content that would travel.
    bytes: int = 0


@dataclass
class Surveyed:
    nodes: int = 0


@dataclass
class _Found:
    steps: list[Step] = field(default_factory=list)
    # Folders to go into, each with its counterpart if it has one.
    folders: list[Nodes] = field(default_factory=list)


class _NoTurn:
    async def save(self, row: Row) -> None:
        raise AssertionError("a plan stores nothing")

    async def emit(self, messages: Sequence[Message]) -> None:
        raise AssertionError("a plan sends nothing")


async def plan_trees(deployment: Deployment, route: Route, surveyed: Surveyed) -> AsyncIterator[Step]:
    ctx, (first, second) = await deployment.survey(route)
    planner = _Planner(deployment, ctx)
    for side, root in enumerate((first, second)):
        if root:
            await exports.check_root(ctx, side, root)
    if first and second:
        for step in await _exposures(ctx, (first, second)):
            yield step
    else:
        system = ctx.systems[first is not None].name
        yield Step(route.name, Action.CREATE, system, "/", "with the permissions in force on the other root")
    folders: list[Nodes] = [(first, second)]
    while folders:
        batch, folders = folders[-FOLDERS_AT_ONCE:], folders[:-FOLDERS_AT_ONCE]
        listed = _placed(ctx, first, second) if ctx.lenses.placing and first else _children(ctx, batch)
        async for found in concurrently(planner.examine, listed):
            surveyed.nodes += 1
            folders += found.folders
            for step in found.steps:
                yield step


async def _placed(ctx: Context, first: Node, second: Node | None) -> AsyncIterator[Nodes]:
    async for match in scope.match_placed(ctx, first, second):
        yield match.nodes


async def _children(ctx: Context, folders: list[Nodes]) -> AsyncIterator[Nodes]:
    async def listed(pair: Nodes) -> Iterator[Nodes]:
        if pair[0] and pair[1]:
            return (match.nodes for match in await match_children(ctx, pair[0], pair[1]))
        side, folder = next((side, folder) for side, folder in enumerate(pair) if folder)
        return (_alone(side, node) for node in (await listing(ctx, side, folder)).values())

    for children in await together(map(listed, folders)):
        for nodes in children:
            yield nodes


def _alone(side: int, node: Node) -> Nodes:
    return (None, node) if side else (node, None)


async def _exposures(ctx: Context, roots: Sequence[Node]) -> list[Step]:
    """A root that exists keeps its own permissions, and what arrives inherits them."""
    if not ctx.shared(INHERIT):
        return []
    verdicts = [_reading(await each.effective_permissions(root)) for each, root in zip(ctx.systems, roots, strict=True)]
    steps = []
    for side in filter(ctx.writable, (0, 1)):
        here, there, source = verdicts[side], verdicts[1 - side], ctx.systems[1 - side].name
        for who in sorted(here.keys() | there.keys()):
            if here.get(who, 0) > there.get(who, 0):
                how = "is denied" if there.get(who, 0) < 0 else "is not named as a reader"
                detail = f"{who} {how} at the root on {source}, and could gain access to what comes from there"
                steps.append(Step(ctx.name, Action.EXPOSE, ctx.systems[side].name, "/", detail))
    return steps


def _reading(permissions: Permissions) -> dict[str, int]:
    """By authority: 1 if it may read, -1 if that is denied, else 0."""
    fields = {name: value for name, value in permission_fields(permissions).items() if name.startswith(ACL)}
    return {name.removeprefix(ACL): cast(int, openness(name, value)[0]) for name, value in fields.items()}


class _Planner:
    def __init__(self, deployment: Deployment, ctx: Context) -> None:
        self.deployment = deployment
        self.ctx = ctx
        self.scoped = Scoped(ctx)
        self.samples = SAMPLES if ctx.route.rules.mapping else 0

    def step(self, action: Action, target: int | None, side: int, node: Node, detail: str = "", size: int = 0) -> Step:
        system = None if target is None else self.ctx.systems[target].name
        return Step(self.ctx.name, action, system, f"/{self.scoped.path(side, node)}", detail, size)

    async def visit(self, side: int, id: str) -> Visit | None:
        """An unread visit to the node's link, if it has a copy."""
        found = await self.deployment.link(self.ctx.name, side, id)
        if found is None or not found[1].linked or found[1].binding != self.ctx.binding:
            return None
        return Visit(self.ctx, Outbox(found[0], _NoTurn()), found[1])

    async def examine(self, nodes: Nodes) -> _Found:
        found = _Found()
        try:
            if self.scoped.applies and await self.unselected(nodes, found):
                return found
            if any([await self.refused(side, node, found) for side, node in enumerate(nodes) if node]):
                found.folders += [nodes] if all(node is None or node.folder for node in nodes) else []
                return found
            new = list(nodes)
            for side, node in enumerate(nodes):
                if node and (v := await self.visit(side, node.id)):
                    new[side] = None
                    await self.linked(v, side, nodes, found)
            await self.unlinked(new, found)
        except (Stale, Flaky, Rejected) as error:
            side, node = next((side, node) for side, node in enumerate(nodes) if node)
            found.steps.append(self.step(Action.UNKNOWN, None, side, node, str(error)))
        return found

    async def unselected(self, nodes: Nodes, found: _Found) -> bool:
        """True if the route leaves these nodes alone, or wants them only for what they hold."""
        first, second = await self.scoped.wholes(nodes)
        standings = [each for each in await scope.standings(self.ctx, (first, second)) if each]
        selected = all(each.selected for each in standings)
        if first and second and not selected:
            excluded = any(each.excluded for each in standings)
            if facets := await self.scoped.dormant(first, second, excluded):
                found.steps.append(self.step(Action.UPDATE, None, 0, first, ", ".join(name for name, _ in facets)))
            found.folders += [nodes] if first.folder and second.folder and not excluded else []
        elif not (first and second) and (node := first or second):
            side = int(first is None)
            if not await self.scoped.wants_copy(side, node, None):
                return True
            if not selected:
                if not await self.visit(side, node.id):
                    found.steps.append(self.step(Action.CREATE, 1 - side, side, node, "as a bare container"))
                found.folders.append(nodes)
        return not selected

    async def refused(self, side: int, node: Node, found: _Found) -> bool:
        if not self.ctx.writable(1 - side):
            return False
        if node.seen:
            node = await whole(self.ctx, side, node)
        if self.samples and side == 0 and not (node.folder or (node.seen and node.seen.fault)):
            self.samples -= 1
            found.steps.append(self.step(Action.SAMPLE, 1, 0, node, sample(node)))
        if reason := await refusal(self.ctx.lenses, side, node):
            found.steps.append(self.step(Action.REJECT, 1 - side, side, node, reason))
        return reason is not None

    async def unlinked(self, nodes: list[Node | None], found: _Found) -> None:
        first, second = nodes
        if first and second:
            facets = await differing(self.ctx, [await whole(self.ctx, 0, first), await whole(self.ctx, 1, second)])
            names = [name for name, _ in facets]
            copied = any(stamped(self.ctx, side, node) for side, node in enumerate((first, second)))
            if "kind" not in names and (copied or CONTENT not in names):
                action = Action.CONFLICT if CONTENT in names else Action.LINK
                detail = f"differs in {', '.join(names)}" if names else ""
                found.steps.append(self.step(action, None, 0, first, detail))
                found.folders += [(first, second)] if first.folder else []
                return
            found.steps.append(self.step(Action.CONFLICT, None, 0, first, "two of one name: both stay, one renamed"))
        for side, node in enumerate(nodes):
            if node and self.ctx.writable(1 - side):
                guarded = exports.guarded_side(self.ctx) == side
                if guarded and await exports.is_withheld(self.ctx, side, await whole(self.ctx, side, node)):
                    raise Rejected(f"it will not be exported: {exports.refusal(self.ctx, side)}")
                found.steps.append(self.step(Action.CREATE, 1 - side, side, node, size=node.content.size))
                found.folders += [_alone(side, node)] if node.folder else []

    async def linked(self, v: Visit, side: int, listed: Nodes, found: _Found) -> None:
        """A link is met once from each side, and examined from the first side that still has the node."""
        sides = v.link.sides
        beside = [node for at, node in enumerate(listed) if node and node.id == sides[at].id]
        if len(beside) == 2 and side == 1:
            return
        if len(beside) == 2 and self.unchanged(v.link, beside):
            v.nodes = list(beside)
        else:
            await v.read_both()
            if v.nodes[side] is None or (side == 1 and v.nodes[0]):
                return
            if self.ctx.lenses.placing and v.nodes[0]:
                v.nodes[0] = await scope.placed(self.ctx, v.node(0))
            found.steps += await (self.merged(v) if v.nodes[1 - side] else self.one_sided(v, side))
        if v.link.folder:
            found.folders.append((v.nodes[0], v.nodes[1]))

    def unchanged(self, link: Link, nodes: list[Node]) -> bool:
        # The engine leaves edits of permissions to the feed, which a plan does not read.
        looks = [look_at(self.ctx, side, node)[1] for side, node in enumerate(nodes) if node.permissions is not None]
        echoes = [is_echo(look, link.sides[look.side], link.folder) for look in looks]
        # The sight of a one-way source is that of the node before it is mapped, and the mapping may be new.
        return echoes == [True, True] and link.status is None and not (nodes[0].seen and not self.ctx.writable(0))

    async def merged(self, v: Visit) -> list[Step]:
        for side in (0, 1):
            for id in named_nodes(fields_of(v.node(side))):
                if v.counterpart(side, id) is None and (other := await self.visit(side, id)):
                    v.learn(Pair((other.link.sides[0].id or "", other.link.sides[1].id or "")))
        plan = merge([view(v, 0), view(v, 1)], v.winner(), v.counterpart)
        writes = [list(plan.writes[0]), list(plan.writes[1])]
        for side, name, _ in plan.waiting:
            writes[1 - side] += [name] if name == PARENT else []
        conflicts, sizes = list(plan.conflicts), [0, 0]
        if not v.link.folder:
            contents = Contents(v)
            edited = [side for side in (0, 1) if await contents.edited(side)]
            if len(edited) == 2 and await contents.sha(0) == await contents.sha(1):
                edited = []
            conflicts += [(1 - v.winner(), CONTENT)] if len(edited) == 2 else []
            for side, known in enumerate(v.link.sides):
                if side in edited:
                    writes[1 - side].append(CONTENT)
                    sizes[1 - side] = v.node(side).content.size
                elif self.ctx.keeps_versions and label_order(v.node(side).label) > label_order(known.label):
                    writes[1 - side].append("version")
            for side in unmirrored(self.ctx, [v.node(0), v.node(1)]):
                writes[side].append("lock")
        steps = [
            self.step(Action.UPDATE, side, 1 - side, v.node(1 - side), ", ".join(writes[side]), sizes[side])
            for side in (0, 1)
            if writes[side] and self.ctx.writable(side)
        ]
        return steps + [
            self.step(Action.CONFLICT, loser, 0, v.node(0), f"{name}: edited on both sides; this side's edit loses")
            for loser, name in conflicts
            if self.ctx.writable(loser)
        ]

    async def one_sided(self, v: Visit, side: int) -> list[Step]:
        node, lost = v.node(side), 1 - side
        if not await self.stays(v, side):
            return [self.step(Action.TRASH, side, side, node, f"deleted on {v.name(lost)}")]
        detail = f"missing on {v.name(lost)}, but still wanted on {v.name(side)}"
        return [self.step(Action.RESTORE, lost, side, node, detail)] if self.ctx.writable(lost) else []

    async def stays(self, v: Visit, side: int) -> bool:
        """Whether a node that the other side has lost is kept: it, or something in it, is new or edited."""
        if not self.ctx.writable(side) or await self.wanted(v, side):
            return True
        if v.link.folder and self.ctx.writable(1 - side):
            async for node in subtree(self.ctx, side, v.node(side)):
                if (below := await self.visit(side, node.id)) is None:
                    return True
                below.nodes[side] = await whole(self.ctx, side, node)
                if await self.wanted(below, side):
                    return True
        return False

    async def wanted(self, v: Visit, side: int) -> bool:
        kept = v.link.sides[side].absent or v.link.needed or v.link.dormant
        return bool(kept) or await deleting.edited(v, side, Contents(v))
