"""The verdict cache. Its key covers the tenant, the content, the criterion and the judge, and never the temperature."""

import time
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import chain, islice

from msgspec import msgpack
from msgspec.structs import replace

from sidecar.config.root import CacheConfig
from sidecar.core.loops import Batcher
from sidecar.core.series import digest
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.criteria import Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment

_COLLECTION = "verdicts"
_decode = msgpack.Decoder(Assessment).decode


def cache_keys(tenant: str, exchange: Exchange, criteria: Sequence[Criterion], judge_version: str) -> tuple[str, ...]:
    prefix, content = _prefix(tenant), sha256(msgpack.encode((tenant, judge_version, exchange))).digest()
    return tuple(prefix + sha256(content + msgpack.encode(criterion)).hexdigest()[:32] for criterion in criteria)


def without_reasons(assessment: Assessment) -> Assessment:
    """A judge's reasons may quote the conversation."""
    return replace(assessment, claims=tuple(replace(claim, reason=None) for claim in assessment.claims))


class VerdictCache:
    def __init__(self, store: Expiring) -> None:
        self._store = store
        self.get = Batcher(self._get_all)
        """Takes keys, and gives an assessment or None for each."""
        self._put = Batcher(self._put_all)

    async def put(
        self, assessments: Mapping[str, Assessment], config: CacheConfig, text_retention: float, job: str = ""
    ) -> None:
        expires, too_long_for_text = time.time() + config.ttl, config.ttl > text_retention
        values = {key: without_reasons(each) if too_long_for_text else each for key, each in assessments.items()}
        await self._put(
            [
                ExpiringValue(_COLLECTION, key, msgpack.encode(each), expires, config.max_entries, job)
                for key, each in values.items()
            ]
        )

    async def erase(self, tenant: str) -> int:
        return await self._store.discard(_COLLECTION, _prefix(tenant))

    async def _get_all(self, requests: list[Sequence[str]]) -> list[list[Assessment | None]]:
        values = iter(await self._store.fetch(_COLLECTION, list(chain.from_iterable(requests)), time.time()))
        return [[intact(_decode, value, "verdict") for value in islice(values, len(keys))] for keys in requests]

    async def _put_all(self, requests: list[list[ExpiringValue]]) -> list[None]:
        await self._store.put(list(chain.from_iterable(requests)), time.time())
        return [None] * len(requests)


def _prefix(tenant: str) -> str:
    return digest(tenant)[:12]
