"""Real Apache Camel as the peer. Its route is in Peer.java."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from bench.rig import CONNECTIONS, cpu_seconds, peak_mib, started
from tests.maven import jars

VERSION = "4.22.3"
ARTIFACTS = [f"org.apache.camel:camel-{name}:{VERSION}" for name in ("main", "http", "seda", "direct", "jackson")]


class Camel:
    def __init__(self, process):
        self._process = process

    def copy(self, rig, below, to, since, documents, versioned=False, consumers=CONNECTIONS):
        """Copy what the feed shows of one folder after `since`. Gives the cost, and the seconds of copying alone."""
        job = {side.name: side.settings(side.link) for side in (rig.source, rig.target)} | {
            "from": f"{rig.source.top}/{below}",
            "to": to,
            "since": since,
            "versioned": versioned,
            "consumers": consumers,
            "connections": CONNECTIONS,
        }
        with rig.measured() as cost:
            before = cpu_seconds(self._process)
            print(json.dumps(job), file=self._process.stdin, flush=True)
            answer = json.loads(self._process.stdout.readline() or "{}")
        if answer.get("copied") != documents:
            sys.exit(f"Camel copied {answer.get('copied', 0):,} documents of {documents:,}, so there is no figure")
        # By its own clock, which leaves out the start of its context.
        cost.seconds = answer["seconds"]
        cost.cpu, cost.mib = cpu_seconds(self._process) - before, peak_mib(self._process)
        return cost, answer["copying"]


@contextlib.contextmanager
def camel():
    libraries = jars(f"camel-{VERSION}", *ARTIFACTS, "org.slf4j:slf4j-simple:2.0.17")
    options = ["-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{libraries}/*"]
    with started("java", *options, Path(__file__).with_name("Peer.java"), stdin=subprocess.PIPE) as process:
        yield Camel(process)
