"""Events that their handler could not deal with.

Such an event moves to a key of its own, "route/!parked/DIGEST", whose record holds it and whose flag gives the reason.
It gets there as a message, because on Kafka that key belongs to another partition. Any other event sent to that key is
a retry: the original is queued again. The host answers these keys itself; no agent sees them.
"""

import hashlib
from collections.abc import Callable, Sequence

import msgpack

from bothways.agents.hosts.limits import MAX_KEY_BYTES, MAX_REASON_CHARS
from bothways.agents.seam import Outcome, Row
from bothways.errors import Rejected
from bothways.tables.state import Flag, Message, Status
from bothways.tables.wire import pack, unpack_message

PARKED = b"!parked/"
# msgpack never uses this byte, so no agent's event starts with it.
_KEEP = b"\xc1"


def is_parked_event(key: bytes) -> bool:
    """True if the key's record is a parked event (read it with `unpack_message`), and not an agent's record."""
    return key.startswith(PARKED, key.find(b"/") + 1)


def park(route: str, message: Message, error: BaseException) -> Message:
    kept = pack(message)
    key = b"%b/%b%b" % (route.encode(), PARKED, hashlib.sha256(kept).hexdigest()[:24].encode())
    name = message.key[:MAX_KEY_BYTES].decode(errors="replace")
    reason = f"{type(error).__name__}: {error}"[: MAX_REASON_CHARS // 2] + f" (handling {name})"
    return Message(key, _KEEP + pack((reason, kept)))


def handle_parked(event: bytes, record: bytes | None, check: Callable[[Sequence[Message]], None]) -> Outcome:
    if event.startswith(_KEEP):
        reason, kept = msgpack.unpackb(event[len(_KEEP) :])
        return Outcome(Row(kept, Flag(Status.PARKED, reason)))
    if record is None:
        return Outcome()
    original = [unpack_message(record)]
    try:
        check(original)
    except Rejected:
        return Outcome()  # it can never be sent, so it stays
    return Outcome(Row(), original)
