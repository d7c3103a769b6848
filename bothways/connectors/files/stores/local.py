"""A folder on this machine. Every path is opened step by step, so that no link can lead out of it."""

import errno
import fcntl
import os
import signal
import stat
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress

from bothways.connectors.files.names import OURS
from bothways.connectors.files.stores.base import CHUNK, MOUNTED, Item, Steps, Store

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Not blocking, in case a pipe has taken the file's place.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def _item(status: os.stat_result, device: int) -> Item | None:
    if stat.S_ISREG(status.st_mode):
        size, modified = status.st_size, status.st_mtime_ns
        marker, trace = f"{size}.{modified}.{status.st_ctime_ns}", f"{status.st_ino}.{size}.{modified}"
        return Item(False, size, modified // 1_000_000, marker, trace, status.st_ctime)
    if stat.S_ISDIR(status.st_mode):
        marker = MOUNTED if status.st_dev != device else ""
        return Item(True, 0, status.st_mtime_ns // 1_000_000, marker, str(status.st_ino))
    return None


class Local(Store):
    @contextmanager
    def _open(self, folder: Steps) -> Iterator[int]:
        fd = os.open(self.settings.url, _FOLDER)
        try:
            for step in folder:
                try:
                    above, fd = fd, os.open(step, _FOLDER, dir_fd=fd)
                except NotADirectoryError:
                    raise FileNotFoundError(errno.ENOENT, "No such folder", step) from None
                os.close(above)
            yield fd
        finally:
            os.close(fd)

    def list(self, folder: Steps) -> dict[str, Item]:
        found = {}
        with self._open(folder) as fd, os.scandir(fd) as entries:
            device = os.fstat(fd).st_dev
            for entry in entries:
                try:
                    if item := _item(entry.stat(follow_symlinks=False), device):
                        found[entry.name] = item
                except FileNotFoundError:
                    continue
        return found

    def stat(self, path: Steps) -> Item | None:
        try:
            if not path:
                return _item(os.stat(self.settings.url), os.stat(os.path.dirname(self.settings.url)).st_dev)
            with self._open(path[:-1]) as fd:
                return _item(os.lstat(path[-1], dir_fd=fd), os.fstat(fd).st_dev)
        except FileNotFoundError:
            return None

    def _file(self, path: Steps) -> int:
        with self._open(path[:-1]) as fd:
            return os.open(path[-1], _FILE, dir_fd=fd)

    def read(self, path: Steps, size: int) -> Generator[bytes, None, None]:
        with open(self._file(path), "rb", buffering=0) as file:
            while chunk := file.read(min(size + 1, CHUNK)):
                yield chunk

    def put(self, path: Steps, chunks: Iterable[bytes], size: int, modified: int = 0) -> None:
        with self._open(path[:-1]) as fd:
            made = os.open(path[-1], os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=fd)
        with open(made, "wb") as file:
            file.writelines(chunks)
            file.flush()
            if modified > 0:
                with suppress(PermissionError):  # as on some network shares
                    os.utime(made, ns=(modified * 1_000_000,) * 2)
            os.fsync(made)

    def mkdir(self, path: Steps) -> None:
        with self._open(path[:-1]) as fd:
            # Files from private folders end up in ours.
            os.mkdir(path[-1], 0o700 if path == (OURS,) else 0o777, dir_fd=fd)

    def move(self, path: Steps, to: Steps, folder: bool = False) -> None:
        with self._open(path[:-1]) as here, self._open(to[:-1]) as there:
            with suppress(FileNotFoundError):
                # Where letter case is ignored, a file is in its own way.
                if not os.path.samestat(os.lstat(to[-1], dir_fd=there), os.lstat(path[-1], dir_fd=here)):
                    raise FileExistsError(errno.EEXIST, "File exists", to[-1])
            os.rename(path[-1], to[-1], src_dir_fd=here, dst_dir_fd=there)
            os.fsync(there)

    def replace(self, path: Steps, to: Steps) -> None:
        with self._open(path[:-1]) as here, self._open(to[:-1]) as there:
            with suppress(FileNotFoundError), open(self._file(path), "rb") as new:
                self._match_access(new.fileno(), os.lstat(to[-1], dir_fd=there))
            os.replace(path[-1], to[-1], src_dir_fd=here, dst_dir_fd=there)
            os.fsync(there)

    def _match_access(self, fd: int, old: os.stat_result) -> None:
        if stat.S_ISREG(old.st_mode):
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(PermissionError):
                    os.fchown(fd, *owner)
            with suppress(PermissionError):
                os.fchmod(fd, old.st_mode & 0o777)

    def copy(self, path: Steps, to: Steps, size: int) -> None:
        # A hard link costs nothing, and also keeps what a program that has the file open goes on to write.
        with self._open(path[:-1]) as here, self._open(to[:-1]) as there:
            try:
                os.link(path[-1], to[-1], src_dir_fd=here, dst_dir_fd=there, follow_symlinks=False)
            except OSError:
                self.put(to, self.read(path, size), size)

    def remove(self, path: Steps) -> None:
        with self._open(path[:-1]) as fd:
            os.unlink(path[-1], dir_fd=fd)

    def is_open(self, path: Steps) -> bool:
        """Linux refuses a read lease on such a file. It answers the file's owner and root, on local disks."""
        if sys.platform != "linux":
            return False
        fd = self._file(path)
        try:
            # A writer that comes in the instant that we hold the lease raises a signal, by default a fatal one.
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            # Network file systems, which have no device of their own, refuse leases for other reasons too.
            return error.errno == errno.EAGAIN and os.major(os.fstat(fd).st_dev) != 0
        finally:
            os.close(fd)
        return False
