"""Assembles traces into jobs, once no more of their spans are expected."""

import asyncio
import time
from collections.abc import Callable
from itertools import islice

from sidecar.config.policy import Policies
from sidecar.core.loops import repeat
from sidecar.core.records import Sample
from sidecar.pipeline.intake import DEPTH_LASTS, Intake
from sidecar.store.inbox import DueTrace, Inbox, Timing

_BATCH = 200
_POLL, _LONGEST_PAUSE = 0.02, 1.0
_LOOK_AGAIN = 3.0
"""A leased trace is due again after this many seconds, if it waits for a lagging partition or its replica has died."""


class Assembler:
    def __init__(self, store: Inbox, intake: Intake, policies: Callable[[], Policies]) -> None:
        self._store, self._intake, self._policies = store, intake, policies

    async def run(self, stop: asyncio.Event) -> None:
        await repeat(self.step, stop)

    async def step(self) -> float:
        now = time.time()
        if not (traces := await self._store.lease_traces(_BATCH, now, now + _LOOK_AGAIN)):
            return await self._idle_pause()
        timing, read_up_to = self._intake.timing(), await self._intake.read_up_to()
        lag_has_had_time = timing.now >= self._intake.reading_since + timing.max_wait
        caught_up = [
            each
            for each in traces
            if (lag_has_had_time and _past_max_wait(each, timing))
            or each.last_record_time + timing.settle <= read_up_to
        ]
        reader = self._intake.reader
        assemblies = await asyncio.to_thread(lambda: [reader.assemble(trace.bodies) for trace in caught_up])
        whole, incomplete = [], []
        for trace, assembly in zip(caught_up, assemblies, strict=True):
            if assembly.incomplete and not _past_max_wait(trace, timing):
                incomplete.append(trace)
            else:
                whole.append((trace, assembly.samples))
        if incomplete:
            await self._store.defer_traces(incomplete, timing.max_wait)
        if whole:
            await self._close(whole, timing)
        return 0 if len(traces) == _BATCH else _POLL

    async def _idle_pause(self) -> float:
        """With no trace in the inbox, none can be due for `settle` seconds, so the assembler can sleep that long."""
        if (await self._intake.depth()).traces:
            return _POLL
        timing = self._intake.timing()
        return max(min(timing.settle, timing.max_wait, _LONGEST_PAUSE) - DEPTH_LASTS, _POLL)

    async def _close(self, whole: list[tuple[DueTrace, list[Sample]]], timing: Timing) -> None:
        kept = [(trace, list(filter(self._policies().is_sampled, samples))) for trace, samples in whole]
        sampled = [sample for _, samples in kept for sample in samples]
        jobs = iter(await self._intake.jobs(sampled))
        closings = [(trace, [job for job in islice(jobs, len(samples)) if job]) for trace, samples in kept]
        receipt = await self._store.close_traces(closings, timing)
        await self._intake.note(receipt, sum(len(jobs) for _, jobs in closings))
        self._intake.arrivals.count("unsampled", sum(len(samples) for _, samples in whole) - len(sampled))


def _past_max_wait(trace: DueTrace, timing: Timing) -> bool:
    return timing.now >= trace.first_seen + timing.max_wait
