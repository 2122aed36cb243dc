"""How each series stands: what is usual, what is so now, and how small a change it could show."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.history import KEPT_HOURS, History
from sidecar.alerts.detector.likelihood import Windows
from sidecar.alerts.detector.onset import WARM_ANSWERS
from sidecar.alerts.detector.step import ROWS_AT_ONCE
from sidecar.alerts.detector.windows import State, View
from sidecar.alerts.watches import AlertName, Scope
from sidecar.core.arrays import Floats, Ints
from tcva.estimates import interval

_FEW_ANSWERS = 30
_RISES = np.geomspace(0.01, 1, 100)


class SignalStatus(Struct, frozen=True, array_like=True):
    """Values are shares, or for `ScoreDrop` scores at the series' temperature. None where there are no answers."""

    alert: AlertName
    criterion: str
    usual: float | None
    present: float | None
    """Over the last hour, or the last day if that hour had few answers."""
    answers: int
    """How many answers `present` is computed from."""
    detectable: float | None
    """The smallest change that an hour of usual traffic is likely to show. None if not even an outage would."""
    warming_up: bool
    poor: bool = False
    """The usual share of hallucinated answers is surely above `alerts.poor_above`, and the present one may be."""


class SeriesStatus(Struct, array_like=True):
    tenant: str | None
    """None for a domain as a whole. Only domains with several tenants have one."""
    domain: str
    signals: list[SignalStatus]
    firing: list[Alert] = []

    @property
    def warming_up(self) -> bool:
        return all(signal.warming_up for signal in self.signals)

    @property
    def poor(self) -> bool:
        return any(signal.poor for signal in self.signals)

    @property
    def health(self) -> Literal["firing", "quiet", "poor", "warming_up", "healthy"]:
        if self.firing:
            return "firing"
        if not any(signal.answers for signal in self.signals):
            return "quiet"
        if self.poor:
            return "poor"
        return "warming_up" if self.warming_up else "healthy"


def series_statuses(state: State, end: int) -> list[SeriesStatus]:
    history, rows = state.history, _present_rows(state.history, end)
    found: defaultdict[Scope, list[SignalStatus]] = defaultdict(list)
    for offset in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[offset : offset + ROWS_AT_ONCE]
        for row, status in zip(some.tolist(), _statuses(View(state, some, end)), strict=True):
            found[history.watches[row].scope].append(status)
    return [
        SeriesStatus(*scope, sorted(each, key=lambda one: (one.alert, one.criterion))) for scope, each in found.items()
    ]


def _present_rows(history: History, end: int) -> Ints:
    """The learned rows, each under the judge that it had last."""
    rows = np.array([row for row in range(len(history.watches)) if history.learns(row)], np.int64)
    answers = history.hours(rows, end // 60 + 1 - KEPT_HOURS, end // 60 + 1)[0, :, ::-1]
    idle = (answers > 0).argmax(axis=1)
    latest = answers[np.arange(len(rows)), idle]
    ranked = rows[[place for place in np.lexsort((latest, -idle)) if latest[place]]].tolist()
    return np.array(list({history.watches[row]._replace(judge=""): row for row in ranked}.values()), np.int64)


def _statuses(view: View) -> Iterator[SignalStatus]:
    places, whole = np.arange(len(view.rows)), view.whole()
    hour, day = (whole.before(places, view.end) - whole.before(places, view.end - back) for back in (60, 1440))
    answers, loss, exposure = np.where(hour[0] >= _FEW_ANSWERS, hour, day)
    known, known_loss, known_exposure = view.healthy.before(places, view.end)
    usual = known_loss / np.maximum(known_exposure, 0.1) * np.where(answers, exposure / np.maximum(answers, 1), 1)
    detectable = _detectable(view, usual, known)
    at_least = np.minimum(
        interval(np.minimum(usual, 1), known)[0], interval(np.minimum(loss / np.maximum(answers, 1), 1), answers)[1]
    )
    for place, row in enumerate(view.rows.tolist()):
        watch = view.state.history.watches[row]
        line = view.state.history.policies.of(*watch.scope).alerts.poor_above
        yield SignalStatus(
            watch.alert,
            watch.criterion,
            round(watch.alert.shown(float(usual[place])), 4) if known[place] else None,
            round(watch.alert.shown(float(loss[place] / answers[place])), 4) if answers[place] else None,
            int(answers[place]),
            round(float(detectable[place]), 4) or None,
            bool(known[place] < WARM_ANSWERS),
            watch.alert == AlertName.HALLUCINATION_SPIKE and bool(at_least[place] > line),
        )


def _detectable(view: View, usual: Floats, known: Floats) -> Floats:
    """Zero where nothing is. The hour has as many answers as the last week's hours with traffic had on average."""
    week = view.state.history.hours(view.rows, view.end // 60 - 7 * 24, view.end // 60 + 1)[0]
    answers = (week.sum(axis=1) / np.maximum(np.count_nonzero(week, axis=1), 1))[:, None]
    places, means = np.arange(len(usual))[:, None], usual[:, None] + _RISES
    windows = Windows.of(view, places, answers, answers * means, np.array([60]), usual[:, None])
    seen = (windows.rise(known[:, None]) > 0) & (means <= 1)
    return np.where(seen.any(axis=1), _RISES[seen.argmax(axis=1)], 0)
