"""HTTP to one system: a limit on connections, deadlines on progress, and telling an outage from a bad request."""

import asyncio
import contextlib
import math
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from bothways.connectors.base import Body
from bothways.connectors.fence import check_fences
from bothways.connectors.gather import Gatherer, shared
from bothways.connectors.pace import Pace
from bothways.connectors.window import Window
from bothways.errors import BothwaysError, Flaky, Rejected, Unavailable

PATIENCE = 60.0  # seconds without a byte moving
SHORTEST_REST, LONGEST_REST = 1.0, 10.0
KEEP_ALIVE = 15.0  # under Tomcat's 20 seconds, so that we are the side that closes
SLICE = 256 * 1024


class Broken(Exception):
    """A request got no whole answer. `Http.failure` says what that means."""


def network(tls: Callable[[], ssl.SSLContext]) -> httpx.AsyncBaseTransport:
    """httpx's own pool is quadratic in its connections, so aiohttp carries the requests."""

    def session() -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE, ssl=tls())
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), middlewares=[_send_once])

    return AiohttpTransport(client=session, verify=False)  # a session of ours keeps its own TLS settings


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT or DELETE whose connection drops, though the first may have been carried out."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET":
            raise
        raise aiohttp.ClientConnectionError(str(error)) from error


class Http:
    """`probe` makes a cheap request through this object, and raises unless a healthy system answered it."""

    def __init__(
        self,
        name: str,
        transport: httpx.AsyncBaseTransport,
        connections: int,
        clock: Callable[[], float],
        probe: Callable[[], Awaitable[object]],
    ) -> None:
        self._name, self._transport, self._clock = name, transport, clock
        self.pace = Pace()
        self._slots = asyncio.Semaphore(connections)
        # Downloads queue here first, so that a small request never waits behind a thousand of them.
        self._downloads = asyncio.Semaphore(connections)
        # An upload holds its slot while it waits for a download. Were all slots held so, two systems would deadlock.
        self._uploads = asyncio.Semaphore(max(1, connections // 2))
        # Held only until an answer begins, and never by a streamed upload, so it waits for nothing but this system.
        self.window = Window(connections)
        self._probe: Gatherer[None, object] = shared(lambda _: probe())
        self._rest, self._rested, self._outage = 0.0, 0.0, ""

    @property
    def resting(self) -> bool:
        return 0 < self._rested - self._clock() <= self._rest

    async def close(self) -> None:
        await self._probe.close()
        await self._transport.aclose()

    def outage(self, reason: str) -> Unavailable:
        """Start a rest, twice as long as the last if that one ended only just now."""
        if not self.resting:
            again = self._clock() - self._rested < self._rest
            self._rest = min(LONGEST_REST, self._rest * 2) if again else SHORTEST_REST
            self._rested, self._outage = self._clock() + self._rest, f"{self._name}: {reason}"
        return Unavailable(f"{self._name}: {reason}")

    async def confirm_up(self) -> None:
        try:
            await self._probe(None)
        except Broken as error:
            raise self.outage(str(error)) from error

    async def failure(self, reason: str) -> BothwaysError:
        """What to raise for a request that failed without saying why: Flaky if the system answers others."""
        try:
            await self.confirm_up()
        except Unavailable as outage:
            return outage
        return Flaky(f"{self._name}: {reason}")

    async def request(
        self,
        method: str,
        url: str,
        *,
        body: Body | bytes | None = None,
        headers: dict[str, str],
        patience: float = PATIENCE,
        check: Callable[[], None] = lambda: None,
        urgent: bool = False,
        reads: bool = False,
        most: float = math.inf,
        **options: Any,
    ) -> httpx.Response:
        """The whole answer, whatever its status. `check` runs just before sending, and may raise to prevent it.

        An `urgent` request is one about a lease: it waits for no connection, and no fence stops it.
        Nor does one stop a POST that only `reads`.
        An answer of more than `most` bytes is Rejected.
        """
        streamed = body is not None and not isinstance(body, bytes)
        if isinstance(body, bytes) and len(body) > SLICE:
            headers, body = headers | {"Content-Length": str(len(body))}, _slices(body)
        unlimited = contextlib.nullcontext()
        async with self._uploads if streamed else unlimited, unlimited if urgent else self._slots:
            if not urgent:
                await self.pace.request(len(body) if isinstance(body, bytes) else 0)
            upload = None if body is None or isinstance(body, bytes) else _Upload(self.pace.flow(body), patience)
            request = httpx.Request(method, url, content=upload or body, headers=headers, **options)
            async with unlimited if streamed or urgent else self.window:
                check()
                if method != "GET" and not (urgent or reads):
                    check_fences()
                response = await self._send(request, patience, upload)
            async with contextlib.aclosing(response):
                pieces, size = [], 0
                async for chunk in (self._chunks if urgent else self.chunks)(response):
                    pieces.append(chunk)
                    if (size := size + len(chunk)) > most:
                        raise Rejected(f"the answer to {describe(request)} is over the limit of {most:,} bytes")
        # The headers are set afterwards, or the content would be decoded a second time.
        whole = httpx.Response(response.status_code, content=b"".join(pieces), request=request)
        whole.headers = response.headers
        return whole

    @contextlib.asynccontextmanager
    async def download(self, url: str, headers: dict[str, str]) -> AsyncIterator[httpx.Response]:
        """An answer whose body is still to be read, with `chunks`."""
        async with self._downloads, self._slots:
            await self.pace.request()
            request = httpx.Request("GET", url, headers=headers)
            async with self.window:
                response = await self._send(request, PATIENCE, None)
            async with contextlib.aclosing(response):
                yield response

    def chunks(self, response: httpx.Response) -> Body:
        return self.pace.flow(self._chunks(response))

    async def _chunks(self, response: httpx.Response) -> Body:
        stream = response.aiter_bytes()
        while True:
            with _translated(response.request):
                async with asyncio.timeout(PATIENCE):
                    chunk = await anext(stream, None)
            if chunk is None:
                return
            yield chunk

    async def _send(self, request: httpx.Request, patience: float, upload: "_Upload | None") -> httpx.Response:
        if self.resting:
            raise Unavailable(self._outage)
        sent = asyncio.get_running_loop().time()
        try:
            with _translated(request):
                async with asyncio.timeout(patience) as deadline:
                    if upload:
                        upload.deadline = deadline
                    response = await self._transport.handle_async_request(request)
        finally:
            if upload:
                upload.deadline = None
                if upload.error:
                    raise upload.error  # the transport reports it as a broken connection
        if response.status_code in (429, 503):
            self.window.refused(sent)
        elif not upload and patience <= PATIENCE:  # otherwise its time says more about its size than about the system
            last = request.url.path.rpartition("/")[2]
            self.window.answered(request.method + (last if last.isalpha() else ""), sent)
        response.request = request
        return response


class _Upload:
    """A request body that pushes the deadline back as it is taken, and remembers its source's error."""

    def __init__(self, body: Body, patience: float) -> None:
        self._body, self._patience = body, patience
        self.deadline: asyncio.Timeout | None = None
        self.error: Exception | None = None

    async def __aiter__(self) -> Body:
        now = asyncio.get_running_loop().time
        while True:
            self._expire(None)  # the source has a deadline of its own
            try:
                chunk = await anext(self._body, None)
                check_fences()
            except Exception as error:
                self.error = error
                raise
            finally:
                self._expire(now() + self._patience)
            if chunk is None:
                return
            yield chunk

    def _expire(self, when: float | None) -> None:
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(when)


async def _slices(data: bytes) -> Body:
    for start in range(0, len(data), SLICE):
        yield data[start : start + SLICE]


@contextlib.contextmanager
def _translated(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except (httpx.RequestError, aiohttp.ClientError, OSError) as error:
        # aiohttp's own report of a garbled answer is left out: it can quote the request.
        garbled = isinstance(error, aiohttp.ClientResponseError)
        cause = "timed out" if isinstance(error, TimeoutError) else "not HTTP" if garbled else str(error)
        raise Broken(f"no answer to {describe(request)} ({cause or type(error).__name__})") from error


def describe(request: httpx.Request) -> str:
    return f"{request.method} {request.url.copy_with(query=None)}"
