"""What the benchmarks share: two servers, a distance to put between, and the real commands run and measured."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import yaml

from tests.sync.repository import Repository

BOTHWAYS = [sys.executable, "-m", "bothways"]
CONNECTIONS, FAR_MS = 32, 150
ROUND_TRIP = FAR_MS / 1000


def report(figure, goal, method):
    print(f"{figure}  (goal: {goal})  {method}", flush=True)


def cpu_seconds(process):
    fields = Path(f"/proc/{getattr(process, 'pid', process)}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@dataclass
class Load:
    """What some work cost one server."""

    requests: int
    downloads: int
    bytes: int
    cpu: float

    def __str__(self):
        cpu = f", {self.cpu:.1f} s CPU" if self.cpu else ""
        return f"{self.requests:,} requests, {self.bytes / 1e6:,.1f} MB{cpu}"


class Server(Repository):
    """The rig reaches it at `url`. What is measured goes through `link`, which counts requests and can delay them."""

    def __init__(self, name, url, link, top, pids, user="admin", password="admin", secret="secret"):
        super().__init__(name, url, top, None, user, password)
        self.link, self.secret, self._pids = link, secret, pids

    def settings(self, url):
        return {"url": url, "tracking_secret": self.secret, "connections": CONNECTIONS} | self.login

    def _control(self, method, path, **options):
        return httpx.request(method, f"{self.link}/simulator/{path}", trust_env=False, timeout=60, **options).json()

    @contextlib.contextmanager
    def far(self):
        self._control("PUT", "faults", json={"latency_ms": FAR_MS})
        yield
        self._control("PUT", "faults", json={"latency_ms": 0})

    def counters(self):
        stats = self._control("GET", "stats")
        cpu = sum(map(cpu_seconds, self._pids))
        return stats["requests"], stats["downloads"], stats["bytes_in"] + stats["bytes_out"], cpu

    def writes(self):
        return self._control("GET", "stats")["writes"]

    def remove(self):
        if self.node():
            self.send("DELETE", f"/nodes/{self.id()}", params={"permanent": True}, timeout=None)


@dataclass
class Cost:
    seconds: float = 0
    cpu: float = 0
    mib: int = 0
    loads: list[Load] = field(default_factory=list)

    def __str__(self):
        source, target = self.loads
        return f"{self.seconds:.1f} s, {self.cpu:.1f} s CPU, {self.mib} MiB; source {source}; target {target}"


class Rig:
    """A route from `source.top` to `target.top`, with a state of its own."""

    def __init__(self, folder, source, target):
        self.folder, self.source, self.target = folder, source, target
        self.configure()

    def configure(self, here="", there=""):
        """With names, the route is a new one between those two folders below the tops."""
        sides = self.source, self.target
        ends = [f"{side.name}:{side.top}/{name}".rstrip("/") for side, name in zip(sides, (here, there), strict=True)]
        config = {
            "systems": {side.name: {"type": "alfresco"} | side.settings(side.link) for side in sides},
            "routes": {there or "r": {"between": ends}},
        }
        (self.folder / "bothways.yaml").write_text(yaml.safe_dump(config))

    @contextlib.contextmanager
    def measured(self):
        sides, cost = (self.source, self.target), Cost()
        before, start = [side.counters() for side in sides], time.perf_counter()
        yield cost
        cost.seconds = time.perf_counter() - start
        for side, old in zip(sides, before, strict=True):
            cost.loads.append(Load(*(now - then for now, then in zip(side.counters(), old, strict=True))))

    def command(self, *words):
        """Run it to its end, which must be a good one. Gives its answer, and the cost of the whole process."""
        with self.measured() as cost, started(*BOTHWAYS, *words, "--json", cwd=self.folder) as process:
            answer = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"`bothways {' '.join(words)}` failed, so there is no figure:\n{answer[:3000]}")
        cost.cpu, cost.mib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
        return json.loads(answer), cost

    def sync(self):
        return self.command("sync")[1]

    def verify(self, nodes, content=True):
        """Two empty trees are equal too, so the number of nodes is checked as well."""
        answer, _ = self.command("verify", *([] if content else ["--quick"]))
        if answer["checked"]["nodes"] != nodes:
            sys.exit(f"`verify` compared {answer['checked']['nodes']:,} nodes, and there should be {nodes:,}")

    @contextlib.contextmanager
    def running(self):
        with (
            (self.folder / "run.log").open("w") as log,
            started(*BOTHWAYS, "run", cwd=self.folder, stderr=log) as process,
        ):
            yield process


@contextlib.contextmanager
def new_rig(addresses=None, target_pids=()):
    """On two fresh simulators, or in a scratch folder of the two real servers at `addresses`."""
    top = f"/Shared/bothways-bench-{uuid.uuid4().hex[:12]}"
    with contextlib.ExitStack() as stack:
        sides = []
        for name, address in zip(("source", "target"), addresses or (None, None), strict=True):
            module = ["bench.link", address] if address else ["bothways.simulator", "--port", "0"]
            process = stack.enter_context(started(sys.executable, "-m", *module))
            link = process.stdout.readline().strip()
            if address:
                login = [os.environ[f"BOTHWAYS_TEST_ALFRESCO_{part}"] for part in ("USER", "PASSWORD", "SECRET")]
                sides.append(Server(name, address, link, top, target_pids if name == "target" else (), *login))
                stack.callback(sides[-1].remove)
            else:
                sides.append(Server(name, link, link, top, [process]))
        sides[0].folder()
        yield Rig(Path(stack.enter_context(tempfile.TemporaryDirectory())), *sides)
