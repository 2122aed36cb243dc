"""Lowers the chances of series with a backlog once traffic has outrun the judges for minutes.

A burst or an outage only makes work wait. But a backlog that keeps growing would never be judged, and its series would
count for too little in the rates.
"""

from collections import deque
from collections.abc import Mapping

from sidecar.config.root import InboxConfig
from sidecar.core.time import MINUTE
from sidecar.store.inbox import Depth, QueueSize

_MINUTES = 3
_LONGEST_QUEUE, _ALL_QUEUES, _SHORTEST_QUEUE = 200, 2000, 2
"""The backlog that is judged whole: of one series, of all together, and of each when there are very many."""
_NEARLY_FULL = 0.9


class Overload:
    def __init__(self) -> None:
        self._depths: deque[int] = deque(maxlen=_MINUTES + 1)
        """At each of the last minutes, for as long as the backlog has grown."""
        self._next_look = self._until = 0.0
        self._chances: dict[str, float] = {}

    def chance(self, series: str) -> float:
        return self._chances.get(series, 1.0)

    def observe(self, depth: Depth, inbox: InboxConfig, judges_up: bool, now: float) -> bool:
        """Whether there is an overload. If so, `update` must follow."""
        if not judges_up or inbox.when_full == "pause":
            self._depths.clear()
        elif now >= self._next_look:
            full = max(depth.jobs / inbox.max_exchanges, depth.job_bytes / inbox.max_megabytes / 2**20) > _NEARLY_FULL
            if self._depths and depth.jobs <= self._depths[-1] and not full:
                self._depths.clear()
            self._depths.append(depth.jobs)
            self._next_look = now + MINUTE
            if len(self._depths) > _MINUTES and (full or depth.jobs > _LONGEST_QUEUE):
                self._until = now + _MINUTES * MINUTE
        if now >= self._until or inbox.when_full == "pause":
            self._chances, self._until = {}, 0.0
        return now < self._until

    def update(self, sizes: Mapping[str, QueueSize], inbox: InboxConfig, now: float) -> None:
        """A chance falls as its queue grows, so each queue settles at the length where the judges keep up."""
        longest = min(_LONGEST_QUEUE, min(_ALL_QUEUES, inbox.max_exchanges / 20) / max(len(sizes), 1))
        longest = max(longest, _SHORTEST_QUEUE)
        self._chances = {series: longest / size.waiting for series, size in sizes.items() if size.waiting > longest}
        if self._chances:
            self._until = now + _MINUTES * MINUTE
