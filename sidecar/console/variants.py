"""Which model and prompt version moved."""

from typing import Any

import numpy as np

from sidecar.alerts.watches import Floats
from sidecar.console.signals import History, Signal, means
from sidecar.results import iso_time

_MOST_SHOWN, _FEW_ANSWERS = 20, 10
_STANDARD_ERRORS, _SMALLEST_MOVE = 3, 0.02


def variants_json(history: History, split: float) -> list[dict[str, Any]]:
    """Each variant's figures before `split` and since. Those that moved come first, and then the busiest."""
    count = len(history.variants)
    first, answered = np.full(count, np.inf), np.zeros(count)
    figures: list[list[dict[str, Any]]] = [[] for _ in range(count)]
    for signal, readings in history.readings.items():
        sums = readings.by(readings.variant * 2 + (readings.start >= split), count * 2)
        answers, total = (each.reshape(count, 2) for each in sums)
        np.minimum.at(first, readings.variant, readings.start)
        answered = np.maximum(answered, answers.sum(axis=1))
        shown = means(answers, total)
        # A new version's first few answers often come just before the estimated start, and are no past to speak of.
        shown[answers[:, 0] < _FEW_ANSWERS, 0] = np.nan
        found = zip(shown.tolist(), answers.tolist(), _moved(signal, answers, total), strict=True)
        for own, ((before, since), (_, recent), moved) in zip(figures, found, strict=True):
            own.append(signal.to_json() | {"before": before, "since": since, "answers": int(recent), "moved": moved})
    rows: list[dict[str, Any]] = [
        {
            "model": model or None,
            "prompt_version": prompt_version or None,
            "first_seen": iso_time(first[place]),
            "answers": int(answered[place]),
            "moved": any(each["moved"] for each in figures[place]),
            "signals": figures[place],
        }
        for place, (model, prompt_version) in enumerate(history.variants)
        if answered[place]
    ]
    return sorted(rows, key=lambda row: (not row["moved"], -row["answers"]))[:_MOST_SHOWN]


def _moved(signal: Signal, answers: Floats, total: Floats) -> list[bool]:
    """Whether each variant is now clearly worse than it was, or, if it is new, than the series was."""
    loss = signal.loss(answers, total)
    has_past = answers[:, 0] >= answers[:, 1]
    earlier, earlier_loss = (np.where(has_past, each[:, 0], each[:, 0].sum()) for each in (answers, loss))
    with np.errstate(divide="ignore", invalid="ignore"):
        rise = loss[:, 1] / answers[:, 1] - earlier_loss / earlier
        pooled = (loss[:, 1] + earlier_loss) / (answers[:, 1] + earlier)
        # No value from 0 to 1 varies more than a coin with the same mean.
        error = np.sqrt(pooled * (1 - pooled) * (1 / answers[:, 1] + 1 / earlier))
    return list(map(bool, (rise > _STANDARD_ERRORS * error) & (rise >= _SMALLEST_MOVE)))
