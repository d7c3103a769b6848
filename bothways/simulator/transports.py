"""Reaching a simulator from httpx without a socket."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator

import httpx

from .core.blobs import Blob, Spool, collect
from .faults import Faults
from .wire import Request, Response

Handler = Callable[[Request], Response]


def _request(request: httpx.Request, body: Blob) -> Request:
    if int(request.headers.get("content-length", body.size)) != body.size:
        raise httpx.LocalProtocolError("The body's size differs from its Content-Length", request=request)
    return Request(request.method, request.url.raw_path.decode(), dict(request.headers.items()), body)


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, response: Response) -> None:
        self.response = response

    def __iter__(self) -> Iterator[bytes]:
        yield from self.response.sent.chunks()
        if self.response.broken:
            raise httpx.RemoteProtocolError("peer closed connection without sending complete message body")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def _response(response: Response) -> httpx.Response:
    if response.broken == "dropped":
        raise httpx.RemoteProtocolError("Server disconnected without sending a response.")
    headers = response.headers | {"Content-Length": str(response.body.size)}
    return httpx.Response(response.status, headers=headers, stream=_Body(response))


class Direct(httpx.BaseTransport):
    def __init__(self, handle: Handler) -> None:
        self._handle = handle

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.SyncByteStream)
        return _response(self._handle(_request(request, collect(request.stream))))


class Faulty(httpx.AsyncBaseTransport):
    def __init__(self, handle: Handler, faults: Callable[[], Faults]) -> None:
        self._handle = handle
        self._faults = faults

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # Half of the latency falls each way, so a caller can be cancelled after its write has committed.
        await asyncio.sleep(self._faults().latency_ms / 2000)
        if self._faults().outage == "refuse":
            raise httpx.ConnectError("Connection refused", request=request)
        assert isinstance(request.stream, httpx.AsyncByteStream)
        spool = Spool()
        async for chunk in request.stream:
            spool.write(chunk)
        response = self._handle(_request(request, spool.finish()))
        await asyncio.sleep(self._faults().latency_ms / 2000)
        return _response(response)
