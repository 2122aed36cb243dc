"""Converts between a sample and the job that holds it in the inbox."""

from msgspec import msgpack
from msgspec.structs import replace

from sidecar.core.records import Sample
from sidecar.core.series import digest
from sidecar.store.inbox import Job, Timing

LEASE = 15.0
"""Seconds after which the work of a replica that has died goes to another."""
_FURTHEST_AHEAD = 300.0
decode_sample = msgpack.Decoder(Sample).decode


def make_job(sample: Sample, queue: str, timing: Timing) -> Job | None:
    if timing.is_too_old(sample.time):
        return None
    if sample.time > timing.now + _FURTHEST_AHEAD:
        sample = replace(sample, time=timing.now)
    duplicate_key = digest(*sample.duplicate_key) if sample.duplicate_key else ""
    return Job(digest(sample.key), queue, sample.time, msgpack.encode(sample), duplicate_key)
