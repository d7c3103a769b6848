"""What one process knows about a route while it runs. Nothing here needs to survive a restart."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from bothways.agents.counting import Changed
from bothways.agents.lease import Lease
from bothways.agents.offers import Offers
from bothways.connectors.base import Connector, Historic, Versioned, Writable
from bothways.connectors.gather import Gatherer, both, together
from bothways.connectors.sink import Sink
from bothways.errors import Halted
from bothways.fingerprints import ASPECT, NAME, OWNER, PARENT, TYPE, Fields, fingerprint, is_permission
from bothways.lenses.selection import MARKER
from bothways.lenses.stack import Lenses
from bothways.lenses.timetable import Timetable
from bothways.nodes import DOCUMENT, FOLDER, Node, Permissions
from bothways.routes import Route

# The most bytes of small documents that one route holds in memory on their way into a create.
BYTES_IN_FLIGHT = 48 << 20
# How long a read of a folder's ancestors waits for others that need the same.
_LINGER = 0.005
_FOLDERS_REMEMBERED = 10_000
# How long a process rests on word of a pause. It then asks again, in case it has missed the end.
_PAUSE_SECONDS = 60
_MARKED = ASPECT + MARKER
# Starts the id of a folder that only a path template speaks of. Its names follow.
VIRTUAL = "\0/"


class Context:
    def __init__(self, route: Route, clock: Callable[[], float]) -> None:
        self.route = route
        self.name = route.name
        self.clock = clock
        self.lenses = Lenses(route, lambda side: self.roots[side])
        self.systems: tuple[Connector, Connector] = self.lenses.systems
        self.timetable = Timetable(route.rules) if route.rules.schedule or route.rules.window else None
        # The target's ids of the folders that a path template has asked for.
        self.folders: dict[tuple[str, ...], Awaitable[str]] = {}
        target = route.ends[1].system
        self.outlet = target.outlet(route) if isinstance(target, Sink) else None
        # The lists of readers whose keys this process has told that a node uses them, and in which epochs.
        self.cited: dict[str, tuple[int, int]] = {}
        self.offers = Offers(clock)
        # Whether everyone may read a folder, asked once for all the nodes below it that are in hand.
        self.publicity: Gatherer[str, bool] | None = None
        self.roots = ("", "")
        self.binding = b""
        self.epochs = (0, 0)
        # Counts the writes tried, so that a caller can tell when a route has gone quiet.
        self.writes = 0
        self.changed = Changed()
        self._paused_until = float("-inf")
        # Whether the tracker, if it runs here, has made sure which repositories it is talking to.
        self.identified = False
        self.lease = Lease(route, clock, self.doubt)
        self._doubted = clock()
        self._asked = float("-inf")
        self._vouched = asyncio.Event()
        self._binding = asyncio.Lock()
        self._preparing = asyncio.Lock()
        self.prepared = [False, False]
        self._bytes = 0
        self._room = asyncio.Condition()
        self._accesses: dict[int, Awaitable[Permissions]] = {}
        self._tops: dict[int, Awaitable[Node]] = {}
        self._ancestors: dict[tuple[int, str], tuple[str, ...]] = {}
        self._chains: dict[tuple[int, str], Awaitable[list[Node] | None]] = {}

    # The two ends

    def writable(self, side: int) -> bool:
        return self.route.ends[side].writable

    async def writer(self, side: int) -> Writable:
        system = self.systems[side]
        assert self.writable(side) and isinstance(system, Writable)
        await self.prepare(side, system)
        return system

    async def prepare(self, side: int, system: Writable) -> None:
        """Call before each write."""
        await self.lease.hold()
        self.writes += 1
        self.changed.note(side)
        await self.make_ready(side, system)

    async def make_ready(self, side: int, system: Writable) -> None:
        if not self.prepared[side]:
            async with self._preparing:
                if not self.prepared[side]:
                    await system.prepare()
                    self.prepared[side] = True

    def shared(self, field: str) -> bool:
        """Whether both ends can hold the field. No other travels."""
        if field == _MARKED and not self.lenses.carries_marker:
            return False
        return self.systems[0].holds(field) and self.systems[1].holds(field)

    def is_targets_own(self, field: str, source: Fields) -> bool:
        """Whether a field of a one-way route's target is its own affair, because the source says nothing of it."""
        silent = field not in source or (field == TYPE and source[TYPE] in (FOLDER, DOCUMENT))
        return silent and not self.writable(0) and self.systems[0].sparse

    @property
    def keeps_versions(self) -> bool:
        return isinstance(self.systems[0], Historic) and isinstance(self.systems[1], Versioned)

    def stamp_key(self, side: int) -> str:
        """Under which this route's stamps are found on `side`. It outlasts renaming the route or a system."""
        return self.roots[1 - side]

    def preferred(self) -> int | None:
        """The side that wins every conflict, if one does."""
        names = [system.name for system in self.systems]
        if not self.writable(0):
            return 0
        return names.index(self.route.rules.prefer) if self.route.rules.prefer in names else None

    def pause(self, on: bool) -> None:
        self._paused_until = self.clock() + _PAUSE_SECONDS if on else float("-inf")
        if on:
            self.doubt()

    def shut(self) -> str | None:
        """Why nothing may be synced just now, if the route is paused or outside its window."""
        if (now := self.clock()) < self._paused_until:
            return "waits for the route to be resumed"
        if self.timetable is None or (opens := self.timetable.opens(now)) <= now:
            return None
        return f"waits for the route's window to open, at {self.timetable.clock_time(opens)}"

    # The roots

    def bind(self, roots: tuple[str, str]) -> None:
        self.roots, self.binding = roots, fingerprint(roots)[:4]

    async def bound(self) -> None:
        """Find the roots by their paths, unless that has been done."""
        if self.binding:
            return
        async with self._binding:
            if not self.binding:
                first, second = [await end.system.locate(end.path) for end in self.route.ends]
                if first is None or second is None:
                    raise self.root_gone(0 if first is None else 1)
                self.bind((first.id, second.id))

    def root_gone(self, side: int) -> Halted:
        return Halted(
            f"{self.route.ends[side]} is not the folder that this route was syncing. If it was deleted, restore it; "
            "if it was moved, put its new path in the config. To start afresh with what is there now, "
            "give the route a new name: equal files are linked and nothing is deleted."
        )

    def inside(self, side: int, node: Node) -> bool:
        return self.roots[side] in node.ancestors

    def path(self, side: int, node: Node) -> str:
        if node.id == self.roots[side]:
            return ""
        return "/".join((*node.path[node.ancestors.index(self.roots[side]) + 1 :], node.name))

    async def get(self, side: int, id: str, handle: str | None = None) -> Node | None:
        """The node, or None if it is deleted or outside the route."""
        node = await self.systems[side].get(id, handle)
        if node and (self.inside(side, node) or id == self.roots[side]):
            return node
        # With its root gone, or another repository at the address, every node would look deleted.
        if id == self.roots[side] or await self.chain(side, self.roots[side]) is None:
            raise self.root_gone(side)
        return None

    async def root(self, side: int) -> Node:
        root = await self.get(side, self.roots[side])
        assert root is not None
        return root

    async def top(self, side: int) -> Node:
        """As `root`, but it may be partial, and one read serves all who ask at about the same time."""

        async def read() -> Node:
            try:
                await asyncio.sleep(_LINGER)
            finally:
                del self._tops[side]
            return await self.systems[side].glance(self.roots[side]) or await self.root(side)

        if side not in self._tops:
            self._tops[side] = asyncio.ensure_future(read())
        return await self._tops[side]

    async def chain(self, side: int, folder: str) -> list[Node] | None:
        """The folder and its ancestors below the root, nearest first. None if it is deleted or outside the route."""
        if folder.startswith(VIRTUAL):
            return []
        if (side, folder) not in self._chains:
            self._chains[side, folder] = asyncio.ensure_future(self._read_chain(side, folder))
        return await self._chains[side, folder]

    async def root_access(self, side: int) -> Permissions:
        """The permissions in force at the root, from a request sent after this call began."""

        async def read() -> Permissions:
            try:
                root = await self.root(side)
            finally:
                del self._accesses[side]
            return await self.systems[side].effective_permissions(root)

        if side not in self._accesses:
            self._accesses[side] = asyncio.ensure_future(read())
        return await self._accesses[side]

    async def _read_chain(self, side: int, folder: str) -> list[Node] | None:
        try:
            await asyncio.sleep(_LINGER)
        finally:
            del self._chains[side, folder]
        system, root = self.systems[side], self.roots[side]
        # Its ancestors are most likely what they were, so they are read along with it.
        ids = self._ancestors.get((side, folder), ())
        node, above = await both(system.glance(folder), together(map(system.glance, ids)))
        while node and root in node.ancestors:
            if ids != (ids := node.ancestors[: node.ancestors.index(root) : -1]):
                above = await together(map(system.glance, ids))
            chain = [node, *filter(None, above)]
            if [link.parent for link in chain] == [*ids, root]:
                if len(self._ancestors) > _FOLDERS_REMEMBERED:
                    self._ancestors.clear()
                self._ancestors[side, folder] = ids
                return chain
            node, above, ids = await system.glance(folder), [], ()  # a folder moved between the reads
        return [] if node and folder == root else None

    # Restores from backup. A server that has been away may come back older, and only its feed can tell.

    @property
    def vouched(self) -> bool:
        return self._vouched.is_set()

    def doubt(self) -> None:
        self._doubted, self.identified = self.clock(), False
        self._vouched.clear()

    def hear(self, epochs: tuple[int, int]) -> None:
        if epochs != self.epochs:
            self.epochs = (max(epochs[0], self.epochs[0]), max(epochs[1], self.epochs[1]))

    def vouch(self, epochs: tuple[int, int], polled: float) -> None:
        """Both feeds were read, starting at `polled` or later."""
        self.hear(epochs)
        if polled >= self._doubted:
            self._vouched.set()

    def may_ask(self) -> bool:
        """One question to the tracker serves every key in the process."""
        if abs(self.clock() - self._asked) < 1:
            return False
        if self._asked < self._doubted:
            self._doubted = self.clock()  # the wait for an answer starts with the first question
        self._asked = self.clock()
        return True

    async def await_vouch(self, seconds: float) -> bool:
        if not self.vouched and (left := self._doubted + seconds - self.clock()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._vouched.wait(), left)
        return self.vouched

    @asynccontextmanager
    async def memory(self, size: int) -> AsyncIterator[None]:
        async with self._room:
            await self._room.wait_for(lambda: not self._bytes or self._bytes + size <= BYTES_IN_FLIGHT)
            self._bytes += size
        try:
            yield
        finally:
            self._bytes -= size
            async with self._room:
                self._room.notify_all()


def permissions_of(chain: list[Node]) -> list[Permissions]:
    return [node.permissions for node in chain if node.permissions is not None]


def are_one(first: Node, second: Node) -> bool:
    """Whether two roots are more than folders: a site, say, has members and settings that merge like any node's."""
    return first.type == second.type != FOLDER


def is_roots_own(field: str, first: Node | None, second: Node | None) -> bool:
    """A root's place and owner are each side's own, and as a rule so are its permissions."""
    return field in (NAME, PARENT, OWNER) or (
        is_permission(field) and not (first and second and shares_access(first, second))
    )


def shares_access(first: Node, second: Node) -> bool:
    """Whether two roots are one thing, such as a site, whose permissions are part of it and merge like any node's."""
    closed = all(root.permissions and not root.permissions.inherit for root in (first, second))
    return closed and are_one(first, second) and first.name == second.name
