"""Finds where a row's loss rose: a likelihood-ratio scan of every window against all that came before it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.history import KEPT_HOURS
from sidecar.alerts.detector.likelihood import Windows, may_have_risen
from sidecar.alerts.detector.windows import View, acceptances, plain_timeline, window_starts
from sidecar.core.arrays import Floats, Ints

WARM_ANSWERS = 200
"""A row with fewer healthy answers is warming up."""
BORROWED_ANSWERS = 100
"""While a row warms up, its domain's other tenants add up to this many answers to its baseline."""
_LEAST_KNOWN = 30
"""A window is tested only with at least this many answers before it, including borrowed ones."""
_PRIOR_ANSWERS = 10
"""In a domain's test, each tenant's own past is padded with this many answers like those of the others."""


def onsets(view: View, after: Ints) -> Iterator[tuple[int, Alert]]:
    """For each row of the view (its `place`), the first alert that fires later than its minute in `after`."""
    places, ends = _suspect_minutes(view, after)
    starts, column = window_starts(ends), places[:, None]
    earlier = view.healthy.before(column, starts)
    so_far = view.healthy.before(column, ends[:, None])
    answers, loss, exposure = so_far - earlier
    lent = _borrowed(view, places, starts, _is_new(view, places, ends, so_far[0, :, 0]), earlier[0])
    earlier += lent
    usual = earlier[1] / np.maximum(earlier[2], 0.1) * exposure / np.maximum(answers, 1)
    # From here on there is an item for each window that is worth testing, in order of place and end.
    kept = np.nonzero(may_have_risen(answers, loss, usual, view.baseline.steady[column]) & (earlier[0] >= _LEAST_KNOWN))
    places, ends, starts, usual = places[kept[0]], ends[kept[0]], starts[kept], usual[kept]
    windows = Windows.of(view, places, answers[kept], loss[kept], ends - starts, usual)
    margins = windows.rise(earlier[0][kept])

    for place in np.unique(places[margins > 0]).tolist():
        watch = view.state.history.watches[view.rows[place]]
        changed = view.state.scoring_changed_at.get((watch.scope, watch.alert), 0)
        floor = max([changed, *(alert.end or 0 for alert in acceptances(view.state, watch))])
        passed = np.flatnonzero((places == place) & (margins > 0) & (starts >= floor))
        if watch.tenant is None:
            passed = passed[_spread(view, place, starts[passed], ends[passed]) > 0]
        if passed.size:
            earliest = passed[ends[passed] == ends[passed[0]]]
            best = earliest[margins[earliest].argmax()]
            was, now = (watch.alert.shown(float(each[best])) for each in (usual, windows.mean))
            alert = Alert(watch, int(starts[best]), int(ends[best]), was, now, int(windows.answers[best]))
            alert.borrowed = _rests_on_new_tenants(view, alert) if watch.tenant is None else bool(lent[0][kept][best])
            yield place, alert


def _suspect_minutes(view: View, after: Ints) -> tuple[Ints, Ints]:
    """Places and ends of the minutes with some loss. Only they can bring an alert, and most rows have few."""
    edges = np.arange(after.min(), view.end + 1)
    loss = np.diff(view.healthy.before(np.arange(len(after))[:, None], edges[None, :])[1])
    places, offsets = np.nonzero((loss > 0) & (edges[1:] > after[:, None]))
    return places, edges[1:][offsets]


def _is_new(view: View, places: Ints, ends: Ints, healthy: Floats) -> NDArray[np.bool_]:
    """Whether each place is a tenant that must be held against its neighbours, at the minute in `ends`.

    A series is not new if it has answers enough under any judge, or if someone has accepted its level.
    """
    state, history, new = view.state, view.state.history, np.zeros(len(places), np.bool_)
    young = [
        place
        for place in np.unique(places[healthy < WARM_ANSWERS]).tolist()
        if len(history.members.get(history.domain_rows.get(int(view.rows[place]), -1), ())) > 1
    ]
    whole = view.whole(np.array(young, np.int64))
    for index, place in enumerate(young):
        rows, own = np.append(view.rows[place], history.under_other_judges(view.rows[place])), places == place
        if any(alert.watch.tenant for row in rows for alert in acceptances(state, history.watches[row])):
            continue
        totals = history.hours(rows, history.end_hour - KEPT_HOURS, history.end_hour)[0].sum(axis=1)
        seen = np.where(ends[own] < state.backlog_before, totals[0], whole.before(index, ends[own])[0])
        new[own] = seen + totals[1:].sum() < WARM_ANSWERS
    return new


def _borrowed(view: View, places: Ints, starts: Ints, new: NDArray[np.bool_], known: Floats) -> Floats:
    """What the domain's other tenants lend to the baselines of new ones."""
    history, borrowed = view.state.history, np.zeros((3, *starts.shape))
    lenders: dict[int, list[int]] = {}
    for place in np.unique(places[new]).tolist():
        lenders.setdefault(history.domain_rows[int(view.rows[place])], []).append(place)
    for domain, borrowers in lenders.items():
        own = new & np.isin(places, borrowers)
        everyone = plain_timeline(view.state, np.array([domain]), view.end).before(0, starts[own])
        answers, loss, _ = everyone - view.healthy.before(places[own, None], starts[own])
        lent = np.clip(BORROWED_ANSWERS - known[own], 0, np.maximum(answers, 0))
        borrowed[:, own] = lent, lent * loss / np.maximum(answers, 1), lent
    return borrowed


def _rests_on_new_tenants(view: View, alert: Alert) -> bool:
    """Whether much of the loss in a domain's alert is from tenants that had next to no answers before it."""
    members = np.array(view.state.history.members[view.state.history.rows[alert.watch]])
    timeline, places = plain_timeline(view.state, members, view.end), np.arange(len(members))
    earlier = timeline.before(places, alert.start)
    loss = timeline.before(places, alert.fired)[1] - earlier[1]
    return bool(loss[earlier[0] < 2 * _PRIOR_ANSWERS].sum() > loss.sum() / 4)


def _spread(view: View, place: int, starts: Ints, ends: Ints) -> Floats:
    """Tests a domain without its worst tenant, comparing each tenant with its own history.

    So neither one tenant's incident nor a surge of traffic from a poor tenant fires an alert for the domain.
    """
    members = np.array(view.state.history.members[int(view.rows[place])])
    timeline, column = plain_timeline(view.state, members, view.end), np.arange(len(members))[:, None]
    earlier = timeline.before(column, starts[None, :])
    answers, loss, _ = timeline.before(column, ends[None, :]) - earlier
    known = earlier[0].sum(0)
    padding = _PRIOR_ANSWERS * earlier[1].sum(0) / np.maximum(known, 1)
    expected = answers * (earlier[1] + padding) / (earlier[0] + _PRIOR_ANSWERS)
    rest = column != (loss - expected).argmax(0)
    answers, loss, expected, known = ((each * rest).sum(0) for each in (answers, loss, expected, earlier[0]))
    usual = expected / np.maximum(answers, 1)
    return Windows.of(view, np.array([place]), answers, loss, ends - starts, usual).rise(known)
