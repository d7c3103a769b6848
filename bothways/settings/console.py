"""The `console:` section of a config."""

import re

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, TypeAdapter, ValidationError, field_validator

TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{1,500}")


class ConsoleSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    port: int = Field(default=8400, ge=0, le=65535, description="On 127.0.0.1. 0 takes any free port.")
    token: SecretStr | None = Field(
        default=None, description="Without it, one is drawn and kept in `console-token`, in the state folder."
    )
    names: tuple[str, ...] = Field(default=(), description="Host names under which a reverse proxy serves the console.")
    webhook: SecretStr | None = Field(
        default=None, description="A URL to tell of conflicts, parked nodes, holds and long outages."
    )
    outage_seconds: float = Field(default=300, ge=0, description="How long an outage lasts before the webhook is told.")

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None and not TOKEN.fullmatch(token.get_secret_value()):
            raise ValueError("use up to 500 letters, digits and ._~+/=- only, as from `openssl rand -hex 24`")
        return token

    @field_validator("webhook")
    @classmethod
    def _is_a_url(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            if url is not None:
                TypeAdapter(HttpUrl).validate_python(url.get_secret_value())
        except ValidationError:
            raise ValueError("must be a URL that starts with https:// or http://") from None
        return url
