"""Records each result: first in the journal, and only then in metrics, sinks and the console's examples."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress

from msgspec import msgpack
from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import Batcher
from sidecar.core.results import Result
from sidecar.core.series import Series
from sidecar.examples.failures import FailurePicker
from sidecar.examples.overrides import apply_overrides
from sidecar.examples.picker import AnswerPicker
from sidecar.examples.review.pool import PoolPicker
from sidecar.judging.cache import without_reasons
from sidecar.ledger.entries import Entry
from sidecar.pipeline.feedback import Feedback
from sidecar.sinks.base import Sink
from sidecar.store.base import Store
from sidecar.store.inbox import FinishedJob, Job, Timing
from sidecar.telemetry.metrics import Metrics


class Recorder:
    def __init__(self, store: Store, policies: Callable[[], Policies], metrics: Metrics, sinks: Sequence[Sink]) -> None:
        self._store, self._policies, self._metrics, self._sinks = store, policies, metrics, sinks
        self._picker, self._pool = AnswerPicker(), PoolPicker()
        self._failures = FailurePicker()
        self.feedback = Feedback(store, policies, metrics)
        self.end = Batcher(self.end_all)
        """Takes a job and its result."""

    async def end_all(self, ended: Sequence[tuple[Job, Result]]) -> list[bool]:
        """Finishes the jobs. Returns False for each one that another replica had already finished."""
        policies, now = self._policies(), time.time()
        results = await apply_overrides(self._store, [result for _, result in ended], now)
        entries = [
            Entry.of(result, Series.from_key(job.queue)) for (job, _), result in zip(ended, results, strict=True)
        ]
        endings = [FinishedJob(job.key, msgpack.encode(entry)) for (job, _), entry in zip(ended, entries, strict=True)]
        firsts = await self._store.finish(endings, Timing(now, policies.config.inbox.horizon))
        answers = []
        for result, entry, first in zip(results, entries, firsts, strict=True):
            if not first:
                continue
            self._metrics.count_ending(entry, result, now)
            policy = policies.of(result.sample.tenant, result.sample.domain)
            for sink in self._sinks:
                sink.publish(result if policy.text_retention else _without_text(result))
            if answer := self._picker.pick(result, entry.series, policy.text_retention, policies.config.limits):
                answers.append(answer)
            if answer := self._pool.pick(result, entry.series, policy, policies.config.console.review_answers, now):
                answers.append(answer)
            answers += self._failures.pick(result, entry.series, policies, now)
        # Losing a few examples is better than delaying work until the store is back.
        with suppress(StoreUnavailable):
            if answers:
                await self._store.put(answers, now)
            await self.feedback.record(list(compress(zip(results, entries, strict=True), firsts)))
        return firsts


def _without_text(result: Result) -> Result:
    assessments = {name: without_reasons(assessment) for name, assessment in result.assessments.items()}
    return replace(result, sample=replace(result.sample, exchange=None), assessments=assessments)
