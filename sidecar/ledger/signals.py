"""Turns tallies into signals, the figures that alerts and the console follow over time.

A signal gives each answer a value from 0 to 1: a score, or 1 if the answer is hallucinated or refused.
"""

from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np

from sidecar.config.policy import Policy
from sidecar.core.arrays import Floats, Ints
from sidecar.ledger.cells import Cells, Facet, FacetKind
from tcva.criteria import FAITHFULNESS
from tcva.scoring import score_tallies
from tcva.verdicts import RANK, Tally, Verdict

REFUSALS = ""
"""Takes the place of a criterion's name, so that refusals can be counted as tallies too."""
REFUSAL_TALLIES = Tally(fully=1), Tally(none=1)
"""The tally under `REFUSALS`, indexed by whether the answer was refused."""

Setting = float | Verdict
"""A temperature to score at, or a threshold: the best verdict that still flags an answer."""


class Scoring(NamedTuple):
    """The config keys that signals depend on. Sums of signals are out of date exactly when this changes."""

    temperature: float
    hallucination: Verdict

    @classmethod
    def of(cls, policy: Policy) -> Self:
        return cls(policy.temperature, policy.hallucination)


class Signal(NamedTuple):
    name: Literal["hallucinated", "score", "refused"]
    criterion: str = ""

    def setting(self, scoring: Scoring) -> Setting:
        """What to pass to `values` or `losses` for this signal."""
        if self.name == "score":
            return scoring.temperature
        return scoring.hallucination if self.name == "hallucinated" else Verdict.NONE

    def loss(self, answers: Floats, total: Floats) -> Floats:
        """Converts a sum of this signal's values so that more is always worse."""
        return answers - total if self.name == "score" else total

    def order(self) -> tuple[int, bool, str]:
        """The sort key for showing signals."""
        return (
            ("hallucinated", "score", "refused").index(self.name),
            self.criterion != FAITHFULNESS.name,
            self.criterion,
        )

    def to_json(self) -> dict[str, str | None]:
        return {"signal": self.name, "criterion": self.criterion or None}


HALLUCINATED, REFUSED = Signal("hallucinated"), Signal("refused")


def signals_of(criterion: str) -> tuple[Signal, ...]:
    """The signals that are computed from one criterion's tallies."""
    if criterion == REFUSALS:
        return (REFUSED,)
    score = Signal("score", criterion)
    return (score, HALLUCINATED) if criterion == FAITHFULNESS.name else (score,)


def values(tallies: Ints, setting: Setting) -> Floats:
    """For each row of tallies: its score at a temperature, or 1 if it has a verdict at a threshold or worse."""
    if isinstance(setting, Verdict):
        return np.asarray(tallies[:, RANK[setting] :].any(axis=1), dtype=np.float64)
    return score_tallies(tallies, setting)


@lru_cache(maxsize=8192)
def value(tally: Tally, setting: Setting) -> float:
    """`values` for a single tally."""
    return float(values(np.array([tally], np.int64), setting)[0])


def losses(tallies: Ints, setting: Setting) -> Floats:
    """`values`, converted so that more is always worse."""
    found = values(tallies, setting)
    return found if isinstance(setting, Verdict) else np.clip(1 - found, 0, 1)


def criterion_of(facet: Facet) -> str | None:
    """The criterion that a facet's cells count for, which may be `REFUSALS`. None if they feed no signal."""
    return facet.name if facet.kind == FacetKind.TALLY else REFUSALS if facet.kind == FacetKind.ANSWER else None


def refusal_tally(facet: Facet) -> Tally:
    """The tally of the answers in a facet whose criterion is `REFUSALS`."""
    return REFUSAL_TALLIES[facet.name == "refused"]


def tallies_in(cells: Cells, criterion: str) -> Ints:
    """The tally of each cell. All the cells must count for `criterion`."""
    if criterion != REFUSALS:
        return cells.tally
    return np.array([refusal_tally(facet) for facet in cells.facets], np.int64).reshape(-1, len(Verdict))[cells.facet]
