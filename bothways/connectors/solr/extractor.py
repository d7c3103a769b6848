"""The program that `extracting` runs. For each line of JSON and the bytes after it, it answers with a line of JSON."""

import json
import mimetypes
import os
import sys

import charset_normalizer
import kreuzberg

MARKUP = "text/html", "text/xml", "text/rtf"
UNKNOWN = None, "application/octet-stream"


def decoded(data: bytes, encoding: str | None) -> str:
    """Servers often label text UTF-8 unseen, so a label counts only if the bytes fit it."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    for name in filter(None, ("utf-8-sig", encoding)):
        try:
            return data.decode(name)
        except (UnicodeError, LookupError):
            continue
    # A few accents fit many code pages equally well. Then the commonest one wins.
    guesses = charset_normalizer.from_bytes(data)
    best = guesses.best()
    if best is None or any("cp1252" in each.could_be_from_charset and each.chaos <= best.chaos for each in guesses):
        return data.decode("cp1252", "replace")
    return str(best)


def extract(data: bytes, name: str, mime: str | None, encoding: str | None) -> str:
    if mime in UNKNOWN:
        mime = mimetypes.guess_type(name)[0] or kreuzberg.detect_mime_type(data)
    assert mime
    if mime.startswith("text/") and mime not in MARKUP:
        return decoded(data, encoding)
    if mime == "text/html":
        data = decoded(data, encoding).encode()
    config = kreuzberg.ExtractionConfig(use_cache=False, disable_ocr=True, output_format="plain")  # type: ignore[call-arg]
    return str(kreuzberg.extract_bytes_sync(data, mime, config).content)


def main() -> None:
    # Whatever a native library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print("ready", file=answers, flush=True)
    for line in sys.stdin.buffer:
        job = json.loads(line)
        data = sys.stdin.buffer.read(job["size"])
        try:
            answer = {"text": extract(data, job["name"], job["mime"], job["encoding"])[: job["most"]]}
        except Exception as error:
            answer = {"error": str(error)[:300] or type(error).__name__}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
