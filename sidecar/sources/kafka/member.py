"""One member of the consumer group: it polls, writes records to the inbox, and then commits their offsets."""

import math
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import log
from sidecar.core.records import Record
from sidecar.kafka.clients import REQUEST_TIMEOUT_MS, topic_id
from sidecar.kafka.reading import offsets_at, partitions_of, to_record
from sidecar.sources.kafka.lag import Lag
from sidecar.sources.kafka.offsets import Checkpoints, Offsets
from sidecar.sources.kafka.status import Status

TICK = 0.5
"""Seconds between commits, and between looks at the lag and at a store that is down or full."""
LINGER = 0.025
"""Polls are at least this far apart while there is no backlog, so that records share the cost of a write."""
BATCH_RECORDS = 500
BATCH_BYTES = 2 * 2**20

Deliver = Callable[[Sequence[Record]], tuple[int, bool]]
"""Writes records to the inbox, and returns the write's serial and whether it is full. Raises StoreUnavailable."""

_TOPIC_ID = "topic-id="
"""Each commit's metadata names the topic that its offset belongs to."""
_REBALANCING = (
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.IllegalGenerationError,
    errors.UnknownMemberIdError,
)


class GroupStuck(Exception):
    """A rebalance has taken longer than a healthy one can."""


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """Used by one thread. After any error a new consumer takes over, from the committed offsets."""

    def __init__(
        self,
        consumer: KafkaConsumer,
        offsets_client: KafkaConsumer,
        config: KafkaConfig,
        deliver: Deliver,
        status: Status,
        old_topics: set[str],
    ) -> None:
        self._consumer, self._config, self._deliver, self._status = consumer, config, deliver, status
        self._offsets_client = offsets_client
        """A second client, to ask for end offsets.

        The consumer's own can be stale, and its requests queue behind a fetch.
        """
        self._old_topics = old_topics
        """Those that were there before the sidecar, and that it has not begun to read."""
        self._topic_ids: dict[str, str] = {}
        self._checkpoints = Checkpoints(config.commit_delay)
        self._lag = Lag(config.topics)
        self._joining_since: float | None = time.monotonic()
        self._placed = self._store_down = self._full = False
        self._batch_records = 10
        self._next_tick = 0.0

    @property
    def _waiting(self) -> bool:
        return self._store_down or self._full

    # kafka-python calls these two during `poll`, on its I/O thread, where nothing may wait for the broker.

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._joining_since = self._joining_since or time.monotonic()
        self._status.joining()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._joining_since, self._placed = None, False
        self._consumer.pause(*assigned)
        self._status.rebalances.inc()

    def run(self, stop: threading.Event) -> None:
        self._consumer.subscribe(list(self._config.topics), listener=self)
        # A leader that learns of the partitions in the middle of its first join can stay in it for good.
        self._consumer.topics()
        self._status.joining()
        while not stop.is_set():
            self._turn(reading=True)
        self._consumer.pause(*self._consumer.assignment())
        self._checkpoints.mark(time.monotonic())
        deadline = time.monotonic() + self._config.commit_delay + 4 * TICK
        while not self._checkpoints.settled and time.monotonic() < deadline:
            self._turn(reading=False)

    def _turn(self, reading: bool) -> None:
        began = time.monotonic()
        self._status.turned()
        busy = self._joining_since is None and reading and not self._waiting
        wait = TICK if busy or self._joining_since else TICK / 5
        batches = self._consumer.poll(wait * 1000, self._batch_records)
        if self._joining_since is not None:
            # Straight back to polling: a join that ends between two polls is thrown away and begun again.
            if time.monotonic() - self._joining_since > self._status.join_limit:
                raise GroupStuck
            return
        backlog = bool(batches) and self._take(batches)
        if not self._placed or time.monotonic() >= self._next_tick:
            self._tick()
        self._set_reading(reading and self._placed and not self._waiting)
        if batches and not backlog:
            time.sleep(max(0, began + LINGER - time.monotonic()))

    def _take(self, batches: dict[TopicPartition, list[ConsumerRecord]]) -> bool:
        """Writes what was polled, and returns whether more is waiting."""
        formats = self._config.topics
        records = [to_record(message, formats[place.topic]) for place, batch in batches.items() for message in batch]
        if not self._write(records):
            return False
        for place, batch in batches.items():
            self._checkpoints.written[place] = batch[-1].offset + 1
            self._lag.read_until[place] = batch[-1].timestamp / 1000
            self._status.records.labels(place.topic).inc(len(batch))
        size = sum(len(record.value) for record in records) or 1
        self._batch_records = min(BATCH_RECORDS, math.ceil(BATCH_BYTES * len(records) / size))
        return any(self._consumer.highwater(place) > batch[-1].offset + 1 for place, batch in batches.items())

    def _write(self, records: Sequence[Record] = ()) -> bool:
        """False if reading has to go back to the committed offsets."""
        try:
            serial, self._full = self._deliver(records)
        except StoreUnavailable as error:
            if not self._store_down:
                self._store_down = True
                self._rewind(f"Kafka waits for the store: {str(error).rstrip('.')}")
            return False
        if self._store_down:
            log.info("The store is back")
            self._store_down = False
        if not self._checkpoints.follows(serial):
            self._rewind("The store has lost writes")
            return False
        return True

    def _rewind(self, reason: str) -> None:
        log.warning("%s. Going back to the committed offsets", reason)
        self._status.rewinds.inc()
        self._checkpoints.forget()
        self._lag.read_until.clear()
        self._placed = False

    def _set_reading(self, wanted: bool) -> None:
        if wanted:
            self._consumer.resume(*self._consumer.paused())
        else:
            self._consumer.pause(*self._consumer.assignment())

    def _tick(self) -> None:
        try:
            self._follow_topics()
            if not self._placed:
                self._place()
            self._survey()
            self._commit()
        except _REBALANCING:
            log.debug("A rebalance got ahead of the commit; the next poll joins it")
        self._next_tick = time.monotonic() + TICK

    def _follow_topics(self) -> None:
        """Offsets mean nothing in a topic that was deleted and made again."""
        for topic in self._config.topics:
            found = topic_id(self._consumer, topic)
            if found and self._topic_ids.setdefault(topic, found) != found:
                self._topic_ids[topic] = found
                self._rewind(f"The topic {topic} was deleted and made again, and is read from its start")

    def _place(self) -> None:
        """Seeks each assigned partition to where reading carries on."""
        consumer, assigned = self._consumer, list(self._consumer.assignment())
        committed = self._committed(assigned)
        for topic in {place.topic for place in assigned if place not in committed}:
            committed |= self._pin(topic)
        self._checkpoints.assign({place: committed[place] for place in assigned})
        for place, offset in self._checkpoints.written.items():
            consumer.seek(place, offset)
        self._old_topics -= {place.topic for place in assigned}
        self._placed = True

    def _committed(self, partitions: Sequence[TopicPartition]) -> Offsets:
        offsets: Offsets = {}
        for place in partitions:
            if found := self._consumer.committed(place, metadata=True, timeout_ms=REQUEST_TIMEOUT_MS):
                now, then = self._topic_ids.get(place.topic), (found.metadata or "").partition(_TOPIC_ID)[2]
                offsets[place] = 0 if now and then and now != then else found.offset
        return offsets

    def _pin(self, topic: str) -> Offsets:
        """Commits where the topic's partitions begin, so that dying before the first record loses none."""
        partitions = list({*partitions_of(self._consumer, [topic]), *self._assigned_of(topic)})
        # All are pinned in one commit. Asking twice tells that commit, made meanwhile, from partitions added later.
        committed = self._committed(partitions) and self._committed(partitions)
        start = self._config.start_time(time.time())
        if start is None and (committed or topic not in self._old_topics):
            start = 0
        new = [place for place in partitions if place not in committed]
        pinned = offsets_at(self._consumer, new, start) if new else {}
        self._send_commit(pinned)
        return committed | pinned

    def _assigned_of(self, topic: str) -> list[TopicPartition]:
        return [place for place in self._consumer.assignment() if place.topic == topic]

    def _survey(self) -> None:
        written, asked_at = self._checkpoints.written, time.time()
        for place in self._consumer.assignment():
            if (self._consumer.highwater(place) or 0) > written[place]:
                # Transaction markers take up offsets too, and only the position passes them.
                written[place] = self._consumer.position(place, TICK * 1000) or written[place]
        # A partition with no leader must not stop the others.
        with suppress(errors.KafkaTimeoutError):
            ends = self._offsets_client.end_offsets(list(written), TICK * 2000) if written else {}
            self._status.surveyed(*self._lag.survey(written, ends, asked_at))

    def _commit(self) -> None:
        now = time.monotonic()
        self._checkpoints.mark(now)
        committable = self._checkpoints.committable(now)
        if (committable or self._waiting) and not self._write():
            committable = {}
        if committable:
            self._send_commit(committable)
            self._checkpoints.note_commit(committable)
        else:
            # Polls do not fail when a broker is gone, but this request does.
            self._committed([TopicPartition(next(iter(self._config.topics)), 0)])
        self._status.joined(self._store_down, self._full)

    def _send_commit(self, offsets: Offsets) -> None:
        notes = {topic: _TOPIC_ID + id for topic, id in self._topic_ids.items()}
        self._consumer.commit(
            {place: OffsetAndMetadata(offset, notes.get(place[0], "")) for place, offset in offsets.items()}
        )
