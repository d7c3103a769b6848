"""The host end of a chain that a route writes to: a message for each node that is created, updated or removed."""

import asyncio
import logging
from datetime import UTC
from typing import Any, NamedTuple, cast

from bothways.chains import Message
from bothways.chains.parts import LARGEST
from bothways.chains.paths import getter
from bothways.connectors.chain.settings import ChainRules, ChainSettings
from bothways.connectors.public import PublicOutlet, check_writable
from bothways.connectors.rows.layout import to_value
from bothways.connectors.sink import Gone, Item, Receipt, Reply
from bothways.errors import Rejected
from bothways.fingerprints import fingerprint
from bothways.lenses.reshaping import fitted
from bothways.mapping.records import NOTHING, as_text
from bothways.nodes import Value
from bothways.routes import Route

# They change with every edit, our own answer included, so they are sent but are no reason to send.
_RESTLESS = ("node.modified", "node.modifier")
_GONE = (404, 410)
# Content is held in memory while it is sent, and thousands of nodes may be waiting.
_LARGE, _LARGE_AT_ONCE = 32 << 10, 8

log = logging.getLogger(__name__)


class Sent(NamedTuple):
    """A node's memo."""

    messages: int = 0
    held: bool = False
    key: str | None = None


def _sent(memo: Value) -> Sent:
    return Sent(*cast(tuple[Any, ...], memo or ()))


class ChainOutlet(PublicOutlet):
    def __init__(self, route: Route, settings: ChainSettings) -> None:
        super().__init__(route)
        self._rules, self._chain = cast(ChainRules, route.rules), settings.chain
        self._key = getter(settings.key[0]) if settings.key else None
        self.folders, self._turns = self._rules.folders, asyncio.Semaphore(_LARGE_AT_ONCE)
        if self._rules.write_back:
            check_writable(route, "write_back")

    def form(self, item: Item) -> Value:
        passed = (*_RESTLESS, *self._rules.write_back)
        record = {name: value for name, value in sorted(self.record(item).items()) if name not in passed}
        return self._chain.fingerprint.hex(), record, item.content_mark

    def _message(self, kind: str, id: str, sent: Sent, payload: dict[str, Any], digest: bytes = b"") -> Message:
        # The same when a message is repeated, so that the other side can tell.
        correlation = fingerprint((self.route.name, id, kind, sent.messages, digest.hex())).hex()
        metadata = {"type": kind, "id": id, "correlation": correlation} | ({"key": sent.key} if sent.key else {})
        return Message(payload, metadata)

    async def write(self, item: Item) -> Receipt:
        if self._rules.content and item.node.content.size > _LARGE:
            async with self._turns:
                return await self._write(item)
        return await self._write(item)

    async def _write(self, item: Item) -> Receipt:
        sent, payload, id = _sent(item.memo), self.record(item), item.node.id
        if self._rules.content and not item.node.folder:
            payload["node.content"] = await _content(item)
        if sent.held:
            reply = await self._chain.exchange(self._message("Update", id, sent, payload, item.digest))
            if reply.verdict and reply.metadata.get("status") in _GONE:
                sent = Sent(sent.messages)
        if not sent.held:
            reply = await self._chain.exchange(self._message("Create", id, sent, payload, item.digest))
        self._chain.passed(reply)
        key = self._key and self._key(reply)
        memo = tuple(Sent(sent.messages + 1, True, sent.key if key in NOTHING else as_text(key)[:1000]))
        if not self._rules.write_back:
            return Receipt(memo)
        await item.remember(memo)  # it is delivered, even if the answer does not fit the node
        return Receipt(memo, Reply(await self._answers(reply)))

    async def _answers(self, reply: Message) -> dict[str, Value]:
        """A field that the reply lacks leaves its property as it is."""
        values: dict[str, Value] = {}
        for name in self._rules.write_back:
            try:
                if (value := to_value(getter(name)(reply), UTC)) is not None:
                    values[name] = value
            except ValueError as error:
                raise Rejected(f"{self._chain.name}: the reply's {name} {error}") from None
        model = await self.route.ends[0].system.model()
        return fitted(values, model) if model else values

    async def remove(self, gone: Gone) -> Value:
        sent = _sent(gone.memo)
        if self._rules.on_remove == "nothing":
            return gone.memo
        if sent.held or gone.unsure:
            try:
                reply = await self._chain.exchange(self._message("Remove", gone.id, sent, {"node.id": gone.id}))
            except Rejected as error:
                if sent.held or not self._key:
                    raise
                # No answer ever gave its key, so no retry could remove it. Most often the service was down.
                log.warning("%s: %s left before its Create was answered: %s", self.route.name, gone.id, error)
            else:
                if reply.metadata.get("status") not in _GONE:
                    self._chain.passed(reply)
        return tuple(Sent(sent.messages + 1))

    def refused(self, reason: str) -> Reply | None:
        return Reply(notice=reason) if self._rules.write_back else None


async def _content(item: Item) -> bytes:
    if item.node.content.size > LARGEST:
        raise Rejected(f"it is larger than a message's limit of {LARGEST >> 20} MiB")
    return b"".join([chunk async for chunk in item.read()])
