"""What a host refuses to carry. Both hosts refuse the same things, so that state can move between them."""

from collections.abc import Iterable

from bothways.agents.seam import MAX_BYTES, Row
from bothways.errors import Rejected
from bothways.tables.state import Message

MAX_KEY_BYTES = 8_000
MAX_REASON_CHARS = 2_000


def check_messages(messages: Iterable[Message]) -> None:
    for key, event in messages:
        if len(event) > MAX_BYTES:
            raise Rejected(f"an event of {len(event):,} bytes is over the limit of {MAX_BYTES:,}")
        if len(key) > MAX_KEY_BYTES:
            raise Rejected(f"a key of {len(key):,} bytes is over the limit of {MAX_KEY_BYTES:,}")
        if key.find(b"/") < 1 or key.decode(errors="replace").encode() != key:
            raise Rejected(f"the key {key!r} is not UTF-8 text of the form route/rest")


def checked_row(row: Row) -> Row:
    if row.record is not None and len(row.record) > MAX_BYTES:
        raise Rejected(f"a record of {len(row.record):,} bytes is over the limit of {MAX_BYTES:,}")
    if row.flag and len(row.flag.reason) > MAX_REASON_CHARS:
        return Row(row.record, row.flag._replace(reason=row.flag.reason[:MAX_REASON_CHARS]))
    return row
