"""Compares two sets of results, such as two runs of a test set, and pairs up the answers to the same question."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sidecar.comparison.verdict import Comparison, Sides, compare
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError
from sidecar.ledger.entries import Entry
from sidecar.ledger.signals import REFUSAL_TALLIES, REFUSALS, Scoring, Signal, signals_of, value
from tcva.estimates import sums

_SMALLEST_FALL = 0.2
"""A question is listed as worse when a score falls by this much, or its answer is newly hallucinated or refused."""


class Row(NamedTuple):
    entry: Entry
    id: str
    question: str | None
    """Results hold none."""
    lost: bool
    """It should have been judged, and was not."""


class Regression(NamedTuple):
    """A question whose answer got worse, with the first signal that shows it."""

    row: Row
    signal: Signal
    baseline: float
    candidate: float

    def to_json(self) -> dict[str, Any]:
        figures = {"baseline": round(self.baseline, 4), "candidate": round(self.candidate, 4)}
        return {"id": self.row.id or None, "question": self.row.question} | self.signal.to_json() | figures


class PairedComparison(NamedTuple):
    comparison: Comparison
    paired: int
    regressions: list[Regression]


def compare_rows(
    baseline: Sequence[Row], candidate: Sequence[Row], policies: Policies, margin: float
) -> PairedComparison:
    """The test is for one look at fixed sets, so it needs fewer answers than that on the store."""
    lost = sum(row.lost for rows in (baseline, candidate) for row in rows)
    old_rows, new_rows = ([row for row in rows if row.entry.assessed] for rows in (baseline, candidate))
    _check_comparable(old_rows, new_rows)
    criteria = sorted({REFUSALS} | (_criteria(old_rows) & _criteria(new_rows)))
    old_places, new_places = _pair_up(old_rows, new_rows)
    old_weights, new_weights = (np.array([row.entry.weight for row in rows]) for rows in (old_rows, new_rows))
    sides: Sides = {}
    covariances: dict[Signal, float] = {}
    regressions: dict[int, Regression] = {}
    for signal in sorted((signal for criterion in criteria for signal in signals_of(criterion)), key=Signal.order):
        old, new = (np.array([_value(row.entry, signal, policies) for row in rows]) for rows in (old_rows, new_rows))
        both = (old, old_weights), (new, new_weights)
        sides[signal] = np.array([sums(np.nan_to_num(v), w * ~np.isnan(v)).sum(axis=1) for v, w in both])
        covariances[signal] = float(_influence(*both[0])[old_places] @ _influence(*both[1])[new_places])
        harm = signal.loss(np.ones(1), new[new_places]) - signal.loss(np.ones(1), old[old_places])
        for before, after in zip(old_places[harm >= _SMALLEST_FALL], new_places[harm >= _SMALLEST_FALL], strict=True):
            regressions.setdefault(after, Regression(new_rows[after], signal, float(old[before]), float(new[after])))
    found = compare(sides, margin, sequential=False, covariances=covariances)
    if lost:
        found = found._replace(incomplete=True, note=f"{lost} of the exchanges could not be read or judged.")
    return PairedComparison(found, len(new_places), list(regressions.values()))


def _check_comparable(baseline: Sequence[Row], candidate: Sequence[Row]) -> None:
    if not (baseline and candidate):
        raise UserError(f"the {'candidate' if baseline else 'baseline'} has no judged answer: try `tcva inspect` on it")
    old, new = ({row.entry.judge for row in rows} - {""} for rows in (baseline, candidate))
    if old and new and old != new:
        judges = " and ".join(", ".join(sorted(each)) for each in (old, new))
        raise UserError(f"the two were judged by different judges ({judges}): judge both again with one")


def _criteria(rows: Sequence[Row]) -> set[str]:
    return {name for row in rows for name in (*row.entry.tallies, *row.entry.unscored)}


def _value(entry: Entry, signal: Signal, policies: Policies) -> float:
    """NaN if the answer has no score for the signal."""
    criterion = next((name for name in (REFUSALS, *entry.tallies) if signal in signals_of(name)), None)
    if criterion is None:
        return np.nan
    tally = REFUSAL_TALLIES[entry.refused] if criterion == REFUSALS else entry.tallies[criterion]
    return value(tally, signal.setting(Scoring.of(policies.of(entry.tenant, entry.domain))))


def _influence(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each answer's part in the error of the weighted mean."""
    share = np.where(np.isnan(values), 0, weights)
    share /= max(share.sum(), 1e-9)
    return np.asarray(share * (np.nan_to_num(values) - share @ np.nan_to_num(values)))


def _pair_up(baseline: Sequence[Row], candidate: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
    """The places of the pairs in each list. Rows pair by their question where both lists have it, and else by id."""
    by_question = all(any(row.question for row in rows) for rows in (baseline, candidate))

    def keys(rows: Sequence[Row]) -> Iterator[tuple[tuple[object, int], int]]:
        seen: Counter[object] = Counter()
        for place, row in enumerate(rows):
            if name := row.question if by_question else row.id:
                seen[key := (row.entry.tenant, name)] += 1
                yield (key, seen[key]), place

    old = dict(keys(baseline))
    places = np.array([(old[key], place) for key, place in keys(candidate) if key in old], np.int64).reshape(-1, 2)
    return places[:, 0], places[:, 1]
