"""Collections of values that expire. They hold cached verdicts and the answers that the console shows."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct


class ExpiringValue(Struct, frozen=True):
    """A value on a shelf: a bounded collection whose values expire."""

    collection: str
    name: str
    value: bytes
    expires: float
    capacity: int
    """Past this many values the shelf drops those that expire soonest."""


class Expiring(Protocol):
    async def put(self, values: Sequence[ExpiringValue], now: float) -> None: ...

    async def fetch(self, collection: str, names: Sequence[str], now: float) -> list[bytes | None]: ...

    async def list_latest(self, collection: str, limit: int, now: float) -> list[tuple[str, bytes]]:
        """Names and values, those that expire last first."""

    async def discard(self, collection_prefix: str, name_prefix: str = "") -> int:
        """Deletes values by how their shelf's name and their own name start."""

    async def sweep(self, now: float) -> None:
        """Frees what has expired, where the back end does not do that by itself."""
