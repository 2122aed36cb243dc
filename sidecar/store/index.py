"""Groups of records that expire, are limited in bytes, and can be found by any of their terms."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

TERM_BYTES = OWNER_BYTES = 8
MAX_KEY_BYTES = 32
_RECORD_OVERHEAD, _TERM_OVERHEAD = 380, 130
"""The bytes that Redis needs beyond the value. SQLite needs fewer."""


class IndexedRecord(Struct, frozen=True):
    key: bytes
    """It starts with `OWNER_BYTES` that name its owner. An owner's keys sort from the oldest to the newest."""
    terms: bytes
    """Terms of `TERM_BYTES` each, joined."""
    value: bytes
    expires: float

    @property
    def size(self) -> int:
        """What it counts against its group's limit. Allocators round a value up by an eighth on average."""
        return len(self.value) * 9 // 8 + _RECORD_OVERHEAD + _TERM_OVERHEAD * len(self.terms) // TERM_BYTES


class Index(Protocol):
    async def index(self, group: str, records: Sequence[IndexedRecord], max_bytes: int, now: float) -> int:
        """Adds or replaces records. Then deletes those that have expired.

        Past `max_bytes`, the owner with the most bytes loses its first record, so that none can crowd out the others.
        It deletes a limited number in one step, and returns how many.
        """

    async def search(self, group: str, queries: Sequence[bytes], limit: int, now: float) -> list[list[bytes]]:
        """For each query, up to `limit` values by descending key. A query is a term, and then the start of the key."""

    async def unindex(self, group: str, key_prefix: bytes) -> int:
        """Deletes the records whose keys start so. Returns how many."""


def most_deleted(records: Sequence[IndexedRecord]) -> int:
    """Enough to make room for the records, even among the smallest, and to clear some of a backlog."""
    return 1000 + sum(record.size for record in records) // _RECORD_OVERHEAD
