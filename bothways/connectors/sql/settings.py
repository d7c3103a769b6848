"""What the config says about one table or query."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from bothways.connectors.rows.settings import RowSettings


class SqlSettings(RowSettings):
    url: SecretStr = Field(description="As SQLAlchemy has it: postgresql://user@host/name, or sqlite:///file.db.")
    password: SecretStr | None = Field(None, description="The password, so that it need not be escaped for the url.")
    table: str | None = Field(None, description='The table or view, as "name" or "schema.name".')
    query: str | None = Field(None, description="A SELECT, in place of `table`.")
    blob: str | None = Field(None, description="The column with the document's bytes, in place of `file`.")
    checksum: str | None = Field(None, description="A column that changes whenever `blob` does.")
    watermark: str | None = Field(None, description="A column, such as a time of change, that rises with every edit.")
    overlap: float = Field(900, ge=0, description="Seconds that the source's longest transaction may stay open.")
    poll: float = Field(10, ge=0, description="Seconds between looks at the watermark.")
    connections: int = Field(4, ge=1, le=64, description="Most queries in flight, per worker.")
    driver: dict[str, Any] = Field(
        {}, repr=False, description="For SQLAlchemy's dialect, such as {thick_mode: true} for Oracle."
    )

    @field_validator("url")
    @classmethod
    def _address(cls, secret: SecretStr, info: ValidationInfo) -> SecretStr:
        try:
            url = make_url(secret.get_secret_value())
        except (ArgumentError, ValueError):
            raise ValueError("must be an address such as postgresql://user@host/name or sqlite:///file.db") from None
        if url.get_backend_name() != "sqlite":
            # The rest of a password with an @ in it would pass for the host, which errors name.
            if "@" in f"{url.host}{url.database}" or (url.password and not url.database and "@" in str(url.query)):
                raise ValueError("seems to hold a password with an @ in it. Put that under `password`")
            return secret
        if not url.database:
            raise ValueError("must name a file, as sqlite:///file.db does")
        file = Path((info.context or {}).get("folder", ""), url.database).absolute()
        return SecretStr(url.set(database=str(file)).render_as_string())

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("needs either `table` or `query`")
        if not self.key:
            raise ValueError("needs `key`: the column that tells a row from all others, and never changes")
        if self.blob and self.file:
            raise ValueError("the bytes come from either `blob` or `file`, not both")
        if bool(self.file) != bool(self.files):
            raise ValueError("`file` says where a row's file is, and `files` the folder that it is in. Give both")
        if self.checksum and not self.blob:
            raise ValueError("`checksum` needs `blob`")
        return self
