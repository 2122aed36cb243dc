"""Load shedding: when the inbox is over its limits, ends some jobs unjudged and counts them as `inbox_full`.

Each passes its weight to a job of its series that stays, so rates still stand for all the traffic.
"""

import asyncio
import heapq
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.config.root import InboxConfig
from sidecar.core.results import Outcome, Result
from sidecar.judging.evaluator import unjudged
from sidecar.pipeline.jobs import LEASE, sample_of, with_sample
from sidecar.pipeline.recorder import Recorder
from sidecar.sampling.fair_share import fair_share
from sidecar.store.inbox import Depth, Inbox, Job, QueueSize

_SHED_AT_ONCE = 1000
_HEADROOM = 0.02
"""This part of a limit is freed beyond the surplus, so that not every arrival has to shed."""
_CANDIDATES = 3
"""Jobs leased for each that must go. With a choice, the lightest are merged and weights stay even."""


def is_over_limits(depth: Depth, inbox: InboxConfig) -> bool:
    return depth.jobs > inbox.max_exchanges or depth.job_bytes > inbox.max_megabytes * 2**20


def plan_cuts(sizes: Mapping[str, QueueSize], depth: Depth, inbox: InboxConfig) -> dict[str, int]:
    """How many jobs to shed from each queue. They come from the queues that hold most of whatever has run out."""
    if depth.job_bytes > (limit := inbox.max_megabytes * 2**20):
        used, held = depth.job_bytes, {queue: size.bytes for queue, size in sizes.items()}
    else:
        used, limit, held = depth.jobs, inbox.max_exchanges, {queue: size.waiting for queue, size in sizes.items()}
    surplus: float = used - math.ceil(limit * (1 - _HEADROOM))
    share, room, cuts = fair_share(held.values(), sum(held.values()) - surplus), _SHED_AT_ONCE, {}
    for queue in sorted(held, key=held.__getitem__, reverse=True):
        if surplus <= 0 or held[queue] <= share or not room:
            break
        if waiting := sizes[queue].waiting:
            cuts[queue] = min(math.ceil(min(held[queue] - share, surplus) * waiting / held[queue]), room)
            room -= cuts[queue]
        surplus -= held[queue] * cuts[queue] / waiting if waiting else held[queue] - share
    return cuts


def merge_weights(weights: Sequence[float], cut: int) -> dict[int, float]:
    """The new weights of those that stay, by position. Each keeps its old weight on average, and the sum is kept.

    The two lightest draw lots in proportion to their weights, and the winner takes both (pivotal sampling).
    """
    heap = sorted((weight, random.random(), index) for index, weight in enumerate(weights))
    for _ in range(min(cut, len(heap))):
        weight, _, index = heapq.heappop(heap)
        if heap:
            both = weight + heap[0][0]
            heapq.heapreplace(heap, (both, random.random(), index if random.random() * both < weight else heap[0][2]))
    return {index: weight for weight, _, index in heap}


class Shedder:
    def __init__(self, store: Inbox, policies: Callable[[], Policies], recorder: Recorder) -> None:
        self._store, self._policies, self._recorder = store, policies, recorder
        self._lock = asyncio.Lock()

    async def shed(self, inbox: InboxConfig) -> None:
        """Ends jobs at random until the inbox is within its limits, or until only leased jobs are over them."""
        async with self._lock:
            while is_over_limits(depth := await self._store.depth(), inbox):
                cuts = plan_cuts(await self._store.queue_sizes(), depth, inbox)
                wanted = {queue: cut * _CANDIDATES for queue, cut in cuts.items()}
                if not (jobs := await self._store.lease_at_random(wanted, time.time() + LEASE)):
                    return
                reweighted, ended = self._thin(jobs, cuts)
                await self._store.rewrite(reweighted)
                await self._recorder.end_all(ended)
                await self._store.release(list({job.key for job in jobs} - {job.key for job, _ in ended}))

    def _thin(self, jobs: Sequence[Job], cuts: Mapping[str, int]) -> tuple[list[Job], list[tuple[Job, Result]]]:
        by_queue: defaultdict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            by_queue[job.queue].append(job)
        policies, reweighted, ended = self._policies(), [], []
        for queue, own in by_queue.items():
            samples = list(map(sample_of, own))
            kept = merge_weights([sample.weight for sample in samples], cuts[queue])
            for index, (job, sample) in enumerate(zip(own, samples, strict=True)):
                if index not in kept:
                    policy = policies.of(sample.tenant, sample.domain)
                    ended.append((job, unjudged(replace(sample, weight=0.0), policy, Outcome.SKIPPED, "inbox_full")))
                elif kept[index] != sample.weight:
                    reweighted.append(with_sample(job, replace(sample, weight=kept[index])))
        return reweighted, ended
