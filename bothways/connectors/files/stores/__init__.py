"""The places that hold files, behind one small blocking interface."""

from bothways.connectors.files.settings import FilesSettings
from bothways.connectors.files.stores.base import Store
from bothways.connectors.files.stores.local import Local
from bothways.connectors.files.stores.remote import Remote, Sftp
from bothways.connectors.files.stores.webdav import WebDav

_BY_SCHEME: dict[str, type[Store]] = {"": Local, "http": WebDav, "https": WebDav, "sftp": Sftp}


def store_for(settings: FilesSettings) -> Store:
    """Does no I/O. Raises ConfigError if a package is missing."""
    return _BY_SCHEME.get(settings.scheme, Remote)(settings)
