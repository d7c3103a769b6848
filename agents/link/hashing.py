"""Hashing bytes as they stream past."""

import hashlib
from collections.abc import Awaitable, Callable

from bothways.connectors.base import Body
from bothways.errors import Flaky


async def checked(body: Body, size: int, done: Callable[[bytes], Awaitable[None]]) -> Body:
    """Pass bytes on, hashing them. The last chunk, without which no upload commits, waits for `done`."""
    sha, count, held = hashlib.sha256(), 0, b""
    async for chunk in body:
        if chunk:
            if held:
                yield held
            sha.update(chunk)
            count, held = count + len(chunk), chunk
    if count != size:
        raise Flaky(f"a download gave {count} bytes instead of {size}")
    await done(sha.digest())
    if held:
        yield held


async def digest(body: Body) -> bytes:
    sha = hashlib.sha256()
    async for chunk in body:
        sha.update(chunk)
    return sha.digest()
