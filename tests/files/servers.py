"""Real file servers on loopback: rclone's WebDAV, OpenSSH's SFTP, and SeaweedFS's S3."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.kafka import free_ports

LOGIN = {"user": "tester", "password": "a-test-password"}
SEAWEEDFS = "4.18"


def tool(name):
    if found := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"a test server needs `{name}` on the PATH")


@contextmanager
def running(command, port, log):
    with open(log, "ab") as out:
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=out, stdin=subprocess.DEVNULL)
    try:
        for _ in range(1200):
            assert process.poll() is None, Path(log).read_text()
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def webdav(folder, port=None, cache="0s"):
    """Serves `folder/data`."""
    port = port or free_ports(1)[0]
    (folder / "data").mkdir(exist_ok=True)
    command = [tool("rclone"), "serve", "webdav", folder / "data", "--addr", f"127.0.0.1:{port}", "--config", ""]
    command += ["--user", LOGIN["user"], "--pass", LOGIN["password"], "--dir-cache-time", cache]
    with running([*command, "--local-encoding", "Slash,Dot"], port, folder / "log"):
        yield {"url": f"http://127.0.0.1:{port}"} | LOGIN


@contextmanager
def sftp(folder):
    """Serves `folder/data`, with no shell."""
    [port] = free_ports(1)
    (folder / "data").mkdir()
    for key in ("host", "user"):
        subprocess.run([tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nPidFile none\n"
        "StrictModes no\nPasswordAuthentication no\nSubsystem sftp internal-sftp\nForceCommand internal-sftp\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with running([tool("sshd"), "-D", "-e", "-f", folder / "config"], port, folder / "log"):
        files = {"key_file": str(folder / "user"), "known_hosts": str(folder / "known_hosts")}
        yield {"url": f"sftp://127.0.0.1:{port}{folder}/data", "user": getpass.getuser()} | files


def weed():
    cache = Path.home() / ".cache" / "bothways" / f"seaweedfs-{SEAWEEDFS}"
    if not (cache / "bin" / "weed").exists():
        fetch = ["create", "-y", "-q", "-p", cache, "-c", "conda-forge", f"seaweedfs={SEAWEEDFS}"]
        subprocess.run([tool("micromamba"), *fetch], check=True)
    return cache / "bin" / "weed"


def s3_client(settings):
    s3fs = pytest.importorskip("s3fs")
    login = {"key": settings["user"], "secret": settings["password"], "endpoint_url": settings["endpoint"]}
    return s3fs.S3FileSystem(**login, use_listings_cache=False, skip_instance_cache=True)


@contextmanager
def s3(folder):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    keys = [{"accessKey": LOGIN["user"], "secretKey": LOGIN["password"]}]
    identity = {"name": "tester", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [weed(), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3", f"-s3.config={folder}/s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", *(f"-{name}={at}" for name, at in ports.items())]
    with running(command, ports["s3.port"], folder / "log"):
        settings = {"url": "s3://files", "endpoint": f"http://127.0.0.1:{ports['s3.port']}"} | LOGIN
        s3_client(settings).mkdir("files")
        yield settings
