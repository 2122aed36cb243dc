"""Checks every second that the store takes writes, and now and then that it has lost no keys."""

import time
from collections.abc import Callable

from sidecar.config.policy import Policies
from sidecar.core.errors import StoreUnavailable
from sidecar.core.loops import warn
from sidecar.store.base import Store
from sidecar.store.inbox import Timing
from sidecar.telemetry.metrics import Metrics

_REPAIR_EVERY = 5.0


class StoreHealth:
    def __init__(self, store: Store, policies: Callable[[], Policies], metrics: Metrics) -> None:
        self._store, self._policies, self._metrics = store, policies, metrics
        self._repaired = 0.0
        self.up = False

    async def check(self) -> float:
        try:
            await self._check(time.time())
        except StoreUnavailable:
            self.up = False
            raise
        else:
            self.up = True
        finally:
            self._metrics.store_up.set(self.up)
        return 1

    async def _check(self, now: float) -> None:
        await self._store.open()
        # This comes before the write, since a full Redis is the one that evicts.
        if now >= self._repaired + _REPAIR_EVERY:
            self._repaired = now
            if await self._store.repair(now):
                self._metrics.store_repairs.inc()
                warn("repair", "Redis has lost keys, and the inbox was rebuilt: set `maxmemory-policy noeviction`")
        # An empty write, because a full Redis still answers reads.
        receipt = await self._store.accept([], [], Timing(now, self._policies().config.inbox.horizon))
        self._metrics.show_inbox(receipt.depth)
        self._metrics.journal_length.set(await self._store.journal_length())
