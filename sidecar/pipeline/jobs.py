"""Converts between a sample and the job that holds it in the inbox."""

import random
import time

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from sidecar.core.records import Sample
from sidecar.core.series import Series, digest
from sidecar.store.inbox import Job, Timing

LEASE = 15.0
"""Seconds after which the work of a replica that has died goes to another."""
UNREADABLE = "unreadable"
_FURTHEST_AHEAD = 300.0
_SHUFFLED_OVER = 60.0
"""The mean of the random seconds that are added to a job's time of arrival to give its priority.

So the jobs that get ahead of a backlog are a random sample of recent arrivals, whatever their timestamps or batches.
"""
_decode = msgpack.Decoder(Sample).decode


def within_horizon(sample: Sample, timing: Timing) -> Sample | None:
    """None if it is too old. One from the future is dated now."""
    if timing.is_too_old(sample.time):
        return None
    return replace(sample, time=timing.now) if sample.time > timing.now + _FURTHEST_AHEAD else sample


def make_job(given: Sample, queue: str, timing: Timing) -> Job | None:
    if (sample := within_horizon(given, timing)) is None:
        return None
    duplicate_key = digest(*sample.duplicate_key) if sample.duplicate_key else ""
    priority = timing.now + random.expovariate(1 / _SHUFFLED_OVER)
    return Job(sample.job_key, queue, priority, msgpack.encode(sample), duplicate_key, sample.time)


def sample_of(job: Job) -> Sample:
    """If the store has damaged the job, a sample of its series with `skip` set to `UNREADABLE`."""
    try:
        return _decode(job.body)
    except (DecodeError, UnicodeDecodeError):
        tenant, domain = Series.from_key(job.queue)
        return Sample(key=job.key, time=time.time(), tenant=tenant, domain=domain, skip=UNREADABLE)


def with_sample(job: Job, sample: Sample) -> Job:
    return replace(job, body=msgpack.encode(sample))
