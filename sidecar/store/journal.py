"""The journal of ended exchanges, and the documents that are derived from it."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

Writes = dict[tuple[str, str], bytes | None]
"""New contents by folder and name. None deletes."""


class JournalBatch(Struct, frozen=True):
    """The oldest entries that have not been added to the documents yet."""

    revision: str
    """Changes with every `commit`."""
    entries: list[bytes]
    position: str
    """The journal position of the last entry."""


class Documents(Protocol):
    """Read access. What is derived from the journal is written only by `Journal.commit`."""

    async def read(self, places: Sequence[tuple[str, str]]) -> list[bytes | None]:
        """Reads documents by folder and name, all in one atomic step."""

    async def read_folder(self, folder: str) -> dict[str, bytes]: ...

    async def names(self, folder: str) -> list[str]: ...


class Journal(Protocol):
    """`Inbox.finish` appends the entries."""

    async def acquire_leader_lease(self, holder: str, now: float, until: float) -> bool:
        """Takes or extends the lease that makes one replica the ledger's writer. An `until` in the past releases it."""

    async def read_journal(self, limit: int) -> JournalBatch: ...

    async def journal_length(self) -> int: ...

    async def commit(self, journal: JournalBatch, writes: Writes) -> str | None:
        """Drops the journal's entries and makes the writes in one step, and returns the new revision.

        Returns None and changes nothing if there was another commit since `journal` was read.
        """


class SharedDocuments(Documents, Protocol):
    """For documents that are not derived from the journal, and that any replica may change."""

    async def write_if(self, place: tuple[str, str], expected: bytes | None, writes: Writes) -> bool:
        """Makes the writes in one step, if the document at `place` is still `expected`. Returns whether it was."""
