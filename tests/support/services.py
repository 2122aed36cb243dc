"""Real servers on loopback, for tests and benchmarks.

`with Redis(folder) as redis:` starts one and ends it. After `stop` or `kill`, `start` brings it back on the same port
and data.
"""

import json
import os
import random
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import redis

from tests.support import installers

_ports_given = set()
# A port is free between its choice and its server's start, so processes that run tests at once may not share any.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = range(15000, 32000)[_WORKER :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))]


def free_port():
    """From below the ephemeral range, so that no client's socket takes it while its server restarts."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def wait_for(condition, what="the condition", timeout=90, interval=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


def http_get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
        return response.read()


class Service:
    """A subclass gives `command`, and `answers` where an open port is not enough."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process = None

    def command(self):
        raise NotImplementedError

    def environment(self):
        return None

    def answers(self):
        """May raise OSError while the server starts."""
        socket.create_connection(("127.0.0.1", self.port), timeout=5).close()
        return True

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def start(self):
        command = [str(word) for word in self.command()]
        with open(self.folder / "server.log", "ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            wait_for(self._is_up, f"{type(self).__name__} to start; see {self.folder}/server.log", timeout=180)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _is_up(self):
        if not self.running:
            raise RuntimeError(f"{type(self).__name__} ended while starting:\n{self.log()[-3000:]}")
        try:
            return self.answers()
        except OSError:
            return False


class Redis(Service):
    """Append-only and `noeviction`. `options` are further command-line words, which win: `"--requirepass", "x"`."""

    install = staticmethod(installers.redis_server)

    def __init__(self, folder, *options):
        super().__init__(folder)
        self.options = options
        self.url = f"redis://{self.address}"

    def command(self):
        durable = ["--appendonly", "yes", "--maxmemory-policy", "noeviction", "--save", ""]
        return [self.install(), "--bind", "127.0.0.1", "--port", self.port, *durable, *self.options]

    def answers(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
            connection.sendall(b"PING\r\n")
            return not connection.recv(100).startswith(b"-LOADING")

    def client(self, **options):
        return redis.Redis("127.0.0.1", self.port, **options)


class Valkey(Redis):
    install = staticmethod(installers.valkey_server)


class RedisCluster:
    """Two primaries with half of the slots each."""

    def __init__(self, folder):
        options = ("--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1", "--cluster-port")
        self.nodes = [Redis(Path(folder) / name, *options, free_port()) for name in "ab"]
        self.url = self.nodes[0].url

    def __enter__(self):
        with ExitStack() as stack:
            clients = [stack.enter_context(node).client() for node in self.nodes]
            for half, client in enumerate(clients):
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", half * 8192, half * 8192 + 8191)
                client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", half + 1)
            clients[0].execute_command("CLUSTER", "MEET", "127.0.0.1", self.nodes[1].port, self.nodes[1].options[-1])
            wait_for(lambda: all(b"state:ok" in each.execute_command("CLUSTER", "INFO") for each in clients))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()


class _Monitoring(Service):
    """Takes its config as a dict or as YAML text. Relative paths in it start at `folder`."""

    def __init__(self, folder, config, *options):
        super().__init__(folder)
        self.program = self.install()
        (self.folder / "usr").symlink_to(self.program.parents[1])
        self.url = f"http://{self.address}"
        self.options = ["--config.file=config.yml", f"--web.listen-address={self.address}", *options]
        (self.folder / "config.yml").write_text(config if isinstance(config, str) else json.dumps(config))

    def answers(self):
        http_get(f"{self.url}/-/ready")
        return True

    def api(self, path, **parameters):
        return json.loads(http_get(f"{self.url}/api/{path}?{urlencode(parameters)}"))


class Prometheus(_Monitoring):
    install = staticmethod(installers.prometheus)

    @classmethod
    def scraping(cls, folder, addresses, **more_config):
        job = {"job_name": "tcva", "static_configs": [{"targets": list(addresses)}]}
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        return cls(folder, {"global": intervals, "scrape_configs": [job], **more_config})

    def command(self):
        return [self.program, "--storage.tsdb.path=data", *self.options]

    def query(self, expression):
        """An instant vector, as pairs of labels and a value."""
        found = self.api("v1/query", query=expression)["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]


class Alertmanager(_Monitoring):
    install = staticmethod(installers.alertmanager)

    def command(self):
        return [self.program, "--storage.path=data", "--cluster.listen-address=", *self.options]

    def alerts(self):
        return self.api("v2/alerts")
