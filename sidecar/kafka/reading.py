"""Reads stretches of partitions without joining a group or moving offsets."""

import time
from collections.abc import Iterable, Iterator, Mapping

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from sidecar.core.errors import UserError
from sidecar.core.records import Format, Origin, Record
from sidecar.kafka.batches import OVERSIZED
from sidecar.kafka.clients import REQUEST_TIMEOUT_MS


def to_record(message: ConsumerRecord, format: Format) -> Record:
    headers = {name: value.decode(errors="replace") for name, value in message.headers if value is not None}
    return Record(
        message.value or b"",
        format,
        message.timestamp / 1000 if message.timestamp > 0 else time.time(),
        Origin(message.topic, message.partition, message.offset),
        headers,
        timestamp=message.timestamp,
        oversized=OVERSIZED in headers,
    )


def partitions_of(consumer: KafkaConsumer, topics: Iterable[str]) -> list[TopicPartition]:
    """Empty for a topic that does not exist."""
    return [
        TopicPartition(topic, number) for topic in topics for number in sorted(consumer.partitions_for_topic(topic))
    ]


def existing_partitions(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    if partitions := partitions_of(consumer, [topic]):
        return partitions
    raise UserError(f"the topic {topic} does not exist, or this user may not read it; check its name, or create it")


def offsets_at(
    consumer: KafkaConsumer, partitions: list[TopicPartition], when: float | None
) -> dict[TopicPartition, int]:
    """Where each partition's records from that time on begin. Its end where there are none, and for None."""
    # Ends first: a record that arrives between the two questions must not be passed over.
    ends: dict[TopicPartition, int] = consumer.end_offsets(partitions)
    found = {} if when is None else consumer.offsets_for_times(dict.fromkeys(partitions, when * 1000))
    return ends | {partition: first.offset for partition, first in found.items() if first}


def read_ranges(consumer: KafkaConsumer, ranges: Mapping[TopicPartition, range]) -> Iterator[ConsumerRecord]:
    """The records at those offsets, in order within each partition. The ranges must not pass the partitions' ends."""
    unread = {partition: offsets for partition, offsets in ranges.items() if offsets}
    if not unread:
        return
    consumer.assign(list(unread))
    for partition, offsets in unread.items():
        consumer.seek(partition, offsets.start)
        consumer.resume(partition)
    progress_at = time.monotonic()
    while unread:
        for partition, messages in consumer.poll(200).items():
            yield from (message for message in messages if message.offset in ranges[partition])
            progress_at = time.monotonic()
        for partition, offsets in list(unread.items()):
            if (consumer.position(partition, REQUEST_TIMEOUT_MS) or 0) >= offsets.stop:
                consumer.pause(partition)
                del unread[partition]
        if time.monotonic() - progress_at > REQUEST_TIMEOUT_MS / 1000:
            raise errors.KafkaTimeoutError
