"""What the config says about a chain as a system, and about a route to one."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf, ValidationInfo

from bothways.chains import Chain
from bothways.connectors.base import SystemSettings
from bothways.connectors.rows.settings import Filled
from bothways.mapping.settings import Several, chain_named
from bothways.routes import RouteRules


def _chain(value: object, info: ValidationInfo) -> Any:
    return value if isinstance(value, Chain) else chain_named(value, info)


class ChainSettings(SystemSettings):
    chain: Annotated[InstanceOf[Chain], BeforeValidator(_chain)] = Field(description="Its name under `chains:`.")
    key: Several[str] = Field(
        (), description="Source: the fields that tell a record from all others. Target: the reply's field with its key."
    )
    items: str | None = Field(None, description="Source: the field that lists the records. Else the payload itself.")
    name: Filled | None = Field(None, description="Source: the field or template for a document's name. Else the key.")
    content: str | None = Field(None, description="Source: the field whose text or bytes are the document's content.")
    next: str | None = Field(None, description="Polled source: the reply's field that leads to the next page.")
    rescan: float = Field(300, ge=1, description="Polled source: seconds between readings. Each `sync` makes one too.")


class ChainRules(RouteRules):
    write_back: Several[str] = Field((), description="Fields of the reply that become properties of the source node.")
    on_remove: Literal["send", "nothing"] = Field("send", description="What to do when a node leaves the route.")
    folders: bool = Field(False, description="Send folders too.")
    content: bool = Field(False, description="Send each document's bytes, as the field `node.content`.")
