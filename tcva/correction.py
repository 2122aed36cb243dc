"""Corrects a judge's rate with people's labels of a random sample, drawn apart from flagged answers and the others.

Every function takes and gives `Estimate`s, of single figures or of arrays.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tcva.estimates import Estimate, interval

_SPREAD_IF_FLAGGED, _SPREAD_IF_PASSED = 0.5, 0.15
"""The standard deviations of the label that the draw plans for: half of the flags are false, and 2% are missed."""
_MULTIPLES = np.geomspace(1, 100, 400)


def flagged_part(flagged: ArrayLike) -> Any:
    """The part of the labels to spend on flagged answers: Neyman's allocation, kept between a fifth and a half."""
    spread = np.multiply(flagged, _SPREAD_IF_FLAGGED)
    return np.clip(spread / (spread + np.subtract(1, flagged) * _SPREAD_IF_PASSED), 0.2, 0.5)


def true_rate(flagged: Estimate, wrong_if_flagged: Estimate, wrong_if_passed: Estimate) -> Estimate:
    """The share of all answers that people would label wrong. Where a kind has no label, the judge is believed."""
    return _mixture(flagged, _or(wrong_if_flagged, 1), _or(wrong_if_passed, 0))


def judge_accuracy(flagged: Estimate, wrong_if_flagged: Estimate, wrong_if_passed: Estimate) -> Estimate:
    """The share of all answers on which people would agree with the judge."""
    missed = _or(wrong_if_passed, 0)
    right = missed._replace(value=1 - missed.value, low=1 - missed.high, high=1 - missed.low)
    return _mixture(flagged, _or(wrong_if_flagged, 1), right)


def labels_to_halve(flagged: Estimate, wrong_if_flagged: Estimate, wrong_if_passed: Estimate) -> int | None:
    """About how many more labels would halve the true rate's interval, if they turn out like those so far.

    None if labels alone cannot, because the judge has seen too few answers.
    """
    kinds = _or(wrong_if_flagged, 1), _or(wrong_if_passed, 0)
    grown = (Estimate(each.value, *interval(each.value, each.effective * _MULTIPLES), *each[3:]) for each in kinds)
    future = _mixture(flagged, *grown)
    width = future.high - future.low
    enough = _MULTIPLES[width <= width[0] / 2]
    return round(float((enough[0] - 1) * future.answers)) if len(enough) else None


def _or(estimate: Estimate, default: float) -> Estimate:
    return estimate._replace(value=np.where(estimate.answers > 0, estimate.value, default))


def _mixture(part: Estimate, first: Estimate, second: Estimate) -> Estimate:
    """`part * first + (1 - part) * second`.

    Each end of the interval adds up the three figures' own distances to their ends, in squares (Zou and Donner's
    MOVER). So it stays lopsided where a count is near zero, which is where the normal interval fails.
    """
    value, gap = part.value * first.value + (1 - part.value) * second.value, first.value - second.value
    moves = gap * (part.low - part.value), gap * (part.high - part.value)

    def reach(first_end: Any, second_end: Any, move: Any) -> Any:
        own = part.value * (first_end - first.value), (1 - part.value) * (second_end - second.value)
        return np.sqrt(own[0] ** 2 + own[1] ** 2 + move**2)

    low = np.maximum(value - reach(first.low, second.low, np.minimum(*moves)), 0)
    high = np.minimum(value + reach(first.high, second.high, np.maximum(*moves)), 1)
    return Estimate(value, low, high, first.answers + second.answers, first.effective + second.effective)
