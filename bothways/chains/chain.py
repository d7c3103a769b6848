"""Running a message down a chain, and its reply up again."""

import inspect
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from bothways.chains.parts import Codec, Message, Transport
from bothways.errors import BothwaysError, Rejected

# Is shown the message after each codec, with the codec's name.
Watcher = Callable[[str, Message], None]


class Chain:
    """Every failure is one of `bothways.errors`, so that the engine can retry, wait or park."""

    def __init__(self, name: str, codecs: Sequence[tuple[str, Codec]], transport: Transport) -> None:
        self.name, self.codecs, self.transport = name, tuple(codecs), transport
        # The system that is given what comes unasked.
        self.collector: str | None = None
        self._down = [(label, codec.encode) for label, codec in codecs]
        self._up = [(label, codec.decode) for label, codec in reversed(codecs)]

    def encode(self, message: Message, watch: Watcher | None = None) -> Message:
        """As the transport is given it. The argument is left alone."""
        message = Message(message.payload, dict(message.metadata))
        for label, encode in self._down:
            try:
                encode(message)
            except Exception as error:
                raise self._failure(label, error) from error
            if watch:
                watch(label, message)
        return message

    def decode(self, message: Message, watch: Watcher | None = None) -> Message:
        """As the host is given it, verdict and all."""
        message = Message(message.payload, dict(message.metadata), message.verdict)
        for label, decode in self._up:
            try:
                decode(message)
            except Exception as error:
                if not message.verdict:
                    raise self._failure(label, error) from error
                message.payload = None  # an error page need not be in the service's format, and is still classified
            if watch:
                watch(label, message)
        return message

    async def carry(self, encoded: Message) -> Message:
        """Through the transport alone."""
        correlation = encoded.metadata.setdefault("correlation", uuid.uuid4().hex)
        try:
            reply = await self.transport.send(encoded)
        except BothwaysError as error:
            raise type(error)(f"{self.name}: {error}") from error
        except Exception as error:
            raise self._failure("the transport", error) from error
        reply.metadata["correlation"] = correlation
        return reply

    async def exchange(self, message: Message) -> Message:
        """The reply, even if it has a verdict against it."""
        return self.decode(await self.carry(self.encode(message)))

    async def send(self, message: Message) -> Message:
        """The reply, if it is a success."""
        return self.passed(await self.exchange(message))

    def passed(self, message: Message) -> Message:
        if message.verdict:
            raise message.verdict._replace(reason=self.transport.hide(message.verdict.reason)).error(self.name)
        return message

    def fields(self, reply: Message) -> Mapping[str, Any]:
        if reply.payload is not None and not isinstance(reply.payload, dict):
            kind = type(reply.payload).__name__
            raise Rejected(f"{self.name}: the reply is a {kind}, not fields. Add a codec, or a mapper with pick:")
        return reply.payload or {}

    async def ask(self, question: Mapping[str, Any]) -> Mapping[str, Any]:
        """For a mapping's `ask` step."""
        return self.fields(await self.send(Message(dict(question), {"type": "Ask"})))

    async def aclose(self) -> None:
        await self.transport.close()

    @cached_property
    def fingerprint(self) -> bytes:
        """Changes when the codecs do. A new address or password for the same service is no change."""
        digest = blake2b(digest_size=8)
        for _, codec in self.codecs:
            digest.update(type(codec).__name__.encode())
            digest.update(getattr(codec, "fingerprint", None) or _described(codec))
        return digest.digest()

    def _failure(self, part: str, error: Exception) -> BothwaysError:
        said = self.transport.hide(str(error))
        if isinstance(error, BothwaysError) and not isinstance(error, Rejected):
            return type(error)(f"{self.name}: {part}: {said}")
        kind = "" if isinstance(error, ValueError | Rejected) else f"{type(error).__name__}: "
        return Rejected(f"{self.name}: {part}: {kind}{said}")


def _described(codec: Codec) -> bytes:
    settings: bytes = codec.settings.model_dump_json(exclude_defaults=True).encode()
    if type(codec).__module__.startswith("bothways."):
        return settings
    methods = (method for method in vars(type(codec)).values() if inspect.isfunction(method))
    files = sorted({Path(method.__code__.co_filename) for method in methods})
    return settings + b"".join(file.read_bytes() for file in files if file.is_file())
