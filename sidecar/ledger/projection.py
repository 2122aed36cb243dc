"""The interface for anything that is derived from the journal, such as alerts and the console's totals."""

from collections.abc import Sequence
from typing import Protocol

from sidecar.config.policy import Policies
from sidecar.ledger.entries import Entry
from sidecar.store.base import Store
from sidecar.store.journal import Writes


class Projection(Protocol):
    """Derives documents from the journal. Its writes are committed in the same step that removes the entries.

    It may hold state in memory: whenever that could differ from the store, `load` is called before anything else.
    """

    async def load(self, store: Store) -> None: ...

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        """May set flags on the entries before they are counted. It is called just before `advance`."""
        return entries

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        """Returns the writes for these entries. It is called every few seconds, even with no entries.

        Each entry comes once, in the order in which jobs finished, which is not the order of their times. `caught_up`
        is False while the journal holds more. Heavy work belongs in a thread.
        """

    async def forget(self, store: Store, tenant: str) -> Writes:
        """Removes everything that names the tenant."""
