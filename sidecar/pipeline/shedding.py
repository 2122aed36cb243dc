"""Load shedding: when the inbox is over its limits, ends some jobs unjudged and counts them as `inbox_full`."""

import asyncio
import math
import time
from collections.abc import Callable

from sidecar.config.policy import Policies
from sidecar.config.root import InboxConfig
from sidecar.core.results import Outcome
from sidecar.core.series import Series
from sidecar.judging.evaluator import unjudged
from sidecar.pipeline.jobs import LEASE, decode_sample
from sidecar.pipeline.recorder import Recorder
from sidecar.store.inbox import Depth, Inbox

_SHED_AT_ONCE = 1000


def surplus(depth: Depth, inbox: InboxConfig) -> int:
    """How many jobs the inbox holds beyond its bounds."""
    extra_bytes = depth.job_bytes - inbox.max_megabytes * 2**20
    by_size = math.ceil(extra_bytes / depth.job_bytes * depth.jobs) if extra_bytes > 0 else 0
    return max(depth.jobs - inbox.max_exchanges, by_size, 0)


class Shedder:
    def __init__(self, store: Inbox, policies: Callable[[], Policies], recorder: Recorder) -> None:
        self._store, self._policies, self._recorder = store, policies, recorder
        self._lock = asyncio.Lock()

    async def shed(self, inbox: InboxConfig) -> None:
        """Ends jobs, taken at random from the longest queues, until the inbox is within its limits."""
        async with self._lock:
            while count := min(surplus(await self._store.depth(), inbox), _SHED_AT_ONCE):
                if not (jobs := await self._store.lease_surplus(count, time.time() + LEASE)):
                    return
                policies = self._policies()
                results = [
                    unjudged(
                        decode_sample(job.body), policies.of(*Series.from_key(job.queue)), Outcome.SKIPPED, "inbox_full"
                    )
                    for job in jobs
                ]
                await self._recorder.end_all(list(zip(jobs, results, strict=True)))
