"""The part of the inbox where pieces of traces wait for the rest of their trace."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from sidecar.store.inbox import Job, Receipt, Timing

LEASED_BYTES = 16 * 2**20
"""One call returns no further traces once their pieces reach this size."""


class DueTrace(Struct, frozen=True):
    id: str
    pieces: dict[str, bytes]
    """The bodies, by their ids."""
    first_seen: float
    """When its first piece arrived. Each checkpoint moves this, so that the next is due `max_wait` later."""
    last_seen: float
    last_record_time: float
    continued: bool
    """Earlier pieces of it have already given exchanges."""

    @property
    def key(self) -> str:
        """Ending this key marks the trace as `continued`."""
        return f"trace {self.id}"


class Checkpoint(Struct, frozen=True):
    """The part of a trace that is finished, while the rest stays open."""

    used: Sequence[str]
    """The ids of the pieces to delete."""
    due: float


class Closing(Struct, frozen=True):
    trace: DueTrace
    jobs: Sequence[Job] = ()
    ended: Sequence[str] = ()
    """Keys that must never become jobs, even if their pieces are delivered again."""
    checkpoint: Checkpoint | None = None
    """None closes the whole trace."""


class OpenTraces(Protocol):
    """`Inbox.accept` adds the pieces. One that comes after its trace was closed opens the trace again."""

    async def lease_traces(self, limit: int, timing: Timing, until: float) -> list[DueTrace]:
        """Takes due traces. They are due again at `until` unless they are closed."""

    async def close_traces(self, closings: Sequence[Closing], timing: Timing) -> tuple[Receipt, list[bool]]:
        """Deletes each trace's pieces and queues its jobs, and returns whether each closing took effect.

        It has no effect if another closing came first or, for a whole trace, if a piece has arrived since the lease.
        """

    async def defer_traces(self, traces: Sequence[DueTrace], max_wait: float) -> None:
        """Postpones each trace until `max_wait` or its next piece, unless a piece has arrived since it was leased."""

    async def scan_traces(self, cursor: str, timing: Timing) -> tuple[str, list[DueTrace]]:
        """Some of the traces, due or not, and the cursor for the next call. The cursor starts and ends empty."""
