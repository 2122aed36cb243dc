"""Adds the journal's entries to the ledger's pages and runs the projections, on the replica with the leader lease."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import repeat
from sidecar.core.series import Series
from sidecar.core.time import HOUR
from sidecar.ledger import pages
from sidecar.ledger.entries import decode_entry
from sidecar.ledger.isolation import IsolatedProjection
from sidecar.ledger.projection import Projection
from sidecar.store.base import Store
from sidecar.store.damage import intact
from sidecar.store.journal import JournalBatch, Writes

_BATCH = 5000
_LEASE = 15.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_PAUSE_PER_SERIES = 0.03
"""The pause grows with the series that a round touched.

A small ledger stays a second behind, and a large one uses little CPU.
"""
_SWEEP_EVERY = 300.0
_COMPACTED_AT_ONCE = 50


class LedgerWriter:
    """The lease only avoids duplicate work. Counts stay exact because a commit fails if another came since its read."""

    def __init__(self, store: Store, projections: Sequence[Projection], policies: Callable[[], Policies]) -> None:
        self._store, self._policies = store, policies
        self._projections = list(map(IsolatedProjection, projections))
        self._name = secrets.token_hex(8)
        self._leading = False
        self._revision: str | None = None
        self._series_touched = 0
        self._to_compact: list[Series] = []
        self._next_compaction = self._next_sweep = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        await asyncio.gather(repeat(self._hold_lease, stop), repeat(self._round, stop))
        if self._leading:
            with suppress(StoreUnavailable):
                await self.fold(time.time())
                await self._store.acquire_leader_lease(self._name, time.time(), 0)

    def health(self) -> dict[str, bool]:
        """Whether each projection is working. Empty on a replica that does not run them."""
        return {each.name: each.up for each in self._projections} if self._leading else {}

    async def fold(self, now: float) -> bool:
        """Moves one batch of entries from the journal into the pages. Returns whether that emptied the journal."""
        journal = await self._read(_BATCH)
        entries = [entry for each in journal.entries if (entry := intact(decode_entry, each, "journal entry"))]
        caught_up = len(journal.entries) < _BATCH
        self._series_touched = len({(entry.tenant, entry.domain) for entry in entries})
        for projection in self._projections:
            entries = projection.mark(entries, now)
        writes = await pages.fold(self._store, entries)
        for projection in self._projections:
            writes |= await projection.advance(self._store, entries, self._policies(), now, caught_up)
        return await self._commit(journal, writes) and caught_up

    async def compact(self, series: Sequence[Series], now: float) -> None:
        journal = await self._read(0)
        writes: Writes = {}
        for each in series:
            writes |= await pages.compact(self._store, each, self._policies().of(*each).ledger_retention, now)
        await self._commit(journal, writes)

    async def erase(self, tenant: str) -> int:
        """Removes a tenant from the ledger and the projections, and returns how many series it had. Needs no lease."""
        while True:
            if not await self.fold(time.time()):
                continue
            journal = await self._read(0)
            own = [series for series in await pages.all_series(self._store) if series.tenant == tenant]
            writes: Writes = {}
            for series in own:
                writes |= await pages.erase(self._store, series)
            for projection in self._projections:
                writes |= await projection.forget(self._store, tenant)
            if await self._commit(journal, writes):
                return len(own)

    async def _hold_lease(self) -> float:
        now = time.time()
        self._leading = await self._store.acquire_leader_lease(self._name, now, now + _LEASE)
        return _LEASE / 5

    async def _round(self) -> float:
        if not self._leading:
            return _SHORTEST_PAUSE / 2
        now = time.time()
        if not await self.fold(now):
            return 0
        if now >= self._next_compaction and not self._to_compact:
            self._to_compact, self._next_compaction = await pages.all_series(self._store), now + HOUR
        if self._to_compact:
            batch, self._to_compact = self._to_compact[:_COMPACTED_AT_ONCE], self._to_compact[_COMPACTED_AT_ONCE:]
            await self.compact(batch, now)
        if now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_EVERY
            await self._store.sweep(now)
        return min(max(self._series_touched * _PAUSE_PER_SERIES, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    async def _read(self, limit: int) -> JournalBatch:
        journal = await self._store.read_journal(limit)
        # Until the commit succeeds, the projections' memory may be ahead of the store.
        known, self._revision = self._revision, None
        for projection in self._projections:
            if journal.revision != known or not projection.loaded:
                await projection.load(self._store)
        return journal

    async def _commit(self, journal: JournalBatch, writes: Writes) -> bool:
        changes = writes or journal.entries
        self._revision = await self._store.commit(journal, writes) if changes else journal.revision
        return self._revision is not None
