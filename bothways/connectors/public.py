"""An outlet into a place that has no permissions, and takes nodes as flat records."""

from abc import abstractmethod

from bothways.connectors.base import Writable
from bothways.connectors.sink import Access, Gone, Item, Outlet, Receipt
from bothways.errors import ConfigError, Rejected
from bothways.fingerprints import INHERIT
from bothways.lenses.reshaping import record_of
from bothways.mapping import PATH, Record
from bothways.nodes import Value
from bothways.routes import Route


def check_writable(route: Route, key: str) -> None:
    if not isinstance(source := route.ends[0].system, Writable):
        raise ConfigError(f"{source.name} can only be read, so nothing can be written back to it. Remove '{key}:'.")


class PublicOutlet(Outlet):
    """A node that not everyone may read is taken out again and parked. Its shape is then the reason."""

    folders = False

    def __init__(self, route: Route) -> None:
        self.route, self._system = route, route.ends[1].system.name
        if route.ends[1].path != "/":
            raise ConfigError(f"{self._system} has no folders. Write just its name under 'to:'.")
        if route.ends[0].system.holds(INHERIT) and not route.rules.export_restricted:
            self.access = Access.PUBLIC

    @abstractmethod
    def form(self, item: Item) -> Value:
        """As `shape`, for a node that may go there. It is never text."""

    @abstractmethod
    async def write(self, item: Item) -> Receipt:
        """As `put`, likewise."""

    def record(self, item: Item) -> Record:
        path = item.public_path if self.access is Access.PUBLIC else item.path
        return record_of(item.node, "") | ({PATH: path[:-1]} if path[:-1] else {})

    def shape(self, item: Item) -> Value:
        if item.node.folder and not self.folders:
            return None
        if self.access is Access.PUBLIC and not (item.readers and item.readers.public):
            return (
                f"not everyone may read it, and {self._system} has no permissions. Set `export_restricted` to send it"
            )
        return self.form(item)

    def fault(self, item: Item) -> str | None:
        return item.shape if isinstance(item.shape, str) else None

    async def put(self, item: Item) -> Receipt:
        if (reason := self.fault(item)) is None:
            return await self.write(item)
        if item.memo is not None or item.unsure:
            await item.remember(await self.remove(Gone(item.node.id, item.version, item.memo, item.unsure)))
        raise Rejected(reason)
