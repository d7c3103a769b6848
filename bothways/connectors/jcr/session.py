"""Requests to Jackrabbit's remoting servlet."""

import re
from collections.abc import Callable, Iterable, Iterator
from email.utils import parsedate_to_datetime
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import httpx

from bothways.connectors.basic import BasicSession
from bothways.connectors.gather import together
from bothways.connectors.http import describe
from bothways.connectors.jcr.items import Item, parse
from bothways.connectors.jcr.settings import JcrSettings
from bothways.errors import BothwaysError, Flaky, Stale

XML = {"Content-Type": "text/xml; charset=UTF-8"}
NAMESPACES = 'xmlns:dcr="http://www.day.com/jcr/webdav/1.0" xmlns:D="DAV:"'
# Jetty takes 1,000 fields and 200,000 bytes in a form.
_FIELDS, _FORM_BYTES = 500, 150_000


def path_in(href: str) -> str:
    return unquote(href).partition("/jcr:root")[2].rstrip("/") or "/"


def server_time(answer: httpx.Response) -> int | None:
    """In epoch milliseconds, rounded down to the second."""
    try:
        return int(parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()) * 1000
    except ValueError:
        return None


def _forms(paths: Iterable[str]) -> Iterator[bytes]:
    fields, size = list[str](), 0
    for path in paths:
        fields.append(f"%3Ainclude={quote(path)}")
        if (size := size + len(fields[-1])) > _FORM_BYTES or len(fields) == _FIELDS:
            yield "&".join(fields).encode()
            fields, size = [], 0
    if fields:
        yield "&".join(fields).encode()


class Session(BasicSession):
    encoding = "latin-1"

    def __init__(
        self, name: str, settings: JcrSettings, clock: Callable[[], float], transport: httpx.AsyncBaseTransport | None
    ) -> None:
        super().__init__(name, settings, clock, transport)
        self.workspace = settings.workspace
        self.headers["Referer"] = self.url

    def address(self, path: str | None = None, workspace: str | None = None) -> str:
        """Of an item or, without a path, of the workspace."""
        base = f"{self.url}/{quote(workspace or self.workspace, safe='')}"
        return base if path is None else f"{base}/jcr:root{quote(path)}"

    async def probe(self) -> httpx.Response:
        answer = await self.ask("GET", self.address("/") + ".0.json")
        self.check_login(answer)
        if not (answer.is_success and b'"rep:root"' in answer.content):
            raise self.http.outage(
                f"{self.address()} shows no JCR workspace ({answer.status_code}). `url` must name the remoting"
                f" servlet, which usually ends in /server, and {self.user} must be able to read the root node"
            )
        return answer

    async def refusal(self, answer: httpx.Response) -> BothwaysError:
        self.check_login(answer)
        cause = re.search(r"class>[\w.]*?(\w+)<", answer.text)
        said = f"{describe(answer.request)} was answered with {answer.status_code} {cause[1] if cause else ''}".strip()
        failure = await self.http.failure(said)
        return Stale(str(failure)) if answer.status_code == 404 and isinstance(failure, Flaky) else failure

    async def xml(self, answer: httpx.Response) -> ElementTree.Element:
        try:
            return ElementTree.fromstring(answer.content)
        except ElementTree.ParseError as error:
            raise await self.http.failure(f"the answer to {describe(answer.request)} is no XML: {error}") from error

    async def items(self, paths: Iterable[str], depth: int = 0, workspace: str | None = None) -> dict[str, Item]:
        """Many to a request. Those that are missing, or that the account may not read, are left out."""
        url = f"{self.address('/', workspace)}.{depth}.json"
        headers = {"Content-Type": "application/x-www-form-urlencoded; charset=UTF-8"}
        found: dict[str, Item] = {}
        for answer in await together(self.send("POST", url, headers, body=form) for form in _forms(paths)):
            try:
                found |= parse(answer.content).children["nodes"].children
            except (ValueError, KeyError) as error:
                raise await self.http.failure(f"the answer to {describe(answer.request)} lists no nodes") from error
        return found

    async def path_of(self, uuid: str, workspace: str | None = None) -> str | None:
        """None if the server says that the account can see no such node."""
        body = f"<dcr:locate-by-uuid {NAMESPACES}><D:href>{escape(uuid)}</D:href></dcr:locate-by-uuid>".encode()
        answer = await self.send("REPORT", self.address(None, workspace), XML, also=(403,), body=body)
        if answer.is_success:
            return path_in((await self.xml(answer)).findtext(".//{*}href", ""))
        if "ItemNotFoundException" not in answer.text:
            raise await self.refusal(answer)
        return None
