"""Writing MARC-8, which pymarc only reads. What it lacks is written as &#xHHHH;, as MARC 21 provides."""

import re
import unicodedata
from functools import cache

from pymarc.marc8_mapping import CODESETS

_ANSEL, _EAST_ASIAN = 0x45, 0x31
_SCRIPTS = (0x4E, 0x53, 0x32, 0x33, _EAST_ASIAN)  # Cyrillic, Greek, Hebrew, Arabic
_BACK_TO_ASCII = b"\x1b(B"
_HORNED = re.compile("[oOuU]\u031b")
_REFERENCE = re.compile("&#x([0-9A-Fa-f]{4,6});")


@cache
def _tables() -> tuple[dict[str, tuple[bytes, bytes]], dict[str, bytes]]:
    """For each letter, the escape to its set and its bytes; and the bytes of each accent."""
    letters = {chr(code): (b"", bytes([code])) for code in range(0x20, 0x7F)}
    accents = {}
    for code, (point, combining) in CODESETS[_ANSEL].items():
        if combining and code not in (0xEB, 0xEC, 0xFA, 0xFB):  # readers differ over the marks that span two letters
            accents[chr(point)] = bytes([code])
        elif code > 0xA0 and not combining:
            letters[chr(point)] = b"", bytes([code])
    for script in _SCRIPTS:
        escape = (b"\x1b$" if script == _EAST_ASIAN else b"\x1b(") + bytes([script])
        for code, (point, combining) in CODESETS[script].items():
            if not combining and chr(point).isalpha():
                letters.setdefault(chr(point), (escape, code.to_bytes(3 if script == _EAST_ASIAN else 1)))
    return letters, accents


def encode(text: str) -> bytes:
    letters, accents = _tables()
    out, current = bytearray(), b""
    for at, character in enumerate(text):
        parts = character if character in letters else unicodedata.normalize("NFD", character)
        parts = _HORNED.sub(lambda pair: unicodedata.normalize("NFC", pair[0]), parts)
        if parts[0] in letters and all(each in accents for each in parts[1:]) and not _REFERENCE.match(text, at):
            escape, data = letters[parts[0]]
            data = b"".join(accents[each] for each in parts[1:]) + data  # accents come first
        else:
            escape, data = None, b""
        if escape is None or (escape.startswith(b"\x1b$") and len(parts) > 1):
            escape, data = b"", f"&#x{ord(character):04X};".encode()
        out += data if escape == current else (escape or _BACK_TO_ASCII) + data
        current = escape
    return bytes(out + _BACK_TO_ASCII if current else out)


def resolved(text: str) -> str:
    return _REFERENCE.sub(lambda match: chr(point) if (point := int(match[1], 16)) < 0x110000 else match[0], text)
