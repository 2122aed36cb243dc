"""Advances the detector over complete minutes. It uses no clock and no store.

One step over many minutes gives the same result as a step for each. Stepping over minutes again, as after late answers,
keeps the alerts that are known and adds those that were missed.
"""

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.judge_changes import move, replacement
from sidecar.alerts.detector.onset import onsets
from sidecar.alerts.detector.recovery import follow
from sidecar.alerts.detector.windows import State, View
from sidecar.alerts.severity import severity_of
from sidecar.alerts.watches import AlertName, FixedLimit
from sidecar.core.arrays import Ints
from sidecar.core.time import MINUTE
from sidecar.ledger.signals import REFUSALS

ROWS_AT_ONCE = 256
"""Keeps the arrays of one view in the processor's cache."""
SILENT_HOURS = 24


def step(state: State, after: Ints, end: int) -> None:
    """Checks each row's minutes, from its item in `after` up to `end`."""
    first = int(after.min(initial=end))
    for stop in [*range(first // 60 * 60 + 60, end, 60), end] if first < end else []:
        _step_within_hour(state, np.maximum(after, (stop - 1) // 60 * 60), stop)


def _step_within_hour(state: State, after: Ints, end: int) -> None:
    history = state.history
    rows = np.flatnonzero(after < end)
    loss = np.asarray(history.minutes(rows, int(after.min()), end)[1].any(axis=1))
    alerting, learned = _rows_with_open_alerts(state), []
    for row, has_loss in zip(rows.tolist(), loss.tolist(), strict=True):
        if row in history.fixed_limits:
            _check_fixed_limit(state, row, history.fixed_limits[row], int(after[row]), end)
        elif (has_loss and history.learns(row)) or (row in alerting and _firing(state, row, end)):
            learned.append(row)
    for offset in range(0, len(learned), ROWS_AT_ONCE):
        some = np.array(learned[offset : offset + ROWS_AT_ONCE])
        _scan(state, some, after[some], end)
    for row in sorted(_rows_with_open_alerts(state).intersection(rows.tolist())):
        if alert := _firing(state, row, end):
            _check_silence(state, row, alert, end)


def _scan(state: State, rows: Ints, after: Ints, end: int) -> None:
    """Looks for recoveries and new alerts in turn, since each changes which history counts as healthy for the next."""
    while len(rows):
        view, changed = View(state, rows, end), {}
        watching = after.copy()
        for place, row in enumerate(rows.tolist()):
            if alert := _firing(state, row, end):
                watching[place] = end
                follow(view, place, alert, int(after[place]))
                _merge(state, alert, end)
                if alert.end is not None and alert.end < end:
                    changed[row] = alert.end
        for place, alert in list(onsets(view, watching)):
            _record(state, alert)
            changed[int(rows[place])] = alert.fired - 1
        rows, after = np.array(list(changed), np.int64), np.array(list(changed.values()), np.int64)


def _check_fixed_limit(state: State, row: int, fixed: FixedLimit, after: int, end: int) -> None:
    """Fires while the window's average is past the floor or ceiling, and ends after a whole window within it."""
    watch, width = state.history.watches[row], round(fixed.limit.window / MINUTE)
    first = after + 1 - 2 * width
    sums = state.history.minutes(np.array([row]), first, end)[:, 0].cumsum(axis=1, dtype=np.float64)
    answers, loss = sums[:, width:] - sums[:, :-width]
    mean, enough = loss / np.maximum(answers, 1), answers >= fixed.limit.min_answers
    past = enough & (mean > fixed.loss + 1e-6)
    if not past.any() and not _firing(state, row, end):
        return
    for index, minute in enumerate(range(after + 1, end + 1), width - 1):
        alert, present = _firing(state, row, minute), watch.alert.shown(float(mean[index]))
        if alert and past[index]:
            alert.present, alert.answers = present, int(answers[index])
        elif alert and enough[index] and not past[index + 1 - width : index].any():
            alert.close(minute, "recovered")
        elif past[index] and not any(
            each.fired <= minute <= (each.end or minute) for each in state.alerts.get(watch, ())
        ):
            _record(
                state, Alert(watch, minute - width, minute, watch.alert.shown(fixed.loss), present, int(answers[index]))
            )
        if alert:
            _merge(state, alert, minute)


def _rows_with_open_alerts(state: State) -> set[int]:
    watches = (watch for watch, alerts in state.alerts.items() if any(alert.end is None for alert in alerts))
    return {state.history.rows[watch] for watch in watches}


def _firing(state: State, row: int, minute: int) -> Alert | None:
    alerts = state.alerts.get(state.history.watches[row], ())
    return next((alert for alert in alerts if alert.end is None and alert.fired <= minute), None)


def _record(state: State, alert: Alert) -> None:
    alerts = state.alerts.setdefault(alert.watch, [])
    alert.start = max([alert.start, *(each.end for each in alerts if each.end and each.end < alert.fired)])
    alert.severity = severity_of(state.history.policies, alert.watch.scope, lambda: _is_most_of_domain(state, alert))
    alerts.append(alert)
    alerts.sort(key=lambda each: each.fired)


def _is_most_of_domain(state: State, alert: Alert) -> bool:
    history, watch = state.history, alert.watch
    learned = AlertName.REFUSAL_SPIKE if watch.criterion == REFUSALS else AlertName.SCORE_DROP
    row, hour = history.rows[watch._replace(alert=learned, rule="")], alert.fired // 60
    rows = np.array([row, history.domain_rows[row]])
    own, everyone = history.hours(rows, hour - 24, hour + 1)[0].sum(axis=1)
    return bool(own > everyone / 2)


def _merge(state: State, alert: Alert, minute: int) -> None:
    """Merges an alert into a later one that overlaps it. That happens when late answers reveal an earlier start."""
    alerts = state.alerts[alert.watch]
    later = next((each for each in alerts if each.fired > alert.fired), None)
    if later and later.start < (alert.end or minute):
        later.start = min(later.start, alert.start)
        alerts.remove(alert)


def _check_silence(state: State, row: int, alert: Alert, end: int) -> None:
    """Moves the alert if the row's judge was replaced, and ends it after a day with no answers."""
    history, hour = state.history, (end - 1) // 60
    if (successor := replacement(history, row, end)) is not None:
        move(state, alert, successor, end)
    elif not history.hours(np.array([row]), hour - SILENT_HOURS, hour + 1).any():
        alert.close(end, "no_answers")
