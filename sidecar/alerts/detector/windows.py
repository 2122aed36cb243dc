"""Sums over the windows that end at a given minute, and over the healthy history that they are compared with."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.baseline import Baseline, forget_worse_past, learn
from sidecar.alerts.detector.history import BASELINE_HOURS, NEVER, History
from sidecar.alerts.watches import AlertName, Scope, Sums, Watch
from sidecar.core.arrays import Floats, Ints

_FINE_HOURS = 2
"""This many whole hours before the current one have a resolution of one minute."""
_MINUTES_BACK = np.array([1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 88, 120])
_HOURS_BACK = np.array([2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 72])
_BURST_HOURS = 24


class State(NamedTuple):
    """All that the detector knows."""

    history: History
    alerts: dict[Watch, list[Alert]]
    """In order of time."""
    scoring_changed_at: dict[tuple[Scope, AlertName], int]
    """When a series' temperature or hallucination threshold last changed. No window starts before that."""
    backlog_before: int = 0
    """Earlier minutes are checked after the fact, when it is known how many answers their series went on to have."""


def window_starts(ends: Ints) -> Ints:
    """For each end, the first minutes of its windows: from one minute to three days, each about a third longer."""
    ends = ends[:, None]
    return np.concatenate([ends - _MINUTES_BACK, ((ends - 1) // 60 - _HOURS_BACK) * 60], axis=1)


class Timeline:
    """Running sums for some rows, up to a minute of one hour: of answers, of loss, and of answers by the cycle."""

    def __init__(self, hours: Sums, minutes: Sums, hour: int, cycle: Floats) -> None:
        self._fine_from = (hour - _FINE_HOURS) * 60
        width = BASELINE_HOURS + minutes.shape[2]
        self._sums = np.zeros((3, len(cycle), 1 + width))
        self._sums[:2, :, 1 : 1 + BASELINE_HOURS] = hours[:2, :, :BASELINE_HOURS]
        self._sums[:2, :, 1 + BASELINE_HOURS :] = minutes
        hour_of_day = np.concatenate([np.arange(BASELINE_HOURS) % 24, np.arange(minutes.shape[2]) // 60])
        np.multiply(self._sums[0, :, 1:], cycle[:, hour_of_day], out=self._sums[2, :, 1:])
        np.cumsum(self._sums, axis=2, out=self._sums)

    def before(self, places: Ints | int, minutes: Ints | int) -> Floats:
        """The three sums over all that is earlier. Places count the timeline's own rows."""
        offset = np.subtract(minutes, self._fine_from)
        column = np.maximum(BASELINE_HOURS + np.where(offset < 0, offset // 60, offset), 0)
        return np.asarray(self._sums.reshape(3, -1).take(places * self._sums.shape[2] + column, axis=1))


class View:
    """Some rows as they stand at the minute `end`. It holds for every earlier minute of the same hour too."""

    def __init__(self, state: State, rows: Ints, end: int) -> None:
        self.state, self.rows, self.end = state, rows, end
        self.tunings: Floats = np.array([state.history.tunings[row] for row in rows.tolist()]).T
        self._hour = hour = (end - 1) // 60
        hours = _healthy_hours(state, rows, hour - _FINE_HOURS - BASELINE_HOURS, hour)
        forget_worse_past(hours)
        # Without the last hour: an incident that began at its end would pass for a burst, and so hide itself.
        past = _healthy_minutes(state, rows, (hour - _BURST_HOURS) * 60, (hour - 1) * 60)
        fine = _healthy_minutes(state, rows, (hour - _FINE_HOURS) * 60, end)
        self.baseline: Baseline = learn(hours.sum(2, dtype=np.float64), hours[:, :, :BASELINE_HOURS], past)
        self.healthy = Timeline(hours, fine, hour, self.baseline.cycle)
        """Without the incidents."""

    def whole(self, place: Ints | int | slice = slice(None)) -> Timeline:
        """With the incidents."""
        history, rows, fine = self.state.history, np.atleast_1d(self.rows[place]), self._hour - _FINE_HOURS
        hours, minutes = history.hours(rows, fine - BASELINE_HOURS, fine), history.minutes(rows, fine * 60, self.end)
        return Timeline(hours, minutes, self._hour, np.atleast_2d(self.baseline.cycle[place]))


def plain_timeline(state: State, rows: Ints, end: int) -> Timeline:
    """Healthy hours and all of the recent minutes, with nothing learned: quick for a domain's many tenants."""
    hour = (end - 1) // 60
    fine = hour - _FINE_HOURS
    hours = _healthy_hours(state, rows, fine - BASELINE_HOURS, fine)
    return Timeline(hours, state.history.minutes(rows, fine * 60, end), hour, np.ones((len(rows), 24)))


def acceptances(state: State, watch: Watch) -> list[Alert]:
    """The accepted alerts that set this watch's baseline: its own and its domain's.

    More hallucinations lower the faithfulness score too, so accepting them counts for that score.
    """
    if not state.alerts:
        return []
    watches = {watch, watch.of_domain}
    if watch.alert == AlertName.SCORE_DROP:
        watches |= {each._replace(alert=AlertName.HALLUCINATION_SPIKE) for each in watches}
    return [alert for each in watches for alert in state.alerts.get(each, ()) if alert.ending == "accepted"]


def _incidents(state: State, watch: Watch, since: int, but_daily: bool = False) -> Iterator[tuple[int, int]]:
    """The periods to leave out of the baseline: incidents, and everything before an accepted level."""
    alerts = [alert for alert in state.alerts.get(watch, ()) if (alert.end or NEVER) > since]
    for alert in alerts:
        if alert.ending != "accepted" and not (but_daily and _is_daily(alert, alerts)):
            yield alert.start, alert.end or NEVER
    yield from ((0, max(alert.start, alert.level_since)) for alert in acceptances(state, watch))


def _is_daily(alert: Alert, alerts: Sequence[Alert]) -> bool:
    """A mild rise that passes and is back at the same hour the next day is the daily cycle, which must be learned."""
    return _is_passing(alert) and any(
        _is_passing(other) and other.start + shift < (alert.end or 0) and alert.start < (other.end or 0) + shift
        for other in alerts
        for shift in (-1440, 1440)
    )


def _is_passing(alert: Alert) -> bool:
    usual, present = map(alert.watch.alert.shown, (alert.usual, alert.present))
    return alert.ending == "recovered" and (alert.end or 0) - alert.start < 20 * 60 and present < 2.5 * usual


def _healthy_minutes(state: State, rows: Ints, first: int, end: int) -> Sums:
    minutes = state.history.minutes(rows, first, end)
    for place, row in enumerate(rows.tolist()):
        for start, stop in _incidents(state, state.history.watches[row], first):
            minutes[:, place, max(start - first, 0) : max(stop - first, 0)] = 0
    return minutes


def _healthy_hours(state: State, rows: Ints, first: int, end: int) -> Sums:
    history = state.history
    hours = history.hours(rows, first, end)
    for place, row in enumerate(rows.tolist()):
        # A tenant's incident is no part of its domain's baseline either.
        if alerting := [member for member in history.members.get(row, ()) if history.watches[member] in state.alerts]:
            members = np.array(alerting)
            excluded = history.hours(members, first, end) - _healthy_hours(state, members, first, end)
            hours[:, place] = np.maximum(hours[:, place] - excluded.sum(1), 0)
        for start, stop in _incidents(state, history.watches[row], first * 60, but_daily=True):
            hours[:, place, max(start // 60 - first, 0) : max(-(-stop // 60) - first, 0)] = 0
    return hours
