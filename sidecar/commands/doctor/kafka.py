"""Checks Kafka without joining the group, and takes a sample of the traffic."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from sidecar.commands.doctor.findings import CheckResult, failed, ok, warning
from sidecar.config.kafka import KafkaConfig
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError
from sidecar.core.records import Record, Sample
from sidecar.core.time import DAY, HOUR
from sidecar.kafka.clients import REQUEST_TIMEOUT_MS, explained, open_consumer
from sidecar.kafka.peek import peek
from sidecar.kafka.reading import existing_partitions, offsets_at, read_ranges
from sidecar.sources.offline import gather
from sidecar.traces import TraceReader
from sidecar.traces.skips import REMEDIES, Skip

SAMPLE_RECORDS = 300

Traffic = list[tuple[Sample, float]]
"""Recent exchanges, each with how many a day it stands for before sampling."""


class KafkaCheck:
    def __init__(self, config: KafkaConfig, policies: Policies) -> None:
        self._config, self._reader = config, TraceReader(policies, sample=False)
        self._records_a_day: dict[str, float] = {}
        self.traffic: Traffic | None = None
        """Set once `run` has read the topics."""

    def run(self) -> Iterator[CheckResult]:
        config = self._config
        try:
            with explained(config):
                with closing(open_consumer(config, fetch_max_wait_ms=50)) as consumer:
                    yield ok("kafka", f"connected to {', '.join(config.brokers)}{_security(config)}")
                    yield from (self._input(consumer, topic) for topic in config.topics)
                    yield from self._outputs(consumer)
                yield from self._contents()
                # Asking for the group's offsets needs access to it, and joins nothing.
                with closing(open_consumer(config, group_id=config.group)) as consumer:
                    consumer.committed(TopicPartition(next(iter(config.topics)), 0), timeout_ms=REQUEST_TIMEOUT_MS)
                yield ok("kafka", f"the coordinator of the group {config.group} answers")
        except UserError as error:
            yield failed("kafka", str(error))

    def _input(self, consumer: KafkaConsumer, topic: str) -> CheckResult:
        try:
            partitions = existing_partitions(consumer, topic)
        except UserError as error:
            return failed("topic", str(error))
        rate = self._records_a_day[topic] = _records_a_second(consumer, partitions) * DAY
        if not rate:
            return warning("topic", f"{topic} has had no record for an hour; check what is meant to write to it")
        return ok("topic", f"{topic} has {len(partitions)} partitions and gets {rate / DAY:,.3g} records a second")

    def _outputs(self, consumer: KafkaConsumer) -> Iterator[CheckResult]:
        for topic in filter(None, (self._config.results_topic, self._config.dead_letter_topic)):
            if consumer.partitions_for_topic(topic):
                yield ok("topic", f"{topic} exists")
            else:
                yield warning(
                    "topic", f"{topic} does not exist; create it, unless the brokers create topics on first use"
                )

    def _contents(self) -> Iterator[CheckResult]:
        if not self._records_a_day:
            return
        records = list(peek(self._config, list(self._records_a_day), SAMPLE_RECORDS))
        reading = self._reader.read(records)
        samples = list(gather([reading], self._reader, time.time()))
        read = Counter(_topic(record) for record in records)
        self.traffic = [
            (sample, self._records_a_day[_topic(sample)] / read[_topic(sample)])
            for sample in samples
            if sample.exchange
        ]
        problems = Counter(sample.skip for sample in samples if sample.skip)
        summary = f"the newest {len(records):,} records hold {len(self.traffic):,} exchanges to judge"
        if self.traffic:
            more = f" and {len(reading.rejects):,} unreadable ones; `tcva inspect` says why" if reading.rejects else ""
            yield (warning if more else ok)("traffic", summary + more)
        elif problems:
            reason = problems.most_common(1)[0][0]
            # Other reasons, such as a request for a tool, can fill a small sample by chance.
            status = failed if reading.rejects or reason == Skip.NO_CONTENT else warning
            yield status("traffic", f"{summary}, mostly for the reason {reason}. {REMEDIES.get(reason, '')}")
        elif records:
            yield warning("traffic", f"{summary}, and no model call; check that the application is instrumented")


def _topic(placed: Record | Sample) -> str:
    return placed.origin.topic if placed.origin else ""


def _security(config: KafkaConfig) -> str:
    means = [name for name in (config.tls and "TLS", config.sasl and config.sasl.mechanism) if name]
    return f" with {' and '.join(means)}" if means else ""


def _records_a_second(consumer: KafkaConsumer, partitions: list[TopicPartition]) -> float:
    """Over the last hour, or since the first record where the topic holds less than that."""
    now = time.time()
    starts, ends = offsets_at(consumer, partitions, now - HOUR), offsets_at(consumer, partitions, None)
    if not (count := sum(ends.values()) - sum(starts.values())):
        return 0
    span = float(HOUR)
    if starts == consumer.beginning_offsets(partitions):
        firsts = read_ranges(consumer, {each: range(starts[each], ends[each])[:1] for each in partitions})
        span = max((now - message.timestamp / 1000 for message in firsts), default=span)
    # A short recent burst must not be taken for the daily rate.
    return count / max(span, 60)
