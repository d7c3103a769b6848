"""What a place must do to hold files."""

import os
import secrets
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from typing import NamedTuple

from bothways.connectors.files.names import OURS
from bothways.connectors.files.settings import FilesSettings

Steps = tuple[str, ...]  # a path, from the top down
CHUNK = 1 << 20
PART = f"{OURS}-part-"
_PROCESS = secrets.token_hex(3)


class Item(NamedTuple):
    """A file or folder as it is now. Links and devices are never shown."""

    folder: bool
    size: int = 0
    modified: int = 0  # epoch milliseconds
    # Changes whenever the bytes may have. For a folder, it only says whether something is mounted there.
    marker: str = ""
    # Survives a rename, and is seldom shared by two files. Empty if nothing does.
    trace: str = ""
    # When it was last written to, in epoch seconds, whatever `modified` has been set to.
    touched: float = 0


MOUNTED = "mounted"


class Store(ABC):
    """Failures are OSErrors: FileNotFoundError, FileExistsError, PermissionError, and ConnectionError for an outage."""

    # True for object stores: a file appears whole or not at all, and a folder is only the start of some names.
    flat = False
    # True where writing a file may make the folders that its path lacks.
    makes_folders = False

    def __init__(self, settings: FilesSettings) -> None:
        self.settings = settings

    def close(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def list(self, folder: Steps) -> dict[str, Item]:
        """All of the folder, or an error."""

    @abstractmethod
    def stat(self, path: Steps) -> Item | None: ...

    @abstractmethod
    def read(self, path: Steps, size: int) -> Generator[bytes, None, None]: ...

    @abstractmethod
    def put(self, path: Steps, chunks: Iterable[bytes], size: int, modified: int = 0) -> None:
        """Write a new file, with that time if the place allows."""

    @abstractmethod
    def mkdir(self, path: Steps) -> None: ...

    @abstractmethod
    def move(self, path: Steps, to: Steps, folder: bool = False) -> None:
        """Raises FileExistsError rather than replace a file."""

    @abstractmethod
    def replace(self, path: Steps, to: Steps) -> None:
        """Put a file in another's place, in one step."""

    @abstractmethod
    def copy(self, path: Steps, to: Steps, size: int) -> None: ...

    @abstractmethod
    def remove(self, path: Steps) -> None:
        """Of a file."""

    def is_open(self, path: Steps) -> bool:
        """True if some program is known to have the file open for writing."""
        return False

    def hold_open(self, folder: Steps) -> None:  # noqa: B027
        """Keep a folder from vanishing with the last file in it."""

    def part(self, folder: Steps, owner: str) -> Steps:
        """A name to write under until the file is whole. It says whose it is, so that leftovers can be cleared."""
        return (*folder, f"{PART}{owner}-{os.getpid()}-{_PROCESS}-{secrets.token_hex(4)}")


def is_abandoned(part: str, owner: str) -> bool:
    """Whether a process that used the same index left this unfinished file, and has ended."""
    match part.removeprefix(PART).split("-"):
        case [whose, pid, process, _] if whose == owner and pid.isdecimal() and len(pid) < 10:
            if int(pid) == os.getpid():
                return process != _PROCESS
            try:
                os.kill(int(pid), 0)
            except OSError as error:
                return isinstance(error, ProcessLookupError)
    return False
