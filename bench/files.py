"""The files connector's figures: a rescan of unchanged files, and a folder to WebDAV beside rclone.

    python -m bench.files [--small] [--only rescan|webdav]

Both time the real commands, start-up included. The WebDAV server is rclone's, on loopback.
"""

import argparse
import asyncio
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bothways.settings import load
from tests.files import servers

PER_FOLDER = 100
CONNECTIONS = 8


def fill(folder, count, size):
    generator = random.Random(1)
    for number in range(count):
        file = folder / f"{number // PER_FOLDER**2}" / f"{number // PER_FOLDER}" / f"{number}.bin"
        if not number % PER_FOLDER:
            file.parent.mkdir(parents=True)
        file.write_bytes(generator.randbytes(size))


def timed(*command):
    """Seconds on the clock, and of CPU."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def sync(config):
    return timed(sys.executable, "-m", "bothways", "sync", "-c", config)


def configure(work, target):
    systems = {"source": {"url": "./source"}, "target": target}
    systems = {name: {"type": "files", "connections": CONNECTIONS} | each for name, each in systems.items()}
    (work / "bothways.yaml").write_text(
        json.dumps({"systems": systems, "routes": {"r": {"from": "source", "to": "target"}}})
    )
    return work / "bothways.yaml"


def contents(folder):
    files = (each for each in folder.rglob("*.bin"))
    return {each.relative_to(folder): each.read_bytes() for each in files}


async def scan(config):
    """Seconds for a new process's connector to scan, and how many files and folders it knows."""
    loaded = load(config)
    started = time.perf_counter()
    page = await loaded.systems["source"].poll(None)
    seconds = time.perf_counter() - started
    await loaded.aclose()
    return seconds, page.cursor["change"]


def rescan(work, count):
    fill(work / "source", count, 64)
    (work / "target").mkdir()
    config = configure(work, {"url": "./target"})
    first, known = asyncio.run(scan(config))
    again, still = asyncio.run(scan(config))
    assert still == known > count
    print(
        f"rescan: {count:,} unchanged files in {again:.2f} s (goal: 100,000 in 5 s; the first scan took {first:.1f} s)"
    )
    copied, _ = sync(config)
    assert sum(1 for _ in (work / "target").rglob("*.bin")) == count
    seconds, cpu = sync(config)
    print(
        f"rescan: a whole `sync` of them to a second folder that has them all, so two scans: {seconds:.2f} s, "
        f"{cpu:.2f} s of CPU (the first sync took {copied:.0f} s). Warm cache, {PER_FOLDER} files a folder"
    )


def webdav(work, count, size):
    fill(work / "source", count, size)
    wanted = contents(work / "source")
    for name in ("ours", "rclone"):
        (work / "data" / name).mkdir(parents=True)
    with servers.webdav(work, cache="5m") as server:
        rclone = servers.tool("rclone")
        password = subprocess.check_output([rclone, "obscure", server["password"]], text=True).strip()
        command = [rclone, "copy", work / "source", ":webdav:rclone", "--config", "", "--transfers", CONNECTIONS]
        command += ["--webdav-url", server["url"], "--webdav-user", server["user"], "--webdav-pass", password]
        config = configure(work, server | {"url": server["url"] + "/ours"})
        runs = [("copy", timed(*command), sync(config)), ("again, unchanged", timed(*command), sync(config))]
    assert contents(work / "data" / "ours") == contents(work / "data" / "rclone") == wanted
    for what, (theirs, their_cpu), (ours, our_cpu) in runs:
        print(
            f"webdav: {count:,} files of {size // 1024:,} KiB, {what}: {ours:.2f} s ({our_cpu:.1f} s of CPU); rclone "
            f"{theirs:.2f} s ({their_cpu:.1f} s); {ours / theirs:.2f} times its time. {CONNECTIONS} connections each"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--only", choices=["rescan", "webdav"])
    options = parser.parse_args()
    runs = [
        (rescan, 2000 if options.small else 100_000),
        (webdav, 300 if options.small else 3000, 16 << 10),
        (webdav, 4 if options.small else 16, 32 << 20),
    ]
    for run, *sizes in runs:
        if options.only in (None, run.__name__):
            with tempfile.TemporaryDirectory() as work:
                run(Path(work), *sizes)


if __name__ == "__main__":
    main()
