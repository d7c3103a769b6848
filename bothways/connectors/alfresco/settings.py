"""What the config says about one Alfresco."""

import re
import ssl
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from bothways.connectors.base import SystemSettings
from bothways.connectors.web import one_line, presenting, trusting, web_address

_PASTED = re.compile(r"(.+?://.+?)/(share/?$|share/page\b|alfresco/(api|s|service|webdav)\b)")


class ImporterSettings(SystemSettings):
    folder: Path = Field(description="Where batches are put. The server must be able to read it.")
    on_server: str | None = Field(None, description="That folder's path on the server, if it is another there.")


class AlfrescoSettings(SystemSettings):
    url: str = Field(description="The server's address, with or without /alfresco.")
    user: str | None = Field(None, description="The sync account. It should be an administrator.")
    password: SecretStr | None = Field(None, description="That account's password.")
    auth: Literal["ticket", "basic", "bearer"] = Field("ticket", description="How to sign in.")
    token: SecretStr | None = Field(None, description="For `bearer`: a fixed access token.")
    token_url: str | None = Field(None, description="For `bearer`: the OAuth2 endpoint that issues tokens.")
    client_id: str = Field("alfresco", description="The OAuth2 client to ask `token_url` as.")
    client_secret: SecretStr | None = Field(None, description="That client's secret, if it has one.")
    tracking_secret: SecretStr | None = Field(None, description="The server's `solr.sharedSecret`.")
    tracking_certificate: Path | None = Field(None, description="PEM client certificate for the tracking API.")
    tracking_key: Path | None = Field(None, description="Its unencrypted PEM key, if in a file of its own.")
    tracking_url: str | None = Field(None, description="The tracking API's server, if not the one at `url`.")
    share_url: str | None = Field(None, description="Share's address, to reset its cache after a dashboard changes.")
    ca: Path | None = Field(None, description="PEM file of the authorities to trust, in place of the system's.")
    language: str = Field(
        "en", pattern="^[a-z]{2,3}$", description="The language in which titles and descriptions are synced."
    )
    packages: bool = Field(True, description="Create nodes in content packages, which keep authors and dates.")
    importer: ImporterSettings | None = Field(
        None, description="Create documents through the server's bulk importer, from a disk that it shares."
    )
    connections: int = Field(32, ge=2, le=1024, description="Most requests in flight, per worker.")

    @field_validator("url", "tracking_url", "token_url", "share_url")
    @classmethod
    def _web_address(cls, text: str | None) -> str | None:
        if text is not None:
            web_address(text, "https://alfresco.example.org")
        return text

    @field_validator("url", "tracking_url")
    @classmethod
    def _repository_address(cls, text: str | None) -> str | None:
        if text and (pasted := _PASTED.match(text)):
            raise ValueError(f"must be the repository's own address, not Share's or an API's. Try {pasted[1]}")
        return text

    @field_validator("token", "tracking_secret")
    @classmethod
    def _fits_a_header(cls, secret: SecretStr | None) -> SecretStr | None:
        return one_line(secret)

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        login = self.user and self.password
        if self.auth != "bearer" and (self.token or self.token_url):
            raise ValueError("`token` and `token_url` need `auth: bearer`")
        if self.auth != "bearer" and not login:
            raise ValueError("`user` and `password` are needed to sign in")
        if self.auth == "bearer" and bool(self.token) == bool(self.token_url):
            raise ValueError("`auth: bearer` needs either `token` or `token_url`")
        if self.token_url and not (login or self.client_secret):
            raise ValueError("`token_url` needs `user` and `password`, or `client_secret`")
        if self.share_url and not login:
            raise ValueError("`share_url` needs `user` and `password`")
        if self.tracking_key and not self.tracking_certificate:
            raise ValueError("`tracking_key` needs `tracking_certificate`")
        return self

    def tls(self) -> ssl.SSLContext:
        return presenting(trusting(self.ca), self.tracking_certificate, self.tracking_key)
