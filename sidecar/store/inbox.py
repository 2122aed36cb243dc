"""The inbox: exchanges that wait for a judge, and pieces of traces that wait for the rest of their trace."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from sidecar.core.records import TracePiece

FRESH_FOR = 180.0
"""Jobs whose priority is at most this many seconds ago are leased before all others."""
DUPLICATE_WITHIN = 30.0
"""Two jobs with the same `duplicate_key` are one exchange if their times are at most this many seconds apart."""
DUPLICATE_MEMORY = 900.0
CLOCK_SLACK = 3600.0
"""The keys of finished jobs are remembered this much longer than the horizon, in case clocks disagree."""
WRITER_MEMORY = 86400.0


class Job(Struct, frozen=True, array_like=True):
    """An exchange in the inbox."""

    key: str
    """A hex digest. No key is queued or ended twice within the horizon."""
    queue: str
    """The key of its series. Each series has a queue, and the queues take turns."""
    priority: float
    """A time near its arrival. The latest in a queue is leased first."""
    body: bytes
    duplicate_key: str = ""
    """Equal for two traces that recorded the same answer. Empty if that cannot happen."""
    duplicate_time: float = 0
    """The time of the answer. Like `duplicate_key`, it is not kept with the job."""


class QueueSize(NamedTuple):
    waiting: int
    bytes: int
    """Of its waiting and leased jobs."""


class Timing(Struct, frozen=True):
    """The current time, and the config's `inbox.horizon`, `traces.settle` and `traces.max_wait`."""

    now: float
    horizon: float
    settle: float = 0
    max_wait: float = 0

    def is_too_old(self, time: float) -> bool:
        return time < self.now - self.horizon


class Depth(Struct, frozen=True):
    jobs: int
    """Waiting and leased."""
    job_bytes: int
    traces: int
    trace_bytes: int


class Receipt(Struct, frozen=True):
    duplicates: int
    """Jobs that were already queued or ended."""
    serial: int
    """How many times this writer has called `accept`. It is lower than expected if the store has lost writes."""
    depth: Depth


class FinishedJob(Struct, frozen=True):
    key: str
    entry: bytes
    """Goes into the journal."""


class Inbox(Protocol):
    """Each series has a queue of jobs. A replica leases a job, and then finishes it or releases it."""

    async def accept(
        self, jobs: Sequence[Job], pieces: Sequence[TracePiece], timing: Timing, writer: str = ""
    ) -> Receipt:
        """Queues jobs, and adds pieces to their traces.

        A trace is due `settle` seconds after its latest piece, or `max_wait` after its first, whichever comes sooner.
        """

    async def lease(self, limit: int, now: float, until: float) -> list[Job]:
        """Leases the job with the highest priority from each queue in turn, recent jobs first.

        A job returns to its queue at `until`, unless it is renewed or finished.
        """

    async def lease_at_random(self, counts: Mapping[str, int], until: float) -> list[Job]:
        """Leases up to so many jobs from each queue, so that some can be shed."""

    async def rewrite(self, jobs: Sequence[Job]) -> None:
        """Replaces the bodies of those jobs that are still in the inbox."""

    async def queue_sizes(self) -> dict[str, QueueSize]: ...

    async def renew(self, keys: Sequence[str], until: float) -> None: ...

    async def release(self, keys: Sequence[str], paused_until: float = 0) -> None:
        """Returns leased jobs to their queues, and pauses those queues until `paused_until`."""

    async def finish(self, endings: Sequence[FinishedJob], timing: Timing) -> list[bool]:
        """Deletes each job and appends its entry to the journal, in one step.

        False for a job that was already finished.
        """

    async def ended(self, keys: Sequence[str], timing: Timing) -> list[str]:
        """Those of the keys that have been finished or dropped."""

    async def drop_queues(self, prefix: str, timing: Timing) -> int:
        """Deletes the waiting and leased jobs of every queue with this prefix, and writes no journal entries."""

    async def scan_jobs(self, prefix: str, cursor: str) -> tuple[str, dict[str, bytes]]:
        """The bodies, by key, of some waiting and leased jobs of the queues with this prefix, and the next cursor.

        The cursor starts and ends empty.
        """

    async def drop_jobs(self, keys: Sequence[str], timing: Timing) -> int:
        """Deletes jobs, writes no journal entries, and returns how many there were."""

    async def repair(self, now: float) -> bool:
        """Rebuilds the inbox's indexes if the back end has lost any of them, and returns whether it had to."""

    async def depth(self) -> Depth: ...
