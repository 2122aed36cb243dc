"""Keeps an alert open through a change of judge, by moving it to the new judge's row."""

from copy import copy

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.history import History
from sidecar.alerts.detector.windows import State

_REPLACED_MINUTES = 5
"""A judge counts as replaced when it has been silent for this long, and another has judged the series since."""
_MINUTES_SEARCHED = 120


def replacement(history: History, row: int, end: int) -> int | None:
    """The row that has taken this one's place at the minute `end`, if there is one."""
    # Tenants of one domain can have different judges, so a domain follows its own tenants.
    members = history.members.get(row) or [row]
    others = [int(other) for member in members for other in history.under_other_judges(member)]
    if not others:
        return None
    answers = history.minutes(np.array([row, *others]), end - _MINUTES_SEARCHED, end)[0]
    since = max([0, *(np.flatnonzero(answers[0]) + 1)])
    later = answers[1:, since:].sum(axis=1)
    if since > _MINUTES_SEARCHED - _REPLACED_MINUTES or not later.any():
        return None
    busiest = others[int(later.argmax())]
    return history.domain_rows[busiest] if row in history.members else busiest


def move(state: State, alert: Alert, row: int, minute: int) -> None:
    """The new judge has no baseline, so the alert goes on against the usual level under the old one.

    A hidden copy stays behind, to keep the incident out of the old judge's baseline.
    """
    watch = state.history.watches[row]
    alerts = state.alerts.setdefault(watch, [])
    moved, totals = copy(alert), _totals(alert)
    for each in [each for each in alerts if each.end is None or each.fired == alert.fired]:
        alerts.remove(each)
        moved.announced |= each.announced
        if each.ending == "moved":
            # The judge is back, and its row still holds its part of the incident.
            totals -= _totals(each) - each.carried
    moved.watch, moved.carried = watch, (max(float(totals[0]), 0), max(float(totals[1]), 0))
    moved.first_judge = alert.watch.judge if alert.first_judge is None else alert.first_judge
    alerts.append(moved)
    alerts.sort(key=lambda each: each.fired)
    alert.close(minute, "moved")


def _totals(alert: Alert) -> np.ndarray:
    return alert.answers * np.array([1, alert.watch.alert.shown(alert.present)], np.float64)
