"""A route: which two folders are kept in step, and by what rules."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field

from bothways.connectors.base import Connector
from bothways.lenses.settings import LensRules


class RouteRules(LensRules):
    """Everything under a route's name in the config, apart from its ends."""

    prefer: str | None = Field(None, description="The system that wins every conflict. Without it, the later edit.")
    export_restricted: bool = Field(
        False, description="Also send what not everyone may read to a place without permissions, such as a folder."
    )
    poll: float = Field(0.5, gt=0, description="Seconds between looks at an idle change feed.")
    walk: float = Field(30, gt=0, description="Seconds between tree walks, when a system has no change feed.")
    compare: float = Field(86_400, gt=0, description="Seconds between background comparisons of the two trees.")
    lease: int = Field(
        30, ge=0, le=3600, description="Seconds until another install may take over from a silent one. 0: no lease."
    )


class End(NamedTuple):
    system: Connector
    path: str
    writable: bool = True

    def __str__(self) -> str:
        return f"{self.system.name}:{self.path}"


@dataclass(frozen=True)
class Route:
    """Sides are numbered as named: 0 is the first of `between`, or `from`."""

    name: str
    ends: tuple[End, End]
    rules: RouteRules
