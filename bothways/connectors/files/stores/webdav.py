"""WebDAV, spoken directly: fsspec's back end for it cannot address names with '#', '?' or '%' in them."""

import errno
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

import httpx

from bothways.connectors.files.names import raw
from bothways.connectors.files.stores.base import CHUNK, Item, Steps, Store
from bothways.connectors.web import trusting

_PROPFIND = (
    b'<?xml version="1.0"?><propfind xmlns="DAV:"><prop>'
    b"<resourcetype/><getcontentlength/><getlastmodified/><getetag/></prop></propfind>"
)
_ERRNOS = {403: errno.EACCES, 404: errno.ENOENT, 409: errno.ENOENT, 412: errno.EEXIST, 423: errno.EBUSY}
_ERRNOS |= {413: errno.EFBIG, 414: errno.ENAMETOOLONG, 507: errno.ENOSPC}
_ERRNOS |= dict.fromkeys((401, 429, 502, 503, 504), errno.ECONNREFUSED)


def _steps(url: str) -> Steps:
    return tuple(unquote(step, errors="surrogateescape") for step in urlsplit(url).path.split("/") if step)


def _item(response: ElementTree.Element) -> Item:
    found = {
        each.tag.removeprefix("{DAV:}"): each
        for group in response.iterfind("{DAV:}propstat")
        if " 200" in group.findtext("{DAV:}status", "")
        for each in group.iterfind("{DAV:}prop/*")
    }
    if not found:
        raise PermissionError(errno.EACCES, "the server would not describe a file")
    size, date, etag = (
        (found[name].text or "" if name in found else "") for name in ("getcontentlength", "getlastmodified", "getetag")
    )
    time = parsedate_to_datetime(date).timestamp() if date else 0
    if "resourcetype" in found and found["resourcetype"].find("{DAV:}collection") is not None:
        return Item(True, 0, int(time * 1000))
    # Apache calls an ETag weak for its first second.
    marker = f"{size}.{time}.{etag.removeprefix('W/')}"
    return Item(False, int(size or 0), int(time * 1000), marker, f"{size}.{time}", time)


class WebDav(Store):
    makes_folders = True  # against the standard, as rclone's server does

    @cached_property
    def _http(self) -> httpx.Client:
        settings = self.settings
        password = settings.password.get_secret_value() if settings.password else ""
        return httpx.Client(
            auth=(settings.user, password) if settings.user else None,
            verify=trusting(settings.ca),
            headers={"Accept-Encoding": "identity"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=settings.connections * 2),
            timeout=httpx.Timeout(120, connect=15),
        )

    def close(self) -> None:
        if "_http" in vars(self):
            self._http.close()

    def _url(self, path: Steps, folder: bool = False) -> str:
        return "/".join((self.settings.url, *(quote(raw(step), safe="") for step in path))) + "/" * folder

    @contextmanager
    def _ask(self, method: str, url: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, url, **options) as response:
                status = response.status_code
                # A multi-status answer to anything but a listing reports failures.
                if not response.is_success or (status == 207) != (method == "PROPFIND"):
                    response.read()
                    code = errno.EEXIST if (method, status) == ("MKCOL", 405) else _ERRNOS.get(status, errno.EIO)
                    raise OSError(code, f"the server answered {method} with {status} {response.reason_phrase}")
                yield response
        except httpx.HTTPError as error:
            raise ConnectionError(f"{type(error).__name__} {error}") from error

    def _call(self, method: str, url: str, **options: Any) -> bytes:
        with self._ask(method, url, **options) as response:
            return response.read()

    def _find(self, path: Steps, depth: int) -> dict[Steps, Item]:
        headers = {"Depth": str(depth), "Content-Type": "application/xml"}
        url = self._url(path, folder=bool(depth or not path))
        answer = self._call("PROPFIND", url, content=_PROPFIND, headers=headers, follow_redirects=True)
        try:
            responses = ElementTree.fromstring(answer).iterfind("{DAV:}response")
            return {_steps(each.findtext("{DAV:}href", "")): _item(each) for each in responses}
        except (ElementTree.ParseError, ValueError) as error:
            raise OSError(errno.EIO, f"the server's listing cannot be read ({error})") from error

    def list(self, folder: Steps) -> dict[str, Item]:
        found = self._find(folder, 1)
        # The folder itself comes too. A proxy may have changed the start of every path.
        own = min(found, key=len, default=None)
        if own is None or not found.pop(own).folder:
            raise FileNotFoundError(errno.ENOENT, "No such folder")
        if any(path[:-1] != own for path in found):
            raise OSError(errno.EIO, "the server's listing names files of another folder")
        return {path[-1]: item for path, item in found.items()}

    def stat(self, path: Steps) -> Item | None:
        try:
            return next(iter(self._find(path, 0).values()), None)
        except FileNotFoundError:
            return None

    def read(self, path: Steps, size: int) -> Generator[bytes, None, None]:
        with self._ask("GET", self._url(path), follow_redirects=True) as response:
            yield from response.iter_raw(CHUNK)

    def put(self, path: Steps, chunks: Iterable[bytes], size: int, modified: int = 0) -> None:
        self._call("PUT", self._url(path), content=iter(chunks), headers={"Content-Length": str(size)})

    def mkdir(self, path: Steps) -> None:
        self._call("MKCOL", self._url(path, folder=True))

    def _transfer(self, method: str, path: Steps, to: Steps, overwrite: str, folder: bool = False) -> None:
        headers = {"Destination": self._url(to, folder), "Overwrite": overwrite}
        self._call(method, self._url(path, folder), headers=headers)

    def move(self, path: Steps, to: Steps, folder: bool = False) -> None:
        self._transfer("MOVE", path, to, "F", folder)

    def replace(self, path: Steps, to: Steps) -> None:
        self._transfer("MOVE", path, to, "T")

    def copy(self, path: Steps, to: Steps, size: int) -> None:
        self._transfer("COPY", path, to, "F")

    def remove(self, path: Steps) -> None:
        self._call("DELETE", self._url(path))
