"""The real services that a benchmark runs on, and how their CPU and memory are read."""

import re
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil
from redis import ResponseError

from benchmarks.speed.server import Server
from tests.support.kafka import Kafka, unique
from tests.support.services import Redis, wait_for
from tests.support.sidecar import Sidecar

PARTITIONS = 4
MEGABYTE = 1e6


class Figure(NamedTuple):
    """A row of the table."""

    path: str
    measured: str
    target: str = ""
    met: bool | None = None


class Cost(NamedTuple):
    """Seconds."""

    cpu: float
    redis_cpu: float
    wall: float


def cpu_seconds(*services):
    return sum(sum(psutil.Process(service.process.pid).cpu_times()[:2]) for service in services)


def megabytes(service):
    return psutil.Process(service.process.pid).memory_info().rss / MEGABYTE


def peak_megabytes(service):
    """Only Linux tells it. Elsewhere, the present size."""
    status = Path(f"/proc/{service.process.pid}/status")
    return (
        int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / MEGABYTE
        if status.exists()
        else megabytes(service)
    )


def check(holds, problem):
    """A figure counts only if the work was really done."""
    if not holds:
        sys.exit(f"The measurement is void: {problem}")


class Rig(ExitStack):
    """Starts each shared service on first use, and ends them all."""

    def __init__(self, folder, scale):
        super().__init__()
        self._folder, self._folders, self._scale = Path(folder), count(), scale

    def sized(self, usual):
        return max(1, round(usual * self._scale))

    def folder(self):
        (folder := self._folder / str(next(self._folders))).mkdir()
        return folder

    @cached_property
    def kafka(self):
        return self.enter_context(Kafka(self.folder()))

    @cached_property
    def server(self):
        return self.enter_context(Server(self.folder()))

    @contextmanager
    def deployment(self, format="json", replicas=1, delay=0, redis_url=lambda redis: redis.url, **config):
        """Replicas that read a new topic into a new Redis. The budget is counted, and is too large to be reached."""
        self.server.set_delay(delay)
        topic, group = self.kafka.create_topic(partitions=PARTITIONS), unique("group")
        with ExitStack() as stack:
            redis = stack.enter_context(Redis(self.folder()))
            kafka = {"brokers": [self.kafka.address], "topics": {topic: format}, "group": group, "start": "oldest"}
            config = {
                "kafka": kafka,
                "redis": redis_url(redis),
                "judge": self.server.judge,
                "budget": {"usd": 1e9},
            } | config
            started = [stack.enter_context(Sidecar(self.folder(), config)).ready() for _ in range(replicas)]
            self.kafka.wait_for_members(group, replicas)
            yield Deployment(self.kafka, topic, redis, started)


class Deployment:
    """Progress is read from Redis, as asking the replicas would cost them CPU."""

    JOURNAL = "tcva:journal"

    def __init__(self, kafka, topic, redis, replicas):
        self.kafka, self.topic, self.redis, self.replicas = kafka, topic, redis, replicas
        self.client = redis.client()

    def metric(self, name, **labels):
        return sum(replica.metric(name, **labels) for replica in self.replicas)

    def redis_megabytes(self):
        return self.client.info("memory")["used_memory"] / MEGABYTE

    def ended(self):
        try:
            return self.client.xinfo_stream(self.JOURNAL)["entries-added"]
        except ResponseError:
            return 0

    def wait_until_ended(self, count):
        wait_for(lambda: self.ended() >= count, f"{count} exchanges to end", timeout=900, interval=0.1)

    def send(self, records, **options):
        self.kafka.send(self.topic, records, max_request_size=2**25, **options)

    def work_off(self, records, exchanges=None, **options):
        """The cost of records that already wait in Kafka, until their exchanges are in the ledger."""
        goal = self.ended() + (len(records) if exchanges is None else exchanges)
        processes = [psutil.Process(replica.process.pid) for replica in self.replicas]
        for process in processes:
            process.suspend()
        self.send(records, **options)
        cpu, redis_cpu, began = cpu_seconds(*self.replicas), cpu_seconds(self.redis), time.monotonic()
        for process in processes:
            process.resume()
        self.wait_until_ended(goal)
        wall = time.monotonic() - began
        wait_for(lambda: not self.client.xlen(self.JOURNAL), "the ledger", interval=0.1)
        check(self.ended() == goal, "more exchanges ended than were sent")
        return Cost(cpu_seconds(*self.replicas) - cpu, cpu_seconds(self.redis) - redis_cpu, wall)
