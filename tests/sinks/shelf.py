"""The smallest sink: a dict. It is also the example to start a new one from."""

from bothways.connectors.base import SystemSettings
from bothways.connectors.sink import Held, Outlet, Receipt, Sink
from bothways.errors import Rejected, Unavailable


class Shelf(Sink, Outlet):
    Settings = SystemSettings

    def __init__(self, clock):
        super().__init__("shelf", clock)
        self.items, self.calls = {}, []
        self.down, self.made, self.reply, self.bad = False, "first", None, set()

    def paths(self):
        return sorted("/".join(item.path) for item in self.items.values())

    def at(self, path):
        return next(item for item in self.items.values() if "/".join(item.path) == path)

    def outlet(self, route):
        return self

    async def close(self):
        pass

    async def check(self, writing=True):
        return []

    async def generation(self):
        if self.down:
            raise Unavailable("the shelf is down")
        return self.made

    async def put(self, item):
        await self.generation()
        self.calls.append(("put", item.node.name))
        if item.node.name in self.bad:
            raise Rejected("it does not fit")
        self.items[item.node.id] = item
        return Receipt(memo=(item.memo or 0) + 1, reply=self.reply and self.reply(item))

    async def remove(self, gone):
        await self.generation()
        if item := self.items.pop(gone.id, None):
            self.calls.append(("remove", item.node.name))

    async def holdings(self):
        for id, item in list(self.items.items()):
            yield Held(id, item.digest)
