"""What the config says about one CMIS repository."""

from typing import Literal

from pydantic import Field

from bothways.connectors.basic import BasicSettings


class CmisSettings(BasicSettings):
    url: str = Field(description="The service address of the browser binding.")
    repository: str | None = Field(None, description="The repository's id, if the server has several.")
    feed: Literal["auto", "log", "none"] = Field(
        "auto", description="How changes are found. `auto` takes the change log, unless it is known to be a dummy."
    )
    permissions: bool = Field(True, description="With `false`, it counts as a place without permissions.")
    ignore_denies: bool = Field(False, description="With `true`, an Alfresco is accepted, though it shows no denies.")
    trash: str = Field(
        "/Bothways trash", pattern="^(/[^/]+)+$", description="The folder that deleted nodes are moved to."
    )
