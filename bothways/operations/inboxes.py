"""The inboxes of pushed sources, in a backup. Their senders will not send them again."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bothways.agents.hosts.archive import Piece, read_pieces
from bothways.connectors.rows.store import INBOX, Store
from bothways.errors import ConfigError
from bothways.settings import Config

_PIECE = 1 << 20


def _inbox(config: Config, system: str) -> Path:
    return config.state / "systems" / system / INBOX


def pieces(config: Config) -> Iterator[Piece]:
    """To be taken after the tables, so that no cursor is ahead of its inbox."""
    for name in config.systems:
        if (inbox := _inbox(config, name)).exists():
            with tempfile.TemporaryDirectory(dir=config.state) as folder, closing(Store(inbox)) as store:
                with closing(Store(file := Path(folder, INBOX))) as copy:
                    store.copy_to(copy)
                with file.open("rb") as stream:
                    while data := stream.read(_PIECE):
                        yield Piece(name, data)


def restore(config: Config, backup: Path) -> None:
    """An inbox that is still there is newer than its backup, and stays."""
    config.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=config.state) as folder:
        files = {name: Path(folder, str(number)) for number, name in enumerate(config.systems)}
        for name, data in read_pieces(backup):
            if name not in files:
                raise ConfigError(f"{backup} holds the inbox of {name}. Add that system to the config first.")
            with files[name].open("ab") as stream:
                stream.write(data)
        for name, file in files.items():
            if file.exists():
                _put_back(file, _inbox(config, name))


def _put_back(file: Path, inbox: Path) -> None:
    with closing(Store(file)) as saved, closing(Store(inbox)) as present:
        if present.note("identity") == saved.note("identity") and present.last() >= saved.last():
            return
        if present.last() and present.note("identity") != saved.note("identity"):
            raise ConfigError(f"{inbox} holds other records than the backup's. Move it away first.")
        saved.copy_to(present)
