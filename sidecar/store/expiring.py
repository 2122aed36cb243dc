"""Collections of values that expire. They hold cached verdicts and the answers that the console shows."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct


class ExpiringValue(Struct, frozen=True):
    """A value in a named collection of limited size."""

    collection: str
    name: str
    value: bytes
    expires: float
    capacity: int
    """The most values in the collection. Past it, those that expire soonest are dropped."""
    job: str = ""
    """If set, the value is stored only while this job is in the inbox. Erasing a tenant deletes its jobs first."""


class Expiring(Protocol):
    async def put(self, values: Sequence[ExpiringValue], now: float) -> None: ...

    async def fetch(self, collection: str, names: Sequence[str], now: float) -> list[bytes | None]: ...

    async def fetch_each(self, places: Sequence[tuple[str, str]], now: float) -> list[bytes | None]:
        """The same for values of several collections, each by its collection and name."""

    async def list_latest(self, collection: str, limit: int, now: float) -> list[tuple[str, bytes]]:
        """Up to `limit` names and values, starting with those that expire last."""

    async def discard(self, collection_prefix: str, name_prefix: str = "") -> int:
        """Deletes the values whose collection and name have these prefixes. Returns how many."""

    async def delete(self, collection: str, names: Sequence[str]) -> int:
        """Returns how many of the values there were."""

    async def sweep(self, now: float) -> None:
        """Frees what has expired, where the back end does not do that by itself."""
