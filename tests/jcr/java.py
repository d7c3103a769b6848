"""A Java server for tests, run from one source file on loopback."""

import contextlib
import subprocess
import time

import httpx

from tests.kafka import free_ports

JETTY = "org.eclipse.jetty.ee8:jetty-ee8-servlet:12.1.11", "org.slf4j:slf4j-simple:1.7.36"
START_SECONDS = 240


class JavaServer:
    """The program is given its port and folder. It is up once `url` + `ready` answers to admin/admin."""

    def __init__(self, folder, source, libraries, prefix, ready="", quick=True):
        self.folder, (self.port,) = folder, free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}{prefix}"
        options = ["-Xmx512m", "-XX:+UseSerialGC", *["-XX:TieredStopAtLevel=1"] * quick]
        self._command = ["java", *options, "-cp", f"{folder}:{libraries}/*", source, str(self.port), folder]
        self._ready, self._process = self.url + ready, None
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.folder / "output").open("w") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, cwd=self.folder)
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{(self.folder / 'output').read_text()[-3000:]}")
            time.sleep(0.3)

    def _answers(self):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(self._ready, auth=("admin", "admin"), trust_env=False, timeout=30).is_success

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
