"""Follows a learned alert until its row is back at the usual level."""

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.baseline import LOWEST_USUAL
from sidecar.alerts.detector.history import BASELINE_HOURS
from sidecar.alerts.detector.likelihood import Windows
from sidecar.alerts.detector.onset import BORROWED_ANSWERS
from sidecar.alerts.detector.windows import View, window_starts
from sidecar.core.arrays import Floats

_FALSE_RECOVERY_EVERY = 30 * 1440
_CALM_MINUTES = 2
_CALM_MINUTES_AFTER_RELAPSE = 30
_RELAPSE_WITHIN = 6 * 60
_WIDEST_GAP = 0.25
"""Recovery is tested against a level at most this far above the usual, so a partial recovery does not end an alert."""


def follow(view: View, place: int, alert: Alert, after: int) -> None:
    """Brings the alert's figures up to date, and closes it at the first minute past `after` that shows recovery."""
    shown, timeline = alert.watch.alert.shown, view.whole(place)
    ends = np.arange(max(after + 1, alert.fired), view.end + 1)
    starts = window_starts(ends)
    carried = np.array([*alert.carried, alert.carried[0]])[:, None, None]
    at_start = timeline.before(0, np.array([[alert.start]])) - carried
    earlier, so_far = timeline.before(0, starts), timeline.before(0, ends[:, None])
    known, known_loss, known_exposure = view.healthy.before(place, alert.start)
    # Use the baseline while the history still covers it, since it follows the daily cycle and the temperature. After
    # that, use the value stored in the alert.
    recent = view.end - alert.start < (BASELINE_HOURS - 24) * 60
    held = recent and known >= BORROWED_ANSWERS

    def figures(sums: Floats) -> tuple[Floats, Floats, Floats]:
        """The answers, their mean loss and their usual one."""
        divisor = np.maximum(sums[0], 1)
        usual = known_loss / known_exposure * sums[2] / divisor if held else np.full_like(divisor, shown(alert.usual))
        return sums[0], sums[1] / divisor, usual

    answers, mean, usual = figures(so_far - earlier)
    windows = Windows.of(view, np.array([place]), answers, answers * mean, ends[:, None] - starts, usual)
    before = figures(earlier - at_start)
    # In the cycle's low hours the same incident shows as a smaller gap.
    gap = _sure_gap(*before, windows.steady) * np.minimum(windows.usual / np.maximum(before[2], LOWEST_USUAL), 1)
    level = windows.usual + np.clip(gap, windows.smallest, _WIDEST_GAP)
    # Answers that helped to fire the alert can end it only if they were no worse than usual.
    fair = (starts >= alert.fired) | (mean <= usual)
    fair &= (before[0] > 0) & (starts > alert.start) & (windows.minutes >= _calm_minutes(view, alert))
    margins = np.where(fair, windows.recovery(level, _FALSE_RECOVERY_EVERY), -np.inf)
    # With a high hourly variance the test may never pass, so a busy day near the usual level also counts as recovery.
    margins[fair & (windows.minutes >= 1440) & (answers * usual >= 100) & (mean - usual < windows.smallest / 2)] = 1
    incident = np.array(figures(so_far - at_start))[:, :, 0]
    # A false alarm has no recovery to show. Its rise shrinks until it is too small, or within chance.
    chance = _chance(incident, max(known, BORROWED_ANSWERS), view.baseline.steady[place]) if recent else 0
    faded = (incident[1] - incident[2] < np.maximum(windows.smallest.min(axis=1) / 2, chance)) & (incident[0] > 0)

    latest = incident[:, -1]
    if (over := np.flatnonzero((margins.max(axis=1) > 0) | faded)).size:
        last = over[0]
        alert.close(int(ends[last]), "recovered")
        # The record keeps the figures of the incident, without the recovery.
        latest = incident[:, last] if faded[last] else np.array(before)[:, last, margins[last].argmax()]
    if latest[0]:
        alert.answers, alert.present, alert.usual = int(latest[0]), shown(float(latest[1])), shown(float(latest[2]))


def _chance(incident: Floats, known: float, steady: float) -> Floats:
    """Two standard errors of the difference between an incident and a baseline of `known` answers."""
    answers, mean, usual = incident
    both = (answers * mean + known * usual) / (answers + known)
    return np.asarray(2 * np.sqrt(np.abs(both * (1 - both)) * (1 - steady) * (1 / np.maximum(answers, 1) + 1 / known)))


def _sure_gap(answers: Floats, mean: Floats, usual: Floats, steady: Floats) -> Floats:
    """The rise minus two standard errors. Alerts tend to fire on a run of bad luck, so the raw rise is too high."""
    return np.asarray(mean - usual - 2 * np.sqrt(np.abs((mean - steady) * (1 - mean)) / np.maximum(answers, 1)))


def _calm_minutes(view: View, alert: Alert) -> int:
    ends = (each.end for each in view.state.alerts[alert.watch] if each is not alert and each.end)
    relapsed = any(0 <= alert.fired - end < _RELAPSE_WITHIN for end in ends)
    return _CALM_MINUTES_AFTER_RELAPSE if relapsed else _CALM_MINUTES
