"""One layer of a lens."""

from bothways.nodes import Node


class Pane:
    async def show(self, node: Node) -> Node:
        """From the system towards the engine. Raises Rejected for a node that cannot be shown."""
        return node

    async def unshow(self, node: Node) -> Node:
        """The other way. What `show` hid need not come back: only differences are ever written."""
        return node
