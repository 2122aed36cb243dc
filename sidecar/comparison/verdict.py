"""From the sums of two versions to a difference in each signal, and one verdict."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sidecar.core.arrays import Floats
from sidecar.ledger.signals import Signal
from tcva.differences import Difference, Outcome, Test, difference
from tcva.estimates import Estimate, estimate

MARGIN, ERROR = 0.03, 0.05

Sides = dict[Signal, Floats]
"""For each signal, two rows of `tcva.estimates.SUMS`: the baseline's and the candidate's."""


class SignalDifference(NamedTuple):
    signal: Signal
    baseline: Estimate
    candidate: Estimate
    difference: Difference

    def to_json(self) -> dict[str, Any]:
        found = self.difference
        figures = {"value": found.value, "low": found.low, "high": found.high}
        return self.signal.to_json() | {
            "baseline": self.baseline.to_json(),
            "candidate": self.candidate.to_json(),
            "difference": {name: None if math.isnan(found.value) else round(each, 4) for name, each in figures.items()},
            "verdict": found.outcome,
        }


class Comparison(NamedTuple):
    signals: list[SignalDifference]
    margin: float
    note: str | None = None
    """What the reader should know before acting on the verdict."""
    incomplete: bool = False
    """Some answers could not be judged, so the candidate cannot be cleared."""

    @property
    def verdict(self) -> Outcome:
        outcomes = {each.difference.outcome for each in self.signals}
        if "worse" in outcomes:
            return "worse"
        return "not_worse" if outcomes == {"not_worse"} and not self.incomplete else "undecided"

    @property
    def answers_needed(self) -> int | None:
        """About how many more of the candidate's answers would decide it. None if that cannot be told."""
        if self.verdict != "undecided":
            return 0
        growths = [each.difference.growth for each in self.signals]
        growth = min([max((within for _, within in growths), default=math.inf), *(worse for worse, _ in growths)])
        if math.isinf(growth) or self.incomplete:
            return None
        return max(math.ceil((growth - 1) * max(float(each.candidate.answers) for each in self.signals)), 1)

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "answers_needed": self.answers_needed,
            "margin": self.margin,
            "note": self.note,
            "signals": [each.to_json() for each in self.signals],
        }


def compare(
    sides: Sides,
    margin: float = MARGIN,
    sequential: bool = True,
    error: float = ERROR,
    covariances: Mapping[Signal, float] = {},
) -> Comparison:
    """`error` is the chance that an equal candidate is called worse. The signals share it."""
    signals = sorted((signal for signal, both in sides.items() if both.any()), key=Signal.order)
    test, found = Test(margin, error / max(len(signals), 1), sequential), []
    for signal in signals:
        old, new = sides[signal]
        change = difference(old, new, test, signal.name != "score", covariances.get(signal, 0))
        found.append(SignalDifference(signal, estimate(old), estimate(new), change))
    return Comparison(found, margin)


def added(parts: Iterable[Sides]) -> Sides:
    total: Sides = {}
    for part in parts:
        for signal, both in part.items():
            total[signal] = total.get(signal, 0) + both
    return total
