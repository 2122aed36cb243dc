"""Copies the examples of firing alerts to a shelf where they outlast the others."""

from collections.abc import Sequence

from sidecar.alerts import board
from sidecar.alerts.alert import Alert
from sidecar.answers import PINNED, Grade, shelf
from sidecar.config.base import MINUTE
from sidecar.console.examples import Examples, series_behind
from sidecar.ledger import pages
from sidecar.ledger.entries import Entry
from sidecar.policy import Policies
from sidecar.store.base import Store, Writes

EXAMPLES_PER_ALERT = 10
_ALERTS_AT_ONCE = 20
_AGAIN_AFTER = 5 * MINUTE


class Pinner:
    """A follower only so that one replica runs it. Its shelves are erased with the tenant's other answers."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    async def load(self, store: Store) -> None:
        pass

    def mark(self, entries: list[Entry], now: float) -> list[Entry]:
        return entries

    async def advance(
        self, store: Store, entries: Sequence[Entry], policies: Policies, now: float, caught_up: bool
    ) -> Writes:
        firing = {alert.id: alert for alert in await board.read_firing(store)}
        self._due = {id: self._due.get(id, 0) for id in firing}
        due = sorted((id for id, time in self._due.items() if time <= now), key=self._due.__getitem__)
        for id in due[:_ALERTS_AT_ONCE]:
            is_complete = await _pin(Examples(store, policies, now), firing[id])
            self._due[id] = float("inf") if is_complete else now + _AGAIN_AFTER
        return {}

    async def forget(self, store: Store, tenant: str) -> Writes:
        return {}


async def _pin(examples: Examples, alert: Alert) -> bool:
    """Returns whether the alert now has all its examples."""
    series = await series_behind(examples.store, *alert.watch.scope, alert, examples.now)
    fitting = [each for each in await examples.browse(series, (PINNED, *Grade)) if each.shows(alert)]
    loose = [each for each in fitting if each.shelf != PINNED]
    room = max(0, EXAMPLES_PER_ALERT - (len(fitting) - len(loose)))
    # Copies of one answer come last.
    distinct = {each.result.sample.exchange: each for each in reversed(loose)}
    loose.sort(key=lambda each: distinct[each.result.sample.exchange] is not each)
    await examples.keep(loose[:room], PINNED)
    # An erasure empties the ledger before the shelves, so this catches one that ran since the answers were read.
    for each in {example.series for example in loose[:room]}:
        if await examples.store.read([(pages.SERIES_FOLDER, each.key)]) == [None]:
            await examples.store.discard(shelf(each, PINNED))
    return len(fitting) >= EXAMPLES_PER_ALERT
