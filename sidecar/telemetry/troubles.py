"""The sidecar's own troubles. Each replica puts its own in the store, so that any replica's console shows them all."""

import secrets
import time
from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct, msgpack

from sidecar.store.expiring import Expiring, ExpiringValue

_COLLECTION, _MOST_REPLICAS, _LASTS = "troubles", 1000, 15.0


class Trouble(Struct, frozen=True, array_like=True):
    kind: Literal["judge", "kafka", "store", "projection", "config", "restart"]
    detail: str
    """The cause and the remedy. It may name any tenant's settings, and holds no conversation text and no secret."""


_decode = msgpack.Decoder(list[Trouble]).decode


class TroubleReporter:
    def __init__(self, store: Expiring, find: Callable[[], Iterable[Trouble]]) -> None:
        self._store, self._find = store, find
        self._name = secrets.token_hex(8)
        self._reported = False

    async def report(self) -> float:
        now = time.time()
        if troubles := list(self._find()):
            self._reported = True
            value = ExpiringValue(_COLLECTION, self._name, msgpack.encode(troubles), now + _LASTS, _MOST_REPLICAS)
            await self._store.put([value], now)
        elif self._reported:
            await self._store.delete(_COLLECTION, [self._name])
            self._reported = False
        return 1


async def read_troubles(store: Expiring, now: float) -> list[Trouble]:
    """Each trouble comes once for each replica that has it."""
    return [each for _, value in await store.list_latest(_COLLECTION, _MOST_REPLICAS, now) for each in _decode(value)]
