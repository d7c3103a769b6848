"""What the config says about one manifest."""

import codecs
from pathlib import Path

from pydantic import Field, field_validator

from bothways.connectors.rows.settings import RowSettings


class ManifestSettings(RowSettings):
    url: Path = Field(description="The CSV file or .xlsx workbook. Its folder is the default for `files`.")
    sheet: str | None = Field(None, description="The sheet to read, if more than one lists files.")
    encoding: str | None = Field(None, description='Of a CSV file that is not Unicode, such as "cp1252".')

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError("is no known encoding. Western Windows uses cp1252") from None
