"""A link to a real server that counts and delays requests, with the simulator's controls: python -m bench.link URL"""

import asyncio
import sys
from collections import Counter

import aiohttp
from aiohttp import web
from yarl import URL

# Each hop sets these for itself.
_OWN = ("host", "connection", "keep-alive", "transfer-encoding")


class Link:
    def __init__(self, url, session):
        self._url, self._session = url.rstrip("/").removesuffix("/alfresco"), session
        self._one_way = 0
        self._stats = Counter(requests=0, writes=0, downloads=0, bytes_in=0, bytes_out=0)

    async def handle(self, request):
        if request.path == "/simulator/faults":
            self._one_way = (await request.json())["latency_ms"] / 2000
        if request.path.startswith("/simulator/"):
            return web.json_response(self._stats)
        reads = request.method == "GET" or request.path.endswith(("/tickets", "/lock", "/unlock"))
        self._stats.update(
            requests=1,
            writes=not (reads or "/api/solr/" in request.path),
            downloads=request.method == "GET" and request.path.endswith("/content"),
            bytes_in=request.content_length or 0,
        )
        await asyncio.sleep(self._one_way)
        url, body = URL(self._url + request.raw_path, encoded=True), request.content if request.body_exists else None
        async with self._session.request(request.method, url, headers=_passed(request), data=body) as answer:
            await asyncio.sleep(self._one_way)
            response = web.StreamResponse(status=answer.status, headers=_passed(answer))
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                self._stats["bytes_out"] += len(chunk)
                await response.write(chunk)
        return response


def _passed(message):
    return {name: value for name, value in message.headers.items() if name.lower() not in _OWN}


async def main(url):
    options = {"auto_decompress": False, "skip_auto_headers": ["Accept-Encoding", "Content-Type"]}
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), **options) as session:
        runner = web.ServerRunner(web.Server(Link(url, session).handle, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
