"""Records each change of a series' temperature or hallucination line, whether it came from the file or the API."""

from collections.abc import Sequence

from msgspec import msgpack

from sidecar.config.policy import Policies
from sidecar.core.series import Series, tenant_prefix
from sidecar.core.time import DAY
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.ledger.projection import Projection
from sidecar.ledger.signals import Scoring
from sidecar.store.damage import intact
from sidecar.store.journal import Documents, Writes

_FOLDER = "scorings"
_MOST_KEPT = 200

TimedScorings = list[tuple[float, Scoring]]
"""Each scoring with the time from which it applied, oldest first."""
_decode = msgpack.Decoder(TimedScorings).decode


async def read_scoring_histories(store: Documents, series: Sequence[Series]) -> list[TimedScorings]:
    return [_history(each) for each in await store.read([(_FOLDER, each.key) for each in series])]


class ScoringHistory(Projection):
    """A projection with one document for each series."""

    def __init__(self) -> None:
        self._histories: dict[str, TimedScorings] = {}
        self._reviewed: tuple[Policies, int] | None = None

    async def load(self, store: Documents) -> None:
        self._histories = {key: _history(content) for key, content in (await store.read_folder(_FOLDER)).items()}
        self._reviewed = None

    async def advance(
        self, store: Documents, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        series = {entry.series for entry in entries}
        writes: Writes = {}
        if self._reviewed != (today := (policies, int(now // DAY))):
            series.update(await pages.all_series(store))
            writes = self._dropped(self._histories.keys() - {each.key for each in series})
            self._reviewed = today
        for each in series:
            history, scoring = self._histories.setdefault(each.key, []), Scoring.of(policies.of(*each))
            if not history or history[-1][1] != scoring:
                history[:] = [*history, (now, scoring)][-_MOST_KEPT:]
                writes[_FOLDER, each.key] = msgpack.encode(history)
        return writes

    async def forget(self, store: Documents, tenant: str) -> Writes:
        return self._dropped({key for key in self._histories if key.startswith(tenant_prefix(tenant))})

    def _dropped(self, keys: set[str]) -> Writes:
        for key in keys:
            del self._histories[key]
        return {(_FOLDER, key): None for key in keys}


def _history(content: bytes | None) -> TimedScorings:
    return intact(_decode, content, "record of temperatures") or []
