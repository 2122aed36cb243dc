"""The one interface to everything that replicas share.

The store holds bytes and makes steps atomic. What the bytes mean is decided above it, once for both back ends.
Every method may raise StoreUnavailable.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from sidecar.core.errors import UserError
from sidecar.core.records import Piece

FORMAT_VERSION = 1
FRESH_FOR = 180.0
"""Work whose time is this recent goes before any backlog."""
TWIN_WITHIN = 30.0
"""How close in time two jobs with one `twin` must be to count as one exchange."""
TWIN_MEMORY = 900.0
CLOCK_SLACK = 3600.0
"""Ended keys are remembered this much past the horizon, for clocks that disagree."""
WRITER_MEMORY = 86400.0

Writes = dict[tuple[str, str], bytes | None]
"""New contents by folder and name. None deletes."""


class Job(Struct, frozen=True, array_like=True):
    """An exchange in the inbox."""

    key: str
    """A hex digest. No key is queued or ended twice within the horizon."""
    lane: str
    """Lanes take turns."""
    time: float
    body: bytes
    twin: str = ""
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


class Trace(Struct, frozen=True):
    """The pieces of a trace that is due."""

    id: str
    bodies: list[bytes]
    first_seen: float
    last_record_time: float


class Kept(Struct, frozen=True):
    """A value on a shelf: a bounded collection whose values expire."""

    shelf: str
    name: str
    value: bytes
    expires: float
    capacity: int
    """Past this many values the shelf drops those that expire soonest."""


class Ending(Struct, frozen=True):
    key: str
    entry: bytes
    """Goes into the journal."""


class Journal(Struct, frozen=True):
    """The oldest entries that are not yet folded into documents."""

    revision: str
    """Changes with every `commit`."""
    entries: list[bytes]
    position: str
    """Of the last of them."""


def check_format(found: object, store: str) -> None:
    if str(found) != str(FORMAT_VERSION):
        raise UserError(
            f"{store} holds data in format {found}, and this release reads format {FORMAT_VERSION}: upgrade the sidecar"
        )


class Store(Protocol):
    async def open(self) -> bytes:
        """Sets an empty store up, and returns its salt: a random secret that the replicas share.

        Raises UserError if a newer release wrote it. Safe to call again, as a check that the store is there.
        """

    async def aclose(self) -> None: ...

    async def warnings(self) -> list[str]:
        """Settings of the back end that could lose data, each with its remedy."""

    # The inbox

    async def accept(self, jobs: Sequence[Job], pieces: Sequence[Piece], timing: Timing, writer: str = "") -> Receipt:
        """Queues jobs, and adds pieces to their traces, which fall due `settle` later or `max_wait` after the first."""

    async def lease_traces(self, limit: int, now: float, until: float) -> list[Trace]:
        """Takes due traces. They are due again at `until` unless they are closed."""

    async def close_traces(self, closings: Sequence[tuple[Trace, Sequence[Job]]], timing: Timing) -> Receipt:
        """Swaps each trace for its jobs, unless a piece has joined it since it was leased.

        A trace that gave jobs takes no more pieces.
        """

    async def defer_traces(self, traces: Sequence[Trace], max_wait: float) -> None:
        """Leaves each trace until its cap or its next piece, unless one has joined it since it was leased."""

    async def lease(self, limit: int, now: float, until: float) -> list[Job]:
        """Takes each lane's newest job in turn, fresh work first. Jobs return at `until` unless renewed or ended."""

    async def lease_surplus(self, count: int, until: float) -> list[Job]:
        """Takes jobs at random from the longest lanes."""

    async def renew(self, keys: Sequence[str], until: float) -> None: ...

    async def release(self, keys: Sequence[str], rest_until: float = 0) -> None:
        """Puts leased jobs back. Their lanes give out nothing before `rest_until`."""

    async def finish(self, endings: Sequence[Ending], timing: Timing) -> list[bool]:
        """Ends each job and journals its entry in one step. False for a job that had already ended."""

    async def drop_lanes(self, prefix: str, timing: Timing) -> int:
        """Ends, with no entry, the waiting and leased jobs of the lanes whose names start so."""

    async def depth(self) -> Depth: ...

    # Shelves: the verdict cache, and answers for the console

    async def keep(self, values: Sequence[Kept], now: float) -> None: ...

    async def fetch(self, shelf: str, names: Sequence[str], now: float) -> list[bytes | None]: ...

    async def browse(self, shelf: str, limit: int, now: float) -> list[tuple[str, bytes]]:
        """Names and values, those that expire last first."""

    async def discard(self, shelf_prefix: str, name_prefix: str = "") -> int:
        """Deletes values by how their shelf's name and their own name start."""

    async def sweep(self, now: float) -> None:
        """Frees what has expired, where the back end does not do that by itself."""

    # Budgets and label caps

    async def add(self, group: str, amounts: Mapping[str, int], now: float, expires: float) -> dict[str, int]:
        """Adds to a group's counters in one step, and returns their new values. Repeating it adds again."""

    async def counters(self, group: str) -> dict[str, int]: ...

    async def admit(self, group: str, names: Sequence[str], capacity: int, now: float, idle: float) -> list[bool]:
        """Gives each name a place in a group while there is room. A name unseen for `idle` seconds loses its place."""

    async def expel(self, group: str, prefix: str) -> None: ...

    # The ledger: a journal, and documents that one replica derives from it

    async def lead(self, holder: str, now: float, until: float) -> bool:
        """Takes or extends the lease on folding the journal. An `until` in the past gives it up."""

    async def journal(self, limit: int) -> Journal: ...

    async def commit(self, journal: Journal, writes: Writes) -> str | None:
        """Drops the journal's entries and makes the writes in one step, and returns the new revision.

        Returns None and changes nothing if there was another commit since `journal` was read.
        """

    async def read(self, places: Sequence[tuple[str, str]]) -> list[bytes | None]:
        """Documents by folder and name, as they were at one moment."""

    async def read_folder(self, folder: str) -> dict[str, bytes]: ...

    async def names(self, folder: str) -> list[str]: ...
