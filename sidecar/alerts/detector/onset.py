"""Finds where a row's loss rose: a likelihood-ratio scan of every window against all that came before it."""

from collections.abc import Iterator

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.likelihood import Windows, may_have_risen
from sidecar.alerts.detector.windows import View, plain_timeline, window_starts
from sidecar.core.arrays import Floats, Ints

WARM_ANSWERS = 200
"""A row with fewer healthy answers is warming up."""
BORROWED_ANSWERS = 100
"""While a row warms up, its domain's other tenants add up to this many answers to its baseline."""
_LEAST_KNOWN = 30
"""A window is tested only with at least this many answers before it, including borrowed ones."""


def onsets(view: View, after: Ints) -> Iterator[tuple[int, Alert]]:
    """For each row of the view (its `place`), the first alert that fires later than its minute in `after`."""
    places, ends = _suspect_minutes(view, after)
    starts, column = window_starts(ends), places[:, None]
    earlier = view.healthy.before(column, starts)
    so_far = view.healthy.before(column, ends[:, None])
    answers, loss, exposure = so_far - earlier
    earlier += _borrowed(view, column, starts, so_far[0], earlier[0])
    usual = earlier[1] / np.maximum(earlier[2], 0.1) * exposure / np.maximum(answers, 1)
    # From here on there is an item for each window that is worth testing, in order of place and end.
    kept = np.nonzero(may_have_risen(answers, loss, usual, view.baseline.steady[column]) & (earlier[0] >= _LEAST_KNOWN))
    places, ends, starts, usual = places[kept[0]], ends[kept[0]], starts[kept], usual[kept]
    windows = Windows.of(view, places, answers[kept], loss[kept], ends - starts, usual)
    margins = windows.rise(earlier[0][kept])

    for place in np.unique(places[margins > 0]).tolist():
        watch = view.state.history.watches[view.rows[place]]
        floor = view.state.scoring_changed_at.get((watch.scope, watch.alert), 0)
        passed = np.flatnonzero((places == place) & (margins > 0) & (starts >= floor))
        if watch.tenant is None:
            passed = passed[_spread(view, place, starts[passed], ends[passed]) > 0]
        if passed.size:
            earliest = passed[ends[passed] == ends[passed[0]]]
            best = earliest[margins[earliest].argmax()]
            was, now = (watch.alert.shown(float(each[best])) for each in (usual, windows.mean))
            yield place, Alert(watch, int(starts[best]), int(ends[best]), was, now, int(windows.answers[best]))


def _suspect_minutes(view: View, after: Ints) -> tuple[Ints, Ints]:
    """Places and ends of the minutes with some loss. Only they can bring an alert, and most rows have few."""
    edges = np.arange(after.min(), view.end + 1)
    loss = np.diff(view.healthy.before(np.arange(len(after))[:, None], edges[None, :])[1])
    places, offsets = np.nonzero((loss > 0) & (edges[1:] > after[:, None]))
    return places, edges[1:][offsets]


def _borrowed(view: View, places: Ints, starts: Ints, so_far: Floats, known: Floats) -> Floats:
    """What the domain's other tenants lend to the baselines of rows that are warming up."""
    history, borrowed = view.state.history, np.zeros((3, *starts.shape))
    young = so_far[:, 0] < WARM_ANSWERS
    lenders: dict[int, list[int]] = {}
    for place in np.unique(places[young]).tolist():
        watch = history.watches[view.rows[place]]
        if watch.tenant is not None and len(history.members[domain := history.rows[watch.of_domain]]) > 1:
            lenders.setdefault(domain, []).append(place)
    for domain, borrowers in lenders.items():
        own = young & np.isin(places[:, 0], borrowers)
        everyone = plain_timeline(view.state, np.array([domain]), view.end).before(0, starts[own])
        answers, loss, _ = everyone - view.healthy.before(places[own], starts[own])
        lent = np.clip(BORROWED_ANSWERS - known[own], 0, np.maximum(answers, 0))
        borrowed[:, own] = lent, lent * loss / np.maximum(answers, 1), lent
    return borrowed


def _spread(view: View, place: int, starts: Ints, ends: Ints) -> Floats:
    """Tests a domain without its worst tenant, comparing each tenant with its own history.

    So neither one tenant's incident nor a surge of traffic from a poor tenant fires an alert for the domain.
    """
    members = np.array(view.state.history.members[int(view.rows[place])])
    timeline, column = plain_timeline(view.state, members, view.end), np.arange(len(members))[:, None]
    earlier = timeline.before(column, starts[None, :])
    answers, loss, _ = timeline.before(column, ends[None, :]) - earlier
    known = earlier[0].sum(0)
    # A tenant with little past is expected to be like the others.
    expected = answers * (earlier[1] + 10 * earlier[1].sum(0) / np.maximum(known, 1)) / (earlier[0] + 10)
    rest = column != (loss - expected).argmax(0)
    answers, loss, expected, known = ((each * rest).sum(0) for each in (answers, loss, expected, earlier[0]))
    usual = expected / np.maximum(answers, 1)
    return Windows.of(view, np.array([place]), answers, loss, ends - starts, usual).rise(known)
