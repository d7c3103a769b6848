"""A node's name and its file's name. They differ only where one side would refuse or confuse the other's.

The index keeps each pair, which is what makes every mapping reversible.
"""

import re
import unicodedata
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count
from pathlib import PurePosixPath

SIDECAR = ".bothways.json"
# Our own files all start with this.
OURS = ".bothways"
LONGEST = 255 - len(SIDECAR)
_SHORTEST = 24

# What operating systems and editors leave lying about.
_LITTER = re.compile(
    r"\.bothways.*|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|lost\+found|\$RECYCLE\.BIN|System Volume Information"
    r"|\.Trash(es|-\d+)|\.snapshot|~\$.*|\.~lock\..*#|\.goutputstream-.*|\.nfs[0-9a-f]{8,}|\..*\.sw[px]",
    re.IGNORECASE | re.DOTALL,
)
_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|COM\d|LPT\d)(\..*)?", re.IGNORECASE | re.DOTALL)
# Windows and Alfresco forbid the same nine. Each has a full-width twin that both allow.
_WIDE = {ord(char): ord(char) + 0xFEE0 for char in '"*/:<>?\\|'}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]|[. ]\\Z")


def is_litter(disk: str, temporary: tuple[str, ...] = ()) -> bool:
    return _LITTER.fullmatch(disk) is not None or disk.lower().endswith(temporary)


def is_plain(disk: str) -> bool:
    """Whether a name from outside is one step down, and nothing else."""
    return disk not in ("", ".", "..") and "/" not in disk and "\0" not in disk


def is_sidecar(disk: str) -> bool:
    return disk[-len(SIDECAR) :].lower() == SIDECAR


def raw(text: str) -> bytes:
    """Names on disk need not be UTF-8."""
    return text.encode(errors="surrogateescape")


def folded(disk: str) -> str:
    """Equal for names that some file system takes for one."""
    return unicodedata.normalize("NFC", disk).casefold()


def _escaped(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in raw(text))


def _legal(name: str) -> str:
    return _UNPRINTABLE.sub(lambda match: _escaped(match[0]), name.translate(_WIDE))


def _candidates(legal: str, original: str, room: int) -> Iterator[str]:
    if len(raw(legal)) <= room:
        yield legal
    suffix = PurePosixPath(legal).suffix
    suffix = suffix if len(raw(suffix)) <= 10 else ""
    for attempt in count():
        tail = f"~{blake2b(raw(original), digest_size=3, salt=attempt.to_bytes(4)).hexdigest()}{suffix}"
        yield raw(legal.removesuffix(suffix))[: room - len(raw(tail))].decode(errors="ignore") + tail


def node_names(disk: str) -> Iterator[str]:
    """What a file may be called as a node, best first, without end. A twin takes the next."""
    return _candidates(_legal(unicodedata.normalize("NFC", disk)), disk, 255)


def disk_names(name: str, room: int, temporary: tuple[str, ...] = ()) -> Iterator[str]:
    """What a node may be called on disk, in about `room` bytes, best first, without end."""
    for disk in _candidates(_legal(name), name, min(max(room, _SHORTEST) - 6, LONGEST - 6)):
        if is_litter(disk) or _DEVICE.fullmatch(disk):
            disk = _escaped(disk[0]) + disk[1:]
        if is_litter(disk, temporary) or is_sidecar(disk):
            disk = disk[:-1] + _escaped(disk[-1])
        yield disk
