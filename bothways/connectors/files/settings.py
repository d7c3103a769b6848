"""The settings of a `files` system."""

import re
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, StringConstraints, ValidationInfo, field_validator, model_validator

from bothways.connectors.base import SystemSettings

# Which of the settings for signing in each kind of address takes. The rest take `options` alone.
_LOGINS = {
    "s3": {"user", "password", "endpoint"},
    "sftp": {"user", "password", "key_file", "known_hosts"},
    "http": {"user", "password", "ca"},
    "https": {"user", "password", "ca"},
}


class FilesSettings(SystemSettings):
    url: str = Field(
        min_length=1,
        description="A folder, s3://bucket/prefix, sftp://host/path, a WebDAV https:// address, or any fsspec URL.",
    )
    user: str | None = Field(None, description="The account, or for S3 the access key's id.")
    password: SecretStr | None = Field(None, description="Its password, or for S3 the secret key.")
    endpoint: str | None = Field(None, description="The address of an S3 server other than Amazon's.")
    ca: Path | None = Field(None, description="WebDAV: the certificates to trust, in place of the usual ones.")
    key_file: Path | None = Field(None, description="SFTP: a private key to sign in with.")
    known_hosts: Path | None = Field(None, description="SFTP: the file with the server's key. ~/.ssh/known_hosts.")
    options: dict[str, Any] = Field({}, repr=False, description="Passed to the fsspec back end. Treated as secret.")
    sidecars: bool = Field(True, description="Keep each node's metadata in a file beside it.")
    rescan: float = Field(10, ge=0, description="Seconds from the end of one scan for changes to the next.")
    settle: float = Field(2, ge=0, le=600, description="Seconds that a file must stay unchanged before it is sent.")
    temporary: tuple[Annotated[str, StringConstraints(min_length=1, to_lower=True)], ...] = Field(
        (".tmp", ".part", ".partial", ".filepart", ".crdownload"),
        description="Files whose names end like this are unfinished, and are not sent.",
    )
    longest_path: int = Field(900, ge=100, description="Bytes, from `url` down. Names are shortened to keep to it.")
    connections: int = Field(8, ge=1, le=256, description="The most operations at once.")

    @property
    def scheme(self) -> str:
        """Empty for a local folder."""
        return self.url.partition("://")[0].lower() if "://" in self.url else ""

    @field_validator("url")
    @classmethod
    def _anchored(cls, url: str, info: ValidationInfo) -> str:
        url = url.removeprefix("file://")
        if "://" not in url:
            folder: Path = (info.context or {}).get("folder", Path())
            return str((folder / Path(url).expanduser()).resolve())
        parts = urlsplit(url)
        # A '/', '?' or '#' in a password ends the host early, and its start then passes for a port.
        cut = "@" in url and not re.fullmatch(r"(\[.*\]|[^:]*)(:\d*)?", parts.netloc)
        if cut or parts.password is not None or (parts.username and parts.scheme in _LOGINS):
            raise ValueError("put the account under 'user:' and 'password:', since addresses appear in logs")
        if "=" in parts.query:
            raise ValueError("put what follows the '?' under 'options:', since addresses appear in logs")
        if parts.scheme in _LOGINS and not (parts.hostname and parts.port != 0):
            raise ValueError("it needs a host or a bucket after the '//'")
        return url if url.endswith("://") else url.rstrip("/")

    @model_validator(mode="after")
    def _nothing_unused(self) -> Self:
        for name in sorted(self.model_fields_set & set().union(*_LOGINS.values()) - _LOGINS.get(self.scheme, set())):
            raise ValueError(f"'{name}' does not apply to this kind of url. A back end's own keys go under 'options:'")
        return self

    def secrets(self) -> list[str]:
        found, values = [], [self.password and self.password.get_secret_value(), self.options]
        while values:
            value = values.pop()
            if isinstance(value, dict):
                values += value.values()
            elif isinstance(value, str) and len(value) > 3:
                found.append(value)
        return found
