"""Shares and mean scores from a weighted sample, each with its count and a 95% interval.

`sums` turns answers into six numbers that add up over any grouping, and `estimate` turns those into a figure.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

SUMS = ("answers", "weight", "total", "squared_weight", "cross", "squared_total")
"""For values y with weights w, the sums of 1, w, wy, w², w²y and w²y²."""
Z = 1.96

_EXTREME_ANSWERS = 1.5
"""The variance of scores is taken as if this many more answers lay at the far end, since bad answers can be rare."""


class Estimate(NamedTuple):
    """Each field is a number, or an array if many groups were estimated at once. `value` is NaN with no answers."""

    value: Any
    low: Any
    high: Any
    answers: Any
    """How many judged answers it rests on."""
    effective: Any
    """How many unweighted yes-or-no answers would be as precise. The variance is `value * (1 - value) / effective`."""

    def to_json(self) -> dict[str, float | None]:
        """For a single figure."""
        figures = {"value": self.value, "low": self.low, "high": self.high}
        shown = {name: round(float(figure), 4) if self.answers else None for name, figure in figures.items()}
        return shown | {"answers": round(self.answers)}

    def percent(self) -> str:
        """A single share in words, such as `4.0% (2.6% to 6.1%)`."""
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})" if self.answers else "-"


def sums(
    values: ArrayLike, weight: ArrayLike = 1, squared_weight: ArrayLike | None = None, answers: ArrayLike | None = None
) -> Floats:
    """The `SUMS` along a new first axis, for each of the values, which lie between 0 and 1.

    A value is one answer's, unless it is a group's: then give the group's sums of weights and of squared weights, and
    its number of answers. An answer with weight zero is not counted.
    """
    y, w = np.asarray(values, np.float64), np.asarray(weight, np.float64)
    ww = w * w if squared_weight is None else np.asarray(squared_weight, np.float64)
    count = w > 0 if answers is None else answers
    return np.array(np.broadcast_arrays(count, w, w * y, ww, ww * y, ww * y * y), np.float64)


def estimate(totals: ArrayLike) -> Estimate:
    """The weighted mean and its interval, from `SUMS` along the first axis that were added up for each group.

    The interval is Agresti and Coull's at the effective sample size. Unlike the mean plus or minus two standard errors,
    it holds at rates of a few percent.
    """
    answers, weight, total, squared_weight, cross, squared_total = np.asarray(totals, np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.clip(total / weight, 0, 1)
        seen = np.maximum(squared_total - 2 * mean * cross + mean**2 * squared_weight, 0)
        extreme = _EXTREME_ANSWERS * squared_weight / answers
        dispersion = (seen + extreme) / (squared_weight * mean * (1 - mean) + extreme)
        # A share can look steadier than it is only because no heavy answer happened to be a bad one.
        dispersion = np.where(cross - squared_total <= 1e-9 * cross, np.maximum(dispersion, 1), dispersion)
        effective = np.nan_to_num(weight**2 / squared_weight / dispersion)
    low, high = interval(np.nan_to_num(mean), effective)
    return Estimate(mean[()], low, high, answers[()], effective[()])


def interval(share: ArrayLike, answers: ArrayLike) -> tuple[Any, Any]:
    """The 95% interval of a share among so many unweighted answers. With none it runs from 0 to 1."""
    padded = np.asarray(answers, np.float64) + Z**2
    centre = (np.multiply(share, answers) + Z**2 / 2) / padded
    reach = Z * np.sqrt(centre * (1 - centre) / padded)
    return np.clip(centre - reach, 0, 1)[()], np.clip(centre + reach, 0, 1)[()]


def mean_of(values: ArrayLike, weights: ArrayLike = 1) -> Estimate:
    """The estimate from single answers. For a share, each value is 0 or 1."""
    return estimate(sums(values, weights).sum(axis=1))
