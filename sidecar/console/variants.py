"""Finds the models and prompt versions whose figures got worse."""

from typing import Any

import numpy as np

from sidecar.console.readings import SignalReadings, estimates_json
from sidecar.core.arrays import Floats
from sidecar.core.time import iso_time
from sidecar.ledger.signals import Signal

_FEW_ANSWERS = 10
_STANDARD_ERRORS, _SMALLEST_MOVE = 3, 0.02


def variants_json(history: SignalReadings, split: float) -> list[dict[str, Any]]:
    """Each variant's figures before `split` and since. Those that moved most clearly come first, then the busiest."""
    count = len(history.variants)
    first, answered, clearest = np.full(count, np.inf), np.zeros(count), np.zeros(count)
    figures: list[list[dict[str, Any]]] = [[] for _ in range(count)]
    for signal, readings in history.readings.items():
        sums = readings.by(readings.variant * 2 + (readings.start >= split), count * 2)
        earlier, recent = sums[:, ::2], sums[:, 1::2]
        np.minimum.at(first, readings.variant, readings.start)
        answered = np.maximum(answered, earlier[0] + recent[0])
        moves = _moves(signal, earlier, recent)
        clearest = np.maximum(clearest, moves)
        # A new version's first few answers often come just before the estimated start, and are too few to show as
        # `before`.
        found = estimates_json(earlier * (earlier[0] >= _FEW_ANSWERS)), estimates_json(recent), (moves > 0).tolist()
        for own, before, since, moved in zip(figures, *found, strict=True):
            own.append(
                signal.to_json()
                | {"before": before["value"], "since": since["value"], "answers": since["answers"], "moved": moved}
                | {"estimates": {"before": before, "since": since}}
            )
    return [
        {
            "model": history.variants[place][0] or None,
            "prompt_version": history.variants[place][1] or None,
            "first_seen": iso_time(first[place]),
            "answers": int(answered[place]),
            "moved": bool(clearest[place]),
            "signals": figures[place],
        }
        for place in np.lexsort((-answered, -clearest))
        if answered[place]
    ]


def _moves(signal: Signal, earlier: Floats, recent: Floats) -> Floats:
    """By how many standard errors each variant is worse than it was, or, if it is new, than the series was.

    Zero where that is not clear. It comes from a likelihood ratio: the usual formula would blame a healthy version for
    two bad answers in a dozen.
    """
    earlier = np.where(earlier[0] >= recent[0], earlier, earlier.sum(axis=1, keepdims=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        (old_loss, old), (new_loss, new) = _effective(signal, earlier), _effective(signal, recent)
        rise = new_loss / new - old_loss / old
        errors = np.sqrt(2 * (_fit(new_loss, new) + _fit(old_loss, old) - _fit(new_loss + old_loss, new + old)))
    return np.where((errors > _STANDARD_ERRORS) & (rise >= _SMALLEST_MOVE), errors, 0.0)


def _effective(signal: Signal, sums: Floats) -> tuple[Floats, Floats]:
    """The loss and the number of unweighted answers that would be as precise as these weighted ones."""
    _, weight, total, squared_weight, *_ = sums
    answers = weight**2 / squared_weight
    return signal.loss(answers, answers * total / weight), answers


def _fit(loss: Floats, answers: Floats) -> Floats:
    """The Bernoulli log-likelihood at this mean.

    No variable between 0 and 1 has a larger variance, so the test is cautious.
    """
    parts = np.stack([loss, answers - loss])
    return np.asarray(np.where(parts > 0, parts * np.log(parts / answers), 0).sum(axis=0))
