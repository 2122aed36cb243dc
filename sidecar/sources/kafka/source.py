"""Reads the configured topics as a consumer group, in a thread of its own."""

import asyncio
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from kafka import KafkaConsumer, TopicPartition, errors
from prometheus_client import CollectorRegistry

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import StoreUnavailable, UserError
from sidecar.core.loops import log, wait_for, warn_of_bug
from sidecar.core.records import Format, Reading, Record
from sidecar.kafka.clients import REQUEST_TIMEOUT_MS, explain, open_consumer
from sidecar.kafka.security import security_options
from sidecar.pipeline.intake import Intake
from sidecar.sinks.base import RejectSink
from sidecar.sources.kafka.member import TICK, GroupStuck, Member
from sidecar.sources.kafka.status import Status

METADATA_AGE = 10.0
"""Seconds within which a new topic or partition is noticed."""
LEAVE_TIMEOUT = 6.0
HANDOVER = 6.0
"""Seconds from a replica's leaving until the others report on its partitions."""


class KafkaSource:
    def __init__(
        self, config: KafkaConfig, intake: Intake, registry: CollectorRegistry, dead_letters: RejectSink | None = None
    ) -> None:
        """Raises UserError for a missing secret or certificate. A broker that is down is waited for."""
        security_options(config)
        self._config, self._intake = config, intake
        self._status = Status(config, registry)
        self._writer = f"kafka-{uuid.uuid4().hex}"
        self._dead_letters = dead_letters
        self._stop = threading.Event()
        self._old_topics: set[str] | None = None

    @property
    def ready(self) -> bool:
        """In the group, with Kafka and the store answering."""
        return self._status.ready and not self._stop.is_set()

    @property
    def problem(self) -> str:
        return self._status.problem

    @property
    def alive(self) -> bool:
        return self._status.alive

    async def run(self, stop: asyncio.Event) -> None:
        """Reads until `stop`, then commits and leaves the group. The intake must work until this returns."""
        loop = asyncio.get_running_loop()
        # A daemon, so that a broker that never answers cannot hold up the exit.
        thread = threading.Thread(target=self._consume, args=[loop], name="kafka-source", daemon=True)
        thread.start()
        try:
            while not stop.is_set():
                # If this replica dies, its report must stay valid until another has taken over its partitions.
                await self._report_lag(self._config.session_timeout + HANDOVER)
                await wait_for(stop, TICK)
        finally:
            self._stop.set()
        await asyncio.to_thread(thread.join, self._config.commit_delay + LEAVE_TIMEOUT)
        await self._report_lag(HANDOVER)

    async def _report_lag(self, lasts: float) -> None:
        if any(format != Format.JSON for format in self._config.topics.values()):
            with suppress(StoreUnavailable):
                await self._intake.report_lag(self._writer, self._status.traces_read_until, lasts)

    def _consume(self, loop: asyncio.AbstractEventLoop) -> None:
        def deliver(records: Sequence[Record]) -> tuple[int, bool]:
            reading = self._intake.read(records)
            written = asyncio.run_coroutine_threadsafe(self._write(reading), loop).result()
            if self._dead_letters:
                self._dead_letters.publish_rejects(reading.rejects)
            return written

        while not self._stop.is_set():
            self._status.turned()
            try:
                with self._open() as consumer, closing(open_consumer(self._config)) as offsets_client:
                    old_topics = self._check(consumer)
                    Member(consumer, offsets_client, self._config, deliver, self._status, old_topics).run(self._stop)
            except GroupStuck:
                self._status.failed(f"the group {self._config.group} did not finish rebalancing", outage=False)
            except (UserError, errors.KafkaError) as error:
                self._status.failed(explain(self._config, error), outage=True)
            except Exception as error:
                warn_of_bug(error)
                self._status.failed("an unexpected error", outage=False)
            self._stop.wait(1)

    async def _write(self, reading: Reading) -> tuple[int, bool]:
        try:
            # Well within the poll interval, so that a store that hangs does not cost the membership.
            async with asyncio.timeout(self._config.max_poll_interval / 2):
                return await self._intake.write(reading, self._writer), await self._intake.is_full()
        except TimeoutError:
            raise StoreUnavailable("it does not answer") from None

    @contextmanager
    def _open(self) -> Iterator[KafkaConsumer]:
        config = self._config
        consumer = open_consumer(
            config,
            group_id=config.group,
            session_timeout_ms=int(config.session_timeout * 1000),
            heartbeat_interval_ms=int(min(1, config.session_timeout / 4) * 1000),
            max_poll_interval_ms=int(config.max_poll_interval * 1000),
            metadata_max_age_ms=METADATA_AGE * 1000,
        )
        try:
            yield consumer
        finally:
            with suppress(errors.KafkaError):
                consumer.close(timeout_ms=2000)

    def _check(self, consumer: KafkaConsumer) -> set[str]:
        """Makes sure that the group's coordinator answers, and returns the topics that were there at first."""
        topics = self._config.topics
        consumer.committed(TopicPartition(next(iter(topics)), 0), timeout_ms=REQUEST_TIMEOUT_MS)
        if self._old_topics is None:
            self._old_topics = topics.keys() & consumer.topics()
            for topic in sorted(topics.keys() - self._old_topics):
                log.warning("The topic %s does not exist, or this user may not read it. Waiting for it", topic)
        return self._old_topics
