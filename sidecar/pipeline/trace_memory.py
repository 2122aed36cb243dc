"""Remembers what the finished part of a trace said about the rest, such as the tenant on its root span."""

from collections.abc import Mapping, Sequence

from msgspec import msgpack

from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from sidecar.traces.assembly.pieces import sender_prefix
from sidecar.traces.assembly.trace import Earlier

_COLLECTION, _MOST_TRACES = "traces", 100_000
_decode = msgpack.Decoder(Earlier).decode


async def recall(store: Expiring, traces: Sequence[str], now: float) -> list[Earlier | None]:
    return [_read(value) for value in await store.fetch(_COLLECTION, traces, now)]


async def remember(store: Expiring, traces: Mapping[str, Earlier], now: float, expires: float) -> None:
    if traces:
        values = [
            ExpiringValue(_COLLECTION, id, msgpack.encode(each), expires, _MOST_TRACES) for id, each in traces.items()
        ]
        await store.put(values, now)


async def forget(store: Expiring, tenant: str) -> int:
    found = await store.list_latest(_COLLECTION, _MOST_TRACES, 0)
    own = [
        id
        for id, value in found
        if id.startswith(sender_prefix(tenant)) or (_read(value) or Earlier()).tenant == tenant
    ]
    return await store.delete(_COLLECTION, own)


def _read(value: bytes | None) -> Earlier | None:
    return intact(_decode, value, "trace label")
