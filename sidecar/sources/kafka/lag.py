"""How far behind a replica is, in records and in time."""

from collections.abc import Mapping

from sidecar.core.records import Format
from sidecar.sources.kafka.offsets import Offsets

CAUGHT_UP_FOR = 3.0
"""A partition that was read to its end counts as caught up for this many seconds, the time it takes to report that."""


class Lag:
    def __init__(self, topics: Mapping[str, Format]) -> None:
        self._topics = topics
        self.read_until: dict[tuple[str, int], float] = {}
        """The time of each partition's last record read, or when it was last seen to have no more."""
        self._before: tuple[Offsets, float] = {}, 0.0

    def survey(self, written: Offsets, ends: Offsets, asked_at: float) -> tuple[dict[str, int], float]:
        """The unread records by topic, and the record time up to which all OTLP partitions are read."""
        records = dict.fromkeys(self._topics, 0)
        traces_until = asked_at + CAUGHT_UP_FOR
        for place, end in ends.items():
            records[place[0]] += max(end - written[place], 0)
            until = self.read_until.get(place, 0.0)
            # A busy partition is always a few records ahead, so reaching its last known end is keeping up too.
            for known_ends, when in (self._before, (ends, asked_at)):
                if place in known_ends and written[place] >= known_ends[place]:
                    self.read_until[place], until = when, when + CAUGHT_UP_FOR
            if self._topics[place[0]] != Format.JSON:
                traces_until = min(traces_until, until)
        self._before = ends, asked_at
        return records, traces_until
