"""Passes suspicion from the replica that writes the ledger, which sees every result, to all that draw."""

from collections.abc import Sequence

from msgspec import msgpack

from sidecar.config.policy import Policies
from sidecar.core.series import tenant_prefix
from sidecar.core.time import DAY, MINUTE
from sidecar.ledger.entries import Entry
from sidecar.ledger.projection import Projection
from sidecar.ledger.signals import Scoring
from sidecar.sampling.suspicion import Suspect, Suspicion
from sidecar.store.damage import intact
from sidecar.store.journal import Documents, Writes
from tcva.judges.settings import LOCAL

_STATE, _SUSPECTS = ("sampling", "suspicion"), ("sampling", "suspects")
_SAVE_EVERY, _KEPT = MINUTE, 14 * DAY
_decode_state = msgpack.Decoder(dict[str, Suspicion]).decode
_decode_suspects = msgpack.Decoder(dict[str, Suspect]).decode


class SuspicionProjection(Projection):
    """The list of suspects is written whenever it changes. The rest is saved once a minute, as little rests on it."""

    def __init__(self) -> None:
        self._series: dict[str, Suspicion] = {}
        self._suspects: dict[str, Suspect] = {}
        self._next_save = 0.0

    async def load(self, store: Documents) -> None:
        state, suspects = await store.read([_STATE, _SUSPECTS])
        self._series = intact(_decode_state, state, "record of suspicion") or {}
        self._suspects = intact(_decode_suspects, suspects, "list of suspects") or {}

    async def advance(
        self, store: Documents, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        changed = set()
        for entry in entries:
            # The local judge is free, so it has no budget to steer.
            if (policy := policies.of(entry.tenant, entry.domain)).judge.model != LOCAL:
                changed.add(key := entry.series.key)
                (self._series.get(key) or self._series.setdefault(key, Suspicion())).add(entry, Scoring.of(policy))
        writes: Writes = {}
        if changed and now >= self._next_save:
            self._series = {key: each for key, each in self._series.items() if each.seen_at > now - _KEPT}
            writes[_STATE], self._next_save = msgpack.encode(self._series), now + _SAVE_EVERY
        return writes | self._list_suspects(changed)

    async def forget(self, store: Documents, tenant: str) -> Writes:
        self._series = {key: each for key, each in self._series.items() if not key.startswith(tenant_prefix(tenant))}
        return {_STATE: msgpack.encode(self._series)} | self._list_suspects(set())

    def _list_suspects(self, changed: set[str]) -> Writes:
        known = self._series.keys() & (self._suspects.keys() | changed)
        before, self._suspects = self._suspects, {key: each for key in known if (each := self._series[key].suspect())}
        return {} if before == self._suspects else {_SUSPECTS: msgpack.encode(self._suspects)}


class Suspects:
    """A replica's copy of the list.

    A suspect gets only as many draws as could clear it, until news of their verdicts comes. Otherwise a flood would
    spend the reserve in the seconds that the news takes.
    """

    def __init__(self) -> None:
        self._listed: dict[str, Suspect] = {}
        self._drawn: dict[str, int] = {}

    async def refresh(self, store: Documents) -> None:
        (content,) = await store.read([_SUSPECTS])
        listed = intact(_decode_suspects, content, "list of suspects") or {}
        self._drawn = {key: count for key, count in self._drawn.items() if listed.get(key) == self._listed[key]}
        self._listed = listed

    def take(self, series: str) -> float:
        """The strength of suspicion for one more draw of the series, or 0."""
        suspect, drawn = self._listed.get(series), self._drawn.get(series, 0)
        if suspect is None or drawn >= suspect.answers:
            return 0.0
        self._drawn[series] = drawn + 1
        return suspect.strength
