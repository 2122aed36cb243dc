"""Assembles traces into jobs: a short trace once no more of its spans are expected, and a long one as it goes on."""

import asyncio
from collections.abc import Callable
from itertools import islice

from sidecar.config.policy import Policies
from sidecar.core.loops import repeat
from sidecar.core.series import digest
from sidecar.pipeline import trace_memory
from sidecar.pipeline.intake import DEPTH_LASTS, Intake
from sidecar.store.base import Store
from sidecar.store.inbox import Timing
from sidecar.store.traces import Checkpoint, Closing, DueTrace
from sidecar.traces.assembly.pieces import PLACEHOLDER
from sidecar.traces.assembly.progress import Progress, Waited, is_answer

_BATCH = 200
_POLL, _LONGEST_PAUSE = 0.02, 1.0
_LOOK_AGAIN = 3.0
"""A leased trace is due again after this many seconds, if it waits for a lagging partition or its replica has died."""


class Assembler:
    def __init__(self, store: Store, intake: Intake, policies: Callable[[], Policies]) -> None:
        self._store, self._intake, self._policies = store, intake, policies

    async def run(self, stop: asyncio.Event) -> None:
        await repeat(self.step, stop)

    async def step(self) -> float:
        timing = self._intake.timing()
        if not (traces := await self._store.lease_traces(_BATCH, timing, timing.now + _LOOK_AGAIN)):
            return await self._idle_pause()
        timing, read_up_to = self._intake.timing(), await self._intake.read_up_to()
        lag_has_had_time = timing.now >= self._intake.reading_since + timing.max_wait
        caught_up = [
            each
            for each in traces
            if (lag_has_had_time and _is_overdue(each, timing)) or each.last_record_time + timing.settle <= read_up_to
        ]
        found = list(zip(caught_up, await self._advance(caught_up, timing), strict=True))
        if waiting := [trace for trace, progress in found if progress is None]:
            await self._store.defer_traces(waiting, timing.max_wait)
        if finished := [(trace, progress) for trace, progress in found if progress]:
            await self._close(finished, timing)
        return 0 if len(traces) == _BATCH else _POLL

    async def _advance(self, traces: list[DueTrace], timing: Timing) -> list[Progress | None]:
        config, depth, reader = self._policies().config, await self._intake.depth(), self._intake.reader
        # Traces that may never end must not fill the inbox, which would stop the sources.
        used = max(depth.traces / config.inbox.max_exchanges, depth.trace_bytes / (config.inbox.max_megabytes * 2**20))
        max_idle = config.traces.max_idle if used < 0.5 else timing.max_wait
        waits = [
            Waited(timing.now - each.last_seen, _is_overdue(each, timing), timing.max_wait, max_idle) for each in traces
        ]
        memories = await trace_memory.recall(self._store, [trace.id for trace in traces], timing.now)
        return await asyncio.to_thread(list, map(reader.advance, (each.pieces for each in traces), memories, waits))

    async def _idle_pause(self) -> float:
        """With no trace in the inbox, none can be due for `settle` seconds, so the assembler can sleep that long."""
        if (await self._intake.depth()).traces:
            return _POLL
        timing = self._intake.timing()
        return max(min(timing.settle, timing.max_wait, _LONGEST_PAUSE) - DEPTH_LASTS, _POLL)

    async def _close(self, finished: list[tuple[DueTrace, Progress]], timing: Timing) -> None:
        policies = self._policies()
        memories = {trace.id: progress.earlier for trace, progress in finished if progress.earlier}
        lasts = policies.config.traces.max_idle + timing.max_wait
        await trace_memory.remember(self._store, memories, timing.now, timing.now + lasts)
        # A trace that has been counted is not counted again for a late step that is no answer.
        found = [[each for each in done.samples if is_answer(each) or not trace.continued] for trace, done in finished]
        sampled = [list(filter(policies.is_sampled, samples)) for samples in found]
        jobs = iter(await self._intake.jobs([sample for samples in sampled for sample in samples]))
        closings = [
            Closing(
                trace,
                [job for job in islice(jobs, len(samples)) if job],
                [*map(digest, progress.passed_over), *([trace.key] if progress.samples else [])],
                None if progress.used is None else Checkpoint(progress.used, timing.now + progress.due_in),
            )
            for (trace, progress), samples in zip(finished, sampled, strict=True)
        ]
        await self._intake.hold([each for samples in found for each in samples if not policies.is_sampled(each)])
        receipt, applied = await self._store.close_traces(closings, timing)
        queued = 0
        for closing, samples, kept, took_effect in zip(closings, found, sampled, applied, strict=True):
            if took_effect:
                queued += len(closing.jobs)
                self._intake.arrivals.count("unsampled", len(samples) - len(kept))
                if not (samples or closing.checkpoint):
                    self._count_unanswered(closing.trace)
        await self._intake.note(receipt, queued)

    def _count_unanswered(self, trace: DueTrace) -> None:
        if trace.continued:
            self._intake.arrivals.count("late_piece", len(trace.pieces.keys() - {PLACEHOLDER}))
        else:
            self._intake.arrivals.count("no_model_call", 1)


def _is_overdue(trace: DueTrace, timing: Timing) -> bool:
    return timing.now >= trace.first_seen + timing.max_wait
