"""The inbox: exchanges that wait for a judge, and pieces of traces that wait for the rest of their trace."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from sidecar.core.records import TracePiece

FRESH_FOR = 180.0
"""Jobs at most this many seconds old are leased before older ones."""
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
    time: float
    body: bytes
    duplicate_key: str = ""
    """Equal for two traces that recorded the same answer. Empty if that cannot happen."""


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
    late: int
    """Pieces of traces that were already closed."""
    serial: int
    """How many times this writer has called `accept`. It is lower than expected if the store has lost writes."""
    depth: Depth


class DueTrace(Struct, frozen=True):
    """The pieces of a trace that is due."""

    id: str
    bodies: list[bytes]
    first_seen: float
    last_record_time: float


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

    async def lease_traces(self, limit: int, now: float, until: float) -> list[DueTrace]:
        """Takes due traces. They are due again at `until` unless they are closed."""

    async def close_traces(self, closings: Sequence[tuple[DueTrace, Sequence[Job]]], timing: Timing) -> Receipt:
        """Deletes each trace's pieces and queues its jobs, unless a piece has arrived since the trace was leased.

        Once a trace has produced jobs, later pieces are dropped and counted as late.
        """

    async def defer_traces(self, traces: Sequence[DueTrace], max_wait: float) -> None:
        """Postpones each trace until `max_wait` or its next piece, unless a piece has arrived since it was leased."""

    async def lease(self, limit: int, now: float, until: float) -> list[Job]:
        """Leases the newest job of each queue in turn, recent jobs first.

        A job returns to its queue at `until`, unless it is renewed or finished.
        """

    async def lease_surplus(self, count: int, until: float) -> list[Job]:
        """Leases jobs at random from the longest queues, so that they can be shed."""

    async def renew(self, keys: Sequence[str], until: float) -> None: ...

    async def release(self, keys: Sequence[str], paused_until: float = 0) -> None:
        """Returns leased jobs to their queues, and pauses those queues until `paused_until`."""

    async def finish(self, endings: Sequence[FinishedJob], timing: Timing) -> list[bool]:
        """Deletes each job and appends its entry to the journal, in one step.

        False for a job that was already finished.
        """

    async def drop_queues(self, prefix: str, timing: Timing) -> int:
        """Deletes the waiting and leased jobs of every queue with this prefix, and writes no journal entries."""

    async def depth(self) -> Depth: ...
