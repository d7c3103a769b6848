"""The `kafka:` section of a config. It imports no Kafka client, as every command reads it."""

import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from bothways.errors import ConfigError

NAME_PATTERN = r"^[A-Za-z0-9_-]{1,100}$"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Tls(_Section):
    ca_file: Path | None = Field(default=None, description="Certificates to trust, instead of the system's.")
    cert_file: Path | None = Field(default=None, description="A client certificate, in PEM.")
    key_file: Path | None = Field(default=None, description="Its private key, if that is not in `cert_file`.")

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")  # an error, and no prompt
        except OSError as error:
            files = ", ".join(str(file) for file in (self.ca_file, self.cert_file, self.key_file) if file)
            raise ConfigError(f"kafka.tls: cannot load {files}: {error}") from error
        return context


class Sasl(_Section):
    mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    user: str
    password: SecretStr


class Brokers(_Section):
    brokers: list[Annotated[str, Field(pattern=r"^[^\s/@,;]+:\d{1,5}$")]] = Field(
        min_length=1, description="Where to find the cluster, each as host:port."
    )
    tls: Tls | None = Field(
        default=None, description="`true`, or the files to use. The broker's certificate is verified."
    )
    sasl: Sasl | None = None

    @field_validator("tls", mode="before")
    @classmethod
    def _tls_switch(cls, value: object) -> object:
        return (Tls() if value else None) if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _no_clear_password(self) -> Self:
        if self.sasl and self.sasl.mechanism == "PLAIN" and not self.tls:
            raise ValueError("SASL PLAIN sends the password as it is: add `tls: true`, or use SCRAM-SHA-512")
        return self

    def connection(self, patience_seconds: int) -> dict[str, Any]:
        """The options that every aiokafka client takes."""
        options: dict[str, Any] = {
            "bootstrap_servers": self.brokers,
            "client_id": "bothways",
            "request_timeout_ms": patience_seconds * 1000,
            "security_protocol": ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT"),
            "ssl_context": self.tls and self.tls.context(),
        }
        if sasl := self.sasl:
            options |= {
                "sasl_mechanism": sasl.mechanism,
                "sasl_plain_username": sasl.user,
                "sasl_plain_password": sasl.password.get_secret_value(),
            }
        return options


class KafkaSettings(Brokers):
    name: str = Field(
        default="bothways", pattern=NAME_PATTERN, description="The consumer group, and the topics' prefix."
    )
    partitions: int = Field(
        default=32, ge=1, le=1024, description="Per topic, fixed for life. It caps the number of workers."
    )
    replication: int | None = Field(default=None, ge=1, description="Copies of each topic. Default: min(3, brokers).")
    session_seconds: float = Field(
        default=10, ge=6, le=60, description="How long a silent worker keeps its partitions."
    )
