"""Finds the models and prompt versions whose figures got worse."""

from typing import Any

import numpy as np

from sidecar.console.readings import SignalReadings, means
from sidecar.core.arrays import Floats
from sidecar.core.time import iso_time
from sidecar.ledger.signals import Signal

_MOST_SHOWN, _FEW_ANSWERS = 20, 10
_STANDARD_ERRORS, _SMALLEST_MOVE = 3, 0.02


def variants_json(history: SignalReadings, split: float) -> list[dict[str, Any]]:
    """Each variant's figures before `split` and since. Those that moved most clearly come first, then the busiest."""
    count = len(history.variants)
    first, answered, clearest = np.full(count, np.inf), np.zeros(count), np.zeros(count)
    figures: list[list[dict[str, Any]]] = [[] for _ in range(count)]
    for signal, readings in history.readings.items():
        sums = readings.by(readings.variant * 2 + (readings.start >= split), count * 2)
        answers, total = (each.reshape(count, 2) for each in sums)
        np.minimum.at(first, readings.variant, readings.start)
        answered = np.maximum(answered, answers.sum(axis=1))
        shown = means(answers, total)
        # A new version's first few answers often come just before the estimated start, and are too few to show as
        # `before`.
        shown[answers[:, 0] < _FEW_ANSWERS, 0] = np.nan
        moves = _moves(signal, answers, total)
        clearest = np.maximum(clearest, moves)
        found = zip(shown.tolist(), answers.tolist(), (moves > 0).tolist(), strict=True)
        for own, ((before, since), (_, recent), moved) in zip(figures, found, strict=True):
            own.append(signal.to_json() | {"before": before, "since": since, "answers": int(recent), "moved": moved})
    return [
        {
            "model": history.variants[place][0] or None,
            "prompt_version": history.variants[place][1] or None,
            "first_seen": iso_time(first[place]),
            "answers": int(answered[place]),
            "moved": bool(clearest[place]),
            "signals": figures[place],
        }
        for place in np.lexsort((-answered, -clearest))[:_MOST_SHOWN]
        if answered[place]
    ]


def _moves(signal: Signal, answers: Floats, total: Floats) -> Floats:
    """By how many standard errors each variant is worse than it was, or, if it is new, than the series was.

    Zero where that is not clear. It comes from a likelihood ratio: the usual formula would blame a healthy version for
    two bad answers in a dozen.
    """
    loss = signal.loss(answers, total)
    has_past = answers[:, 0] >= answers[:, 1]
    earlier, earlier_loss = (np.where(has_past, each[:, 0], each[:, 0].sum()) for each in (answers, loss))
    with np.errstate(divide="ignore", invalid="ignore"):
        rise = loss[:, 1] / answers[:, 1] - earlier_loss / earlier
        apart = _fit(loss[:, 1], answers[:, 1]) + _fit(earlier_loss, earlier)
        errors = np.sqrt(2 * (apart - _fit(loss[:, 1] + earlier_loss, answers[:, 1] + earlier)))
    return np.where((errors > _STANDARD_ERRORS) & (rise >= _SMALLEST_MOVE), errors, 0.0)


def _fit(loss: Floats, answers: Floats) -> Floats:
    """The Bernoulli log-likelihood at this mean.

    No variable between 0 and 1 has a larger variance, so the test is cautious.
    """
    parts = np.stack([loss, answers - loss])
    return np.asarray(np.where(parts > 0, parts * np.log(parts / answers), 0).sum(axis=0))
