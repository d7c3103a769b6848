"""Migration figures: documents a second into the bulk import layout, and memory for a large table.

    python -m bench.migration [--small] [--only speed|memory] [--rows N]

It runs the real `bothways sync`, from a SQLite table to a folder on the same disk.
The memory run needs some 9 GB there.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import yaml

FULL, SMALL = (100_000, 1_000_000), (5_000, 30_000)
DOCUMENT = b"x" * 2048
PER_FOLDER = 1000


class Run(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: float


def measure(*command: str | Path) -> Run:
    """Both tools are timed until what they wrote is on the disk."""
    os.sync()
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status):
        raise SystemExit(f"{command[0]} failed")
    os.sync()
    return Run(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def prepare(folder: Path, rows: int, files: int) -> Path:
    """One flat table, whose rows use so many files in turn."""
    for number in range(files):
        if number % PER_FOLDER == 0:
            (folder / "files" / str(number // PER_FOLDER)).mkdir(parents=True)
        (folder / "files" / f"{number // PER_FOLDER}/{number}.txt").write_bytes(DOCUMENT)
    with closing(sqlite3.connect(folder / "legacy.db")) as db, db:
        db.execute("CREATE TABLE docs (id INTEGER PRIMARY KEY, box, path, title, author, made, changed)")
        values = (
            (
                id,
                id // PER_FOLDER,
                f"{id % files // PER_FOLDER}/{id % files}.txt",
                f"Title {id}",
                "ann",
                "2020-01-01",
                id,
            )
            for id in range(rows)
        )
        db.executemany("INSERT INTO docs VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        db.execute("CREATE INDEX changes ON docs (changed, id)")
    source = {"type": "sql", "url": "sqlite:///legacy.db", "table": "docs", "key": "id", "watermark": "changed"}
    source |= {"files": "files", "file": "path", "name": "{id}.txt", "creator": "author", "created": "made"}
    mapping = [{"path": "{box}"}, {"rename": {"id": "cm:identifier", "title": "cm:title"}}, {"drop": "box"}]
    config = {
        "systems": {"legacy": source, "export": {"type": "bulk-import", "url": "tree"}},
        "routes": {"all": {"from": "legacy", "to": "export", "mapping": mapping}},
    }
    (folder / "bothways.yaml").write_text(yaml.safe_dump(config))
    return folder / "bothways.yaml"


def migrate(folder: Path, rows: int, files: int) -> Run:
    run = measure(sys.executable, "-m", "bothways", "sync", "-c", prepare(folder, rows, files))
    if (found := sum(1 for _ in folder.glob("tree/*/*.txt"))) != rows:
        raise SystemExit(f"{found:,} of {rows:,} documents were written")
    return run


def speed(folder: Path, rows: int) -> None:
    ours, copy = migrate(folder, rows, rows), measure("cp", "-r", folder / "tree", folder / "copy")
    method = f"{rows:,} rows with a 2 KiB file each, start-up included; {ours.cpu / rows * 1e6:.0f} µs of CPU each"
    print(f"SQL and files to bulk import: {rows / ours.seconds:,.0f} documents/s (goal: 2,000). {method}")
    method = f"{ours.seconds:.1f} s against {copy.seconds:.1f} s, each followed by sync"
    print(f"Speed beside `cp -r` of the same output: {copy.seconds / ours.seconds:.2f} (goal: 0.5). {method}")


def memory(folder: Path, rows: int) -> None:
    first = migrate(folder, rows, PER_FOLDER)
    with closing(sqlite3.connect(folder / "legacy.db")) as db, db:
        db.execute("DELETE FROM docs WHERE id = 1")
    second = measure(sys.executable, "-m", "bothways", "sync", "-c", folder / "bothways.yaml")
    for what, run in (("first sync", first), ("sync that finds one delete", second)):
        method = f"peak resident size of the process, over {run.seconds:.0f} s and {run.cpu:.1f} s of CPU"
        print(f"Memory for {rows:,} rows, {what}: {run.mebibytes:.0f} MiB (goal: under 500). {method}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--rows", type=int, metavar="N", help="in place of 100,000 for speed and 1,000,000 for memory")
    options = parser.parse_args()
    for part, rows in zip((speed, memory), SMALL if options.small else FULL, strict=True):
        if options.only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder), options.rows or rows)


if __name__ == "__main__":
    main()
