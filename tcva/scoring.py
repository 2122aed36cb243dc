"""From tallies to scores: a power mean of the verdicts' weights, with a penalty for `none`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tcva.temperature import DEFAULT, parse_temperature
from tcva.verdicts import WEIGHTS, Tally

# Stands in for a zero weight where the mean would otherwise divide by it or take its logarithm.
_NEAR_ZERO = 1e-9
_GEOMETRIC_WITHIN = 1e-12
# Rows that are scored together stay in the processor's cache, which is several times faster.
_ROWS_IN_CACHE = 8192
_NOT_TALLIES = "tallies must be rows of five counts that are not negative: " + ", ".join(Tally._fields)


def exponent(temperature: float) -> float:
    """The power mean's exponent: -8 at temperature 0.1, 1 at 0.5 and 12.25 at 1.0."""
    return -8 + (temperature - 0.1) / 0.9 * 20.25


def score(verdicts: Iterable[str], temperature: float | str = DEFAULT) -> float:
    """The score of one answer, from 0 to 1. Raises ValueError for no verdicts, as no claims means no score."""
    return score_tally(Tally.of(verdicts), temperature)


@lru_cache(maxsize=65536, typed=True)
def score_tally(tally: Tally, temperature: float | str = DEFAULT) -> float:
    """The same as `score`, for verdicts that are already counted."""
    if not any(tally):
        raise ValueError("there are no verdicts to score: an answer without claims has no score")
    return float(score_tallies([tally], temperature)[0])


def score_tallies(
    tallies: ArrayLike, temperature: float | str | Sequence[float | str] | NDArray[np.float64] = DEFAULT
) -> NDArray[np.float64]:
    """Scores rows of five counts. A row of zeros gives NaN.

    One temperature gives a score a row. A sequence of them gives a table with a column for each.
    """
    counts = np.asarray(tallies)
    if counts.size == 0:
        counts = counts.reshape(0, len(WEIGHTS))
    if counts.ndim != 2 or counts.shape[1] != len(WEIGHTS):
        raise ValueError(_NOT_TALLIES)
    if isinstance(temperature, str) or not isinstance(temperature, Iterable):
        return _score_table(counts, [parse_temperature(temperature)]).ravel()
    return _score_table(counts, [parse_temperature(each) for each in temperature]).T


def _score_table(counts: NDArray[np.generic], temperatures: list[float]) -> NDArray[np.float64]:
    scores = np.empty((len(temperatures), len(counts)))
    for start in range(0, len(counts), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        part = counts[rows].astype(np.float64)
        if part.min() < 0:
            raise ValueError(_NOT_TALLIES)
        claims = part @ np.ones(len(WEIGHTS))
        with np.errstate(divide="ignore", invalid="ignore"):
            share_not_none = 1 - part[:, -1] / claims
            for column, value in zip(scores, temperatures, strict=True):
                column[rows] = _power_mean(part, claims, exponent(value)) * share_not_none ** (1.5 - value)
    return scores


def _power_mean(counts: NDArray[np.float64], claims: NDArray[np.float64], power: float) -> NDArray[np.float64]:
    weights = np.array(WEIGHTS) if power >= _GEOMETRIC_WITHIN else np.maximum(WEIGHTS, _NEAR_ZERO)
    if abs(power) < _GEOMETRIC_WITHIN:
        return np.asarray(np.exp(counts @ np.log(weights) / claims))
    return np.asarray((counts @ weights**power / claims) ** (1 / power))
