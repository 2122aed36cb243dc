"""Counts what arrived, summed over all replicas. Unlike the ledger, it counts a redelivered record again."""

import time
from collections import Counter

from sidecar.core.time import DAY, HOUR
from sidecar.store.counters import Counters
from sidecar.telemetry.metrics import Metrics

KEPT_FOR = 31 * DAY


class Arrivals:
    """Counts what the sources read by its `fate`, with a `reason` for what was rejected."""

    def __init__(self, store: Counters, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._unsaved: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        """What this process has counted, by fate."""

    def count(self, fate: str, amount: int, reason: str = "") -> None:
        if amount:
            self.totals[fate] += amount
            self._metrics.arrivals.labels(fate, reason).inc(amount)
            self._unsaved[f"{fate}:{reason}"] += amount

    async def save(self) -> None:
        unsaved, self._unsaved, now = self._unsaved, Counter(), time.time()
        if unsaved:
            amounts = {f"{int(now // HOUR)}:{name}": amount for name, amount in unsaved.items()}
            await self._store.increment(_group(int(now // DAY)), amounts, now, now + KEPT_FOR)


async def read_arrivals(store: Counters, since: float, until: float) -> Counter[tuple[str, str]]:
    """Counts by fate and reason, over the whole hours that the span touches."""
    counts: Counter[tuple[str, str]] = Counter()
    for day in range(int(max(since, until - KEPT_FOR) // DAY), int(until // DAY) + 1):
        for name, amount in (await store.counters(_group(day))).items():
            hour, fate, reason = name.split(":", 2)
            if since // HOUR <= int(hour) <= until // HOUR:
                counts[fate, reason] += amount
    return counts


def _group(day: int) -> str:
    return f"arrivals:{day}"
