"""Serving a simulator over real HTTP, on loopback only."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from functools import partial
from ssl import SSLContext

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import TypeAdapter

from .core.blobs import CHUNK_BYTES, Spool
from .faults import Faults
from .simulator import Simulator
from .wire import Request, Response, json_response


@asynccontextmanager
async def serve(sim: Simulator, port: int = 0, ssl: SSLContext | None = None) -> AsyncIterator[str]:
    """Serve `sim` until the block ends, and yield its URL. Port 0 takes any free one."""
    runner = web.ServerRunner(web.Server(partial(_handle, sim), access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=ssl, backlog=1024).start()
        yield f"{'https' if ssl else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _control(sim: Simulator, request: Request) -> Response:
    match request.method, request.target:
        case "GET", "/simulator/stats":
            return json_response(sim.stats)
        case "DELETE", "/simulator/stats":
            sim.reset_stats()
            return Response(204)
        case "GET", "/simulator/faults":
            return json_response(asdict(sim.faults))
        case "PUT", "/simulator/faults":
            try:
                changes = dict(json.loads(request.body.read()))
                checked = TypeAdapter(Faults).validate_python(changes)
                if unknown := changes.keys() - asdict(checked).keys():
                    raise ValueError(f"There is no fault named {min(unknown)}")
            except (ValueError, TypeError) as error:
                return json_response({"error": str(error)}, 400)
            for name in changes:
                setattr(sim.faults, name, getattr(checked, name))
            return json_response(asdict(sim.faults))
    return json_response({"error": "There are /simulator/faults and /simulator/stats"}, 404)


async def _handle(sim: Simulator, incoming: web.BaseRequest) -> web.StreamResponse:
    spool = Spool()
    try:
        if incoming.headers.get("Expect", "").lower() == "100-continue":
            await incoming.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            incoming.writer.output_size = 0
        async for chunk in incoming.content.iter_any():
            spool.write(chunk)
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        return web.Response(status=400)  # a broken upload never reaches the repository
    headers = {name.lower(): value for name, value in incoming.headers.items()}
    certified = bool(incoming.get_extra_info("peercert"))
    request = Request(incoming.method, incoming.raw_path, headers, spool.finish(), certified)
    if request.target.startswith("/simulator/"):
        return await _send(incoming, _control(sim, request))
    if one_way := sim.faults.latency_ms / 2000:
        await asyncio.sleep(one_way)
    response = sim.handle(request)
    if one_way:
        await asyncio.sleep(one_way)
    return await _send(incoming, response)


async def _send(incoming: web.BaseRequest, response: Response) -> web.StreamResponse:
    if not response.broken and response.body.size <= CHUNK_BYTES:
        return web.Response(status=response.status, headers=response.headers, body=response.body.read())
    stream = web.StreamResponse(status=response.status or 500, headers=response.headers)
    stream.content_length = response.body.size
    with suppress(ConnectionError):  # the client may hang up at any time
        if response.broken != "dropped":
            await stream.prepare(incoming)
            for chunk in response.sent.chunks():
                await stream.write(chunk)
    if response.broken and incoming.transport:
        incoming.transport.close()
    return stream
