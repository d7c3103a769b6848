"""The text of a document: the source's own extraction if it has one, or else ours, in processes that may crash."""

import asyncio
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bothways.connectors.base import Connector
from bothways.connectors.sink import Item
from bothways.errors import Flaky

AT_ONCE, PROCESSES = 8, 2
LARGEST = 200 << 20
SECONDS = 120
PROGRAM = Path(__file__).with_name("extractor.py")


class Text(NamedTuple):
    text: str | None = None
    # Why there is none. Such a document is still found by its metadata.
    error: str | None = None


class Extractor:
    def __init__(self) -> None:
        self._turns, self._lanes = asyncio.Semaphore(AT_ONCE), asyncio.Semaphore(PROCESSES)
        self._idle: list[asyncio.subprocess.Process] = []

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    async def text(self, source: Connector, item: Item, most: int) -> Text:
        async with self._turns:
            try:
                if (text := await source.text(item.node, most)) is not None:
                    return Text(text)
            except Flaky:
                if (ours := await self._ours(item, most)).error:
                    raise  # the source's engine may be down only for now
                return ours
            return await self._ours(item, most)

    async def _ours(self, item: Item, most: int) -> Text:
        content = item.node.content
        if (content.mime or "").startswith(("audio/", "video/", "image/")) and content.mime != "image/svg+xml":
            return Text(error=f"{content.mime} holds no text")
        if content.size > LARGEST:
            return Text(error=f"it is larger than {LARGEST >> 20} MiB")
        # A file without a name, so that not even kill -9 leaves a user's document behind.
        with tempfile.TemporaryFile() as spool:
            async for chunk in item.read():
                spool.write(chunk)
            job = {"size": spool.tell(), "name": item.node.name, "mime": content.mime, "encoding": content.encoding}
            async with self._lanes:
                spool.seek(0)
                process = self._idle.pop() if self._idle else await _start()
                assert process.stdin and process.stdout
                answer = b""
                try:
                    with suppress(TimeoutError, ConnectionError):
                        async with asyncio.timeout(SECONDS):
                            process.stdin.write(json.dumps(job | {"most": most}).encode() + b"\n")
                            while chunk := spool.read(1 << 20):
                                process.stdin.write(chunk)
                                await process.stdin.drain()
                            answer = await process.stdout.readline()
                finally:
                    if answer.endswith(b"\n"):
                        self._idle.append(process)
                    else:
                        await _end(process)
        if not answer.endswith(b"\n"):
            return Text(error=f"reading it crashed, or took over {SECONDS} seconds")
        return Text(**json.loads(answer))


async def _start() -> asyncio.subprocess.Process:
    pipe = asyncio.subprocess.PIPE
    # Its own session, or a Ctrl-C would pass for a document that crashes it.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", PROGRAM, stdin=pipe, stdout=pipe, limit=1 << 30, start_new_session=True
    )
    assert process.stdout
    if not await process.stdout.readline():
        raise Flaky("the text extractor does not start. It needs: pip install 'bothways[solr]'")
    return process


async def _end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.communicate()
