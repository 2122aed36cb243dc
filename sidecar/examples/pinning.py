"""Copies the examples of firing alerts to a collection where they are stored for longer."""

from collections.abc import Awaitable, Callable, Sequence

from sidecar.alerts import repository
from sidecar.alerts.alert import Alert
from sidecar.config.policy import Policies
from sidecar.core.series import Series
from sidecar.core.time import MINUTE
from sidecar.examples.picker import PINNED, Grade, collection_of
from sidecar.examples.repository import Examples
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.ledger.projection import Projection
from sidecar.store.base import Store
from sidecar.store.journal import Writes

EXAMPLES_PER_ALERT = 10
_ALERTS_AT_ONCE = 20
_AGAIN_AFTER = 5 * MINUTE

SeriesBehind = Callable[[Store, str | None, str, Alert, float], Awaitable[list[Series]]]
"""From a tenant (None for all), a domain, an alert and the time, to the series whose answers show that alert."""


class Pinner(Projection):
    """It derives no document, and is a `Projection` only so that a single replica runs it.

    The copies are erased with the tenant's other answers.
    """

    def __init__(self, series_behind: SeriesBehind) -> None:
        self._series_behind = series_behind
        self._due: dict[str, float] = {}

    async def load(self, store: Store) -> None:
        pass

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        firing = {alert.id: alert for alert in await repository.read_firing(store)}
        self._due = {id: self._due.get(id, 0) for id in firing}
        due = sorted((id for id, time in self._due.items() if time <= now), key=self._due.__getitem__)
        for id in due[:_ALERTS_AT_ONCE]:
            alert = firing[id]
            series = await self._series_behind(store, *alert.watch.scope, alert, now)
            is_complete = await _pin(store, Examples(store, policies, now), alert, series)
            self._due[id] = float("inf") if is_complete else now + _AGAIN_AFTER
        return {}

    async def forget(self, store: Store, tenant: str) -> Writes:
        return {}


async def _pin(store: Store, examples: Examples, alert: Alert, series: Sequence[Series]) -> bool:
    """Returns whether the alert now has all its examples."""
    fitting = [each for each in await examples.worst_first(series, (PINNED, *Grade)) if each.shows(alert)]
    loose = [each for each in fitting if each.collection != PINNED]
    room = max(0, EXAMPLES_PER_ALERT - (len(fitting) - len(loose)))
    # Copies of one answer come last.
    distinct = {each.result.sample.exchange: each for each in reversed(loose)}
    loose.sort(key=lambda each: distinct[each.result.sample.exchange] is not each)
    await examples.copy_to(loose[:room], PINNED)
    # The tenant may have been erased since the answers were read. Erasure empties the ledger first, so check that.
    for each in {example.series for example in loose[:room]}:
        if await store.read([(pages.SERIES_FOLDER, each.key)]) == [None]:
            await store.discard(collection_of(each, PINNED))
    return len(fitting) >= EXAMPLES_PER_ALERT
