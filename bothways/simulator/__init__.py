"""A simulated Alfresco Community repository, for tests, demos and benchmarks. See docs/simulator.md.

It imports nothing from the rest of Bothways, so that its mistakes and the connector's cannot cancel out.
"""

from .faults import Faults
from .server import serve
from .simulator import Backup, Simulator
from .view import Commit, NodeView, View

__all__ = ["Backup", "Commit", "Faults", "NodeView", "Simulator", "View", "serve"]
