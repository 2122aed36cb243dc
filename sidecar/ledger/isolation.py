"""Keeps one projection's failure from stopping the ledger and the other projections."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import warn_of_bug
from sidecar.ledger.entries import Entry
from sidecar.ledger.projection import Projection
from sidecar.store.base import Store
from sidecar.store.journal import Writes


class IsolatedProjection:
    """A projection that fails misses that round's entries, and is loaded from the store again before the next."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self.name = type(projection).__name__.removesuffix("Projection").lower()
        self.up = True
        """Whether it got through its last round."""
        self.loaded = False
        """Whether its memory matches the store."""

    async def load(self, store: Store) -> None:
        self.loaded = False
        with self._isolated():
            await self._projection.load(store)
            self.loaded = True

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        if self.loaded:
            with self._isolated():
                return self._projection.mark(entries, now)
        return entries

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        writes: Writes = {}
        if self.loaded:
            with self._isolated():
                writes = await self._projection.advance(store, entries, policies, now, caught_up)
                self.up = True
        return writes

    async def forget(self, store: Store, tenant: str) -> Writes:
        """A failure here is raised, since an erasure must not pass for complete."""
        if not self.loaded:
            await self._projection.load(store)
        return await self._projection.forget(store, tenant)

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable:
            raise
        except Exception as error:
            warn_of_bug(error)
            self.up = self.loaded = False
