"""Queues the records named in the dead-letter topic again. Nothing is written to the application's topics."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice

import msgspec
from kafka import KafkaConsumer, TopicPartition
from msgspec.structs import replace

from sidecar.config import Config
from sidecar.config.kafka import KafkaConfig
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError
from sidecar.core.records import Format, Origin, Reading, Record, Sample
from sidecar.kafka.clients import explained, open_consumer
from sidecar.kafka.reading import existing_partitions, offsets_at, partitions_of, read_ranges, to_record
from sidecar.pipeline.intake import Intake
from sidecar.pipeline.recorder import Recorder
from sidecar.sinks.kafka import DeadLetter
from sidecar.sources.offline import gather
from sidecar.store import open_store
from sidecar.telemetry.metrics import Metrics
from sidecar.tenants.settings import read_policies

AGAIN = "\x1e"
"""Appended to the key of a replayed exchange, since the inbox would drop its first key as a duplicate.

Replaying one letter twice gives the same key, so nothing is judged twice.
"""

_LETTERS_AT_ONCE = 2000
_NEAR = 200
"""Offsets this close are read in one go."""


async def replay(config: Config, since: float, reasons: Collection[str], dry_run: bool) -> Counter[str]:
    """Counts the `letters` of the last `since` seconds, and what became of them. Raises UserError."""
    if not (kafka := config.kafka) or not kafka.dead_letter_topic:
        raise UserError("there are no dead letters without kafka.dead_letter_topic; pass the service's --config")
    async with open_store(config) as store:
        policies, metrics = await read_policies(store, config), Metrics()
        recorder = Recorder(store, lambda: policies, metrics, [])
        intake = Intake(store, await store.open(), lambda: policies, metrics, recorder)
        with explained(kafka), closing(open_consumer(kafka, fetch_max_wait_ms=10)) as consumer:
            finder = _Finder(consumer, kafka, intake, policies)
            letters = finder.letters(kafka.dead_letter_topic, time.time() - since, reasons)
            while some := list(islice(letters, _LETTERS_AT_ONCE)):
                samples = finder.samples(some)
                finder.counts["found"] += len(samples)
                if not dry_run:
                    while await intake.is_full():
                        await asyncio.sleep(1)
                    await intake.write(Reading(samples))
    return finder.counts + intake.arrivals.totals


class _Finder:
    def __init__(self, consumer: KafkaConsumer, config: KafkaConfig, intake: Intake, policies: Policies) -> None:
        self._consumer, self._topics, self._reader, self._policies = consumer, config.topics, intake.reader, policies
        self.counts: Counter[str] = Counter()

    def letters(self, topic: str, first_time: float, reasons: Collection[str]) -> Iterator[DeadLetter]:
        partitions = existing_partitions(self._consumer, topic)
        starts, ends = (offsets_at(self._consumer, partitions, when) for when in (max(first_time, 0), None))
        letters: dict[DeadLetter, None] = {}
        for message in read_ranges(self._consumer, {each: range(starts[each], ends[each]) for each in partitions}):
            with suppress(msgspec.MsgspecError):
                # A record that was read twice has two equal letters.
                letters[msgspec.json.decode(message.value or b"", type=DeadLetter)] = None
        wanted = [letter for letter in letters if not reasons or letter.reason in reasons]
        self.counts["letters"] = len(wanted)
        return iter(wanted)

    def samples(self, letters: list[DeadLetter]) -> list[Sample]:
        unreadable = {letter.origin for letter in letters if not letter.key}
        return self._second_attempts([letter for letter in letters if letter.key]) + self._now_readable(unreadable)

    def _second_attempts(self, letters: list[DeadLetter]) -> list[Sample]:
        """The exchanges that the judge failed on, without the others in their records."""
        keys, traces = {letter.key or "" for letter in letters}, {letter.trace_id for letter in letters}
        first_keys = {key.rstrip(AGAIN) for key in keys}
        found: dict[str, Sample] = {}
        trace_times: dict[str, float] = {}
        for record in self._records({letter.origin for letter in letters}):
            reading = self._reader.read([record])
            found |= {sample.key: sample for sample in reading.samples if sample.key in first_keys}
            trace_times |= {piece.trace: piece.time for piece in reading.pieces if piece.trace in traces}
        found |= {sample.key: sample for sample in self._assembled(trace_times)}
        # Without the response id, or it would be taken for a second trace of the answer that failed.
        samples = [
            replace(sample, key=key + AGAIN, response_id=None)
            for key in keys
            if (sample := found.get(key.rstrip(AGAIN)))
        ]
        self.counts["gone"] += len(keys) - len(samples)
        return samples

    def _now_readable(self, origins: set[Origin | None]) -> list[Sample]:
        """Every exchange in these records, under its usual key.

        The inbox drops those that were judged the first time.
        """
        samples: list[Sample] = []
        trace_times: dict[str, float] = {}
        self.counts["gone"] += len(origins)
        for record in self._records(origins):
            reading = self._reader.read([record])
            samples += reading.samples
            trace_times |= {piece.trace: piece.time for piece in reading.pieces}
            self.counts.update(gone=-1, unreadable=bool(reading.rejects))
        return samples + [sample for sample in self._assembled(trace_times) if self._policies.is_sampled(sample)]

    def _records(self, origins: set[Origin | None]) -> Iterator[Record]:
        offsets: dict[TopicPartition, list[range]] = defaultdict(list)
        for origin in origins:
            if origin and origin.topic in self._topics:
                offsets[TopicPartition(origin.topic, origin.partition)].append(range(origin.offset, origin.offset + 1))
        return (record for record in self._read(offsets) if record.origin in origins)

    def _assembled(self, trace_times: dict[str, float]) -> Iterator[Sample]:
        """Finds and assembles whole traces. Their spans may be in any OTLP partition, up to `traces.max_wait` apart."""
        reach = int(self._policies.config.traces.max_wait) + 1
        topics = [topic for topic, format in self._topics.items() if format is not Format.JSON]
        partitions = partitions_of(self._consumer, topics)
        offsets: dict[TopicPartition, list[range]] = defaultdict(list)
        for window in _merged(range(max(int(each) - reach, 0), int(each) + reach) for each in trace_times.values()):
            starts, ends = (offsets_at(self._consumer, partitions, when) for when in (window.start, window.stop))
            for partition in partitions:
                offsets[partition].append(range(starts[partition], ends[partition]))
        pieces = (piece for record in self._read(offsets) for piece in self._reader.read([record]).pieces)
        wanted = Reading(pieces=[piece for piece in pieces if piece.trace in trace_times])
        return gather([wanted], self._reader, time.time())

    def _read(self, offsets: dict[TopicPartition, list[range]]) -> Iterator[Record]:
        """Leaves out what retention has deleted."""
        existing = set(partitions_of(self._consumer, {partition.topic for partition in offsets}))
        for partition in offsets.keys() & existing:
            first = self._consumer.beginning_offsets([partition])[partition]
            end = self._consumer.end_offsets([partition])[partition]
            for stretch in _merged(offsets[partition], _NEAR):
                kept = range(max(stretch.start, first), min(stretch.stop, end))
                for message in read_ranges(self._consumer, {partition: kept}):
                    yield to_record(message, self._topics[partition.topic])


def _merged(ranges: Iterable[range], gap: int = 0) -> list[range]:
    merged: list[range] = []
    for each in sorted(ranges, key=lambda each: each.start):
        if merged and each.start <= merged[-1].stop + gap:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, each.stop))
        else:
            merged.append(each)
    return merged
