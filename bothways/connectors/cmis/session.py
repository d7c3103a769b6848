"""Requests to a CMIS browser binding."""

import asyncio
from collections.abc import Callable, Mapping
from secrets import token_hex
from typing import IO, Any
from urllib.parse import quote, urlencode

import httpx

from bothways.connectors.base import Body
from bothways.connectors.basic import BasicSession
from bothways.connectors.cmis.settings import CmisSettings
from bothways.connectors.http import SLICE, describe
from bothways.errors import BothwaysError, Locked, NameTaken, Rejected, Stale

Json = dict[str, Any]
# The bytes, their length, their MIME type and their file's name.
Upload = tuple[IO[bytes], int, str, str]


class NotFound(Stale):
    """The repository itself says that there is no such object."""


class Denied(Rejected):
    pass


_MEANINGS: dict[str, type[BothwaysError]] = {
    "objectNotFound": NotFound,
    "updateConflict": Stale,
    "contentAlreadyExists": NameTaken,
    "permissionDenied": Denied,
    "versioning": Rejected,
    "nameConstraintViolation": Rejected,
    "constraint": Rejected,
    "invalidArgument": Rejected,
    "notSupported": Rejected,
    "streamNotSupported": Rejected,
}


def _origin(url: str) -> tuple[str, str, int | None]:
    parsed = httpx.URL(url)
    return parsed.scheme, parsed.host, parsed.port


class Session(BasicSession):
    def __init__(
        self, name: str, settings: CmisSettings, clock: Callable[[], float], transport: httpx.AsyncBaseTransport | None
    ) -> None:
        super().__init__(name, settings, clock, transport)
        self._repository = settings.repository
        self._needs_denies = settings.permissions and not settings.ignore_denies
        self._info: Json | None = None

    async def probe(self) -> None:
        answer = await self.ask("GET", self.url)
        self.check_login(answer)
        try:
            found = {id: info for id, info in answer.json().items() if info["rootFolderUrl"] and info["repositoryUrl"]}
        except (ValueError, AttributeError, KeyError, TypeError):
            raise self.http.outage(
                f"{self.url} lists no repositories ({answer.status_code}). `url` must name the browser binding"
            ) from None
        if not (self._repository in found if self._repository else len(found) == 1):
            raise self.http.outage(f"set `repository` to one of those that it has: {', '.join(found) or 'none'}")
        info = found[self._repository or next(iter(found))]
        if self._needs_denies and info.get("vendorName") == "Alfresco":
            raise self.http.outage(
                "it is an Alfresco, whose CMIS shows no denies, so a copy could be read by someone who is denied there."
                " Use `type: alfresco`, or set `ignore_denies: true`"
            )
        # A server behind a proxy may name itself otherwise, and the login must go to no other address than `url`.
        scheme, host, port = _origin(self.url)
        for key in ("rootFolderUrl", "repositoryUrl"):
            info[key] = str(httpx.URL(info[key]).copy_with(scheme=scheme, host=host, port=port))
        self._info = info

    async def info(self, fresh: bool = False) -> Json:
        if fresh or self._info is None:
            await self.http.confirm_up()
        assert self._info is not None
        return self._info

    async def refusal(self, answer: httpx.Response) -> BothwaysError:
        self.check_login(answer)
        try:
            kind, message = answer.json()["exception"], str(answer.json().get("message"))[:300]
        except (ValueError, KeyError, TypeError):
            kind, message = "", f"{describe(answer.request)} was answered with {answer.status_code}"
        if kind not in _MEANINGS:
            return await self.http.failure(f"{kind} {message}".strip())
        locked = kind != "objectNotFound" and any(word in message for word in ("is locked", "checked out"))
        return (Locked if locked else _MEANINGS[kind])(f"{self.name}: {message} ({kind})")

    async def _json(self, answer: httpx.Response) -> Any:
        try:
            return answer.json() if answer.content else {}
        except ValueError as error:
            raise await self.http.failure(f"the answer to {describe(answer.request)} is no JSON") from error

    async def address(self, id: str | None, **options: str | int) -> str:
        """Of an object or, without an id, of the repository."""
        info = await self.info()
        named = options | ({"objectId": id} if id else {})
        return f"{info['rootFolderUrl' if id else 'repositoryUrl']}?{urlencode(named, quote_via=quote)}"

    async def get(self, id: str | None, selector: str, **options: str | int) -> Any:
        url = await self.address(id, cmisselector=selector, succinct="true", **options)
        return await self._json(await self.send("GET", url))

    async def post(self, id: str, action: str, fields: Mapping[str, str], upload: Upload | None = None) -> Any:
        url, fields = await self.address(id), {"_charset_": "UTF-8", "cmisaction": action, "succinct": "true", **fields}
        body: Body | bytes
        if upload is None:
            headers = {"Content-Type": "application/x-www-form-urlencoded; charset=UTF-8"}
            body = urlencode(fields).encode()
        else:
            headers, body = _multipart(fields, *upload)
        return await self._json(await self.send("POST", url, headers, body=body))


def _multipart(
    fields: Mapping[str, str], file: IO[bytes], size: int, mime: str, name: str
) -> tuple[dict[str, str], Body]:
    boundary = token_hex(16)
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    kind = mime if mime.isascii() and mime.isprintable() else "application/octet-stream"
    head = "".join(f'{part}"{key}"\r\n\r\n{value}\r\n' for key, value in fields.items())
    named = f"filename*=UTF-8''{quote(name, safe='')}"
    start = f'{head}{part}"content"; {named}\r\nContent-Type: {kind}\r\n\r\n'.encode()
    end = f"\r\n--{boundary}--\r\n".encode()

    async def chunks() -> Body:
        yield start
        file.seek(0)
        while chunk := file.read(SLICE) if size <= SLICE else await asyncio.to_thread(file.read, SLICE):
            yield chunk
        yield end

    length = len(start) + size + len(end)
    return {"Content-Type": f"multipart/form-data; boundary={boundary}", "Content-Length": str(length)}, chunks()
