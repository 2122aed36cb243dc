"""How well scores and flags agree with labels, with 95% intervals."""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tcva.estimates import Floats

RESAMPLES = 1000
SCORE_DECIMALS = 4
"""Scores that differ by less are tied. At strict temperatures many differ only around 1e-9."""
MOST_LABEL_LEVELS = 100


class Statistic(NamedTuple):
    """NaN where it is undefined, as a correlation with a constant is."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "-" if np.isnan(self.value) else f"{self.value:.3f} ({self.low:.2f} to {self.high:.2f})"


class Ranking:
    """Scores against labels. Both are kept as a table of counts, which makes thousands of resamples cheap."""

    def __init__(self, scores: ArrayLike, labels: ArrayLike) -> None:
        rows = np.unique(np.round(np.asarray(scores, dtype=float), SCORE_DECIMALS), return_inverse=True)[1]
        columns = np.unique(np.asarray(labels, dtype=float), return_inverse=True)[1]
        if (levels := columns.max() + 1) > MOST_LABEL_LEVELS:
            columns = columns * MOST_LABEL_LEVELS // levels
        self._shape = rows.max() + 1, columns.max() + 1
        self._cells = rows * self._shape[1] + columns

    def correlations(self, weights: ArrayLike | None = None) -> tuple[float, float]:
        """Spearman's rho and Kendall's tau-b, where each item counts as often as its weight says."""
        table = np.bincount(self._cells, weights, self._shape[0] * self._shape[1]).reshape(self._shape).astype(float)
        by_score, by_label = table.sum(axis=1), table.sum(axis=0)
        if np.count_nonzero(by_score) < 2 or np.count_nonzero(by_label) < 2:
            return np.nan, np.nan
        score_ranks, label_ranks = _below_less_above(by_score), _below_less_above(by_label)
        spearman = score_ranks @ table @ label_ranks / sqrt((by_score @ score_ranks**2) * (by_label @ label_ranks**2))
        concordance = (table * _below_less_above(_below_less_above(table).T).T).sum()
        pairs = table.sum() ** 2
        return float(spearman), float(concordance / sqrt((pairs - by_score @ by_score) * (pairs - by_label @ by_label)))

    def resampled(self) -> Floats:
        """A row of both correlations for each bootstrap resample. Rankings of as many items get the same resamples."""
        return np.array([self.correlations(weights) for weights in _resamples(len(self._cells))])


def estimate(value: float, resampled: Floats) -> Statistic:
    """A percentile interval."""
    defined = resampled[~np.isnan(resampled)]
    low, high = np.percentile(defined, [2.5, 97.5]) if defined.size else (np.nan, np.nan)
    return Statistic(value, float(low), float(high))


def share(hits: int, total: int) -> Statistic:
    """Wilson's interval, which holds for few items and for shares near 0 or 1."""
    if not total:
        return Statistic(np.nan, np.nan, np.nan)
    z2 = 1.96**2
    middle = (hits + z2 / 2) / (total + z2)
    reach = sqrt(z2 * (hits * (total - hits) / total + z2 / 4)) / (total + z2)
    return Statistic(hits / total, max(0.0, middle - reach), min(1.0, middle + reach))


def _below_less_above(counts: Floats) -> Floats:
    """Along the first axis: how many items lie below each level, less how many above. It is a centred rank."""
    return np.asarray(2 * counts.cumsum(axis=0) - counts - counts.sum(axis=0))


def _resamples(items: int) -> Iterator[NDArray[np.intp]]:
    random = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield np.bincount(random.integers(items, size=items), minlength=items)
