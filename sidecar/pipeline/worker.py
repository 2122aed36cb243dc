"""Leases jobs while the judges have room, and either finishes each job or returns it to the inbox."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import RETRY_PAUSE, Batcher, despite_outage, repeat, wait_for, warn_of_bug
from sidecar.core.results import Outcome, Result
from sidecar.judging.evaluator import unjudged
from sidecar.judging.pool import JudgePool, Postponed
from sidecar.pipeline.jobs import LEASE, UNREADABLE, sample_of, with_sample
from sidecar.pipeline.recorder import Recorder
from sidecar.sampling.draw import Draw
from sidecar.sampling.sampler import Sampler
from sidecar.store.inbox import Inbox, Job, Timing

_POLL, _IDLE_POLL = 0.05, 0.25
"""Seconds between polls for jobs that other replicas queued. This replica's own jobs wake the worker at once."""
_MOST_STRIKES, _MOST_SUSPECTS = 8, 10_000
_MAY_BE_THE_EXCHANGES_FAULT = ("timeout", "provider_error")


class Worker:
    def __init__(
        self,
        store: Inbox,
        policies: Callable[[], Policies],
        pool: JudgePool,
        sampler: Sampler,
        recorder: Recorder,
        queued: asyncio.Event,
    ) -> None:
        self._store, self._policies, self._pool = store, policies, pool
        self._sampler, self._recorder, self._wake = sampler, recorder, queued
        self._held: dict[str, asyncio.Task[None]] = {}
        self._more_waiting = False
        self._suspects: dict[str, tuple[int, int]] = {}
        self._release = Batcher(self._release_all)

    async def run(self, stop: asyncio.Event) -> None:
        """After `stop`, lets the work in hand finish within the grace period and hands the rest back."""
        drained = asyncio.Event()
        renewing = asyncio.create_task(repeat(self._renew, drained))
        await repeat(self._lease, stop)
        if self._held:
            await asyncio.wait(self._held.values(), timeout=self._policies().config.shutdown_grace)
        drained.set()
        await renewing
        if unfinished := dict(self._held):
            for task in unfinished.values():
                task.cancel()
            with suppress(StoreUnavailable):
                await self._store.release(list(unfinished))

    async def _lease(self) -> float:
        self._wake.clear()
        if (room := self._pool.capacity - len(self._held)) > 0:
            now = time.time()
            jobs = await self._store.lease(room, now, now + LEASE)
            self._more_waiting = len(jobs) == room
            for job in jobs:
                # After an outage of the store, a lease can run out and come back to the replica that still has it.
                if job.key not in self._held:
                    self._held[job.key] = asyncio.create_task(self._work(job))
        else:
            self._more_waiting = True
        await wait_for(self._wake, _POLL if self._held else _IDLE_POLL)
        return 0

    async def _renew(self) -> float:
        if keys := list(self._held):
            timing = Timing(time.time(), self._policies().config.inbox.horizon)
            await self._store.renew(keys, timing.now + LEASE)
            # An erased job may be waiting here for its turn at the judge, or for a retry, and must not be sent.
            for key in await self._store.ended(keys, timing):
                if task := self._held.get(key):
                    task.cancel()
        return LEASE / 5

    async def _work(self, job: Job) -> None:
        try:
            ending = job, await self._result(job)
            await despite_outage(lambda: self._recorder.end(ending))
        except Postponed as postponed:
            await self._release((job.key, postponed.until))
        except StoreUnavailable:
            await asyncio.sleep(RETRY_PAUSE)
            await self._release((job.key, 0))
        except Exception as error:
            warn_of_bug(error)
        finally:
            del self._held[job.key]
            if self._more_waiting:
                self._wake.set()

    async def _result(self, job: Job) -> Result:
        policies = self._policies()
        sample = sample_of(job)
        policy = policies.of(sample.tenant, sample.domain)
        if sample.skip == UNREADABLE:
            return unjudged(sample, policy, Outcome.FAILED, UNREADABLE)
        if sample.time < time.time() - policies.config.inbox.horizon:
            return unjudged(sample, policy, Outcome.SKIPPED, "expired")
        draw = Draw(sample)
        try:
            return await self._sampler.evaluate(draw, job.queue, policy)
        except (Postponed, StoreUnavailable) as error:
            if (
                isinstance(error, Postponed)
                and error.cause
                and self._strikes_out(job, error.cause.reason, error.pooled.successes)
            ):
                return unjudged(draw.sample, policy, Outcome.FAILED, error.cause.reason)
            if draw.sample is not sample:
                # It has been through a draw, and the retry must know at what chance.
                await self._store.rewrite([with_sample(job, draw.sample)])
            raise
        except Exception as error:
            warn_of_bug(error)
            return unjudged(sample, policy, Outcome.FAILED, "internal_error")

    def _strikes_out(self, job: Job, reason: str, successes: int) -> bool:
        """Whether to give up on an exchange because it keeps failing while the judge answers others.

        In an outage nothing succeeds, so no exchange is given up.
        """
        if reason not in _MAY_BE_THE_EXCHANGES_FAULT:
            return False
        strikes, successes_then = self._suspects.pop(job.key, (0, successes))
        strikes += successes > successes_then
        if len(self._suspects) >= _MOST_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]
        self._suspects[job.key] = strikes, successes
        return strikes >= _MOST_STRIKES

    async def _release_all(self, jobs: list[tuple[str, float]]) -> list[None]:
        # If this fails, the leases run out by themselves.
        with suppress(StoreUnavailable):
            for until in {until for _, until in jobs}:
                await self._store.release([key for key, own in jobs if own == until], until)
        return [None] * len(jobs)
