"""Keeps a fair random sample of each series' recent answers, from which reviews are drawn.

Each answer gets a random priority, divided by its weight, and the pool keeps the lowest. Those are a random sample of
the traffic, however many there are and whichever replica saw them. Flagged answers and the others are kept apart, in
periods of half the pool's lifetime, so that old answers can leave without making the sample unfair.
"""

import asyncio
import heapq
from collections import defaultdict
from typing import NamedTuple, Self

from sidecar.config.policy import Policy
from sidecar.core.results import Result
from sidecar.core.series import OTHER, Series, digest
from sidecar.core.time import DAY, MINUTE
from sidecar.examples.overrides import is_scored
from sidecar.examples.picker import MAX_KEPT_BYTES, decode_answer, encode_answer
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue

COLLECTION_PREFIX = "review:"
FEWEST, MOST = 15, 250
"""The bounds of one collection's capacity. A series has four collections: two kinds of answer in two periods."""

_LONGEST = 7 * DAY
_PRIORITY_SPAN = 0.01
"""The store drops what expires soonest, so a priority is written as up to this part of a period off the expiry."""
_FORGET_EVERY = 10 * MINUTE


def collection_of(series: Series, name: str) -> str:
    return f"{COLLECTION_PREFIX}{series.key}:{name}"


def priority(result: Result) -> float:
    """It comes from the exchange's key, so it is the same each time, and has nothing to do with the content."""
    return (int(digest("review", result.sample.key)[:12], 16) + 1) / 16**12 / max(result.weight, 1)


def judge_flagged(result: Result) -> bool:
    """The judge's own verdict, before any label overruled it."""
    return result.hallucinated != bool(result.overruled)


class _Period(NamedTuple):
    start: float
    length: float

    @classmethod
    def at(cls, time: float, policy: Policy) -> Self:
        length = min(policy.text_retention, _LONGEST) / 2
        return cls(time // length * length, length)

    def collection(self, series: Series, policy: Policy, flagged: bool) -> str:
        """A change of the retention or of the hallucination line starts new collections."""
        return collection_of(series, f"{self.start:.0f}-{self.length:.0f}-{policy.hallucination}-{flagged:d}")

    def expiry(self, priority: float) -> float:
        return self.start + self.length * (2 - priority * _PRIORITY_SPAN)


class PoolPicker:
    """Remembers the lowest priorities that it has seen lately, so that most answers of a busy series cost no write."""

    def __init__(self) -> None:
        self._lowest: defaultdict[str, list[float]] = defaultdict(list)
        self._series: set[Series] = set()
        self._series_before = 0
        self._until = 0.0

    def pick(self, result: Result, series: Series, policy: Policy, limit: int, now: float) -> ExpiringValue | None:
        """`limit` is the number of answers that all series share."""
        if not (limit and policy.text_retention and result.weight and is_scored(result)) or series.tenant == OTHER:
            return None
        if now > self._until:
            self._lowest.clear()
            self._series, self._series_before, self._until = set(), len(self._series), now + _FORGET_EVERY
        self._series.add(series)
        capacity = min(max(limit // (4 * max(len(self._series), self._series_before)), FEWEST), MOST)
        period, own = _Period.at(min(result.sample.time, now), policy), priority(result)
        collection = period.collection(series, policy, judge_flagged(result))
        lowest = self._lowest[collection]
        heapq.heappush(lowest, -own)
        while len(lowest) > capacity:
            heapq.heappop(lowest)
        if own > -lowest[0] or period.expiry(own) <= now or len(value := encode_answer(result)) > MAX_KEPT_BYTES:
            return None
        return ExpiringValue(collection, digest(result.sample.key), value, period.expiry(own), capacity)


async def read_pool(store: Expiring, series: Series, policy: Policy, flagged: bool, now: float) -> list[Result]:
    """A random sample of the flagged answers or of the others. Any start of the list is one too."""
    if not policy.text_retention:
        return []
    latest = _Period.at(now, policy)
    periods = [each for each in (latest._replace(start=latest.start - latest.length), latest) if each.expiry(1) > now]
    stored = [await store.list_latest(each.collection(series, policy, flagged), MOST, now) for each in periods]
    return await asyncio.to_thread(lambda: _merged(list(map(_decoded, stored))))


def _decoded(stored: list[tuple[str, bytes]]) -> list[Result]:
    return [result for _, value in stored if (result := intact(decode_answer, value, "answer"))]


def _merged(periods: list[list[Result]]) -> list[Result]:
    """A collection that may be full has lost the answers past its highest priority, so the others stop there too."""
    cut = min((max(map(priority, each)) for each in periods if len(each) >= FEWEST), default=1)
    return sorted((result for each in periods for result in each if priority(result) <= cut), key=priority)
