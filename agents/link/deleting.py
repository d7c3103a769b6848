"""A node that one side has lost: delete it on the other too, or bring it back.

A folder goes as one trashcan entry, and only once every node in it has agreed. A node that was edited or added does
not agree: it asks for its folder, which is then made again on the side that deleted it.
"""

from bothways.agents.events import Deletion, Look, Retry
from bothways.agents.link.ballots import await_votes, open_ballot, vote
from bothways.agents.link.contents import Contents
from bothways.agents.link.converging import recover, view
from bothways.agents.link.visit import PATIENCE, Visit
from bothways.agents.outbox import PAGE, Wait
from bothways.agents.survey import subtree
from bothways.connectors.gather import together
from bothways.errors import BothwaysError, Locked, NameTaken, ParentMissing
from bothways.fingerprints import ASSOCIATION, PARENT, PROPERTY, fingerprint, is_permission, permission_fields
from bothways.nodes import INHERITED, Node
from bothways.tables import keys
from bothways.tables.records import Ballot, Removal
from bothways.tables.state import Status


async def edited(v: Visit, side: int, contents: Contents) -> bool:
    """Whether a user has changed the node since it was last in step."""
    seen, node = view(v, side), v.node(side)
    changes = seen.changed - seen.extracted
    # A reference also goes when the node that it names is deleted, and losing a value is not work to rescue.
    changes -= {name for name in changes if name.startswith((ASSOCIATION, PROPERTY)) and name not in seen.fields}
    if changes or node.folder:
        return bool(changes)
    # Whoever deleted a copy that may have been empty did not mean the bytes.
    return v.link.maybe_bare or await contents.saved_to(side)


async def one_sided(v: Visit, side: int, contents: Contents) -> bool:
    """The node is only on `side`. True if it has been restored or unlinked, and needs another look."""
    link, lost = v.link, 1 - side
    returned, rewound = link.sides[side].absent, link.sides[lost].epoch < v.ctx.epochs[lost]
    link.sides[lost].absent = True
    if link.sides[lost].awaited and not link.sides[side].awaited:
        link.needed = link.sides[lost].awaited = False  # those that needed it went with it, or will ask elsewhere
        v.out.notify(link.waiters, Retry())
    if link.intent and link.intent.side == side:
        await recover(v, contents)
    if not v.ctx.writable(side) or rewound or returned or link.needed or link.undelete:
        keep = True
    elif keep := await edited(v, side, contents):
        v.report_conflict("delete", side, ("edited", "deleted") if side == 0 else ("deleted", "edited"))
    if keep and v.ctx.writable(lost):
        withdraw(v, side)
        await _bring_back(v, side, whole=returned or link.undelete)
        return True
    if not keep:
        await _remove(v, side)
    return False


async def _bring_back(v: Visit, side: int, whole: bool) -> None:
    link, lost, node = v.link, 1 - side, v.node(side)
    link.needed = True
    if link.undelete and node.folder:
        async for below in subtree(v.ctx, side, node):
            await v.out.stream(v.key(side, below.id), Look(side, below.id, below.handle, keep=True))
    # Restoring a folder restores all that was in it, which is right only if all of it is wanted.
    # Anything restored has its old permissions, which in a new folder may let in people who never had it.
    changed = view(v, side).changed
    if (whole or not node.folder) and not (PARENT in changed and any(map(is_permission, changed))):
        try:
            parent = v.parent_for(side)
            await v.check_readers(lost, parent)
            await (await v.writer(lost)).restore(link.sides[lost].id or "", parent)
        except ParentMissing:
            raise v.await_parent(side, missing=True) from None
        except NameTaken:
            pass  # a new copy can settle the clash; a node in the trashcan cannot be renamed
        if await v.read(lost):  # it may also have come back with its folder, or be outside the route
            v.did(f"restored on {v.name(lost)}")
            link.sides[0].absent = link.sides[1].absent = link.needed = False  # or it would pass for a user's restore
            link.to_list = [0, 1] if node.folder else []
            return
    if node.folder:
        async for child in v.ctx.systems[side].children(node):
            await v.out.stream(v.key(side, child.id), Look(side, child.id, child.handle, parted=node.id))
    v.unlink()


def withdraw(v: Visit, side: int) -> None:
    if v.link.removal and v.link.removal.asked and not v.link.removal.cleared:
        v.out.send(keys.deletes(v.ctx.name, side), Deletion(v.out.key, 0))
    v.link.removal = None


async def _remove(v: Visit, side: int) -> None:
    link, node = v.link, v.node(side)
    removal = link.removal = link.removal or Removal()
    if lock := v.real_lock(side):
        removal.ballot = None
        raise Locked(f"deleted on {v.name(1 - side)}, but {lock.holder} has it locked or checked out on {v.name(side)}")
    await v.mirror(side, None)
    folder = v.counterpart(side, node.parent)
    if folder and not v.alone and await v.ctx.chain(1 - side, folder) is None:
        await _go_with_folder(v, side, folder, removal)
    else:
        await _go_alone(v, side, removal)


async def _go_with_folder(v: Visit, side: int, lost_folder: str, removal: Removal) -> None:
    withdraw(v, side)
    v.link.removal = removal = Removal(ballot=removal.ballot)
    node = v.node(side)
    summons = next((summons for summons in reversed(v.link.summonses) if summons.folder == node.parent), None)
    if summons is None:
        v.out.send(v.key(1 - side, lost_folder), Look(1 - side, lost_folder, gone=True))
    else:
        if node.folder and (removal.ballot is None or removal.ballot.round != summons.round):
            removal.ballot = await _ask_children(v, side, summons.round)
        if not (removal.ballot and removal.ballot.open_pages):
            vote(v, summons)
    raise Wait(Status.IDLE, f"is to be deleted on {v.name(side)} with its folder", PATIENCE)


async def _go_alone(v: Visit, side: int, removal: Removal) -> None:
    """It takes both the gate's leave and the votes of all that is inside."""
    link, gate = v.link, keys.deletes(v.ctx.name, side)
    if not (removal.asked and removal.ballot and removal.ballot.open_pages):
        count, now = await _measure(v, side)
        if not removal.asked or (count < removal.asked and not removal.cleared):
            # Nodes that were moved out first do not count, so the gate must count again once they have left.
            v.out.send(gate, Deletion(v.out.key, 0 if removal.asked else count))
            removal.asked = count
        # Votes can be old. They stand only if nothing in the folder has changed since they were called for.
        if link.folder and (removal.ballot is None or removal.subtree != now):
            round = f"{v.node(side).id}/{link.rounds}/{now.hex()}"
            removal.subtree, removal.ballot = now, await _ask_children(v, side, round)
    if not removal.cleared:
        raise Wait(Status.HELD, f"deleted on {v.name(1 - side)}; not yet on {v.name(side)}", PATIENCE * 12)
    if removal.ballot and removal.ballot.open_pages:
        raise await_votes(removal.ballot, "waits for the nodes inside it before it is deleted")
    try:
        await (await v.guard(side)).trash(v.node(side))
    except BothwaysError:
        removal.ballot = None
        raise
    v.nodes[side], link.sides[side].absent, link.removal = None, True, None
    v.did(f"moved to the trashcan on {v.name(side)}")


async def _measure(v: Visit, side: int) -> tuple[int, bytes]:
    """How many nodes a delete would take, and a fingerprint of them all that any edit changes."""
    count, total, unclear = 1, 0, []
    if v.link.folder:
        async for node in subtree(v.ctx, side, v.node(side)):
            count += 1
            # Edits of permissions and comments move no time, and a listing may not show them.
            if node.permissions is None or (node.partial and node.revision is None):
                unclear.append((node.id, node.handle))
            else:
                total ^= _state(node)
    for start in range(0, len(unclear), PAGE):
        for whole in await together(v.ctx.systems[side].get(*each) for each in unclear[start : start + PAGE]):
            total ^= _state(whole) if whole else 0
    return count, total.to_bytes(8)


def _state(node: Node) -> int:
    place = node.id, node.parent, node.name
    traceless = permission_fields(node.permissions or INHERITED), dict(node.extras)
    state = (*place, node.label, node.audit.modified, node.lock and node.lock.holder, *traceless)
    return int.from_bytes(fingerprint(state))


async def _ask_children(v: Visit, side: int, round: str) -> Ballot:
    children = [child.id async for child in v.ctx.systems[side].children(v.node(side))]
    return await open_ballot(v, side, round, children, deleting=True)
