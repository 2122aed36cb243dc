"""The inbox: exchanges that wait for a judge, and pieces of traces that wait for the rest of their trace."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from sidecar.core.records import TracePiece

FRESH_FOR = 180.0
"""Work whose time is this recent goes before any backlog."""
DUPLICATE_WITHIN = 30.0
"""How close in time two jobs with one `twin` must be to count as one exchange."""
DUPLICATE_MEMORY = 900.0
CLOCK_SLACK = 3600.0
"""Ended keys are remembered this much past the horizon, for clocks that disagree."""
WRITER_MEMORY = 86400.0


class Job(Struct, frozen=True, array_like=True):
    """An exchange in the inbox."""

    key: str
    """A hex digest. No key is queued or ended twice within the horizon."""
    queue: str
    """Lanes take turns."""
    time: float
    body: bytes
    duplicate_key: str = ""
    """Marks one answer that was recorded in two traces."""


class Timing(Struct, frozen=True):
    """The clock and the settings that the inbox works by."""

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
    """Counts the writer's calls. It falls behind when the store has lost writes."""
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
        """Queues jobs, and adds pieces to their traces, which fall due `settle` later or `max_wait` after the first."""

    async def lease_traces(self, limit: int, now: float, until: float) -> list[DueTrace]:
        """Takes due traces. They are due again at `until` unless they are closed."""

    async def close_traces(self, closings: Sequence[tuple[DueTrace, Sequence[Job]]], timing: Timing) -> Receipt:
        """Swaps each trace for its jobs, unless a piece has joined it since it was leased.

        A trace that gave jobs takes no more pieces.
        """

    async def defer_traces(self, traces: Sequence[DueTrace], max_wait: float) -> None:
        """Leaves each trace until its cap or its next piece, unless one has joined it since it was leased."""

    async def lease(self, limit: int, now: float, until: float) -> list[Job]:
        """Takes each lane's newest job in turn, fresh work first. Jobs return at `until` unless renewed or ended."""

    async def lease_surplus(self, count: int, until: float) -> list[Job]:
        """Takes jobs at random from the longest lanes."""

    async def renew(self, keys: Sequence[str], until: float) -> None: ...

    async def release(self, keys: Sequence[str], paused_until: float = 0) -> None:
        """Puts leased jobs back. Their lanes give out nothing before `rest_until`."""

    async def finish(self, endings: Sequence[FinishedJob], timing: Timing) -> list[bool]:
        """Ends each job and journals its entry in one step. False for a job that had already ended."""

    async def drop_queues(self, prefix: str, timing: Timing) -> int:
        """Ends, with no entry, the waiting and leased jobs of the lanes whose names start so."""

    async def depth(self) -> Depth: ...
