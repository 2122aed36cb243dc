"""Decides when `VersionWorse` begins and ends, from the sums of two versions that run side by side."""

from collections.abc import Sequence
from functools import partial

from sidecar.alerts.alert import Alert, Versions
from sidecar.alerts.watches import AlertName, Scope, Watch
from sidecar.comparison.pairs import WINDOW, Pair
from sidecar.comparison.verdict import ERROR, SignalDifference, added, compare
from sidecar.config.alerts import AlertSettings
from sidecar.core.series import digest
from sidecar.core.time import DAY, MINUTE
from sidecar.ledger.signals import Signal
from tcva.estimates import estimate

_SHARE_OF_FALSE_ALARMS = 0.1
_LEAST_RISE = 0.01
_SHORTEST_SILENCE, _SILENT_GAPS = 15 * MINUTE, 7
"""A version has been withdrawn after this long without an answer, or this many of its usual gaps if that is longer."""


def watch_of(scope: Scope, pair: Pair) -> Watch:
    return Watch(*scope, "", AlertName.VERSION_WORSE, "", digest(*pair.baseline.version, *pair.candidate.version))


def onset(scope: Scope, members: Sequence[Pair], settings: AlertSettings, rivals: int, now: float) -> Alert | None:
    """The alert for the candidate, if it is clearly worse. `rivals` is how many pairs the scope has.

    A domain's alert must hold without its worst tenant, which has an alert of its own.
    """
    pair = Pair.joined(members)
    # An old version is expected to be worse than the fix that is replacing it.
    if pair.candidate_is_older or _is_withdrawn(pair, now):
        return None
    error = min(_SHARE_OF_FALSE_ALARMS * WINDOW / settings.false_alarm_every, ERROR) / rivals
    for found in compare(pair.sides, 0, error=error).signals:
        if found.difference.outcome != "worse" or _harm(found) < _smallest(found, settings):
            continue
        # A change of temperature may not fire it, so the answers since then must show it by themselves.
        counted = sorted(members, key=partial(_excess, found.signal))[:-1] if scope[0] is None else members
        again = compare(added(each.since_rescoring for each in counted), 0, error=error).signals
        if not any(each.signal == found.signal and each.difference.outcome == "worse" for each in again):
            continue
        watch = watch_of(scope, pair)
        versions = Versions(pair.baseline.version.name, pair.candidate.version.name, found.signal)
        start = max(pair.baseline.first, pair.candidate.first) // MINUTE
        alert = Alert(watch, start, max(int(now // MINUTE), start + 1), 0, 0, 0, versions=versions)
        _set_figures(alert, found)
        return alert
    return None


def follow(alert: Alert, pair: Pair | None, settings: AlertSettings, now: float) -> None:
    """Brings the figures up to date, or ends the alert. It stays open if only the better version stops."""
    minute = int(now // MINUTE)
    signals = compare(pair.sides).signals if pair else []
    found = next((each for each in signals if each.signal == alert.signal and each.candidate.answers), None)
    if not settings.enabled:
        alert.close(minute, "config_changed")
    elif pair is None or found is None:
        alert.close(minute, "no_answers")
    elif _is_withdrawn(pair, now):
        alert.close(minute, "withdrawn")
    elif _harm(found) < _smallest(found, settings) / 2:
        alert.close(minute, "recovered")
    else:
        _set_figures(alert, found)


def _set_figures(alert: Alert, found: SignalDifference) -> None:
    alert.usual, alert.present = float(found.baseline.value), float(found.candidate.value)
    alert.answers = int(found.candidate.answers)


def _harm(found: SignalDifference) -> float:
    return -found.difference.value if found.signal.name == "score" else found.difference.value


def _smallest(found: SignalDifference, settings: AlertSettings) -> float:
    if found.signal.name == "score":
        return settings.smallest_drop
    return max(settings.smallest_rise * float(min(found.baseline.value, 1 - found.baseline.value)), _LEAST_RISE)


def _is_withdrawn(pair: Pair, now: float) -> bool:
    """The silence is measured up to the last answer of any version, so that a backlog is not taken for it."""
    run, answers = pair.candidate, max(estimate(both[1]).answers for both in pair.sides.values())
    patience = max(_SHORTEST_SILENCE, _SILENT_GAPS * (run.last - run.first) / max(answers, 1))
    return bool(pair.last_answer - run.last > patience or now - run.last > DAY)


def _excess(signal: Signal, pair: Pair) -> float:
    """The candidate's loss beyond the baseline's."""
    if signal not in pair.sides:
        return 0
    _, weight, total, *_ = pair.sides[signal].T
    old, new = signal.loss(weight, total)
    return float(new - old)
