"""Turns the traces that are due into jobs."""

import asyncio
import time
from collections.abc import Callable
from itertools import islice

from sidecar.intake import Intake
from sidecar.loops import repeat
from sidecar.policy import Policies
from sidecar.records import Sample
from sidecar.sampling import is_sampled
from sidecar.store.base import Store, Timing, Trace

_BATCH = 200
_POLL = 0.03
_LOOK_AGAIN = 3.0
"""A leased trace that is left open falls due again after this long."""


class Assembler:
    def __init__(self, store: Store, intake: Intake, policies: Callable[[], Policies]) -> None:
        self._store, self._intake, self._policies = store, intake, policies

    async def run(self, stop: asyncio.Event) -> None:
        await repeat(self.step, stop)

    async def step(self) -> float:
        now = time.time()
        if not (traces := await self._store.lease_traces(_BATCH, now, now + _LOOK_AGAIN)):
            return _POLL
        timing, read_up_to = self._intake.timing(), await self._intake.read_up_to()
        whole = await asyncio.to_thread(self._assemble, traces, timing, read_up_to)
        kept = [(trace, list(filter(self._is_sampled, samples))) for trace, samples in whole]
        jobs = iter(await self._intake.jobs([sample for _, samples in kept for sample in samples]))
        closings = [(trace, [job for job in islice(jobs, len(samples)) if job]) for trace, samples in kept]
        if closings:
            receipt = await self._store.close_traces(closings, timing)
            await self._intake.note(receipt, sum(len(jobs) for _, jobs in closings))
            self._intake.arrivals.count(
                "unsampled", sum(len(a) - len(b) for (_, a), (_, b) in zip(whole, kept, strict=True))
            )
        return 0 if len(traces) == _BATCH else _POLL

    def _assemble(self, traces: list[Trace], timing: Timing, read_up_to: float) -> list[tuple[Trace, list[Sample]]]:
        """Leaves out the traces that are worth waiting for."""
        whole = []
        for trace in traces:
            can_wait = timing.now < trace.first_seen + timing.max_wait
            if can_wait and read_up_to < trace.last_record_time + timing.settle:
                continue
            assembly = self._intake.reader.assemble(trace.bodies)
            if not (can_wait and assembly.incomplete):
                whole.append((trace, assembly.samples))
        return whole

    def _is_sampled(self, sample: Sample) -> bool:
        return is_sampled(sample.trace_id or sample.key, self._policies().of(sample.tenant, sample.domain).sample_rate)
