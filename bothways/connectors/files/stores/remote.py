"""Any fsspec back end. Only calls that take one literal path are used: the others expand '*' and '[' in names."""

import errno
import os
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bothways.connectors.files.names import OURS
from bothways.connectors.files.settings import FilesSettings
from bothways.connectors.files.stores.base import CHUNK, Item, Steps, Store
from bothways.errors import BothwaysError, ConfigError

# By scheme: the extra, and its package.
_EXTRAS = {
    "s3": ("s3", "s3fs"),
    "sftp": ("sftp", "sshfs"),
    **dict.fromkeys(("az", "abfs"), ("azure", "adlfs")),
    **dict.fromkeys(("gs", "gcs"), ("gcs", "gcsfs")),
    "gdrive": ("gdrive", "gdrive_fsspec"),
    "msgd": ("onedrive", "msgraphfs"),
    "dropbox": ("dropbox", "dropboxdrivefs"),
    "box": ("box", "boxfs"),
}
_FLAT = ("s3", "az", "abfs", "gs", "gcs")
_KEEP = f"{OURS}-folder"
# Each back end has its own words for these.
_TAGS = ("ETag", "etag", "md5Hash", "md5Checksum", "content_hash", "generation")
_TIMES = ("LastModified", "last_modified", "mtime", "modified", "modifiedTime", "modified_at", "server_modified")
_LARGEST_PIPED = 8 << 20


def _item(info: dict[str, Any]) -> Item | None:
    time = next((info[key] for key in _TIMES if info.get(key)), 0)
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    time = time.timestamp() if isinstance(time, datetime) else float(time)
    if info["type"] != "file":
        return Item(True, 0, int(time * 1000)) if info["type"] == "directory" else None
    size = info.get("size") or 0
    tag = str(next((info[key] for key in _TAGS if info.get(key)), time)).strip('"')
    return Item(False, size, int(time) * 1000, f"{size}.{tag}", f"{size}.{tag}", time)


class Remote(Store):
    def __init__(self, settings: FilesSettings) -> None:
        super().__init__(settings)
        extra, package = _EXTRAS.get(settings.scheme, ("files", "fsspec"))
        try:
            import_module(package)
            self._class = import_module("fsspec").get_filesystem_class(settings.scheme)
        except ImportError as error:
            raise ConfigError(
                f"{settings.scheme}:// needs a package: pip install 'bothways[{extra}]' ({error})"
            ) from None
        except ValueError:
            raise ConfigError(f"no fsspec back end is known for {settings.scheme}://") from None
        self.flat = settings.scheme in _FLAT
        self._renames = not self.flat and hasattr(self._class, "_mv")
        self._top: str = self._class._strip_protocol(settings.url).rstrip("/")
        self._connected: Any = None
        self._connecting = threading.Lock()

    def _options(self) -> dict[str, Any]:
        settings = self.settings
        password = settings.password and settings.password.get_secret_value()
        given = {"key": settings.user, "secret": password, "endpoint_url": settings.endpoint}
        return {"use_listings_cache": False} | {key: value for key, value in given.items() if value}

    @contextmanager
    def _fs(self) -> Iterator[Any]:
        """Back ends raise whatever their SDKs do. All that is not about one file counts as an outage."""
        with self._connecting:
            if self._connected is None:
                options = self._class._get_kwargs_from_urls(self.settings.url) | self._options() | self.settings.options
                try:
                    self._connected = self._class(skip_instance_cache=True, **options)
                except Exception as error:
                    raise ConnectionError(f"{type(error).__name__}: {error}") from error
            fs = self._connected
        try:
            yield fs
        except BothwaysError:
            raise
        except NotImplementedError:
            raise PermissionError(errno.EPERM, "this back end cannot do that. Use it only as a source") from None
        except Exception as error:
            if isinstance(error, OSError) and not isinstance(error, ConnectionError):
                raise
            raise self._translated(error) from error

    def _translated(self, error: Exception) -> OSError:
        return ConnectionError(f"{type(error).__name__}: {error}")

    def _path(self, path: Steps) -> str:
        return "/".join((self._top, *path)) or "/"

    def list(self, folder: Steps) -> dict[str, Item]:
        path, found = self._path(folder), dict[str, Item]()
        with self._fs() as fs:
            fs.invalidate_cache()
            try:
                infos = fs.ls(path, detail=True)
            except FileNotFoundError:
                if folder or not self.flat:
                    raise
                fs.ls(path.partition("/")[0])  # an unused prefix is an empty folder, if the bucket is there
                return found
        for info in infos:
            name = info["name"].strip("/")
            if name != path.strip("/") and (item := _item(info)):
                name = name.rpartition("/")[2]
                if name in found and not (item.folder and found[name].folder):
                    raise PermissionError(errno.EACCES, f"it holds two things named {name!r}. Rename one")
                found[name] = item
        return found

    def stat(self, path: Steps) -> Item | None:
        if self.flat and not path:
            return Item(True)
        with self._fs() as fs:
            try:
                return _item(fs.info(self._path(path)))
            except FileNotFoundError:
                return None

    def read(self, path: Steps, size: int) -> Generator[bytes, None, None]:
        with self._fs() as fs:
            if size <= CHUNK:
                yield fs.cat_file(self._path(path))
                return
            with fs.open(self._path(path), "rb", **({"block_size": 8 * CHUNK} if self.flat else {})) as file:
                while chunk := file.read(CHUNK):
                    yield chunk

    def put(self, path: Steps, chunks: Iterable[bytes], size: int, modified: int = 0) -> None:
        with self._fs() as fs:
            # Over SFTP, piping would make a folder again that has just been renamed.
            if self.flat and size <= _LARGEST_PIPED:
                fs.pipe_file(self._path(path), b"".join(chunks))
                return
            with fs.open(self._path(path), "wb") as file:
                for chunk in chunks:
                    file.write(chunk)

    def mkdir(self, path: Steps) -> None:
        if self.flat:
            self.hold_open(path)
        elif self.stat(path):
            raise FileExistsError(errno.EEXIST, "File exists")
        else:
            with self._fs() as fs:
                fs.mkdir(self._path(path), create_parents=False)

    def hold_open(self, folder: Steps) -> None:
        if self.flat and folder[:1] not in ((), (OURS,)):
            self.put((*folder, _KEEP), [], 0)

    def move(self, path: Steps, to: Steps, folder: bool = False) -> None:
        if self.flat and folder:
            # One at a time, and safe to repeat if cut short.
            for name, item in self.list(path).items():
                if item.folder:
                    self.move((*path, name), (*to, name), folder=True)
                else:
                    self.replace((*path, name), (*to, name))
            self.hold_open(to)
            with self._fs() as fs, suppress(OSError):  # the stand-in that other programs make for a folder
                fs.rm_file(self._path(path) + "/")
        elif folder and not self._renames:
            raise PermissionError(errno.EPERM, "this back end cannot move a folder")
        elif self.stat(to):
            raise FileExistsError(errno.EEXIST, "File exists")
        else:
            self.replace(path, to)

    def replace(self, path: Steps, to: Steps) -> None:
        with self._fs() as fs:
            if self._renames:
                import_module("fsspec.asyn").sync(fs.loop, fs._mv, self._path(path), self._path(to))
            else:
                fs.cp_file(self._path(path), self._path(to))
                fs.rm_file(self._path(path))

    def copy(self, path: Steps, to: Steps, size: int) -> None:
        with self._fs() as fs:
            fs.cp_file(self._path(path), self._path(to))

    def remove(self, path: Steps) -> None:
        with self._fs() as fs:
            fs.rm_file(self._path(path))


class Sftp(Remote):
    def _options(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "port": urlsplit(settings.url).port or 22,
            "username": settings.user or (),
            "password": settings.password and settings.password.get_secret_value(),
            # Left to itself, the back end accepts any server.
            "known_hosts": os.fspath(settings.known_hosts or Path.home() / ".ssh" / "known_hosts"),
            **({"client_keys": [os.fspath(settings.key_file)]} if settings.key_file else {}),
            "connect_timeout": 15,
            "keepalive_interval": 30,
        }

    def _translated(self, error: Exception) -> OSError:
        if isinstance(error, import_module("asyncssh").SFTPFailure):  # the protocol's word for most errors
            return OSError(errno.EIO, str(error))
        self._connected = None  # the back end does not reconnect
        return super()._translated(error)

    def close(self) -> None:
        if fs := self._connected:
            fs.loop.call_soon_threadsafe(fs.client.close)

    def _on_channel(self, call: str, *paths: Steps) -> Any:
        async def run(fs: Any) -> Any:
            async with fs._pool.get() as channel:
                return await getattr(channel, call)(*map(self._path, paths))

        with self._fs() as fs:
            return import_module("fsspec.asyn").sync(fs.loop, import_module("sshfs.utils").wrap_exceptions(run), fs)

    def stat(self, path: Steps) -> Item | None:
        """Without following a link."""
        try:
            attributes = self._on_channel("lstat" if path else "stat", path)
        except FileNotFoundError:
            return None
        with self._fs() as fs:
            return _item(fs._decode_attributes(attributes))

    def copy(self, path: Steps, to: Steps, size: int) -> None:
        """The back end's own copy needs a shell on the server."""
        self.put(to, self.read(path, size), size)
