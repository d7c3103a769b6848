"""A real Apache Solr for tests, on loopback, from conda-forge. It needs micromamba."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from tests.kafka import free_ports

VERSION = "10.0.0"
START_SECONDS = 180


def installed():
    """The folder of Solr and its Java, fetched on first use."""
    prefix = Path.home() / ".cache" / "bothways" / f"solr-{VERSION}"
    if not (prefix / "bin" / "solr").exists():
        if not shutil.which("micromamba"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("a test Solr needs `micromamba` on the PATH")
        command = ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"apache-solr={VERSION}"]
        subprocess.run(command, check=True)
    return prefix


def _port():
    """Solr also listens 1000 below its port, and its ZooKeeper 1000 above."""
    while True:
        (port,) = free_ports(1)
        with contextlib.suppress(OSError, OverflowError), contextlib.ExitStack() as stack:
            for other in (port - 1000, port + 1000):
                stack.enter_context(socket.create_server(("127.0.0.1", other)))
            return port


class SolrServer:
    """`with SolrServer(folder, cloud) as solr:` runs one at `solr.url`. It is a further node of `join`, if given."""

    def __init__(self, folder, cloud, join=None, quick=True):
        self.folder, self.cloud, self._join, self._quick = folder, cloud, join, quick
        self.port = _port()
        self.url = f"http://127.0.0.1:{self.port}/solr"
        self._process = None

    def __enter__(self):
        self._prefix = installed()
        (self.folder / "home").mkdir(parents=True, exist_ok=True)
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        mode = ["-z", f"127.0.0.1:{self._join.port + 1000}"] if self._join else [] if self.cloud else ["--user-managed"]
        environment = {
            "PATH": f"{self._prefix / 'bin'}:{os.environ['PATH']}",
            "SOLR_HOST_BIND": "127.0.0.1",
            "SOLR_HOST_ADVERTISE": "127.0.0.1",
            "SOLR_ULIMIT_CHECKS": "false",
            "SOLR_PID_DIR": str(self.folder),
            "SOLR_LOGS_DIR": str(self.folder / "logs"),
            "SOLR_REQUESTLOG_ENABLED": "false",
            "GC_TUNE": "-XX:+UseSerialGC" + " -XX:TieredStopAtLevel=1" * self._quick,
        }
        command = ["solr", "start", "-f", "--force", "-p", str(self.port), "-m", "512m", *mode]
        with (self.folder / "output").open("w") as log:
            # In the foreground the script becomes the server, so this one process is all there is to end.
            self._process = subprocess.Popen(
                [*command, "--solr-home", self.folder / "home"], env=environment, stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._healthy():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Solr did not start:\n{(self.folder / 'output').read_text()[-3000:]}")
            time.sleep(0.3)

    def _healthy(self):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/admin/info/health", trust_env=False, timeout=10).is_success

    def stop(self):
        """In good order, so that the other nodes hear of it at once."""
        self._process.terminate()
        self._process.wait()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def get(self, path, **params):
        return httpx.get(f"{self.url}/{path}", params=params, trust_env=False, timeout=120).raise_for_status().json()

    def post(self, path, body, **params):
        answer = httpx.post(f"{self.url}/{path}", json=body, params=params, trust_env=False, timeout=120)
        return answer.raise_for_status().json()
