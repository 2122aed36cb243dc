"""The fitted numbers, which turn signals into verdicts. scripts/fit_local_judge.py writes them."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from importlib.resources import files

import msgspec

from tcva.verdicts import Verdict


class Calibration(msgspec.Struct, frozen=True):
    bias: float
    weights: dict[str, float]
    risk_cuts: list[float]
    """The risks at which `mostly`, `partial`, `minor` and `none` begin."""
    screen_threshold: float
    relevance_cuts: list[float]
    """Likewise, for a statement's distance from the question."""

    def risk(self, signals: Mapping[str, float]) -> float:
        """How likely it is that annotators would mark the statement as unsupported."""
        return 1 / (1 + math.exp(-self.bias - sum(weight * signals[name] for name, weight in self.weights.items())))


def grade(value: float, cuts: Sequence[float]) -> Verdict:
    return list(Verdict)[bisect(cuts, value)]


FITTED = msgspec.json.decode(files(__package__).joinpath("fitted.json").read_bytes(), type=Calibration)
