"""What the replica that folds the journal runs on it."""

from collections.abc import Sequence
from typing import Protocol

from sidecar.config.policy import Policies
from sidecar.ledger.entries import Entry
from sidecar.store.base import Store
from sidecar.store.journal import Writes


class Projection(Protocol):
    """Derives documents from the journal. Its writes and the end of the entries are committed in one step.

    It may hold state in memory: whenever that could differ from the store, `load` is called before anything else.
    """

    async def load(self, store: Store) -> None: ...

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        """The entries as the ledger is to count them. It is called just before `advance`."""

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        """Called every few seconds, also with no entries. They come once each, in the order of ending, not of time.

        `caught_up` is False while the journal holds more. Heavy work belongs in a thread.
        """

    async def forget(self, store: Store, tenant: str) -> Writes:
        """Removes everything that names the tenant."""
