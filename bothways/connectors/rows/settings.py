"""How a row becomes a document."""

from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from bothways.connectors.base import SystemSettings
from bothways.mapping.settings import Several
from bothways.mapping.templates import Template


def _column_or_template(text: str) -> str:
    Template(text)
    return text


Filled = Annotated[str, Field(min_length=1), AfterValidator(_column_or_template)]


class ScanSettings(SystemSettings):
    rescan: float = Field(
        900, ge=0, description="Seconds between full reads of the source. Each `bothways sync` makes one too."
    )


class RowSettings(ScanSettings):
    key: Several[str] = Field((), description="The column, or columns, that tell a row from all others for good.")
    file: Filled | None = Field(None, description='The column with the file\'s path, or a template: "{year}/{id}.pdf".')
    files: Path | None = Field(None, description="The folder that holds the files. No path may lead out of it.")
    without_content: Literal["park", "create"] = Field("park", description="What to do with a row that has no file.")
    name: Filled | None = Field(None, description="The column or template for the name. Else the file's, or the key.")
    mime: str | None = Field(None, description="The column with the MIME type. Else it follows from the name.")
    created: str | None = Field(None, description="The column with the time of creation. Else `cm:created`.")
    creator: str | None = Field(None, description="The column with the author's user name. Else `cm:creator`.")
    modified: str | None = Field(None, description="The column with the time of the last edit. Else `cm:modified`.")
    modifier: str | None = Field(None, description="The column with the last editor. Else `cm:modifier`.")
    columns: Several[str] = Field((), description="The columns that become properties. Else all not named above.")
    geometry: Several[str] = Field((), description="Columns with shapes, which become WKT in longitude and latitude.")
    crs: str | None = Field(None, description='The coordinate system of shapes that name none, such as "EPSG:7853".')
    order: Literal["dmy", "mdy"] | None = Field(None, description="How `created` and `modified` mean 03/04/2020.")
    zone: ZoneInfo | None = Field(None, description="The time zone of times that name none. Without it, UTC.")
