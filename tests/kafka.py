"""A real Apache Kafka for tests: KRaft, on loopback, from the Maven artifact. It needs Java 17 and Maven."""

import base64
import contextlib
import socket
import subprocess
import time
import uuid

from tests.maven import jars

VERSION = "4.4.0"
ARTIFACTS = f"org.apache.kafka:kafka_2.13:{VERSION}", "org.slf4j:slf4j-simple:1.7.36"
START_SECONDS = 120


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Kafka:
    """`with Kafka(folder) as kafka:` runs a cluster at `kafka.brokers`.

    `listeners` adds listeners by name, as {name: protocol}, whose ports are in `kafka.ports[name]`. `advertised` maps
    such a name to the ports that clients are sent to instead, to put a proxy in between. `scram` adds a user.
    """

    def __init__(self, folder, nodes=1, listeners=None, advertised=None, properties=None, scram=None):
        self._folder = folder
        self._nodes = range(nodes)
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        spare = iter(free_ports(nodes * len(self._protocols)))
        self.ports = {name: [next(spare) for _ in self._nodes] for name in self._protocols}
        self._advertised = self.ports | (advertised or {})
        self._properties = properties or {}
        self._users = ["--add-scram", scram] if scram else []
        self._processes = {}
        self.brokers = self.addresses("PLAINTEXT")

    def addresses(self, listener):
        return [f"127.0.0.1:{port}" for port in self._advertised[listener]]

    def __enter__(self):
        libraries = jars(f"kafka-{VERSION}", *ARTIFACTS)
        self._java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{libraries}/*"]
        self._folder.mkdir(parents=True, exist_ok=True)
        cluster = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        for node in self._nodes:
            self._file(node, "properties").write_text("".join(f"{k}={v}\n" for k, v in self._config(node).items()))
            formatting = ["kafka.tools.StorageTool", "format", "-t", cluster, "-c", self._file(node, "properties")]
            subprocess.run([*self._java, *formatting, *self._users], check=True, capture_output=True)
        try:
            self.start(*self._nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self._processes):
            self.kill(node)

    def start(self, *nodes):
        for node in nodes:
            with self._file(node, "log").open("w") as log:
                command = [*self._java, "kafka.Kafka", self._file(node, "properties")]
                self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        for node in nodes:
            while "Kafka Server started" not in (output := self._file(node, "log").read_text()):
                if self._processes[node].poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Kafka did not start:\n{output[-3000:]}")
                time.sleep(0.2)

    def kill(self, node):
        process = self._processes.pop(node)
        process.kill()
        process.wait()

    def _file(self, node, kind):
        return self._folder / f"{node}.{kind}"

    def _config(self, node):
        def listeners(ports):
            return ",".join(f"{name}://127.0.0.1:{ports[name][node]}" for name in ports)

        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in enumerate(self.addresses("CONTROLLER"))),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": listeners(self.ports),
            "advertised.listeners": listeners(self._advertised),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in self._protocols.items()),
            "log.dirs": self._file(node, "data"),
            "offsets.topic.replication.factor": len(self._nodes),
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "auto.create.topics.enable": "false",
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "log.index.size.max.bytes": 1 << 20,
            **self._properties,
        }
