"""What the settings of all systems on the web have in common: an address, whom to trust, and a login."""

import base64
import ssl
from pathlib import Path

from pydantic import HttpUrl, SecretStr

from bothways.errors import ConfigError


def web_address(text: str, example: str) -> HttpUrl:
    """Raises ValueError, for a validator. Addresses are shown in messages, so one must hold no secret."""
    try:
        url = HttpUrl(text)
    except ValueError:
        raise ValueError(f"must be an address such as {example}") from None
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("must hold no login, query or fragment")
    return url


def one_line(secret: SecretStr | None) -> SecretStr | None:
    """Raises ValueError, for a validator, unless it fits in a header."""
    if secret and not ((text := secret.get_secret_value()).isascii() and text.isprintable()):
        raise ValueError("must be one line of ASCII")
    return secret


def trusting(ca: Path | None) -> ssl.SSLContext:
    """The authorities in that file, or else the system's."""
    try:
        return ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise ConfigError(f"{ca} cannot be loaded as PEM: {error}") from error


def presenting(context: ssl.SSLContext, certificate: Path | None, key: Path | None) -> ssl.SSLContext:
    """With our own certificate, if there is one."""
    if certificate:
        try:
            # An empty password makes an encrypted key an error instead of a prompt.
            context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise ConfigError(f"{certificate} cannot be loaded as PEM, with its key: {error}") from error
    return context


def basic_login(credential: str, encoding: str = "utf-8") -> str:
    """The value of an Authorization header."""
    return f"Basic {base64.b64encode(credential.encode(encoding)).decode()}"
