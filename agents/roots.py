"""A route's two root folders: finding them, making a missing one, and knowing them again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bothways.agents import exports
from bothways.agents.context import Context, shares_access
from bothways.agents.looks import stamp_origin, stamped
from bothways.connectors.base import Connector, Writable
from bothways.connectors.gather import alongside, both, together
from bothways.errors import ConfigError, Flaky, Halted, NameTaken
from bothways.fingerprints import INHERIT, fingerprints, narrowed, permission_fields, refs_in
from bothways.lenses.selection import MARKER, SITE
from bothways.nodes import FOLDER, Node, Stamp
from bothways.routes import End
from bothways.tables.records import Feed, Tracking

# The folder that holds the sites. A plain folder made in it would take a site's name, and show it to everyone.
SITES = "st:sites"


async def establish(ctx: Context) -> Tracking:
    """The first record of a route."""
    ends = ctx.route.ends
    identities, found = await alongside(_meet(ctx, ctx.systems), ctx.lease.look())
    for side, (end, root, other) in enumerate(zip(ends, found, found[::-1], strict=True)):
        if root and not root.folder:
            raise ConfigError(f"{end} is a document. Name a folder instead.")
        if not root and not (other and end.writable):
            raise ConfigError(f"{end} does not exist. Create it, or mend the path.")
        if not root and other and other.folder:
            found[side] = await _make(ctx, side, other)
    first, second = roots = [root for root in found if root]
    if identities[0] == identities[1] and (first.id in (second.id, *second.ancestors) or second.id in first.ancestors):
        raise ConfigError(f"{ends[0]} and {ends[1]} are the same folder, or one is inside the other.")
    ctx.bind((first.id, second.id))
    tracking = Tracking((Feed(identities[0], first.id), Feed(identities[1], second.id)))
    for side, root in enumerate(roots):
        if shares_access(first, second) or not ctx.shared(INHERIT):
            break
        # By its stamp, so that neither a crash just now nor lost tables make it pass for someone's own folder.
        if ctx.writable(side) and root.permissions and stamped(ctx, side, root) == (0, roots[1 - side].id):
            tracking.made, tracking.root_access = side, fingerprints(permission_fields(root.permissions))
    return tracking


async def _meet(ctx: Context, systems: Sequence[Connector]) -> tuple[list[str], list[Node | None]]:
    """Who answers at each address, and what is at each path. Each step would cost a far system a round trip."""
    places = zip(systems, ctx.route.ends, strict=True)
    identities = together(system.identity() for system in systems)
    return await both(identities, together(system.locate(end.path) for system, end in places))


async def check_place(end: End, original: Node) -> None:
    """Of a root that is missing. Raises ConfigError if it, or a folder that it lacks above it, should not be made."""
    above, missing = end.path.rpartition("/")[0], ""
    while (found := await end.system.locate(above or "/")) is None and above:
        above, _, missing = above.rpartition("/")
    if found and not found.folder:
        raise ConfigError(f"{end.system.name}:{above} is a document, so no folder can be made in it.")
    if found and missing and found.type == SITES:
        raise ConfigError(f"{end} is in the site {missing}, which does not exist. Create it, or sync the whole site.")
    if found and found.type == SITES and original.type != SITE:
        raise ConfigError(f"{end} would be a plain folder among the sites. Create the site, and name a folder in it.")
    if found and not above and (first := end.path.split("/")[1]).casefold() == found.name.casefold() and missing:
        meant = end.path.removeprefix(f"/{first}")
        raise ConfigError(f'{end} does not exist, as / is {found.name} already. Write "{end.system.name}:{meant}".')


async def _make(ctx: Context, side: int, original: Node) -> Node:
    await exports.check_root(ctx, 1 - side, original)
    system, path = ctx.systems[side], ctx.route.ends[side].path
    assert isinstance(system, Writable)
    # Preparing is safe to race, so it need not wait for a lease that was free just now.
    early = [] if ctx.lease.rival else [ctx.make_ready(side, system)]
    parent = await alongside(system.locate(path.rpartition("/")[0] or "/"), ctx.lease.contend(), *early)
    if not (parent and parent.folder) or parent.type == SITES:
        await check_place(ctx.route.ends[side], original)
    writer = await ctx.writer(side)
    properties = {name: value for name, value in original.properties.items() if not any(refs_in(value))}
    root = replace(
        original,
        properties=properties,
        aspects=original.aspects - {MARKER},
        permissions=await ctx.systems[1 - side].effective_permissions(original),
        stamps={original.id: Stamp(stamp_origin(0, original.id), original.audit)},
        notice=None,
        local=None,
    )
    return await _make_at(writer, path, narrowed(root, ctx.shared), parent)


async def _make_at(writer: Writable, path: str, node: Node, parent: Node | None = None) -> Node:
    above, _, name = path.rpartition("/")
    plain = Node(id="", parent="", name="", folder=True, type=FOLDER)
    parent = parent or await writer.locate(above or "/") or await _make_at(writer, above, plain)
    with suppress(NameTaken):  # another route shares the folder, and got there first
        if made := await writer.create(replace(node, id="", parent=parent.id, name=name), None):
            return made
    if made := await writer.locate(path):
        return made
    raise Flaky(f"{writer.name}:{path} was created, but cannot be found")


async def recognise(ctx: Context, tracking: Tracking) -> None:
    """Raises Halted unless the route's addresses and paths still lead to the folders that it was syncing."""
    ends = ctx.route.ends
    identities, found = await _meet(ctx, [end.system for end in ends])
    for side, (end, feed, root) in enumerate(zip(ends, tracking.feeds, found, strict=True)):
        if identities[side] != feed.identity:
            raise Halted(
                f"another repository is answering as {end.system.name}. If that is a mistake, mend its address. "
                "To sync with this one, give the route a new name: equal files are linked and nothing is deleted."
            )
        if root is None or root.id != feed.root:
            raise ctx.root_gone(side)
    ctx.bind((tracking.feeds[0].root, tracking.feeds[1].root))
