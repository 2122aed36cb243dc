"""The difference between two shares or mean scores, with an interval, and whether it is a change for the worse."""

from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcva.estimates import SUMS, Floats, estimate

Outcome = Literal["worse", "not_worse", "undecided"]

_OFFSETS = np.geomspace(1e-5, 2, 800)
_GROWTHS = np.geomspace(1, 1000, 200)
_EARLY_FLAWS = 4
"""A sequential interval is extra wide until about this many bad answers are expected, since a few come by chance."""


class Test(NamedTuple):
    margin: float
    """A change for the worse that is surely smaller than this is `not_worse`."""
    error: float
    """The chance that each end of the interval is wrong."""
    sequential: bool = False
    """Whether that chance holds over all the times that the test is repeated as answers arrive."""


class Difference(NamedTuple):
    """The candidate's figure minus the baseline's."""

    value: float
    low: float
    high: float
    outcome: Outcome
    growth: tuple[float, float]
    """By what factor the answers must grow to show `worse`, and `not_worse`, if the figures stay as they are."""


def difference(
    baseline: Floats, candidate: Floats, test: Test, more_is_worse: bool = True, covariance: float = 0
) -> Difference:
    """Compares two groups, each given by its `SUMS`. `covariance` is that of their means, where answers pair up.

    The interval holds each difference that a score test does not reject, which works even with no bad answer at all.
    """
    old, new = estimate(baseline), estimate(candidate)
    if not (old.answers and new.answers):
        return Difference(np.nan, -1, 1, "undecided", (np.inf, np.inf))
    seen, sign = float(new.value - old.value), 1 if more_is_worse else -1
    old_size, new_size = _size(baseline), _size(candidate)

    def rejected(assumed: Floats | float, growth: Floats | float = 1) -> NDArray[np.bool_]:
        # The two levels that have the assumed difference and the same overall mean.
        level = old.value + (seen - assumed) * new_size / (old_size + new_size)
        level = np.clip(level, np.maximum(-assumed, 0), np.minimum(1 - assumed, 1))
        variance = _spread(level) / old.effective + _spread(level + assumed) / new.effective - 2 * covariance
        # However alike the answers so far, the difference could come from rare answers that are wholly bad.
        floor = _spread(np.abs(assumed)) / np.where(sign * assumed > 0, new_size, old_size)
        variance = np.maximum(variance, np.maximum(floor, 1e-12)) / growth
        return np.asarray(np.abs(seen - assumed) > _reach(variance, old_size * growth, new_size * growth, test))

    low, high = (
        float(ends[(rejected(ends) | (np.abs(ends) == 1)).argmax()])
        for ends in (np.clip(seen + side * _OFFSETS, -1, 1) for side in (-1, 1))
    )
    least, most = sorted((sign * low, sign * high))
    outcome: Outcome = "not_worse" if most < test.margin else "worse" if least > 0 else "undecided"
    worse = rejected(0, _GROWTHS) & (sign * seen > 0)
    within = rejected(sign * test.margin, _GROWTHS) & (sign * seen < test.margin)
    to_worse, to_within = (float(_GROWTHS[each.argmax()]) if each.any() else np.inf for each in (worse, within))
    return Difference(seen, low, high, outcome, (to_worse if to_worse < to_within else np.inf, to_within))


def _size(totals: Floats) -> Floats:
    """How many equally weighted answers the group is worth."""
    return np.asarray(totals[SUMS.index("weight")] ** 2 / totals[SUMS.index("squared_weight")])


def _spread(share: Floats) -> Floats:
    return share * (1 - share)


def _reach(variance: Floats, old_size: Floats, new_size: Floats, test: Test) -> Floats:
    """How far chance can move a difference of this variance."""
    if not test.sequential:
        # With groups of unequal size the distribution is skewed, which half an answer makes up for.
        skew = np.abs(1 / new_size - 1 / old_size) / 2
        return np.asarray(NormalDist().inv_cdf(1 - test.error) * np.sqrt(variance) + skew)
    # Robbins' normal mixture boundary, on the scale of bad answers.
    flaws = variance / (1 / old_size + 1 / new_size) ** 2
    squared = (1 + _EARLY_FLAWS / flaws) * (np.log1p(flaws / _EARLY_FLAWS) - 2 * np.log(2 * test.error))
    return np.asarray(np.sqrt(squared * variance))
