"""Learns how each row behaves when healthy: its daily cycle, its bursts, and how much its level varies by the hour."""

from typing import NamedTuple

import numpy as np

from sidecar.alerts.watches import Sums
from sidecar.core.arrays import Floats

LOWEST_USUAL = 0.005
"""The floor for the usual loss, so that after a flawless history three bad answers are not an incident."""
SLOW_HOURS = 6
"""Windows of at least this many hours use `slow_variance` instead of `hourly_variance`."""
_ASSUMED_VARIANCE = 0.1**2
_ASSUMED_WEIGHT = 2 / _ASSUMED_VARIANCE**2
"""The weight of the assumed variance: as much as two hours of exact measurement."""
_UNSEEN_VARIANCE, _UNSEEN_CYCLE = 0.1, 0.15
"""Extra variance for a row with no history.

The first shrinks with every hour seen, and the second is gone after a day.
"""
_BURST_MINUTES = 15
_TAIL = 1.25
_IMPROVEMENT = 1.6


class Baseline(NamedTuple):
    """An item for each row."""

    steady: Floats
    """The part of the usual loss that every answer has. The rest is treated as coming in whole losses, which is the
    worst case for that mean and variance (Hoeffding's bound). It is zero for shares."""
    burstiness: Floats
    """How many times the variance of independent answers the row has."""
    hourly_variance: Floats
    """The variance of the true level from hour to hour, relative to the level."""
    slow_variance: Floats
    """The same, between periods of `SLOW_HOURS`."""
    cycle: Floats
    """A factor on the level for each hour of the day, counted from the first of the hours that it was learned from."""


def learn(totals: Floats, hours: Sums, minutes: Sums) -> Baseline:
    """From the healthy sums: in all, for whole days by the hour, and for whole hours by the minute."""
    # Adding one pseudo-answer with full loss keeps a short history from looking steadier than it is.
    answers, loss, squared = totals + 1
    mean = np.clip(loss / answers, LOWEST_USUAL, 1 - LOWEST_USUAL)
    steady = np.clip(1 - (squared / answers - mean**2) / (mean * (1 - mean)), 0, 0.9)
    burstiness = _burstiness(minutes, steady)

    days = _settled_days(hours)
    level = np.clip(days[1].sum((1, 2)) / np.maximum(days[0].sum((1, 2)), 1), LOWEST_USUAL, 1 - LOWEST_USUAL)
    expected = days[0] * level[:, None, None]
    chance = (burstiness * (1 - steady) * (1 - level)).astype(np.float32)
    cycle, expected = _cycle(days[1], expected, chance)
    hourly_variance = _level_variance(days[1], expected, chance, 1, _ASSUMED_VARIANCE)
    slow_variance = _level_variance(days[1], expected, chance, SLOW_HOURS, hourly_variance)
    seen = hours[0] > 0
    age = (seen.shape[1] - seen.argmax(axis=1)) * seen.any(axis=1)
    unseen = _UNSEEN_VARIANCE / (1 + seen.sum(axis=1)) + _UNSEEN_CYCLE * np.maximum(1 - age / 22, 0)
    # A share that is already high has little room to swing.
    unseen *= (1 - mean) ** 2
    hourly_variance, slow_variance = (
        _with_tail(each, _ASSUMED_VARIANCE) + unseen for each in (hourly_variance, slow_variance)
    )
    return Baseline(steady, _with_tail(burstiness, 1), hourly_variance, slow_variance, cycle)


def forget_worse_past(hours: Sums) -> None:
    """Empties the hours before a lasting improvement, so that a return to the old level is an incident.

    The better level must have held for four days, to outlast a long weekend, or for a day and longer than the worse.
    """
    before = hours[:2].cumsum(axis=2, dtype=np.float64)
    (answers, loss), (later_answers, later_loss) = before, before[:, :, -1:] - before
    old, new = loss / np.maximum(answers, 1), later_loss / np.maximum(later_answers, 1)
    noise = loss[:, -1:] / np.maximum(answers[:, -1:], 1) * (answers + later_answers) + 1
    chi_squared = (old - new) ** 2 * answers * later_answers / noise
    busy = (hours[0] > 0).cumsum(axis=1)
    since, later_busy = np.arange(hours.shape[2])[::-1], busy[:, -1:] - busy
    lasting = (later_busy >= 12) & ((since >= 96) | ((since >= 24) & (later_busy > busy)))
    lasting &= new[:, -25:-24] <= new + (old - new) / 4
    best = chi_squared.argmax(axis=1)
    improved = (chi_squared > 40) & (old > _IMPROVEMENT * new) & lasting
    for place in np.flatnonzero(improved[np.arange(len(best)), best]):
        hours[:, place, : best[place] + 1] = 0


def _with_tail(variance: Floats, ordinary: float) -> Floats:
    """Inflates the variance above `ordinary`, since real traffic has heavier tails than the test assumes."""
    return variance + _TAIL * np.maximum(variance - ordinary, 0)


def _settled_days(hours: Sums) -> Sums:
    """The sums by row, day and hour.

    Given enough other days, the last is left out, so that a slow rise is not learned as normal variance.
    """
    days = hours[:2].reshape(2, hours.shape[1], -1, 24)
    # Empty days cost as much as full ones, and most of a young history is empty.
    days = days[:, :, min(int(days[0].any(axis=(0, 2)).argmax()), days.shape[2] - 1) :].copy()
    days[:, np.count_nonzero(days[0, :, :-1], axis=(1, 2)) >= 48, -1] = 0
    return days


def _burstiness(minutes: Sums, steady: Floats) -> Floats:
    """Pearson's dispersion of quarter hours about their hour's mean, less one standard error."""
    quarters = minutes.reshape(-1, _BURST_MINUTES) @ np.ones(_BURST_MINUTES, np.float32)
    answers, loss = quarters.reshape(2, len(steady), -1, 60 // _BURST_MINUTES)
    mean = loss.sum(2, keepdims=True) / np.maximum(answers.sum(2, keepdims=True), 1)
    variance = answers * mean * (1 - mean)
    telling = variance > 1e-6
    dispersion = ((loss - answers * mean) ** 2 * telling / np.maximum(variance, 1e-6)).sum((1, 2)) / (1 - steady)
    freedom = np.maximum(telling.sum((1, 2)) - telling.any(2).sum(1), 1)
    return np.asarray(np.maximum(dispersion / freedom - np.sqrt(2 / freedom), 1))


def _cycle(loss: Sums, expected: Sums, chance: Sums) -> tuple[Floats, Sums]:
    """Returns the daily cycle and the loss that it predicts.

    The cycle is shrunk by how badly other days predict each day.
    """
    near = np.stack([loss - expected, expected])
    near += np.roll(near, 1, axis=3) + np.roll(near, -1, axis=3)
    all_days = near.sum(2, keepdims=True)
    predicted, swing = ((excess / (usual + 5)) for excess, usual in (all_days - near, all_days))
    precision = 1 / (chance[:, None, None] + _ASSUMED_VARIANCE * expected)
    agreement = (precision * (loss - expected) * predicted).sum((1, 2))
    trust = np.clip(agreement / ((precision * expected * predicted**2).sum((1, 2)) + 20), 0, 1)[:, None, None]
    return (1 + trust * swing)[:, 0].astype(np.float64), expected * (1 + trust * predicted)


def _level_variance(loss: Sums, expected: Sums, chance: Sums, hours: int, assumed: float | Floats) -> Floats:
    """The relative variance that chance does not explain, in stretches of so many hours."""
    loss, expected = (each.reshape(len(chance), -1, hours).sum(2) for each in (loss, expected))
    precision = 1 / (chance[:, None] + _ASSUMED_VARIANCE * expected) ** 2
    # Deviations are clipped, or an unnoticed incident would inflate the variance enough to hide the next one.
    variance = chance[:, None] * expected
    room = 3 * np.sqrt(variance)
    unexplained = (np.clip(loss - expected, -room - 0.3 * expected, room + expected) ** 2 - variance) * precision
    weight = (expected**2 * precision).sum(1) + _ASSUMED_WEIGHT
    return np.asarray(np.maximum((unexplained.sum(1) + assumed * _ASSUMED_WEIGHT) / weight, np.divide(assumed, 2)))
