"""A look at the newest records of live topics."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

from sidecar.config.kafka import KafkaConfig
from sidecar.core.errors import UserError
from sidecar.core.records import Format, Record
from sidecar.kafka.clients import explained, open_consumer
from sidecar.kafka.reading import existing_partitions, read_ranges, to_record


def peek(config: KafkaConfig, topics: Iterable[str] | Mapping[str, Format], limit: int) -> Iterator[Record]:
    """Up to `limit` records of each topic, shared among its partitions. Joins no group and moves no offset.

    A topic's format is the config's, unless `topics` maps it to one. Raises UserError.
    """
    formats = config.topics | (dict(topics) if isinstance(topics, Mapping) else {})
    names = list(topics)
    if unknown := [name for name in names if name not in formats]:
        raise UserError(f"the format of the topic {unknown[0]} is unknown; add it to kafka.topics")
    with explained(config), closing(open_consumer(config, fetch_max_wait_ms=50)) as consumer:
        ranges = {}
        for name in names:
            partitions = existing_partitions(consumer, name)
            starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            left = limit
            # Shortest first, so that what a short partition cannot give goes to the longer ones.
            for done, partition in enumerate(sorted(partitions, key=lambda each: ends[each] - starts[each])):
                count = min(ends[partition] - starts[partition], left // (len(partitions) - done))
                ranges[partition] = range(ends[partition] - count, ends[partition])
                left -= count
        for message in read_ranges(consumer, ranges):
            yield to_record(message, formats[message.topic])
