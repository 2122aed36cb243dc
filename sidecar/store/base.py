"""The store holds everything that replicas share. Each of its jobs has a protocol of its own, and `Store` joins them.

The store holds bytes and makes steps atomic. The code above it decides what the bytes mean, once for both back ends.
Every method may raise StoreUnavailable.
"""

from typing import Protocol

from sidecar.core.errors import IncompatibleStore
from sidecar.store.counters import Counters, LabelSlots
from sidecar.store.expiring import Expiring
from sidecar.store.inbox import Inbox
from sidecar.store.index import Index
from sidecar.store.journal import Journal, SharedDocuments
from sidecar.store.traces import OpenTraces

FORMAT_VERSION = 2
"""Rises with any change to what is stored. See docs/stored-format.md."""


def check_format(found: object, store: str) -> None:
    if str(found) != str(FORMAT_VERSION):
        raise wrong_format(found, store)


def wrong_format(found: object, store: str) -> IncompatibleStore:
    return IncompatibleStore(
        f"{store} holds data in format {found}, and this release reads format {FORMAT_VERSION}: upgrade the sidecar"
    )


class Store(Inbox, OpenTraces, Expiring, Counters, Index, LabelSlots, SharedDocuments, Journal, Protocol):
    """A whole back end. Code that needs only one part asks for that part's protocol."""

    async def open(self) -> bytes:
        """Sets an empty store up or migrates an older one. Returns its salt: a random secret that replicas share.

        Raises IncompatibleStore if a newer release wrote it, as does every write from then on. Safe to call again, as a
        check that the store is there.
        """

    async def aclose(self) -> None: ...

    async def warnings(self) -> list[str]:
        """Settings of the back end that could lose data, each with its remedy."""
