"""Finds recent exchanges by their trace id, their own id or their conversation.

One group of the index holds ids and tallies for days. The other holds whole exchanges for a shorter time, so that an
answer can still be kept and judged when its user thumbs it down.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Literal, NamedTuple, Self

from msgspec import Struct, msgpack
from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.core.results import Result
from sidecar.core.series import OTHER, Series, digest, short_label
from sidecar.core.thumbs import Thumb
from sidecar.examples.picker import MAX_KEPT_BYTES, encode_answer
from sidecar.ledger.entries import Entry
from sidecar.store.damage import intact
from sidecar.store.index import TERM_BYTES, Index, IndexedRecord

IdKind = Literal["trace_id", "id", "conversation"]
ID_KINDS: tuple[IdKind, ...] = ("trace_id", "id", "conversation")
UNSAMPLED = "unsampled"
"""The reason of an exchange that `sample_rate` left out, and that is only held."""
MOST_FOUND = 100

_TALLIES, _TEXTS = "tallies", "texts"


class RecentExchange(Struct, frozen=True, array_like=True):
    answer_id: str
    """The name under which the console keeps its text, if it does."""
    tenant: str
    domain: str
    """Its own names. The entry's differ past the caps on labels."""
    trace_id: str | None
    span_id: str | None
    id: str | None
    conversation: str | None
    entry: Entry
    is_answer: bool
    """False if there was nothing to judge."""
    thumb: Thumb | None = None
    text: bytes = b""

    @classmethod
    def of(cls, result: Result, entry: Entry) -> Self:
        sample = result.sample
        ids = sample.trace_id, sample.span_id, sample.id, sample.conversation
        return cls(digest(sample.key), sample.tenant, sample.domain, *ids, entry, bool(sample.exchange), sample.thumb)

    def has(self, kind: IdKind, id: str) -> bool:
        own: str | None = getattr(self, kind)
        return own is not None and (_folded(own) == _folded(id) if kind == "trace_id" else own == id)

    def ids(self) -> list[str]:
        return [id for kind in ID_KINDS if (id := getattr(self, kind))]


_decode = msgpack.Decoder(RecentExchange).decode


class Recent(NamedTuple):
    store: Index
    policies: Policies
    now: float

    async def add(self, ended: Iterable[tuple[Result, Entry]]) -> None:
        """An exchange without any id could never be asked for, so it is left out."""
        found = [(RecentExchange.of(result, entry), result) for result, entry in ended]
        found = [(each, result) for each, result in found if each.ids()]
        await self.update([each for each, _ in found if each.entry.reason != UNSAMPLED])
        texts = []
        for each, result in found:
            if (expires := self._text_expiry(each)) > self.now and len(text := encode_answer(result)) <= MAX_KEPT_BYTES:
                ids = each.ids() if each.entry.reason == UNSAMPLED else []
                texts.append(_record(replace(each, text=text), [each.answer_id, *ids], expires))
        if texts:
            await self._index(_TEXTS, texts)

    async def update(self, exchanges: Sequence[RecentExchange]) -> None:
        records = [_record(replace(each, text=b""), each.ids(), self._tally_expiry(each)) for each in exchanges]
        if lasting := [record for record in records if record.expires > self.now]:
            await self._index(_TALLIES, lasting)

    async def find(self, wanted: Sequence[tuple[str | None, str]]) -> list[list[RecentExchange]]:
        """For each tenant and id, the latest exchanges that have that id, oldest first. None searches all tenants."""
        queries = [_query(tenant, id) for tenant, id in wanted]
        groups = [await self.store.search(group, queries, MOST_FOUND + 1, self.now) for group in (_TEXTS, _TALLIES)]
        found = []
        for (tenant, id), held, tallies in zip(wanted, *groups, strict=True):
            # A tally is newer than the held copy of the same exchange.
            distinct = {each.answer_id: each for each in _decoded([*held, *tallies], tenant)}.values()
            fitting = [each for each in distinct if any(each.has(kind, id) for kind in ID_KINDS)]
            lasting = [each for each in fitting if self._tally_expiry(each) > self.now]
            found.append(sorted(lasting, key=lambda each: each.entry.time))
        return found

    async def held(self, series: Series, answer_ids: Sequence[str]) -> list[bytes | None]:
        """Each answer as `encode_answer` wrote it, if it is still held."""
        found = await self.store.search(_TEXTS, [_query(series.tenant, id) for id in answer_ids], 1, self.now)
        exchanges = _decoded([value for values in found for value in values], series.tenant)
        own = [each for each in exchanges if each.entry.series == series and self._text_expiry(each) > self.now]
        return list(map({each.answer_id: each.text for each in own}.get, answer_ids))

    async def trim(self) -> int:
        """Deletes some of what has expired, which otherwise happens only as more is added. Returns how much."""
        return await self._index(_TALLIES, []) + await self._index(_TEXTS, [])

    async def _index(self, group: str, records: list[IndexedRecord]) -> int:
        section = self.policies.config.lookup if group == _TALLIES else self.policies.config.feedback
        return await self.store.index(group, records, int(section.max_megabytes * 2**20), self.now)

    def _tally_expiry(self, exchange: RecentExchange) -> float:
        retention = self.policies.of(exchange.tenant, exchange.domain).ledger_retention
        return min(exchange.entry.time, self.now) + min(self.policies.config.lookup.ttl, retention)

    def _text_expiry(self, exchange: RecentExchange) -> float:
        if not exchange.is_answer or exchange.entry.tenant == OTHER:
            return 0
        retention = self.policies.of(exchange.tenant, exchange.domain).text_retention
        lasts = min(self.policies.config.feedback.hold, retention)
        return min(min(exchange.entry.time, self.now) + lasts, self._tally_expiry(exchange))


def last_answer(found: Sequence[RecentExchange]) -> RecentExchange:
    """Of exchanges in order, the last that had something to judge, or else the last."""
    return ([each for each in found if each.is_answer] or found)[-1]


async def erase_recent(store: Index, tenant: str) -> int:
    """Returns how many exchanges could be found."""
    return max([await store.unindex(group, tenant_key(tenant)) for group in (_TALLIES, _TEXTS)])


def tenant_key(tenant: str) -> bytes:
    return _hash(short_label(tenant))


def _folded(id: str) -> str:
    """Tools write one trace id in either case, and some as a UUID."""
    return id.lower().replace("-", "")


def _hash(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=TERM_BYTES).digest()


def _query(tenant: str | None, id: str) -> bytes:
    return _hash(_folded(id)) + (b"" if tenant is None else tenant_key(tenant))


def _record(exchange: RecentExchange, ids: Iterable[str], expires: float) -> IndexedRecord:
    """Its key sorts by tenant and then by time, so that a search finds one tenant's latest exchanges."""
    time = max(int(exchange.entry.time * 1000), 0).to_bytes(6)
    key = tenant_key(exchange.tenant) + time + bytes.fromhex(exchange.answer_id[:12])
    return IndexedRecord(key, b"".join({_query(None, id) for id in ids}), msgpack.encode(exchange), expires)


def _decoded(values: Iterable[bytes], tenant: str | None) -> list[RecentExchange]:
    found = (intact(_decode, value, "recent exchange") for value in values)
    return [each for each in found if each and (tenant is None or short_label(tenant) == short_label(each.tenant))]
