"""What the consumer's thread tells the probes, the metrics and the inbox."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge

from sidecar.config.kafka import KafkaConfig
from sidecar.core.loops import log

SILENT_AFTER = 15.0
"""Seconds without a word from the group's coordinator after which the replica is not ready."""
HUNG_AFTER = 300.0
"""Seconds in one step after which the thread counts as hung. Every step times out well before."""
JOIN_ATTEMPTS = 3


class Status:
    def __init__(self, config: KafkaConfig, registry: CollectorRegistry) -> None:
        self.join_limit = max(config.session_timeout, config.max_poll_interval) + 10
        """The longest that a healthy rebalance takes."""
        self.records = Counter("tcva_kafka_records", "Records read, repeats included.", ["topic"], registry=registry)
        self.rebalances = Counter("tcva_kafka_rebalances", "Assignments received from the group.", registry=registry)
        self.rewinds = Counter(
            "tcva_kafka_rewinds",
            "Returns to the committed offsets: the store was down or had lost writes, or a topic was made again.",
            registry=registry,
        )
        self._lag = Gauge(
            "tcva_kafka_lag_records",
            "Records not yet read from this replica's partitions.",
            ["topic"],
            registry=registry,
        )
        self._paused = Gauge(
            "tcva_kafka_paused", "1 while reading waits because the store is down or full.", registry=registry
        )
        connected = Gauge(
            "tcva_kafka_connected", "1 while the replica is in its consumer group and Kafka answers.", registry=registry
        )
        connected.set_function(lambda: self.connected)
        for topic in config.topics:
            self.records.labels(topic)
            self._lag.labels(topic)
        self._group = config.group
        self._turned_at = time.monotonic()
        self._heard_at: float | None = None
        self._outside_since: float | None = None
        self.traces_read_until = 0.0
        """The record time up to which this replica's OTLP partitions are known to be read."""
        self._store_down = False
        self.problem = ""
        """Why Kafka is not being read. Empty if it is."""

    @property
    def connected(self) -> bool:
        return (heard_at := self._heard_at) is not None and time.monotonic() - heard_at < SILENT_AFTER

    @property
    def ready(self) -> bool:
        return self.connected and not self._store_down

    @property
    def alive(self) -> bool:
        """False only where a restart may help: the thread hangs, or the group will not settle though Kafka answers."""
        now, outside_since = time.monotonic(), self._outside_since
        stuck = outside_since is not None and now - outside_since > JOIN_ATTEMPTS * self.join_limit
        return not stuck and now - self._turned_at < HUNG_AFTER

    def turned(self) -> None:
        self._turned_at = time.monotonic()

    def joining(self) -> None:
        self._outside_since = self._outside_since or time.monotonic()

    def joined(self, store_down: bool, full: bool) -> None:
        if self._heard_at is None:
            log.info("Reading Kafka in the group %s", self._group)
        self._heard_at, self._outside_since, self.problem = time.monotonic(), None, ""
        self._store_down = store_down
        self._paused.set(store_down or full)

    def surveyed(self, lag: dict[str, int], traces_read_until: float) -> None:
        for topic, records in lag.items():
            self._lag.labels(topic).set(records)
        self.traces_read_until = traces_read_until

    def failed(self, problem: str, outage: bool) -> None:
        """Set `outage` for a failure that restarting this replica would not fix."""
        if problem != self.problem:
            log.error("Not reading Kafka, and trying again: %s", problem)
        self.problem, self._heard_at = problem, None
        if outage:
            self._outside_since = None
