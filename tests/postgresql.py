"""A real PostgreSQL for tests, on loopback, from Debian's package or any other whose programs are on the PATH."""

import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.kafka import free_ports

PASSWORD = "p@ss/w:rd"


class PostgreSQL:
    """`with PostgreSQL() as server:` runs one at `server.url`, which lacks the password."""

    def __enter__(self):
        places = [os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
        if not (initdb := shutil.which("initdb", path=os.pathsep.join(places))):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("a test PostgreSQL needs `initdb`")
        self._programs, self._folder = Path(initdb).resolve().parent, Path(tempfile.mkdtemp())
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self._folder / "password").write_text(PASSWORD)
        for path in (self._folder, self._folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        (self._port,) = free_ports(1)
        self.url = f"postgresql://tester@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -F -c shared_buffers=16MB"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
