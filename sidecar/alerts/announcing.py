"""Decides when an alert that the detector has found is sent. A backlog can show an incident that never was."""

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.history import History
from sidecar.alerts.watches import Watch
from sidecar.core.arrays import Ints
from sidecar.core.time import HOUR, MINUTE

CURRENT_MINUTES = 10
"""Older answers are a backlog."""
_STALE_WAIT = 2 * MINUTE
"""An alert with no current answers may be an old incident, whose end has not been judged yet."""
_BORROWED_WAIT = 30
"""An alert on a borrowed baseline waits for the series' own history, which may be on its way."""
_LONGEST_HOLD = 10 * MINUTE


def announce(alert: Alert, has_current_answers: bool, now: float) -> None:
    """Marks an open alert as sent, once it has waited long enough."""
    alert.found_at = alert.found_at or now
    wait = _STALE_WAIT if not has_current_answers else _BORROWED_WAIT if alert.borrowed else 0
    alert.announced = now >= alert.found_at + wait


class Backfills:
    def __init__(self) -> None:
        self._held_since: dict[Watch, float] = {}

    def withdraw(self, history: History, alerts: dict[Watch, list[Alert]], earliest: Ints, now: float) -> Ints:
        """Deletes the unsent alerts on borrowed baselines whose series are being backfilled.

        `earliest` has each row's earliest minute with new answers. Returns the minutes from which to check them again.
        """
        again, backlog_before = earliest.copy(), now // MINUTE - CURRENT_MINUTES
        self._held_since = {watch: since for watch, since in self._held_since.items() if now - since < HOUR}
        for watch, own in alerts.items():
            unsent = [each for each in own if each.borrowed and not each.announced and each.ending != "accepted"]
            for alert in unsent if watch in history.rows else ():
                row = history.rows[watch]
                if earliest[row] < max(alert.start, backlog_before) and not self._held_too_long(alert, now):
                    own.remove(alert)
                    again[row] = min(again[row], alert.start)
        return again

    def _held_too_long(self, alert: Alert, now: float) -> bool:
        """A domain always has some late answers, so they may not put its alert off for ever."""
        if alert.watch.tenant is not None or alert.end is not None:
            return False
        return now - self._held_since.setdefault(alert.watch, now) > _LONGEST_HOLD
